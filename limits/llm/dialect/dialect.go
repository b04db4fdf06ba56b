// Package dialect lets a caller who speaks OpenAI's chat completions reach providers that do not.
package dialect

import (
	"net/http"
	"time"
)

// Options are what the gateway adds to the caller's request.
type Options struct {
	Model     string
	MaxTokens int64
	Now       time.Time
}

// Refusal says why a request cannot be carried over.
type Refusal struct{ Param, Message string }

func (r *Refusal) Error() string { return r.Message }

// Call is a request in a provider's dialect.
type Call struct {
	Path   string
	Header http.Header
	Body   []byte
}

// Reply translates one attempt's answer.
type Reply struct{}

// ToAnthropic refuses every request.
func ToAnthropic([]byte, Options) (*Call, error) { return nil, &Refusal{Message: "not translated"} }

// ToDashScope refuses every request.
func ToDashScope([]byte, Options) (*Call, error) { return nil, &Refusal{Message: "not translated"} }

// NewReply returns the translator for one attempt.
func (c *Call) NewReply() *Reply { return &Reply{} }

// Whole translates a reply that is not a stream.
func (r *Reply) Whole(status int, body []byte) (int, []byte) { return status, body }

// Event translates one server-sent event.
func (r *Reply) Event(name string, data []byte) [][]byte { return nil }

// End is called when the provider's stream has ended.
func (r *Reply) End() [][]byte { return nil }
