package harness

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
)

// answer is a Provider's to one call.
type answer struct {
	provider *Provider
	w        http.ResponseWriter
	out      io.Writer
	r        *http.Request
	asked    struct {
		Model         string
		Stream        bool
		StreamOptions struct {
			IncludeUsage bool `json:"include_usage"`
		} `json:"stream_options"`
	}
	input, output int
	callsTool     bool
}

const toolArguments = `"{\"city\":\"Oslo\"}"`

func (a *answer) behaves(word string) bool {
	return slices.Contains(strings.Fields(a.r.Header.Get("X-Behave")), word)
}

func (a *answer) wait() {
	select {
	case <-a.provider.released:
	case <-a.r.Context().Done():
		a.provider.Abandoned.Add(1)
		panic(http.ErrAbortHandler)
	}
}

func (a *answer) write(format string, args ...any) { _, _ = fmt.Fprintf(a.out, format, args...) }

func (a *answer) send(format string, args ...any) {
	a.w.Header().Set("Content-Type", "text/event-stream")
	a.write(format, args...)
	if compressor, ok := a.out.(*gzip.Writer); ok {
		_ = compressor.Flush()
	}
	_ = http.NewResponseController(a.w).Flush()
}

// typed sends an event that has its name as its type too.
func (a *answer) typed(name, format string, args ...any) {
	a.send("event: %s\ndata: {\"type\":%q%s}\n\n", name, name, fmt.Sprintf(format, args...))
}

// goesOn comes after a stream's first text.
func (a *answer) goesOn(failure string) bool {
	if a.behaves("pause") {
		a.wait()
	}
	if a.behaves("broken") {
		a.send("%s\n\n", failure)
	}
	return !a.behaves("broken")
}

// usage returns a member with a comma before it, or nothing.
func (a *answer) usage(format string, args ...any) string {
	if a.behaves("silent") {
		return ""
	}
	return "," + fmt.Sprintf(format, args...)
}

func (a *answer) give() {
	switch path := a.r.URL.Path; {
	case a.behaves("odd"):
		a.write(`{"answer":"Hello there","meter":{"units":40}}`)
	case strings.HasSuffix(path, "/chat/completions"):
		a.chat()
	case strings.HasSuffix(path, "/responses"):
		a.responses()
	case strings.HasSuffix(path, "/embeddings"):
		a.write(`{"object":"list","model":%q,"data":[{"object":"embedding","index":0,"embedding":[0.25,-0.5]}]%s}`,
			a.asked.Model, a.usage(`"usage":{"prompt_tokens":%d,"total_tokens":%[1]d}`, a.input))
	case strings.HasSuffix(path, "/messages"):
		a.messages()
	case strings.HasSuffix(path, "enerateContent"):
		a.gemini(strings.Contains(path, ":stream"))
	case strings.HasSuffix(path, "/generation"):
		a.dashScope()
	default:
		a.write(`{"object":"list","data":[]}`)
	}
}

// chatParts returns the members of a whole message and of its two halves, and why it ends.
func (a *answer) chatParts() (whole, first, second, finish string) {
	if !a.callsTool {
		return `"content":"Hello there"`, `"content":"Hello"`, `"content":" there"`, "stop"
	}
	const call = `"tool_calls":[{"index":0,"id":"call_1","type":"function","function":{"name":"get_weather","arguments":%s}}]`
	return fmt.Sprintf(call, toolArguments), fmt.Sprintf(call, `""`), `"tool_calls":[{"index":0,"function":{"arguments":` + toolArguments + `}}]`, "tool_calls"
}

func (a *answer) chat() {
	head := fmt.Sprintf(`"id":"chatcmpl-1","created":1700000000,"model":%q`, a.asked.Model)
	usage := a.usage(`"usage":{"prompt_tokens":%d,"completion_tokens":%d,"total_tokens":%d,"prompt_tokens_details":{"cached_tokens":5}}`, a.input, a.output, a.input+a.output)
	whole, first, second, finish := a.chatParts()
	if !a.asked.Stream {
		a.write(`{%s,"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant",%s},"finish_reason":%q}]%s}`, head, whole, finish, usage)
		return
	}
	const chunk = "data: {%s,\"object\":\"chat.completion.chunk\",\"choices\":[%s]%s}\n\n"
	a.send(chunk, head, `{"index":0,"delta":{"role":"assistant",`+first+`}}`, "")
	if !a.goesOn(`data: {"error":{"message":"Overloaded","type":"server_error","code":"server_is_overloaded"}}`) {
		return
	}
	a.send(chunk, head, `{"index":0,"delta":{`+second+`}}`, "")
	a.send(chunk, head, `{"index":0,"delta":{},"finish_reason":"`+finish+`"}`, "")
	if a.asked.StreamOptions.IncludeUsage && usage != "" {
		a.send(chunk, head, "", usage)
	}
	a.send("data: [DONE]\n\n")
}

