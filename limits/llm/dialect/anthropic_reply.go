package dialect

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

type anthropicReply struct {
	Type       string                         `json:"type"`
	ID         string                         `json:"id"`
	Model      string                         `json:"model"`
	Content    shortList[anthropicReplyBlock] `json:"content"`
	StopReason string                         `json:"stop_reason"`
	Usage      *anthropicUsage                `json:"usage"`
}

// anthropicReplyBlock is read only if it is text or a tool call. Thinking stays hidden, as OpenAI's does.
type anthropicReplyBlock struct {
	Type  string         `json:"type"`
	Text  string         `json:"text"`
	ID    string         `json:"id"`
	Name  string         `json:"name"`
	Input jsontext.Value `json:"input"`
}

type anthropicEvent struct {
	Message anthropicReply      `json:"message"`
	Index   int                 `json:"index"`
	Block   anthropicReplyBlock `json:"content_block"`
	Delta   struct {
		Text        string `json:"text"`
		PartialJSON string `json:"partial_json"`
		StopReason  string `json:"stop_reason"`
	} `json:"delta"`
	Usage *anthropicUsage `json:"usage"`
}

// anthropicUsage has nil for a count that was not given.
type anthropicUsage struct {
	Input      *int64 `json:"input_tokens"`
	Output     *int64 `json:"output_tokens"`
	CacheRead  *int64 `json:"cache_read_input_tokens"`
	CacheWrite *int64 `json:"cache_creation_input_tokens"`
	Details    struct {
		Thinking *int64 `json:"thinking_tokens"`
	} `json:"output_tokens_details"`
}

var anthropicFinishes = map[string]string{
	"max_tokens": finishLength, "model_context_window_exceeded": finishLength,
	"tool_use": finishToolCalls, "refusal": finishFiltered,
}

type anthropicReader struct {
	// openCalls are by the index of their block, which counts text too.
	openCalls    map[int]*openCall
	calls        int
	finishReason string

	hasUsage                                       bool
	input, output, cacheRead, cacheWrite, thinking int64
}

type openCall struct {
	index        int
	hasArguments bool
}

func (r *anthropicReader) whole(body []byte) (piece, *failure) {
	var reply anthropicReply
	if json.Unmarshal(body, &reply, lenient) != nil || reply.Type != "message" {
		return piece{}, failureIn(body)
	}
	r.noteUsage(reply.Usage)
	r.finishReason = anthropicFinishes[reply.StopReason]
	p := r.last()
	p.id, p.model = reply.ID, reply.Model
	var said strings.Builder
	for _, block := range reply.Content {
		switch block.Type {
		case "text":
			said.WriteString(block.Text)
		case "tool_use":
			arguments := cmp.Or(string(block.Input), string(emptyObject))
			p.toolCalls = append(p.toolCalls, toolCall{nil, block.ID, typeFunction, functionCall{block.Name, arguments}})
		}
	}
	p.text = said.String()
	return p, nil
}

var anthropicEvents = map[string]func(*anthropicReader, *anthropicEvent) piece{
	"message_start":       (*anthropicReader).startMessage,
	"content_block_start": (*anthropicReader).startBlock,
	"content_block_delta": (*anthropicReader).continueBlock,
	"content_block_stop":  (*anthropicReader).stopBlock,
	"message_delta":       (*anthropicReader).reviseMessage,
	"message_stop":        func(r *anthropicReader, _ *anthropicEvent) piece { return r.last() },
}

// event passes over pings, and over kinds of event that the API may gain.
func (r *anthropicReader) event(name string, data []byte) (piece, *failure) {
	if name == "" {
		var typed struct {
			Type string `json:"type"`
		}
		if json.Unmarshal(data, &typed, lenient) != nil {
			return piece{}, unreadable
		}
		name = typed.Type
	}
	if name == "error" {
		return piece{}, failureIn(data)
	}
	read := anthropicEvents[name]
	if read == nil {
		return piece{}, nil
	}
	var e anthropicEvent
	if json.Unmarshal(data, &e, lenient) != nil || len(r.openCalls) > maxReplyItems {
		return piece{}, unreadable
	}
	return read(r, &e), nil
}

func (r *anthropicReader) startMessage(e *anthropicEvent) piece {
	r.noteUsage(e.Message.Usage)
	return piece{id: e.Message.ID, model: e.Message.Model}
}

func (r *anthropicReader) startBlock(e *anthropicEvent) piece {
	if e.Block.Type != "tool_use" {
		return piece{text: e.Block.Text}
	}
	call := &openCall{index: r.calls}
	r.calls++
	if r.openCalls == nil {
		r.openCalls = map[int]*openCall{}
	}
	r.openCalls[e.Index] = call
	return piece{toolCalls: []toolCall{{&call.index, e.Block.ID, typeFunction, functionCall{Name: e.Block.Name}}}}
}

func (r *anthropicReader) continueBlock(e *anthropicEvent) piece {
	if call := r.openCalls[e.Index]; call != nil && e.Delta.PartialJSON != "" {
		return call.add(e.Delta.PartialJSON)
	}
	return piece{text: e.Delta.Text}
}

// stopBlock gives a call without arguments an empty object, since OpenAI's callers parse them as JSON.
func (r *anthropicReader) stopBlock(e *anthropicEvent) piece {
	call := r.openCalls[e.Index]
	delete(r.openCalls, e.Index)
	if call != nil && !call.hasArguments {
		return call.add(string(emptyObject))
	}
	return piece{}
}

func (c *openCall) add(arguments string) piece {
	c.hasArguments = true
	return piece{toolCalls: []toolCall{{Index: &c.index, Function: functionCall{Arguments: arguments}}}}
}

func (r *anthropicReader) reviseMessage(e *anthropicEvent) piece {
	r.noteUsage(e.Usage)
	r.finishReason = cmp.Or(anthropicFinishes[e.Delta.StopReason], r.finishReason)
	return piece{}
}

// noteUsage takes running totals, so a count that is present replaces the one before.
func (r *anthropicReader) noteUsage(u *anthropicUsage) {
	if u == nil {
		return
	}
	r.hasUsage = true
	r.input = *cmp.Or(u.Input, &r.input)
	r.output = *cmp.Or(u.Output, &r.output)
	r.cacheRead = *cmp.Or(u.CacheRead, &r.cacheRead)
	r.cacheWrite = *cmp.Or(u.CacheWrite, &r.cacheWrite)
	r.thinking = *cmp.Or(u.Details.Thinking, &r.thinking)
}

func (r *anthropicReader) last() piece {
	p := piece{finishReason: cmp.Or(r.finishReason, finishStop)}
	if r.hasUsage {
		// Anthropic's input leaves out what the cache took part in, and OpenAI's prompt does not.
		prompt := r.input + r.cacheRead + r.cacheWrite
		p.usage = newUsage(prompt, r.output, promptDetails{r.cacheRead, r.cacheWrite}, outputDetails{r.thinking})
	}
	return p
}
