package dialect

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"runtime"
	"strings"
	"testing"
	"time"
)

type translator func([]byte, Options) (*Call, error)

var (
	translators = map[string]translator{"Anthropic": ToAnthropic, "DashScope": ToDashScope}
	testOptions = Options{MaxTokens: 512, Now: time.Unix(1700000000, 0)}
)

const (
	greeting = `"messages":[{"role":"user","content":"hi"}]`
	oneTool  = `"tools":[{"type":"function","function":{"name":"now"}}]`
	twoTools = `"tools":[{"type":"function","function":{"name":"now"}},{"type":"function","function":{"name":"then"}}]`
)

// chat returns a request with the given members, and a greeting unless they begin with messages.
func chat(members string) string {
	if !strings.HasPrefix(members, `"messages"`) {
		members = strings.TrimSuffix(greeting+","+members, ",")
	}
	return `{"model":"m",` + members + `}`
}

func userParts(parts string) string { return `"messages":[{"role":"user","content":[` + parts + `]}]` }

func imagePart(url string) string { return `{"type":"image_url","image_url":{"url":"` + url + `"}}` }

func mustTranslate(t *testing.T, to translator, body string) *Call {
	t.Helper()
	in := []byte(body)
	call, err := to(in, testOptions)
	if err != nil {
		t.Fatal(err)
	}
	if string(in) != body {
		t.Fatal("the caller's body was changed")
	}
	clear(in)
	return call
}

// wantAt compares the JSON at a dotted path, which is null if absent.
func wantAt(t *testing.T, data []byte, path, want string) {
	t.Helper()
	var got, wanted any
	if err := errors.Join(json.Unmarshal(data, &got), json.Unmarshal([]byte(want), &wanted)); err != nil {
		t.Fatalf("%v in %s or %s", err, data, want)
	}
	for name := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '.' }) {
		members, _ := got.(map[string]any)
		got = members[name]
	}
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("at %q\nwant %s\nin   %s", path, want, data)
	}
}

const toolConversation = `"messages":[
	{"role":"user","content":"when?"},
	{"role":"assistant","content":null,"refusal":null,"annotations":[],"tool_calls":[
		{"id":"a","type":"function","function":{"name":"now","arguments":"{\"zone\": \"CET\"}"}},
		{"index":1,"id":"b","type":"function","function":{"name":"then","arguments":""}}]},
	{"role":"tool","tool_call_id":"a","name":"now","content":"noon"},
	{"role":"tool","tool_call_id":"b","content":""},
	{"role":"user","content":"so?"}]`

const instructed = `"messages":[{"role":"system","content":"A"},
	{"role":"user","content":[{"type":"text","text":"\"é\u00e9\n"},{"type":"text","text":""},{"type":"text","text":"two"}]},
	{"role":"developer","content":[{"type":"text","text":"B"}]}]`

var pictures = userParts(`{"type":"text","text":"see"},` + imagePart("https://example.com/a.png") + "," + imagePart(`data:image\/png;base64,QU\/D`))

type carried struct{ name, members, path, want string }

func testCarried(t *testing.T, to translator, cases []carried) {
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) { wantAt(t, mustTranslate(t, to, chat(c.members)).Body, c.path, c.want) })
	}
}