func (a *answer) responses() {
	whole := fmt.Sprintf(`{"id":"resp_1","object":"response","model":%q,"status":"completed","output":[{"type":"message","id":"msg_1","role":"assistant","content":[{"type":"output_text","text":"Hello there"}]}]%s}`,
		a.asked.Model, a.usage(`"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}`, a.input, a.output, a.input+a.output))
	if !a.asked.Stream {
		a.write("%s", whole)
		return
	}
	a.typed("response.created", `,"response":{"id":"resp_1","status":"in_progress","usage":null}`)
	a.typed("response.output_text.delta", `,"delta":"Hello there"`)
	a.typed("response.output_text.done", `,"text":"Hello there"`)
	a.typed("response.completed", `,"response":%s`, whole)
}

func (a *answer) messages() {
	head := fmt.Sprintf(`"id":"msg_1","type":"message","role":"assistant","model":%q`, a.asked.Model)
	const usage = `"usage":{"input_tokens":%d,"cache_read_input_tokens":5,"output_tokens":%d}`
	whole, empty, stop := `{"type":"text","text":"Hello there"}`, `{"type":"text","text":""}`, "end_turn"
	first, second := `{"type":"text_delta","text":"Hello"}`, `{"type":"text_delta","text":" there"}`
	if a.callsTool {
		const call = `{"type":"tool_use","id":"toolu_1","name":"get_weather","input":{%s}}`
		whole, empty, stop = fmt.Sprintf(call, `"city":"Oslo"`), fmt.Sprintf(call, ""), "tool_use"
		first, second = `{"type":"input_json_delta","partial_json":""}`, `{"type":"input_json_delta","partial_json":`+toolArguments+`}`
	}
	if !a.asked.Stream {
		a.write(`{%s,"content":[%s],"stop_reason":%q%s}`, head, whole, stop, a.usage(usage, a.input-5, a.output))
		return
	}
	a.typed("message_start", `,"message":{%s,"content":[]%s}`, head, a.usage(usage, a.input-5, 1))
	a.typed("content_block_start", `,"index":0,"content_block":%s`, empty)
	a.typed("ping", "")
	a.typed("content_block_delta", `,"index":0,"delta":%s`, first)
	if !a.goesOn("event: error\n" + `data: {"type":"error","error":{"type":"overloaded_error","message":"Overloaded"}}`) {
		return
	}
	a.typed("content_block_delta", `,"index":0,"delta":%s`, second)
	a.typed("content_block_stop", `,"index":0`)
	a.typed("message_delta", `,"delta":{"stop_reason":%q}%s`, stop, a.usage(`"usage":{"output_tokens":%d}`, a.output))
	a.typed("message_stop", "")
}

func (a *answer) gemini(stream bool) {
	part := func(text string, output int) string {
		return fmt.Sprintf(`{"candidates":[{"content":{"role":"model","parts":[{"text":%q}]}}]%s}`, text,
			a.usage(`"usageMetadata":{"promptTokenCount":%d,"candidatesTokenCount":%d,"thoughtsTokenCount":3,"totalTokenCount":%d}`, a.input, output-3, a.input+output))
	}
	if !stream {
		a.write("%s", part("Hello there", a.output))
		return
	}
	a.send("data: %s\r\n\r\n", part("Hello", 4))
	a.send("data: %s\r\n\r\n", part(" there", a.output))
}

func (a *answer) dashScope() {
	part := func(members, finish string, output int) string {
		return fmt.Sprintf(`{"request_id":"r1","output":{"choices":[{"message":{"role":"assistant",%s},"finish_reason":%q}]}%s}`, members, finish,
			a.usage(`"usage":{"input_tokens":%d,"output_tokens":%d,"total_tokens":%d}`, a.input, output, a.input+output))
	}
	whole, first, second, finish := a.chatParts()
	if a.r.Header.Get("X-Dashscope-Sse") != "enable" {
		a.write("%s", part(whole, finish, a.output))
		return
	}
	const event = "id:%d\nevent:result\n:HTTP_STATUS/200\ndata:%s\n\n"
	a.send(event, 1, part(first, "null", 1))
	a.send(event, 2, part(second, finish, a.output))
}
