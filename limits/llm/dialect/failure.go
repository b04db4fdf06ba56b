package dialect

import (
	"bytes"
	"cmp"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// OpenAI's types of error.
const (
	requestError   = "invalid_request_error"
	rateLimitError = "rate_limit_error"
	serverError    = "server_error"
)

const maxErrorMessage = 4096

// failure is an error of a provider's, or ours about its reply.
type failure struct{ code, message string }

var (
	unreadable = &failure{"unreadable_reply", "The provider's reply could not be read."}
	cutShort   = &failure{"incomplete_reply", "The provider's stream ended before the reply was complete."}
)

// unexplained does not quote the body, which may be a page from a proxy on the way.
func unexplained(status int) *failure {
	return &failure{message: "The provider answered with status " + strconv.Itoa(status) + "."}
}

// readFailure reads an error in either provider's shape, and returns nil for anything else.
func readFailure(body []byte) *failure {
	type fields struct {
		Type    string         `json:"type"`
		Code    jsontext.Value `json:"code"` // A proxy on the way may give a number.
		Message string         `json:"message"`
	}
	var envelope struct {
		Top   fields  `json:",embed"`
		Error *fields `json:"error"`
	}
	if json.Unmarshal(unframe(body), &envelope, lenient) != nil {
		return nil
	}
	f := cmp.Or(envelope.Error, &envelope.Top)
	var code string
	if f.Code.Kind() == '"' {
		code = string(unquote(f.Code))
	}
	if envelope.Error == nil && code == "" && f.Message == "" {
		return nil
	}
	message := cmp.Or(f.Message, "The provider reported an error.")
	return &failure{clip(cmp.Or(code, f.Type), maxLabel), clip(message, maxErrorMessage)}
}

// failureIn is for a reply or event that is not the success it should have been.
func failureIn(body []byte) *failure { return cmp.Or(readFailure(body), unreadable) }

// unframe returns the data of a server-sent event, which is how DashScope refuses a call for a stream.
func unframe(body []byte) []byte {
	for line := range bytes.Lines(body) {
		if data, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			return data
		}
	}
	return body
}

func errorTypeOf(status int) string {
	switch {
	case status == http.StatusTooManyRequests:
		return rateLimitError
	case status < http.StatusInternalServerError:
		return requestError
	}
	return serverError
}

// errorType goes by the code, for an error within a stream, which has no status.
func (f *failure) errorType() string {
	switch family, _, _ := strings.Cut(f.code, "."); family {
	case rateLimitError, "Throttling":
		return rateLimitError
	case requestError, "InvalidParameter", "DataInspectionFailed":
		return requestError
	}
	return serverError
}

// encode gives OpenAI's shape, with the provider's own code.
func (f *failure) encode(errorType string) []byte {
	var shape struct {
		Error struct {
			Message string  `json:"message"`
			Type    string  `json:"type"`
			Param   *string `json:"param"`
			Code    *string `json:"code"`
		} `json:"error"`
	}
	shape.Error.Message, shape.Error.Type = f.message, errorType
	if f.code != "" {
		shape.Error.Code = &f.code
	}
	return encode(shape)
}
