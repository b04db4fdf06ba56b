package dialect

import (
	"fmt"
	"strings"
	"testing"
)

func errorShape(errorType, code, message string) string {
	return fmt.Sprintf(`{"error":{"type":%q,"code":%s,"message":%q,"param":null}}`, errorType, code, message)
}

var (
	unreadableShape = errorShape("server_error", `"unreadable_reply"`, unreadable.message)
	cutShortShape   = errorShape("server_error", `"incomplete_reply"`, cutShort.message)
)

func TestWhole(t *testing.T) {
	completed := func(model, message, reason, usage string) string {
		return `{"id":"chatcmpl-1","object":"chat.completion","created":1700000000,"model":"` + model +
			`","choices":[{"index":0,"message":{"role":"assistant",` + message + `},"finish_reason":"` + reason + `"}]` + usage + `}`
	}
	const called = `"content":null,"tool_calls":[{"id":"a","type":"function","function":{"name":"f","arguments":"{\"x\":1}"}}]`
	for _, c := range []struct {
		name       string
		to         translator
		status     int
		body       string
		wantStatus int
		want       string
	}{
		{"Anthropic's text", ToAnthropic, 200, `{"type":"message","id":"1","model":"claude","stop_reason":"end_turn",
			"content":[{"type":"thinking","thinking":"hm"},{"type":"text","text":"a"},{"type":"text","text":"b"}],
			"usage":{"input_tokens":20,"cache_read_input_tokens":800,"cache_creation_input_tokens":80,"output_tokens":5}}`,
			200, completed("claude", `"content":"ab"`, "stop", `,"usage":{"prompt_tokens":900,"completion_tokens":5,"total_tokens":905,
			"prompt_tokens_details":{"cached_tokens":800,"cache_write_tokens":80}}`)},
		{"Anthropic's tool call", ToAnthropic, 200, `{"type":"message","id":"1","stop_reason":"tool_use",
			"content":[{"type":"tool_use","id":"a","name":"f","input":{"x":1}}]}`, 200, completed("m", called, "tool_calls", "")},
		{"Anthropic's cap", ToAnthropic, 200, `{"type":"message","id":"1","stop_reason":"max_tokens","content":[]}`, 200, completed("m", `"content":""`, "length", "")},
		{"Anthropic's refusal", ToAnthropic, 200, `{"type":"message","id":"1","stop_reason":"refusal"}`, 200, completed("m", `"content":""`, "content_filter", "")},
		{"DashScope's text", ToDashScope, 200, `{"request_id":"1","code":"","output":{"text":null,"choices":[{"finish_reason":"length",
			"message":{"content":"a","reasoning_content":"hm","tool_calls":null}}]},"usage":{"input_tokens":9,"output_tokens":3,
			"prompt_tokens_details":{"cached_tokens":4},"output_tokens_details":{"reasoning_tokens":2}}}`,
			200, completed("m", `"content":"a","reasoning_content":"hm"`, "length", `,"usage":{"prompt_tokens":9,"completion_tokens":3,
			"total_tokens":12,"prompt_tokens_details":{"cached_tokens":4},"completion_tokens_details":{"reasoning_tokens":2}}`)},
		{"DashScope's parts", ToDashScope, 200, `{"request_id":"1","output":{"choices":[{"finish_reason":"stop","message":{"content":[{"text":"a"},{"text":"b"}]}}]}}`,
			200, completed("m", `"content":"ab"`, "stop", "")},
		{"DashScope's bare text", ToDashScope, 200, `{"request_id":"1","output":{"text":"a","finish_reason":"stop"}}`, 200, completed("m", `"content":"a"`, "stop", "")},
		{"DashScope's tool call", ToDashScope, 200, `{"request_id":"1","output":{"choices":[{"finish_reason":"tool_calls","message":{"content":"",
			"tool_calls":[{"index":0,"id":"a","function":{"name":"f","arguments":"{\"x\":1}"}}]}}]}}`, 200, completed("m", called, "tool_calls", "")},

		{"overload", ToAnthropic, 529, `{"type":"error","error":{"type":"overloaded_error","message":"busy"}}`, 503, errorShape("server_error", `"overloaded_error"`, "busy")},
		{"throttle", ToDashScope, 429, `{"code":"Throttling.RateQuota","message":"slow"}`, 429, errorShape("rate_limit_error", `"Throttling.RateQuota"`, "slow")},
		{"error framed as an event", ToDashScope, 400, "id:1\nevent:error\n:HTTP_STATUS/400\ndata:{\"code\":\"InvalidParameter\",\"message\":\"bad\"}\n\n",
			400, errorShape("invalid_request_error", `"InvalidParameter"`, "bad")},
		{"numeric code", ToDashScope, 500, `{"error":{"code":500,"message":"oops"}}`, 500, errorShape("server_error", `null`, "oops")},
		{"long message", ToDashScope, 500, `{"message":"` + strings.Repeat("x", 9999) + `"}`, 500, errorShape("server_error", `null`, strings.Repeat("x", maxErrorMessage)+"…")},
		{"page", ToAnthropic, 504, `<html>`, 504, errorShape("server_error", `null`, "The provider answered with status 504.")},
		{"redirect", ToAnthropic, 307, ``, 502, errorShape("server_error", `null`, "The provider answered with status 307.")},
		{"error as a success", ToDashScope, 200, `{"code":"InternalError","message":"oops"}`, 502, errorShape("server_error", `"InternalError"`, "oops")},
		{"page as a success", ToDashScope, 200, `<html>`, 502, unreadableShape},
		{"no output", ToDashScope, 200, `{"output":{"choices":[]}}`, 502, unreadableShape},
		{"no message", ToAnthropic, 200, `{}`, 502, unreadableShape},
		{"endless blocks", ToAnthropic, 200, `{"type":"message","content":[` + strings.Repeat("{},", maxReplyItems) + `{}]}`, 502, unreadableShape},
	} {
		t.Run(c.name, func(t *testing.T) {
			status, body := mustTranslate(t, c.to, chat("")).NewReply().Whole(c.status, []byte(c.body))
			if status != c.wantStatus {
				t.Errorf("status %d, want %d", status, c.wantStatus)
			}
			wantAt(t, body, "", c.want)
		})
	}
}

