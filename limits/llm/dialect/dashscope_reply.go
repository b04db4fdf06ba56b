package dialect

import (
	"cmp"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// dashScopeReply is a whole reply or one event.
type dashScopeReply struct {
	RequestID string `json:"request_id"`
	Code      string `json:"code"`
	Output    *struct {
		Choices shortList[dashScopeChoice] `json:"choices"`
		// Text and FinishReason come from a model that disregards result_format.
		Text         *string `json:"text"`
		FinishReason string  `json:"finish_reason"`
	} `json:"output"`
	Usage *struct {
		Input         int64         `json:"input_tokens"`
		Output        int64         `json:"output_tokens"`
		PromptDetails promptDetails `json:"prompt_tokens_details"`
		OutputDetails outputDetails `json:"output_tokens_details"`
	} `json:"usage"`
}

type dashScopeChoice struct {
	FinishReason string `json:"finish_reason"`
	Message      struct {
		Content   dashScopeContent    `json:"content"`
		Reasoning string              `json:"reasoning_content"`
		ToolCalls shortList[toolCall] `json:"tool_calls"`
	} `json:"message"`
}

// dashScopeContent is a string from text generation, and a list of parts from multimodal generation.
type dashScopeContent string

func (c *dashScopeContent) UnmarshalJSONFrom(d *jsontext.Decoder) error {
	if d.PeekKind() != '[' {
		return json.UnmarshalDecode(d, (*string)(c))
	}
	var parts shortList[struct {
		Text string `json:"text"`
	}]
	err := json.UnmarshalDecode(d, &parts)
	var said strings.Builder
	for _, p := range parts {
		said.WriteString(p.Text)
	}
	*c = dashScopeContent(said.String())
	return err
}

type dashScopeReader struct {
	usage *usage
	// calls is the number of tool calls that the stream has begun.
	calls int
}

func (r *dashScopeReader) whole(body []byte) (piece, *failure) {
	p, hasOutput, f := r.read(body)
	if !hasOutput {
		return piece{}, cmp.Or(f, unreadable)
	}
	p.finishReason = cmp.Or(p.finishReason, finishStop)
	for i := range p.toolCalls {
		call := &p.toolCalls[i]
		call.Index, call.Type = nil, typeFunction
		call.Function.Arguments = cmp.Or(call.Function.Arguments, string(emptyObject))
	}
	return p, nil
}

func (r *dashScopeReader) event(name string, data []byte) (piece, *failure) {
	if name == "error" {
		return piece{}, failureIn(data)
	}
	p, _, f := r.read(data)
	for i := range p.toolCalls {
		call := &p.toolCalls[i]
		call.Index = cmp.Or(call.Index, &i)
		if *call.Index < r.calls {
			// Clients join whatever a later fragment repeats.
			call.ID, call.Type = "", ""
		} else {
			r.calls, call.Type = *call.Index+1, typeFunction
		}
	}
	return p, f
}

func (r *dashScopeReader) read(data []byte) (p piece, hasOutput bool, f *failure) {
	var reply dashScopeReply
	if json.Unmarshal(data, &reply, lenient) != nil || reply.Code != "" || reply.Output == nil && reply.Usage == nil {
		return piece{}, false, failureIn(data)
	}
	if u := reply.Usage; u != nil {
		r.usage = newUsage(u.Input, u.Output, u.PromptDetails, u.OutputDetails)
	}
	p = piece{id: reply.RequestID, usage: r.usage}
	switch out := reply.Output; {
	case out != nil && len(out.Choices) > 0:
		c := out.Choices[0]
		p.text, p.reasoning, p.toolCalls = string(c.Message.Content), c.Message.Reasoning, c.Message.ToolCalls
		p.finishReason = dashScopeFinish(c.FinishReason)
	case out != nil && out.Text != nil:
		p.text, p.finishReason = *out.Text, dashScopeFinish(out.FinishReason)
	default:
		return p, false, nil
	}
	return p, true, nil
}

// dashScopeFinish returns "" while the reply goes on, which DashScope spells as the string "null".
func dashScopeFinish(reason string) string {
	switch reason {
	case "", "null":
		return ""
	case finishLength, finishToolCalls, finishFiltered:
		return reason
	}
	return finishStop
}
