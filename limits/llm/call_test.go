package llm

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
)

func mustParse(t *testing.T, body string) *Call {
	t.Helper()
	call, err := Parse([]byte(body))
	if err != nil {
		t.Fatalf("%s: %v", body, err)
	}
	return call
}

func TestAPromptIsEstimatedByItsTextAndMediaByTheirNumber(t *testing.T) {
	packed := strings.Repeat("iVBORw0K", 50_000)
	for body, want := range map[string]int64{
		`{"model":"a-long-name","input":"sixteen letters!"}`:                                     4,
		`{"input":"你好世界"}`:                                                                       4,
		`{"input":"\u4f60\u597d\u4e16\u754c"}`:                                                   4,
		`{"input":"\u043c\u0438\u0440\u0443"}`:                                                   2,
		`{"input":[[1,2,3],[4,5]]}`:                                                              5,
		`{"m":[{"image_url":{"url":"data:image/png;base64,` + packed + `"}}]}`:                   1000,
		`{"m":[{"source":{"data":"` + packed + `"}},{"input_audio":{"data":"` + packed + `"}}]}`: 2000,
		`{"m":[{"inlineData":{"data":"` + packed + `"}},{"image":"https://example.com/a.png"}]}`: 2000,
		`{"m":[{"data":"data:` + strings.Repeat("a b ", 2000) + `"}]}`:                           2002,
		`{"m":[{"signature":"` + packed[:400] + strings.Repeat("a b ", 2000) + `"}]}`:            2100,
		`{"tools":[{"data":"` + packed + `"}],"text":{"schema":{"data":"` + packed + `"}}}`:      200_002,
		`{"m":[{"signature":"` + packed + `"}]}`:                                                 0,
		`{"m":[{"content":"` + packed + `"}]}`:                                                   100_000,
		`{"m":[{"source":{"data":"` + strings.Repeat("a b ", 1000) + `"}}]}`:                     1000,
	} {
		if got := mustParse(t, body).Input(); got != want {
			t.Errorf("%.80s: got %d, want %d", body, got, want)
		}
	}
}

func TestTheCapIsTheLargestThatAProviderMightHeed(t *testing.T) {
	for _, c := range [][3]string{
		{"/v1/chat/completions", `{"max_tokens":10,"max_completion_tokens":20,"n":3}`, "20 3"},
		{"/v1/chat/completions", `{"max_tokens":null,"max_output_tokens":1}`, "0 1"},
		{"/v1/chat/completions", `{"max_tokens":-1,"n":-5}`, "0 1"},
		{"/v1/chat/completions", `{"max_tokens":1e999,"n":1e30}`, "1000000000 1000000000"},
		{"/v1/completions", `{"max_tokens":0.5,"prompt":["a","b"],"best_of":2}`, "1 4"},
		{"/V1/Responses/", `{"max_tokens":1,"max_output_tokens":9}`, "9 1"},
		{"/v1beta/models/m%3AgenerateContent", `{"generation_config":{"max_output_tokens":9,"candidateCount":2}}`, "9 2"},
		{"/api/v1/services/aigc/text-generation/generation", `{"max_tokens":1,"parameters":{"max_tokens":9}}`, "9 1"},
	} {
		if got := fmt.Sprint(mustParse(t, c[1]).Output(APIOf(http.MethodPost, c[0]))); got != c[2] {
			t.Errorf("%s: got %s, want %s", c[1], got, c[2])
		}
	}
}

func TestWhatAProviderMightReadOtherwiseIsRefusedWithoutBeingQuoted(t *testing.T) {
	for _, body := range []string{
		`{"model":"a","MODEL":"secret"}`, `{"model\u0000":"secret"}`, `{"max_to\u212Aens":1}`, `{"maxTokens":1}`, `{"stream":"secret"}`, `{"model":["secret"]}`,
		`{"stream_options":{"include_usage":true,"include_usage":false}}`, `{"generationConfig":{},"generation_config":{}}`, `{"model":"secret\n"}`,
		`{"parameters":{"max_tokens":1,"max_tokens":2}}`, `{"a":secret}`, `["secret"]`, `{"a":` + strings.Repeat("[", 20_000),
	} {
		if _, err := Parse([]byte(body)); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%.80s: got %v", body, err)
		}
	}
}