// play gives a reply one event for each line, which is a name, a space and the data.
func play(r *Reply, events string) (payloads [][]byte) {
	for line := range strings.Lines(events) {
		name, rest, _ := strings.Cut(line, " ")
		data := []byte(rest)
		payloads = append(payloads, r.Event(name, data)...)
		clear(data)
	}
	return append(payloads, r.End()...)
}

func chunk(members string) string {
	return `{"id":"chatcmpl-1","object":"chat.completion.chunk","created":1700000000,"model":"m",` + members + `}`
}

func delta(members string) string {
	return chunk(`"choices":[{"index":0,"delta":{` + members + `},"finish_reason":null}]`)
}

func finished(reason string) string {
	return chunk(`"choices":[{"index":0,"delta":{},"finish_reason":"` + reason + `"}]`)
}

const (
	withUsage = `"stream":true,"stream_options":{"include_usage":true}`

	anthropicStart = `message_start {"message":{"id":"1","usage":{"input_tokens":900,"output_tokens":1}}}` + "\n"
	anthropicTools = anthropicStart + `ping {"type":"ping"}
content_block_start {"index":0,"content_block":{"type":"text","text":""}}
content_block_delta {"index":0,"delta":{"type":"text_delta","text":"a\nb"}}
content_block_stop {"index":0}
novelty {"delta":7}
content_block_start {"index":1,"content_block":{"type":"tool_use","id":"a","name":"f","input":{}}}
content_block_delta {"index":1,"delta":{"type":"input_json_delta","partial_json":"{\"x\""}}
content_block_delta {"index":1,"delta":{"type":"input_json_delta","partial_json":":1}"}}
content_block_stop {"index":1}
content_block_start {"index":2,"content_block":{"type":"tool_use","id":"b","name":"g","input":{}}}
content_block_delta {"index":2,"delta":{"type":"input_json_delta","partial_json":""}}
content_block_stop {"index":2}
message_delta {"delta":{"stop_reason":"tool_use"},"usage":{"input_tokens":20,"cache_read_input_tokens":880,"output_tokens":8}}
message_delta {"delta":{},"usage":{"input_tokens":null,"output_tokens":15}}
message_stop {}`

	dashScopeStart = `result {"request_id":"1","output":{"choices":[{"finish_reason":"null","message":{"content":"a"}}]},"usage":{"input_tokens":9,"output_tokens":1}}` + "\n"
	dashScopeTools = dashScopeStart + `result {"output":{"choices":[{"finish_reason":"null","message":{"content":[],"reasoning_content":"hm"}}]}}
result {"output":{"choices":[{"finish_reason":"null","message":{"tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"f","arguments":"{"}}]}}]}}
result {"output":{"choices":[{"finish_reason":"tool_calls","message":{"tool_calls":[{"index":0,"id":"a","type":"function","function":{"arguments":"}"}}]}}]},"usage":{"input_tokens":9,"output_tokens":6}}`
)

