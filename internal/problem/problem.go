// Package problem writes the errors that the gateway makes itself, as RFC 9457 problem details or gRPC statuses.
package problem

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"strconv"
	"time"

	"github.com/google/uuid"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

const (
	// RequestIDHeader carries a request's id to the upstream and back to the caller.
	RequestIDHeader = "X-Request-Id"
	// ReasonHeader marks a reply that the gateway made.
	ReasonHeader = "X-Tidegate-Reason"
)

var usableID = regexp.MustCompile(`^[!-~]{1,200}$`)

// RequestID returns the caller's id for a request, or a new one if it gave none that is safe to log.
func RequestID(header http.Header) string {
	if id := header.Get(RequestIDHeader); usableID.MatchString(id) {
		return id
	}
	return uuid.NewString()
}

// Shape makes the body of a refusal for callers who do not read problem details, and adds what headers they do read.
type Shape func(details Details, wait time.Duration, header http.Header) []byte

// Details is the body of a refusal.
type Details struct {
	Type       string        `json:"type"`
	Title      string        `json:"title"`
	Status     int           `json:"status"`
	Detail     string        `json:"detail"`
	Reason     record.Reason `json:"reason"`
	Rule       string        `json:"rule"`
	RequestID  string        `json:"request_id"`
	RetryAfter int64         `json:"retry_after,omitempty"`
}

// Write sends a refusal in the form that the request's caller reads, and returns the size of its body. shape may be nil.
func Write(w http.ResponseWriter, r *http.Request, refusal gate.Refusal, requestID string, shape Shape) int {
	meaning := record.Reasons[refusal.Reason]
	body := Details{
		Type: "about:blank", Title: http.StatusText(meaning.Status), Status: meaning.Status, Detail: cmp.Or(refusal.Detail, meaning.Detail),
		Reason: refusal.Reason, Rule: refusal.Rule, RequestID: requestID,
	}
	header := w.Header()
	if meaning.Status == http.StatusTooManyRequests || meaning.Status == http.StatusServiceUnavailable {
		body.RetryAfter = wholeSeconds(refusal.RetryAfter)
		header.Set("Retry-After", RetryAfter(refusal.RetryAfter))
	}
	if meaning.Status == http.StatusUnauthorized {
		header.Set("WWW-Authenticate", `Bearer realm="tidegate"`)
	}
	header.Set(ReasonHeader, string(refusal.Reason))
	header.Set(RequestIDHeader, requestID)
	if contentType := grpcType(r); contentType != "" {
		writeGRPC(w, contentType, body, refusal.RetryAfter)
		return 0
	}
	var encoded []byte
	if shape != nil {
		encoded = shape(body, refusal.RetryAfter, header)
		header.Set("Content-Type", "application/json")
	} else {
		encoded, _ = json.Marshal(body) // strings and integers always encode
		header.Set("Content-Type", "application/problem+json")
	}
	encoded = append(encoded, '\n')
	header.Set("Content-Length", strconv.Itoa(len(encoded)))
	header.Set("Cache-Control", "no-store")
	w.WriteHeader(meaning.Status)
	n, _ := w.Write(encoded)
	return n
}

func wholeSeconds(wait time.Duration) int64 { return max(1, int64((wait+time.Second-1)/time.Second)) }

// RetryAfter returns the value of that header for a wait.
func RetryAfter(wait time.Duration) string { return strconv.FormatInt(wholeSeconds(wait), 10) }

// WriteReadiness answers a probe. It is plain text, since being unready is an answer and not an error.
func WriteReadiness(w http.ResponseWriter, ready bool) {
	status, text := http.StatusOK, "ready\n"
	if !ready {
		status, text = http.StatusServiceUnavailable, "not ready\n"
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_, _ = w.Write([]byte(text))
}