func TestCarriedToAnthropic(t *testing.T) {
	const hi = `"messages":[{"role":"user","content":[{"type":"text","text":"hi"}]}]`
	testCarried(t, ToAnthropic, []carried{
		{"least", ``, "", `{"model":"m","max_tokens":512,` + hi + `}`},
		{"settings", `"max_tokens":1e2,"temperature":0,"top_p":0.5,"stop":"END","stream":true,"user":"u"`, "",
			`{"model":"m","max_tokens":100,"temperature":0,"top_p":0.5,"stop_sequences":["END"],"stream":true,"metadata":{"user_id":"u"},` + hi + `}`},
		{"sampling at its defaults", `"temperature":1,"top_p":1.0`, "", `{"model":"m","max_tokens":512,` + hi + `}`},
		{"two caps", `"max_tokens":9,"max_completion_tokens":7`, "max_tokens", `7`},
		{"escaped name", `"max\u005ftokens":9`, "max_tokens", `9`},
		{"instructions", instructed, "system", `[{"type":"text","text":"A"},{"type":"text","text":"B"}]`},
		{"parts", instructed, "messages", `[{"role":"user","content":[{"type":"text","text":"\"éé\n"},{"type":"text","text":"two"}]}]`},
		{"images", pictures, "messages", `[{"role":"user","content":[{"type":"text","text":"see"},
			{"type":"image","source":{"type":"url","url":"https://example.com/a.png"}},
			{"type":"image","source":{"type":"base64","media_type":"image/png","data":"QU/D"}}]}]`},
		{"tool calls and results", toolConversation, "messages", `[{"role":"user","content":[{"type":"text","text":"when?"}]},
			{"role":"assistant","content":[{"type":"tool_use","id":"a","name":"now","input":{"zone":"CET"}},{"type":"tool_use","id":"b","name":"then","input":{}}]},
			{"role":"user","content":[{"type":"tool_result","tool_use_id":"a","content":[{"type":"text","text":"noon"}]},
				{"type":"tool_result","tool_use_id":"b"},{"type":"text","text":"so?"}]}]`},
		{"silent and refusing assistants", `"messages":[{"role":"user","content":"a"},{"role":"assistant","content":""},
			{"role":"user","content":"b"},{"role":"assistant","refusal":"no"}]`, "messages",
			`[{"role":"user","content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]},{"role":"assistant","content":[{"type":"text","text":"no"}]}]`},
		{"tool", `"tools":[{"type":"function","function":{"name":"f","description":"d","strict":true,"parameters":{"type":"object","required":["x"]}}}]`,
			"tools", `[{"name":"f","description":"d","strict":true,"input_schema":{"type":"object","required":["x"]}}]`},
		{"tool without parameters", oneTool, "tools", `[{"name":"now","input_schema":{"type":"object","properties":{}}}]`},
		{"required", oneTool + `,"tool_choice":"required"`, "tool_choice", `{"type":"any"}`},
		{"named", oneTool + `,"tool_choice":{"type":"function","function":{"name":"now"}}`, "tool_choice", `{"type":"tool","name":"now"}`},
		{"one at a time", oneTool + `,"parallel_tool_calls":false`, "tool_choice", `{"type":"auto","disable_parallel_tool_use":true}`},
		{"none", oneTool + `,"tool_choice":"none","parallel_tool_calls":false`, "tool_choice", `{"type":"none"}`},
		{"schema", `"response_format":{"type":"json_schema","json_schema":{"name":"n","strict":true,"schema":{"type":"object"}}}`,
			"output_config", `{"format":{"type":"json_schema","schema":{"type":"object"}}}`},
	})
}

func TestCarriedToDashScope(t *testing.T) {
	const named = `{"type":"function","function":{"name":"now"}}`
	testCarried(t, ToDashScope, []carried{
		{"least", ``, "", `{"model":"m","parameters":{"result_format":"message"},"input":{` + greeting + `}}`},
		{"settings", `"max_completion_tokens":9,"temperature":1.5,"top_p":1,"presence_penalty":-1,"seed":0,"stop":["a","b"],"stream":true,
			"response_format":{"type":"json_object"}`, "parameters", `{"result_format":"message","incremental_output":true,"max_tokens":9,
			"temperature":1.5,"top_p":1,"presence_penalty":-1,"seed":0,"stop":["a","b"],"response_format":{"type":"json_object"}}`},
		{"instructions and parts", instructed, "input.messages",
			`[{"role":"system","content":"A"},{"role":"user","content":"\"éé\n\ntwo"},{"role":"system","content":"B"}]`},
		{"images", strings.Replace(pictures, "[", `[{"role":"system","content":"A"},`, 1), "input.messages", `[{"role":"system","content":[{"text":"A"}]},
			{"role":"user","content":[{"text":"see"},{"image":"https://example.com/a.png"},{"image":"data:image/png;base64,QU/D"}]}]`},
		{"tool calls and results", toolConversation, "input.messages", `[{"role":"user","content":"when?"},
			{"role":"assistant","content":"","tool_calls":[{"id":"a","type":"function","function":{"name":"now","arguments":"{\"zone\": \"CET\"}"}},
				{"id":"b","type":"function","function":{"name":"then","arguments":"{}"}}]},
			{"role":"tool","tool_call_id":"a","content":"noon"},{"role":"tool","tool_call_id":"b","content":""},{"role":"user","content":"so?"}]`},
		{"reasoning", `"messages":[{"role":"assistant","content":"a","reasoning_content":"r"}]`, "input.messages",
			`[{"role":"assistant","content":"a","reasoning_content":"r"}]`},
		{"tools", oneTool, "parameters", `{"result_format":"message","tool_choice":"auto","parallel_tool_calls":true,
			"tools":[{"type":"function","function":{"name":"now","parameters":{"type":"object","properties":{}}}}]}`},
		{"one at a time", oneTool + `,"parallel_tool_calls":false`, "parameters.parallel_tool_calls", `false`},
		{"named", twoTools + `,"tool_choice":` + named, "parameters.tool_choice", named},
		{"the only tool required", oneTool + `,"tool_choice":"required"`, "parameters.tool_choice", named},
	})
}