func TestStreams(t *testing.T) {
	anthropicBegun, dashScopeBegun := delta(`"role":"assistant"`), delta(`"role":"assistant","content":"a"`)
	for _, c := range []struct {
		name            string
		to              translator
		members, events string
		want            []string
	}{
		{"Anthropic's text and tools", ToAnthropic, withUsage, anthropicTools, []string{
			anthropicBegun, delta(`"content":"a\nb"`),
			delta(`"tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"f","arguments":""}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":"{\"x\""}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":":1}"}}]`),
			delta(`"tool_calls":[{"index":1,"id":"b","type":"function","function":{"name":"g","arguments":""}}]`),
			delta(`"tool_calls":[{"index":1,"function":{"arguments":"{}"}}]`),
			finished("tool_calls"),
			chunk(`"choices":[],"usage":{"prompt_tokens":900,"completion_tokens":15,"total_tokens":915,"prompt_tokens_details":{"cached_tokens":880}}`),
			"[DONE]"}},
		{"usage unasked, and an event without a name", ToAnthropic, `"stream":true`, anthropicStart + ` {"type":"message_stop"}`,
			[]string{anthropicBegun, finished("stop"), "[DONE]"}},
		{"Anthropic cut off", ToAnthropic, withUsage, anthropicStart + `message_delta {"delta":{"stop_reason":"end_turn"}}`, []string{anthropicBegun, cutShortShape}},
		{"Anthropic's error", ToAnthropic, withUsage, anthropicStart + `error {"error":{"type":"overloaded_error","message":"busy"}}` + "\nmessage_stop {}",
			[]string{anthropicBegun, errorShape("server_error", `"overloaded_error"`, "busy")}},
		{"Anthropic garbled", ToAnthropic, withUsage, anthropicStart + "content_block_delta {\nmessage_stop {}", []string{anthropicBegun, unreadableShape}},
		{"no events", ToAnthropic, withUsage, "", []string{cutShortShape}},
		{"DashScope's text and tools", ToDashScope, withUsage, dashScopeTools, []string{
			dashScopeBegun, delta(`"reasoning_content":"hm"`),
			delta(`"tool_calls":[{"index":0,"id":"a","type":"function","function":{"name":"f","arguments":"{"}}]`),
			delta(`"tool_calls":[{"index":0,"function":{"arguments":"}"}}]`),
			finished("tool_calls"),
			chunk(`"choices":[],"usage":{"prompt_tokens":9,"completion_tokens":6,"total_tokens":15,"prompt_tokens_details":{"cached_tokens":0}}`),
			"[DONE]"}},
		{"DashScope cut off", ToDashScope, withUsage, dashScopeStart, []string{dashScopeBegun, cutShortShape}},
		{"DashScope's error", ToDashScope, withUsage, dashScopeStart + `error {"code":"Throttling.AllocationQuota","message":"slow"}`,
			[]string{dashScopeBegun, errorShape("rate_limit_error", `"Throttling.AllocationQuota"`, "slow")}},
		{"DashScope garbled", ToDashScope, withUsage, dashScopeStart + "result {", []string{dashScopeBegun, unreadableShape}},
	} {
		t.Run(c.name, func(t *testing.T) {
			call := mustTranslate(t, c.to, chat(c.members))
			play(call.NewReply(), c.events) // An earlier attempt leaves no trace.
			got := play(call.NewReply(), c.events)
			if len(got) != len(c.want) {
				t.Fatalf("got %d payloads, want %d: %s", len(got), len(c.want), got)
			}
			for i, want := range c.want {
				if string(got[i]) != want {
					wantAt(t, got[i], "", want)
				}
			}
		})
	}
}

func TestToolCallsLeftOpenAreBounded(t *testing.T) {
	var events strings.Builder
	for i := range 2 * maxReplyItems {
		fmt.Fprintf(&events, `content_block_start {"index":%d,"content_block":{"type":"tool_use"}}`+"\n", i)
	}
	got := play(mustTranslate(t, ToAnthropic, chat(withUsage)).NewReply(), events.String())
	wantAt(t, got[len(got)-1], "", unreadableShape)
}
