package dialect

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

var anthropic = &adapter{name: "Anthropic", write: writeAnthropic, newReader: func() replyReader { return &anthropicReader{} }}

type anthropicRequest struct {
	Model         string              `json:"model"`
	MaxTokens     int64               `json:"max_tokens"`
	Stream        bool                `json:"stream,omitzero"`
	Temperature   *float64            `json:"temperature,omitzero"`
	TopP          *float64            `json:"top_p,omitzero"`
	StopSequences []text              `json:"stop_sequences,omitzero"`
	Tools         []anthropicTool     `json:"tools,omitzero"`
	ToolChoice    anthropicToolChoice `json:"tool_choice,omitzero"`
	Metadata      struct {
		UserID text `json:"user_id"`
	} `json:"metadata,omitzero"`
	OutputConfig struct {
		Format struct {
			Type   string         `json:"type"`
			Schema jsontext.Value `json:"schema"`
		} `json:"format"`
	} `json:"output_config,omitzero"`
	System   []anthropicBlock `json:"system,omitzero"`
	Messages []anthropicTurn  `json:"messages"`
}

type anthropicTurn struct {
	Role    string           `json:"role"`
	Content []anthropicBlock `json:"content"`
}

type anthropicBlock struct {
	Type      string           `json:"type"`
	Text      text             `json:"text,omitzero"`
	Source    *anthropicImage  `json:"source,omitzero"`
	ID        text             `json:"id,omitzero"`
	Name      text             `json:"name,omitzero"`
	Input     jsontext.Value   `json:"input,omitzero"`
	ToolUseID text             `json:"tool_use_id,omitzero"`
	Content   []anthropicBlock `json:"content,omitzero"`
}

type anthropicImage struct {
	Type      string `json:"type"`
	URL       text   `json:"url,omitzero"`
	MediaType string `json:"media_type,omitzero"`
	Data      text   `json:"data,omitzero"`
}

type anthropicTool struct {
	Name        text           `json:"name"`
	Description text           `json:"description,omitzero"`
	InputSchema jsontext.Value `json:"input_schema"`
	Strict      bool           `json:"strict,omitzero"`
}

type anthropicToolChoice struct {
	Type            string `json:"type"`
	Name            text   `json:"name,omitzero"`
	DisableParallel bool   `json:"disable_parallel_tool_use,omitzero"`
}

var (
	anthropicChoices    = map[string]string{chooseAuto: "auto", chooseNone: "none", chooseRequired: "any", typeFunction: "tool"}
	anthropicMediaTypes = []string{"image/jpeg", "image/png", "image/gif", "image/webp"}
)

func writeAnthropic(r *request, call *Call) any {
	call.Path = "/v1/messages"
	call.Header.Set("Anthropic-Version", "2023-06-01")
	out := &anthropicRequest{
		Model: r.model, MaxTokens: *cmp.Or(r.maxTokens, &r.defaultMaxTokens), Stream: r.stream, StopSequences: r.stop,
		Temperature: unlessOne(r.params.take("temperature").number(0, 1)), TopP: unlessOne(r.topP),
	}
	if out.MaxTokens < 1 {
		r.params.take("max_completion_tokens").refuse("is required for Anthropic")
	}
	out.setUser(r.params)
	out.setFormat(r.format)
	out.setTools(r)
	for _, m := range r.messages {
		out.addMessage(m)
	}
	if len(out.Messages) == 0 {
		r.params.take("messages").cannotCarry("it needs a message besides the instructions")
	}
	return out
}

// unlessOne leaves out a sampling setting at its default, since some models refuse to be given both.
func unlessOne(setting *float64) *float64 {
	if setting != nil && *setting == 1 {
		return nil
	}
	return setting
}

func (a *anthropicRequest) setUser(params *object) {
	for _, name := range []string{"safety_identifier", "user"} {
		v := params.take(name)
		if id := v.text(); len(id) > 0 {
			if a.Metadata.UserID != nil && !bytes.Equal(id, a.Metadata.UserID) {
				v.cannotCarry("it differs from safety_identifier, and there is room for one")
			}
			a.Metadata.UserID = id
		}
	}
}

func (a *anthropicRequest) setFormat(f responseFormat) {
	switch f.kind {
	case formatJSON:
		f.source.cannotCarry("JSON output needs a schema there, so use json_schema")
	case formatSchema:
		a.OutputConfig.Format.Type, a.OutputConfig.Format.Schema = formatSchema, f.schema
	}
}

func (a *anthropicRequest) setTools(r *request) {
	for _, t := range r.tools {
		a.Tools = append(a.Tools, anthropicTool{t.name, t.description, t.schema, t.strict.flag(false)})
	}
	if choice := r.toolChoice; len(r.tools) > 0 {
		a.ToolChoice = anthropicToolChoice{anthropicChoices[choice.mode], choice.name, !r.parallelTools && choice.mode != chooseNone}
	}
}

// addMessage puts instructions in the system prompt wherever they stand, as that is the one place all models have.
func (a *anthropicRequest) addMessage(m message) {
	blocks := anthropicBlocks(m)
	switch m.role {
	case roleSystem:
		a.System = append(a.System, blocks...)
	case roleTool:
		a.addTurn(roleUser, anthropicBlock{Type: "tool_result", ToolUseID: m.toolCallID, Content: blocks})
	case roleUser:
		if len(blocks) == 0 {
			m.source.cannotCarry("a user's message must have content")
		}
		a.addTurn(roleUser, blocks...)
	case roleAssistant:
		if len(m.reasoning.text()) > 0 {
			m.reasoning.cannotCarry("it takes back only reasoning that it has signed")
		}
		a.addTurn(roleAssistant, blocks...)
	}
}

// addTurn joins neighbours of one role, because the results of parallel tool calls must come in one turn.
func (a *anthropicRequest) addTurn(role string, blocks ...anthropicBlock) {
	if last := len(a.Messages) - 1; last >= 0 && a.Messages[last].Role == role {
		a.Messages[last].Content = append(a.Messages[last].Content, blocks...)
	} else if len(blocks) > 0 {
		a.Messages = append(a.Messages, anthropicTurn{role, blocks})
	}
}

func anthropicBlocks(m message) (blocks []anthropicBlock) {
	for _, p := range m.parts {
		if p.image != nil {
			blocks = append(blocks, anthropicBlock{Type: "image", Source: anthropicSource(p.image)})
		} else {
			blocks = append(blocks, anthropicBlock{Type: "text", Text: p.text})
		}
	}
	for _, call := range m.toolCalls {
		input := jsontext.Value(call.arguments)
		if input.Kind() != '{' || !input.IsValid(lenient) {
			call.argumentsSource.cannotCarry("it must hold a JSON object")
		}
		blocks = append(blocks, anthropicBlock{Type: "tool_use", ID: call.id, Name: call.name, Input: input})
	}
	return blocks
}

func anthropicSource(img *image) *anthropicImage {
	if img.base64 == nil {
		return &anthropicImage{Type: "url", URL: img.url}
	}
	mediaType := img.mediaType
	if mediaType == "image/jpg" { // Not a registered type, but a common one.
		mediaType = "image/jpeg"
	}
	if !slices.Contains(anthropicMediaTypes, mediaType) {
		img.source.cannotCarry("its type must be one of " + strings.Join(anthropicMediaTypes, ", "))
	}
	return &anthropicImage{Type: "base64", MediaType: mediaType, Data: img.base64}
}
