package dialect

import (
	"bytes"
	"slices"

	"github.com/go-json-experiment/json/jsontext"
)

var dashScope = &adapter{name: "DashScope", write: writeDashScope, newReader: func() replyReader { return &dashScopeReader{} }}

type dashScopeRequest struct {
	Model      string              `json:"model"`
	Parameters dashScopeParameters `json:"parameters"`
	Input      struct {
		Messages []dashScopeMessage `json:"messages"`
	} `json:"input"`
}

type dashScopeParameters struct {
	ResultFormat      string   `json:"result_format"`
	IncrementalOutput bool     `json:"incremental_output,omitzero"`
	MaxTokens         *int64   `json:"max_tokens,omitzero"`
	Temperature       *float64 `json:"temperature,omitzero"`
	TopP              *float64 `json:"top_p,omitzero"`
	PresencePenalty   *float64 `json:"presence_penalty,omitzero"`
	Seed              *int64   `json:"seed,omitzero"`
	Stop              []text   `json:"stop,omitzero"`
	ResponseFormat    struct {
		Type string `json:"type"`
	} `json:"response_format,omitzero"`
	Tools []dashScopeTool `json:"tools,omitzero"`
	// ToolChoice is a word or a dashScopeTool.
	ToolChoice        any   `json:"tool_choice,omitzero"`
	ParallelToolCalls *bool `json:"parallel_tool_calls,omitzero"`
}

type dashScopeMessage struct {
	Role string `json:"role"`
	// Content is text, or a list of dashScopePart in a multimodal call.
	Content          any             `json:"content"`
	ReasoningContent text            `json:"reasoning_content,omitempty"`
	ToolCalls        []dashScopeTool `json:"tool_calls,omitzero"`
	ToolCallID       text            `json:"tool_call_id,omitzero"`
}

type dashScopePart struct {
	Text  text `json:"text,omitzero"`
	Image text `json:"image,omitzero"`
}

// dashScopeTool is the one shape of a tool, the choice of one and a call to one.
type dashScopeTool struct {
	ID       text              `json:"id,omitzero"`
	Type     string            `json:"type"`
	Function dashScopeFunction `json:"function"`
}

type dashScopeFunction struct {
	Name        text           `json:"name"`
	Description text           `json:"description,omitzero"`
	Parameters  jsontext.Value `json:"parameters,omitzero"`
	Arguments   text           `json:"arguments,omitzero"`
}

func writeDashScope(r *request, call *Call) any {
	multimodal := r.multimodal || slices.ContainsFunc(r.messages, func(m message) bool {
		return slices.ContainsFunc(m.parts, func(p part) bool { return p.image != nil })
	})
	call.Path = "/api/v1/services/aigc/text-generation/generation"
	if multimodal {
		call.Path = "/api/v1/services/aigc/multimodal-generation/generation"
	}
	if r.stream {
		call.Header.Set("X-DashScope-SSE", "enable")
		call.Header.Set("Accept", "text/event-stream")
	}
	out := &dashScopeRequest{Model: r.model, Parameters: dashScopeParameters{
		ResultFormat: "message", IncrementalOutput: r.stream, MaxTokens: r.maxTokens, TopP: r.topP, Stop: r.stop,
		Temperature:     r.params.take("temperature").number(0, 2),
		PresencePenalty: r.params.take("presence_penalty").number(-2, 2),
		Seed:            r.params.take("seed").integer(0),
	}}
	out.Parameters.setFormat(r.format)
	out.Parameters.setTools(r)
	for _, m := range r.messages {
		out.Input.Messages = append(out.Input.Messages, newDashScopeMessage(m, multimodal))
	}
	return out
}

func (p *dashScopeParameters) setFormat(f responseFormat) {
	switch f.kind {
	case formatJSON:
		p.ResponseFormat.Type = formatJSON
	case formatSchema:
		f.source.cannotCarry("not all of its models keep to a schema, so use json_object")
	}
}

func (p *dashScopeParameters) setTools(r *request) {
	if len(r.tools) == 0 {
		return
	}
	for _, t := range r.tools {
		if t.strict.flag(false) {
			t.strict.cannotCarry("it does not hold arguments to their schema")
		}
		function := dashScopeFunction{Name: t.name, Description: t.description, Parameters: t.schema}
		p.Tools = append(p.Tools, dashScopeTool{Type: typeFunction, Function: function})
	}
	p.ParallelToolCalls = &r.parallelTools // Its default is the opposite of OpenAI's.
	p.ToolChoice = dashScopeToolChoice(r.toolChoice, r.tools)
}

func dashScopeToolChoice(choice toolChoice, tools []tool) any {
	switch choice.mode {
	case chooseAuto, chooseNone:
		return choice.mode
	case chooseRequired:
		if len(tools) > 1 {
			choice.source.cannotCarry("it can demand only a function by name")
		}
		choice.name = tools[0].name
	}
	return dashScopeTool{Type: typeFunction, Function: dashScopeFunction{Name: choice.name}}
}

func newDashScopeMessage(m message, multimodal bool) dashScopeMessage {
	out := dashScopeMessage{Role: m.role, ReasoningContent: m.reasoning.text(), ToolCallID: m.toolCallID}
	if multimodal {
		out.Content = dashScopeParts(m.parts)
	} else {
		out.Content = joinLines(m.parts)
	}
	for _, call := range m.toolCalls {
		function := dashScopeFunction{Name: call.name, Arguments: call.arguments}
		out.ToolCalls = append(out.ToolCalls, dashScopeTool{call.id, typeFunction, function})
	}
	return out
}

func dashScopeParts(parts []part) []dashScopePart {
	out := make([]dashScopePart, len(parts))
	for i, p := range parts {
		if out[i].Text = p.text; p.image != nil {
			out[i].Image = p.image.url
		}
	}
	return out
}

func joinLines(parts []part) text {
	if len(parts) == 1 {
		return parts[0].text
	}
	lines := make([][]byte, len(parts))
	for i, p := range parts {
		lines[i] = p.text
	}
	return bytes.Join(lines, []byte("\n"))
}
