// Package dialect lets a caller who speaks OpenAI's chat completions reach providers that do not. What a provider has
// no equivalent for is refused, never dropped. The package does no I/O.
package dialect

import (
	"bytes"
	"net/http"
	"time"

	"github.com/go-json-experiment/json"
)

// Options are what the gateway adds to the caller's request.
type Options struct {
	// Model, if not empty, replaces the body's.
	Model string
	// MaxTokens is the cap for a call that has none, at a provider that needs one.
	MaxTokens int64
	// Multimodal is set for a model that DashScope serves only by multimodal generation.
	Multimodal bool
	// Now is given as the time at which the reply was created.
	Now time.Time
}

// Refusal says why a request cannot be carried over. It quotes none of the request's values.
type Refusal struct {
	// Param is a path such as messages[2].name, or empty if the whole body is at fault.
	Param   string
	Message string
}

func (r *Refusal) Error() string { return r.Message }

// Call is a request in a provider's dialect. It shares no memory with the body that it was made from.
type Call struct {
	// Path is the provider's usual one.
	Path string
	// Header holds no key.
	Header http.Header
	Body   []byte

	adapter      *adapter
	model        string
	created      int64
	includeUsage bool
}

// adapter is what differs between dialects.
type adapter struct {
	name string
	// write sets the call's path and headers, and returns its body for encoding.
	write     func(*request, *Call) any
	newReader func() replyReader
}

// ToAnthropic translates a request for Anthropic's Messages API. Any error is a *Refusal.
func ToAnthropic(body []byte, opts Options) (*Call, error) { return anthropic.translate(body, opts) }

// ToDashScope translates a request for DashScope's native API: multimodal generation if it has images or the model needs
// that, and otherwise text generation. Any error is a *Refusal.
func ToDashScope(body []byte, opts Options) (*Call, error) { return dashScope.translate(body, opts) }

func (a *adapter) translate(body []byte, opts Options) (*Call, error) {
	doc := &document{provider: a.name}
	req := readRequest(doc.root(body).object(), opts)
	call := &Call{
		Header:  http.Header{"Content-Type": {"application/json"}},
		adapter: a, model: req.model, created: opts.Now.Unix(), includeUsage: req.includeUsage,
	}
	translated := a.write(req, call)
	req.params.refuseRest(neutralParams)
	if doc.refusal != nil {
		return nil, doc.refusal
	}
	// The encoder moves to a new buffer unless a quarter of what it has written is still free.
	out := bytes.NewBuffer(make([]byte, 0, len(body)+len(body)/4+1024))
	if json.MarshalWrite(out, translated, lenient) != nil {
		return nil, &Refusal{Message: "The body is nested too deeply."}
	}
	call.Body = out.Bytes()
	return call, nil
}