func TestPathsAndHeaders(t *testing.T) {
	for _, c := range []struct {
		to            translator
		members, path string
		header        http.Header
	}{
		{ToAnthropic, `"stream":true`, "/v1/messages", http.Header{"Anthropic-Version": {"2023-06-01"}}},
		{ToDashScope, ``, "/api/v1/services/aigc/text-generation/generation", http.Header{}},
		{ToDashScope, pictures + `,"stream":true`, "/api/v1/services/aigc/multimodal-generation/generation",
			http.Header{"X-Dashscope-Sse": {"enable"}, "Accept": {"text/event-stream"}}},
	} {
		c.header.Set("Content-Type", "application/json")
		if call := mustTranslate(t, c.to, chat(c.members)); call.Path != c.path || !reflect.DeepEqual(call.Header, c.header) {
			t.Errorf("got %s %v, want %s %v", call.Path, call.Header, c.path, c.header)
		}
	}
}

func TestOptions(t *testing.T) {
	for _, to := range translators {
		call, err := to([]byte(chat(`"max_tokens":5`)), Options{Model: "renamed"})
		if err != nil {
			t.Fatal(err)
		}
		wantAt(t, call.Body, "model", `"renamed"`)
	}
	if _, err := ToAnthropic([]byte(chat("")), Options{}); err == nil {
		t.Error("a call without any cap was let through to Anthropic")
	}
}

