// Package problem writes the errors that the gateway makes itself, as RFC 9457 problem details or gRPC statuses.
package problem

import (
	"cmp"
	"encoding/binary"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"github.com/google/uuid"

	"github.com/tidegate/tidegate/internal/fields"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

const (
	// RequestIDHeader carries a request's id to the upstream and back to the caller.
	RequestIDHeader = "X-Request-Id"
	// ReasonHeader marks a reply that the gateway made.
	ReasonHeader = "X-Tidegate-Reason"
)

const longestID = 200

// RequestID returns the caller's id for a request, or a new one if it gave none that is safe to log.
func RequestID(header http.Header) string {
	if ids := header[RequestIDHeader]; len(ids) > 0 && ids[0] != "" && len(ids[0]) <= longestID && fields.Visible(ids[0]) {
		return ids[0]
	}
	// The runtime's generator is ChaCha8, and needs no call into the system.
	var id uuid.UUID
	binary.BigEndian.PutUint64(id[:], rand.Uint64()&^0xF000|0x4000)
	binary.BigEndian.PutUint64(id[8:], rand.Uint64()>>2|1<<63)
	return id.String()
}

// Shape makes the body of a refusal for callers who do not read problem details, and adds what headers they do read.
type Shape func(details Details, wait time.Duration, header http.Header) []byte

// Details is the body of a refusal.
type Details struct {
	Status          int
	Detail          string
	Reason          record.Reason
	Rule, RequestID string
	// RetryAfter is in seconds, and 0 where waiting will not help.
	RetryAfter int64
}

// Write sends a refusal in the form that the request's caller reads, and returns the size of its body. shape may be nil.
func Write(w http.ResponseWriter, r *http.Request, refusal gate.Refusal, requestID string, shape Shape) int {
	meaning := record.Reasons[refusal.Reason]
	body := Details{
		Status: meaning.Status, Detail: cmp.Or(refusal.Detail, meaning.Detail),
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
	maps.Copy(header, refusal.Header.Clone())
	fields.Set(header, ReasonHeader, string(refusal.Reason), RequestIDHeader, requestID)
	if contentType := grpcType(r); contentType != "" {
		writeGRPC(w, contentType, body, refusal.RetryAfter)
		return 0
	}
	var encoded []byte
	contentType := "application/json"
	if shape != nil {
		encoded = shape(body, refusal.RetryAfter, header)
	} else {
		encoded, contentType = body.appendJSON(make([]byte, 0, 320)), "application/problem+json"
	}
	encoded = append(encoded, '\n')
	fields.Set(header, "Content-Type", contentType, "Content-Length", strconv.Itoa(len(encoded)), "Cache-Control", "no-store")
	w.WriteHeader(meaning.Status)
	n, _ := w.Write(encoded)
	return n
}

// appendJSON spares a flood of refusals the cost of reflection.
func (d Details) appendJSON(to []byte) []byte {
	text := func(name, value string) {
		to, _ = jsontext.AppendQuote(append(to, name...), value) // it replaces what is not UTF-8
	}
	text(`{"type":"about:blank","title":`, http.StatusText(d.Status))
	to = strconv.AppendInt(append(to, `,"status":`...), int64(d.Status), 10)
	text(`,"detail":`, d.Detail)
	text(`,"reason":`, string(d.Reason))
	text(`,"rule":`, d.Rule)
	if text(`,"request_id":`, d.RequestID); d.RetryAfter > 0 {
		to = strconv.AppendInt(append(to, `,"retry_after":`...), d.RetryAfter, 10)
	}
	return append(to, '}')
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
