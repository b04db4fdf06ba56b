package dialect

import (
	"cmp"
	"net/http"
)

const (
	statusOverloaded = 529
	// maxLabel bounds a provider's ID or model, which every chunk repeats.
	maxLabel = 256
)

// replyReader reads one reply in a provider's dialect. What it returns shares no memory with what it was given.
type replyReader interface {
	whole(body []byte) (piece, *failure)
	event(name string, data []byte) (piece, *failure)
}

// piece is what a whole reply or one event says, in OpenAI's terms.
type piece struct {
	id, model       string
	text, reasoning string
	toolCalls       []toolCall
	// finishReason is set on the last piece only, and usage is read from that one.
	finishReason string
	usage        *usage
}

// Reply translates one attempt's answer. It is not for concurrent use.
type Reply struct {
	reader       replyReader
	includeUsage bool
	// head has the members that all chunks share.
	head        completion
	begun, over bool
}

// NewReply returns the translator for one attempt.
func (c *Call) NewReply() *Reply {
	return &Reply{reader: c.adapter.newReader(), includeUsage: c.includeUsage, head: completion{Model: c.model, Created: c.created}}
}

// Whole translates a reply that is not a stream, be it a success or an error. The result is always JSON.
func (r *Reply) Whole(status int, body []byte) (int, []byte) {
	if status/100 != 2 {
		f := cmp.Or(readFailure(body), unexplained(status))
		if status == statusOverloaded {
			status = http.StatusServiceUnavailable
		} else if status < http.StatusBadRequest {
			// A caller who followed a redirect would speak the wrong dialect there.
			status = http.StatusBadGateway
		}
		return status, f.encode(errorTypeOf(status))
	}
	p, f := r.reader.whole(body)
	if f != nil {
		return http.StatusBadGateway, f.encode(serverError)
	}
	r.identify(p)
	message := &chatMessage{Role: roleAssistant, Content: &p.text, ReasoningContent: p.reasoning, ToolCalls: p.toolCalls}
	if p.text == "" && len(p.toolCalls) > 0 {
		message.Content = nil
	}
	return status, r.encode("chat.completion", p.usage, choice{Message: message, FinishReason: &p.finishReason})
}

// Event translates one server-sent event into the payloads to send, each of one line. It does not keep data. Nothing
// follows [DONE] or an error.
func (r *Reply) Event(name string, data []byte) [][]byte {
	if r.over || len(data) == 0 {
		return nil
	}
	p, f := r.reader.event(name, data)
	if f != nil {
		return r.fail(f)
	}
	var payloads [][]byte
	delta := chatDelta{Content: p.text, ReasoningContent: p.reasoning, ToolCalls: p.toolCalls}
	adds := p.text != "" || p.reasoning != "" || len(p.toolCalls) > 0
	if !r.begun && (adds || p.id != "" || p.finishReason != "") {
		r.identify(p)
		r.begun, delta.Role, adds = true, roleAssistant, true
	}
	if adds {
		payloads = append(payloads, r.encode(chunkObject, nil, choice{Delta: &delta}))
	}
	if p.finishReason != "" {
		payloads = append(payloads, r.finish(p)...)
	}
	return payloads
}

// End is called when the provider's stream has ended. It returns an error chunk if that was before the final event.
func (r *Reply) End() [][]byte {
	if r.over {
		return nil
	}
	return r.fail(cutShort)
}

func (r *Reply) identify(p piece) {
	r.head.ID = "chatcmpl-" + clip(p.id, maxLabel)
	r.head.Model = cmp.Or(clip(p.model, maxLabel), r.head.Model)
}

func (r *Reply) finish(p piece) [][]byte {
	r.over = true
	payloads := [][]byte{r.encode(chunkObject, nil, choice{Delta: &chatDelta{}, FinishReason: &p.finishReason})}
	if r.includeUsage && p.usage != nil {
		payloads = append(payloads, r.encode(chunkObject, p.usage))
	}
	return append(payloads, []byte("[DONE]"))
}

func (r *Reply) fail(f *failure) [][]byte {
	r.over = true
	return [][]byte{f.encode(f.errorType())}
}

func (r *Reply) encode(object string, u *usage, choices ...choice) []byte {
	c := r.head
	c.Object, c.Usage, c.Choices = object, u, choices
	return encode(c)
}
