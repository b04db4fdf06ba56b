package dialect

import "github.com/go-json-experiment/json"

const chunkObject = "chat.completion.chunk"

// OpenAI's finish reasons.
const (
	finishStop      = "stop"
	finishLength    = "length"
	finishToolCalls = "tool_calls"
	finishFiltered  = "content_filter"
)

// completion is OpenAI's reply, or one chunk of it.
type completion struct {
	ID      string   `json:"id"`
	Object  string   `json:"object"`
	Created int64    `json:"created"`
	Model   string   `json:"model"`
	Choices []choice `json:"choices"`
	Usage   *usage   `json:"usage,omitzero"`
}

type choice struct {
	Index        int          `json:"index"`
	Message      *chatMessage `json:"message,omitzero"`
	Delta        *chatDelta   `json:"delta,omitzero"`
	FinishReason *string      `json:"finish_reason"`
}

type chatMessage struct {
	Role             string     `json:"role"`
	Content          *string    `json:"content"`
	ReasoningContent string     `json:"reasoning_content,omitzero"`
	ToolCalls        []toolCall `json:"tool_calls,omitempty"`
}

type chatDelta struct {
	Role             string     `json:"role,omitzero"`
	Content          string     `json:"content,omitzero"`
	ReasoningContent string     `json:"reasoning_content,omitzero"`
	ToolCalls        []toolCall `json:"tool_calls,omitempty"`
}

// toolCall has an Index only in a stream, where ID, Type and Name come once and the arguments in fragments.
type toolCall struct {
	Index    *int         `json:"index,omitzero"`
	ID       string       `json:"id,omitzero"`
	Type     string       `json:"type,omitzero"`
	Function functionCall `json:"function"`
}

type functionCall struct {
	Name      string `json:"name,omitzero"`
	Arguments string `json:"arguments"`
}

type usage struct {
	Prompt        int64         `json:"prompt_tokens"`
	Completion    int64         `json:"completion_tokens"`
	Total         int64         `json:"total_tokens"`
	PromptDetails promptDetails `json:"prompt_tokens_details"`
	OutputDetails outputDetails `json:"completion_tokens_details,omitzero"`
}

// promptDetails are parts of the prompt's count, not additions to it.
type promptDetails struct {
	Cached     int64 `json:"cached_tokens"`
	CacheWrite int64 `json:"cache_write_tokens,omitzero"`
}

type outputDetails struct {
	Reasoning int64 `json:"reasoning_tokens"`
}

func newUsage(prompt, output int64, ofPrompt promptDetails, ofOutput outputDetails) *usage {
	return &usage{prompt, output, prompt + output, ofPrompt, ofOutput}
}

// encode is for shapes made of strings and integers, which cannot fail to encode.
func encode(shape any) []byte {
	data, _ := json.Marshal(shape, lenient)
	return data
}
