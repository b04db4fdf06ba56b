package provider

import (
	"bytes"
	"encoding/json"
	"net/http"
	"time"
)

// failure is an error body in any provider's shape.
type failure struct {
	failureFields
	// codes are all that it has, the most specific first.
	codes  []scalar
	header http.Header
	now    time.Time
}

type failureFields struct {
	Message   string `json:"message"`
	Code      scalar `json:"code"`
	ErrorCode scalar `json:"error_code"`
	Type      scalar `json:"type"`
	ErrorType scalar `json:"error_type"`
	Status    scalar `json:"status"`
	// Details is an object for Anthropic and a list for Gemini.
	Details  details `json:"details"`
	Metadata struct {
		Headers map[string]scalar `json:"headers"`
	} `json:"metadata"`
}

type detail struct {
	ErrorCode  scalar `json:"error_code"`
	Reason     scalar `json:"reason"`
	RetryDelay string `json:"retryDelay"`
	Violations []struct {
		QuotaID string `json:"quotaId"`
	} `json:"violations"`
}

type details []detail

func (d *details) UnmarshalJSON(data []byte) error {
	*d = decodeSome[detail](data)
	return nil
}

// scalar is a string or a number, as text.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*string)(s)) != nil {
		*s = scalar(data)
	}
	return nil
}

// decodeSome decodes one value or a list of them. Members of an unexpected type are left empty, so that they do not
// cost us the others.
func decodeSome[T any](data []byte) []T {
	if bytes.HasPrefix(data, []byte("[")) {
		var list []T
		_ = json.Unmarshal(data, &list)
		return list
	}
	list := make([]T, 1)
	_ = json.Unmarshal(data, &list[0])
	return list
}

type envelope struct {
	failureFields
	Error    *failureFields `json:"error"`
	Header   failureFields  `json:"header"` // Spark
	Response struct {
		Error *failureFields `json:"error"`
	} `json:"response"` // OpenAI's response.failed event
}

// parseFailure takes JSON, or a whole server-sent event around it. Anything else gives an empty failure.
func parseFailure(body []byte) *failure {
	f := &failure{}
	if len(body) == 0 {
		return f
	}
	envelopes := decodeSome[envelope](eventData(body))
	if len(envelopes) == 0 {
		return f
	}
	e := &envelopes[0]
	f.failureFields = e.failureFields
	if e.Error != nil {
		f.failureFields = *e.Error
	} else if e.Response.Error != nil {
		f.failureFields = *e.Response.Error
	}
	for _, d := range f.Details {
		f.codes = append(f.codes, d.ErrorCode, d.Reason)
	}
	f.codes = append(f.codes, f.Code, f.ErrorCode, f.ErrorType, f.Type, f.Status, e.ErrorCode, e.ErrorType, e.Header.Code)
	return f
}

func eventData(body []byte) []byte {
	for line := range bytes.Lines(body) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			return bytes.TrimSpace(data)
		}
	}
	return bytes.TrimSpace(body)
}

// lookUp returns the verdict on the most specific code that has one, or Fine.
func (f *failure) lookUp(verdicts map[string]Verdict) Verdict {
	for _, code := range f.codes {
		if verdict, ok := verdicts[string(code)]; ok {
			return verdict
		}
	}
	return Fine
}