func TestAnEditChangesNoOtherByte(t *testing.T) {
	for body, want := range map[string]string{
		` { } `:                                ` {"model":"new","stream_options":{"include_usage":true} } `,
		`{"model":null,"stream_options":null}`: `{"model":"new","stream_options":{"include_usage":true}}`,
		`{"stream_options": { "a": 1.0 },"model" :"old"}`:                            `{"stream_options": {"include_usage":true, "a": 1.0 },"model" :"new"}`,
		`{"m":{"model":"x"},"stream_options":{"include_usage":false},"model":"new"}`: `{"m":{"model":"x"},"stream_options":{"include_usage":true},"model":"new"}`,
	} {
		if got := string(bytes.Join(mustParse(t, body).Body("new", true), nil)); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

// FuzzCall holds the parser to encoding/json, which ignores case and takes the last of two.
func FuzzCall(f *testing.F) {
	f.Add(`{"model":"a","max_tokens":5,"stream":true,"stream_options":{},"messages":[{"role":"user","content":"\ud83d\ude00"}]}`)
	f.Add(`{}`)
	f.Fuzz(func(t *testing.T, body string) {
		call, err := Parse([]byte(body))
		if err != nil {
			return
		}
		type reading struct {
			Model   string
			Stream  bool
			Options struct {
				Usage bool `json:"include_usage"`
			} `json:"stream_options"`
		}
		var sent, edited reading
		if err := json.Unmarshal([]byte(body), &sent); err != nil || sent.Model != call.Model || sent.Stream != call.Streams(Chat) {
			t.Errorf("a provider reads %+v, and the gateway %q: %v", sent, call.Model, err)
		}
		if err := json.Unmarshal(bytes.Join(call.Body("new", true), nil), &edited); err != nil || edited.Model != "new" || !edited.Options.Usage {
			t.Errorf("the edit reads %+v: %v", edited, err)
		}
	})
}

func TestTheUsualOutputIsLearnedForEachModel(t *testing.T) {
	outputs := NewOutputs()
	for range 100 {
		outputs.Learn("wordy", 3000)
		outputs.Learn("terse", 10)
	}
	if wordy, terse, other := outputs.Expect("wordy"), outputs.Expect("terse"), outputs.Expect("other"); wordy < 2990 || wordy > 3001 || terse < 10 || terse > 13 || other != firstGuess {
		t.Errorf("got %d, %d and %d", wordy, terse, other)
	}
}

func TestACallWhoseUsageWouldBeKeptOutOfItsReplyIsKnown(t *testing.T) {
	const gemini, oddQuery = "/v1beta/models/m:generateContent", "a query other than alt=sse or alt=json"
	for _, c := range []struct{ path, query, header, body, want string }{
		{"/v1/responses", "", "", `{"background":true}`, "background"},
		{"/v1/responses", "", "", `{"Background":"yes","background":false}`, "background"},
		{"/v1/responses", "?include=x", "", `{"background":false,"tools":[{"background":"opaque"}]}`, ""},
		{"/api/v1/services/aigc/text-generation/generation", "", "X-Dashscope-Async", `{}`, "X-DashScope-Async"},
		{gemini, "", "X-Goog-Fieldmask", `{}`, "X-Goog-FieldMask"},
		{gemini, "?alt=sse&%24fields=candidates", "", `{}`, oddQuery},
		{gemini, "?alt=proto", "", `{}`, oddQuery},
		{gemini, "?key=k&%24alt=json%3Benum-encoding%3Dint", "", `{}`, ""},
	} {
		if got := mustParse(t, c.body).Unseen(APIOf(http.MethodPost, c.path), c.query, http.Header{c.header: {"x"}}); got != c.want {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