func TestNeutralValuesChangeNothing(t *testing.T) {
	const neutral = `"n":1.0,"frequency_penalty":-0.0,"logprobs":false,"top_logprobs":0,"logit_bias":{ },"store":false,"seed":null,
		"modalities":[ "text" ],"service_tier":"auto","user":"","stop":[],"tools":[],"tool_choice":"auto","parallel_tool_calls":false,
		"response_format":{"type":"text"},"stream":false,"stream_options":null,"max_tokens":null,"novel":null`
	for name, to := range translators {
		if got, want := mustTranslate(t, to, chat(neutral)).Body, mustTranslate(t, to, chat("")).Body; !bytes.Equal(got, want) {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestRefusals(t *testing.T) {
	var crowd strings.Builder
	for i := range maxMembers {
		fmt.Fprintf(&crowd, `"p%d":null,`, i)
	}
	pastCall := func(arguments string) string {
		return chat(`"messages":[{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f","arguments":"` + arguments + `"}}]}]`)
	}
	for _, c := range []struct{ only, body, param string }{
		{"", ``, ""},
		{"", `["SECRET"]`, ""},
		{"", `{"model":"SECRET`, ""},
		{"", chat("") + `{}`, ""},
		{"", chat(crowd.String() + `"n":1`), ""},
		{"", `{` + greeting + `}`, "model"},
		{"", `{"model":"m"}`, "messages"},
		{"", chat(`"messages":[]`), "messages"},
		{"", chat(`"stop":[` + strings.Repeat(`"a",`, maxItems) + `"a"]`), "stop"},
		{"", chat(`"n":2`), "n"},
		{"", chat(`"logprobs":true`), "logprobs"},
		{"", chat(`"frequency_penalty":0.1`), "frequency_penalty"},
		{"", chat(`"reasoning_effort":"SECRET"`), "reasoning_effort"},
		{"", chat(`"web_search_options":{}`), "web_search_options"},
		{"", chat(`"novel":"SECRET"`), "novel"},
		{"", chat(`"Max_Tokens":9`), "Max_Tokens"},
		{"", chat(`"` + strings.Repeat("x", 9999) + `":1`), strings.Repeat("x", maxName) + "…"},
		{"", chat(`"top_p":null,"top_p":1`), "top_p"},
		{"", chat(`"max_tokens":0`), "max_tokens"},
		{"", chat(`"max_tokens":1.5`), "max_tokens"},
		{"", chat(`"max_tokens":1e999`), "max_tokens"},
		{"", chat(`"max_tokens":"9"`), "max_tokens"},
		{"", chat(`"stream":"SECRET"`), "stream"},
		{"", chat(`"stop":[1]`), "stop[0]"},
		{"", chat(`"stream_options":{"include_obfuscation":true}`), "stream_options.include_obfuscation"},
		{"", chat(`"response_format":{"type":"SECRET"}`), "response_format"},
		{"", chat(`"tool_choice":"required"`), "tool_choice"},
		{"", chat(oneTool + `,"tool_choice":"SECRET"`), "tool_choice"},
		{"", chat(oneTool + `,"tool_choice":{"type":"allowed_tools"}`), "tool_choice.type"},
		{"", chat(`"tools":[{"type":"custom","custom":{}}]`), "tools[0].type"},
		{"", chat(`"messages":[null]`), "messages[0].role"},
		{"", chat(`"messages":[{"role":"SECRET","content":"a"}]`), "messages[0].role"},
		{"", chat(`"messages":[{"role":"user"}]`), "messages[0].content"},
		{"", chat(`"messages":[{"role":"user","name":"SECRET","content":"a"}]`), "messages[0].name"},
		{"", chat(`"messages":[{"role":"tool","content":"a"}]`), "messages[0].tool_call_id"},
		{"", chat(`"messages":[{"role":"system","content":[` + imagePart("https://example.com") + `]}]`), "messages[0].content[0].type"},
		{"", chat(userParts(`{"type":"input_audio","input_audio":{}}`)), "messages[0].content[0].type"},
		{"", chat(userParts(`{"type":"text","text":"SECRET","cache_control":{}}`)), "messages[0].content[0].cache_control"},
		{"", chat(userParts(`{"type":"image_url","image_url":{"url":"https://example.com","detail":"low"}}`)), "messages[0].content[0].image_url.detail"},
		{"", chat(userParts(imagePart("oss://SECRET"))), "messages[0].content[0].image_url.url"},
		{"", chat(userParts(imagePart("data:image/png,SECRET"))), "messages[0].content[0].image_url.url"},
		{"Anthropic", chat(userParts(imagePart("data:image/bmp;base64,SECRET"))), "messages[0].content[0].image_url.url"},
		{"Anthropic", chat(`"temperature":1.1`), "temperature"},
		{"Anthropic", chat(`"seed":1`), "seed"},
		{"Anthropic", chat(`"presence_penalty":1`), "presence_penalty"},
		{"Anthropic", chat(`"response_format":{"type":"json_object"}`), "response_format"},
		{"Anthropic", chat(`"messages":[{"role":"system","content":"SECRET"}]`), "messages"},
		{"Anthropic", chat(`"messages":[{"role":"user","content":""}]`), "messages[0]"},
		{"Anthropic", chat(`"messages":[{"role":"assistant","content":"a","reasoning_content":"SECRET"}]`), "messages[0].reasoning_content"},
		{"Anthropic", pastCall("{SECRET"), "messages[0].tool_calls[0].function.arguments"},
		{"Anthropic", pastCall(`{},\"type\":1`), "messages[0].tool_calls[0].function.arguments"},
		{"", chat(`"user":"SECRET","safety_identifier":"other"`), "user"},
		{"DashScope", chat(`"user":"SECRET"`), "user"},
		{"DashScope", chat(twoTools + `,"tool_choice":"required"`), "tool_choice"},
		{"DashScope", chat(`"tools":[{"type":"function","function":{"name":"f","strict":true}}]`), "tools[0].function.strict"},
		{"DashScope", chat(`"response_format":{"type":"json_schema","json_schema":{"schema":{}}}`), "response_format"},
	} {
		for name, to := range translators {
			_, err := to([]byte(c.body), testOptions)
			refusal, refused := errors.AsType[*Refusal](err)
			if refused != (c.only == "" || c.only == name) {
				t.Errorf("%s, %.200s: got %v", name, c.body, err)
			} else if refused && (refusal.Param != c.param || !strings.HasPrefix(refusal.Message, c.param) || strings.Contains(refusal.Message, "SECRET")) {
				t.Errorf("%s, %.200s: got %q for %q, want it for %q", name, c.body, refusal.Message, refusal.Param, c.param)
			}
		}
	}
}

func TestAnImageIsCopiedOnce(t *testing.T) {
	body := []byte(chat(userParts(imagePart("data:image/png;base64," + strings.Repeat("QUJD", 2<<20)))))
	for name, to := range translators {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		call, err := to(body, testOptions)
		runtime.ReadMemStats(&after)
		if err != nil {
			t.Fatal(err)
		}
		if used := after.TotalAlloc - before.TotalAlloc; len(call.Body) < 8<<20 || used > uint64(len(body))*3/2 {
			t.Errorf("%s: allocated %d bytes to turn %d into %d", name, used, len(body), len(call.Body))
		}
	}
}
