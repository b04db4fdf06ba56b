package llm

import (
	"bytes"
	"compress/gzip"
	"compress/zlib"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"github.com/klauspost/compress/zstd"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	eventStream = "text/event-stream; charset=utf-8"
	// estimate stands for that of the prompt.
	estimate = 7
)

func follow(contentType, encoding string, body io.Reader, hideUsage bool) (*Meter, io.ReadCloser) {
	m := &Meter{API: Chat, Now: time.Now}
	res := &http.Response{Header: http.Header{"Content-Type": {contentType}, "Content-Encoding": {encoding}}, Body: io.NopCloser(body)}
	m.Follow(res, hideUsage)
	return m, res.Body
}

func counted(m *Meter) string {
	t, by := m.Tokens(estimate)
	return fmt.Sprintf("%d+%d %s, %d cached", t.Input, t.Output, by, t.Cached)
}

// meterAll returns what the caller gets and what is counted.
func meterAll(contentType, encoding string, body io.Reader, hideUsage bool) (passed, count string) {
	m, out := follow(contentType, encoding, body, hideUsage)
	defer out.Close()
	all, _ := io.ReadAll(out)
	return string(all), counted(m)
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

func delta(text string) string {
	return `{"choices":[{"delta":{"content":"` + text + `"}}],"usage":null}`
}

const usageChunk = `{"choices":[],"usage":{"prompt_tokens":25,"completion_tokens":15,"total_tokens":40}}`

var streams = map[string]string{
	events(delta("Hello"), usageChunk, "[DONE]"): "25+15 reported, 0 cached",
	events(`{"type":"message_start","message":{"usage":{"input_tokens":25,"output_tokens":1}}}`, `{"type":"message_delta","usage":{"output_tokens":8}}`,
		`{"type":"message_delta","usage":{"output_tokens":15}}`, `{"type":"message_stop"}`): "25+15 reported, 0 cached",
	events(`{"type":"message_start","message":{"usage":{"input_tokens":900,"output_tokens":1}}}`,
		`{"type":"message_delta","usage":{"input_tokens":20,"cache_read_input_tokens":880,"output_tokens":15}}`): "900+15 reported, 880 cached",
	events(`{"type":"message_start","message":{"usage":{"input_tokens":900,"output_tokens":1}}}`, `{"usage":{"input_tokens":20,"output_tokens":2}}`):                             "20+2 reported, 0 cached",
	events(`{"type":"message_start","message":{"usage":{"input_tokens":25,"output_tokens":1}}}`, `{"delta":{"text":"twelve chars"}}`):                                            "25+4 estimated, 0 cached",
	events(delta("Hi"), `{"choices":[{"finish_reason":"stop"}],"x_groq":{"usage":{"prompt_tokens":3,"completion_tokens":4}},"usage":{"prompt_tokens":3,"completion_tokens":4}}`): "3+4 reported, 0 cached",
	": keep-alive\n\n" + events(`{"choices":[{"delta":{"content":"Hi"}}],"usage":{"prompt_tokens":9,"completion_tokens":1,"prompt_cache_hit_tokens":8}}`):                        "9+1 reported, 8 cached",
	events(`{"type":"response.output_text.delta","delta":"eight ch"}`, `{"type":"response.output_text.done","text":"eight ch"}`):                                                 "7+2 estimated, 0 cached",
	events(`{"type":"response.incomplete","response":{"usage":{"input_tokens":5,"output_tokens":6,"input_tokens_details":{"cached_tokens":2}}}}`):                                "5+6 reported, 2 cached",
	events(`{"usageMetadata":{"promptTokenCount":5,"toolUsePromptTokenCount":1,"candidatesTokenCount":2,"thoughtsTokenCount":30,"cachedContentTokenCount":4}}`):                  "6+32 reported, 4 cached",
	"\uFEFFdata: {\"usage\":\ndata: {\"prompt_tokens\":1,\"completion_tokens\":2}}":                                                                                              "1+2 reported, 0 cached",
	events(delta("a"), delta("b"), delta("你好"), "[DONE]"):                                                                                                                        "7+4 estimated, 0 cached",
	events(`{"choices":[{"delta":{"content":"Hello"}}],"usage":{"prompt_tokens":0,"completion_tokens":0,"total_tokens":0}}`, "[DONE]"):                                           "7+2 estimated, 0 cached",
	events(`{"content_block":{"input":{"usage":{"input_tokens":1,"output_tokens":1}}},"delta":{"text":"Hello"}}`):                                                                "7+2 estimated, 0 cached",
	events(`{"error":"","error_code":0,"choices":[{"delta":{"audio":{"transcript":"Hello"}}}]}`):                                                                                 "7+2 estimated, 0 cached",
	events(`{"error_code":336502,"error_msg":"Slow down"}`):                                                                                                                      "0+0 refunded, 0 cached",
	events(`{"error":{"message":"Overloaded"}}`):        "0+0 refunded, 0 cached",
	events(`{"words":"of an unknown shape"}`, "[DONE]"): "0+0 reserved, 0 cached",
}

func TestAStreamCountsTheSameAndPassesUnchangedHoweverItIsSplitOrEnded(t *testing.T) {
	for clean, want := range streams {
		for _, ending := range []string{"\n", "\r\n", "\r"} {
			for _, field := range []string{"data: ", "data:"} {
				stream := strings.NewReplacer("\n", ending, "data: ", field).Replace(clean)
				for cut := range len(stream) {
					passed, count := meterAll(eventStream, "", io.MultiReader(strings.NewReader(stream[:cut]), strings.NewReader(stream[cut:])), false)
					if passed != stream || count != want {
						t.Fatalf("%q cut at %d: got %s, want %s; passed %q", stream, cut, count, want, passed)
					}
				}
			}
		}
	}
}

func TestOnlyTheUsageChunkIsHidden(t *testing.T) {
	for _, ending := range []string{"\n", "\r\n", "\r"} {
		const filters = `{"choices":[],"prompt_filter_results":[]}`
		stream := strings.ReplaceAll(": ping\n\n"+events(filters, delta("Hello"), usageChunk, "[DONE]"), "\n", ending)
		want := strings.ReplaceAll(": ping\n\n"+events(filters, delta("Hello"), "[DONE]"), "\n", ending)
		for cut := range len(stream) {
			passed, count := meterAll(eventStream, "", io.MultiReader(strings.NewReader(stream[:cut]), strings.NewReader(stream[cut:])), true)
			if passed != want || count != "25+15 reported, 0 cached" {
				t.Fatalf("cut at %d: got %q and %s", cut, passed, count)
			}
		}
	}
}

func TestAnEventPassesBeforeTheNextIsRead(t *testing.T) {
	for _, hideUsage := range []bool{false, true} {
		for _, first := range []string{events(delta("Hello")), "data: " + delta("Hello") + "\r\r"} {
			m, out := follow(eventStream, "", io.MultiReader(strings.NewReader(first), readerFunc(func([]byte) (int, error) {
				t.Error("the next event was waited for")
				return 0, io.EOF
			})), hideUsage)
			n, _ := out.Read(make([]byte, 1024))
			if _ = out.Close(); n != len(first) || m.FirstOutput.IsZero() || counted(m) != "7+2 estimated, 0 cached" {
				t.Errorf("%q: %d bytes passed, and %s", first, n, counted(m))
			}
		}
	}
}

func TestALargeEventIsReadAndAHugeOneIsPassedOver(t *testing.T) {
	large := events(`{"type":"response.completed","response":{"output":"` + strings.Repeat("x", 1<<20) + `","usage":{"input_tokens":25,"output_tokens":15}}}`)
	huge := ":" + strings.Repeat("x", maxEvent+1<<20) + "\n\n" + events(delta("Hello"), usageChunk)
	for _, stream := range []string{large, huge} {
		if passed, count := meterAll(eventStream, "", strings.NewReader(stream), false); passed != stream || count != "25+15 reported, 0 cached" {
			t.Errorf("of %d bytes %d passed, and %s", len(stream), len(passed), count)
		}
	}
}

func TestAWholeReplyIsCountedInEveryEncoding(t *testing.T) {
	encoders := map[string]func(io.Writer) io.WriteCloser{
		"gzip":    func(w io.Writer) io.WriteCloser { return gzip.NewWriter(w) },
		"deflate": func(w io.Writer) io.WriteCloser { return zlib.NewWriter(w) },
		"zstd":    func(w io.Writer) io.WriteCloser { encoder, _ := zstd.NewWriter(w); return encoder },
	}
	for reply, want := range map[string]string{
		"\n\n\n" + usageChunk: "25+15 reported, 0 cached",
		`{"usage":{"prompt_tokens":5,"completion_tokens":2,"total_tokens":50}}`:                   "5+45 reported, 0 cached",
		`{"usage":{"prompt_tokens":-5,"completion_tokens":"many"},"output":{"text":"four"}}`:      "7+1 estimated, 0 cached",
		`[{"usageMetadata":{"promptTokenCount":5}},{"usageMetadata":{"candidatesTokenCount":9}}]`: "5+9 reported, 0 cached",
		`{"choices":[{"message":{"content":"twelve chars"}}]}`:                                    "7+3 estimated, 0 cached",
		`{"choices":[{"message":{"content":"cut sho`:                                              "0+0 reserved, 0 cached",
		`<html>`: "0+0 reserved, 0 cached",
	} {
		for encoding, encoder := range encoders {
			var body bytes.Buffer
			w := encoder(&body)
			_, _ = io.WriteString(w, reply)
			_ = w.Close()
			sent := body.String()
			if passed, count := meterAll("application/json", encoding, iotest.OneByteReader(&body), false); passed != sent || count != want {
				t.Errorf("%q in %s: got %s, want %s", reply, encoding, count, want)
			}
		}
	}
	if _, count := meterAll(eventStream, "br", strings.NewReader("unreadable"), true); count != "0+0 reserved, 0 cached" {
		t.Errorf("an unknown encoding: %s", count)
	}
}

func FuzzStream(f *testing.F) {
	for stream := range streams {
		f.Add(stream, uint16(len(stream)/2), true)
	}
	f.Add("data:1\r\n\r\n\r\ndata\n\nevent: error\ndata: {}\r\r", uint16(9), true)
	f.Add(usageChunk, uint16(3), false)
	f.Add("[{\"text\":\"a\x00 and more that is not JSON", uint16(12), false)
	f.Add(`[{"text":"cut short`, uint16(12), false)
	f.Fuzz(func(t *testing.T, stream string, cut uint16, sse bool) {
		contentType, at := map[bool]string{true: eventStream, false: "application/json"}[sse], int(cut)%(len(stream)+1)
		_, want := meterAll(contentType, "", strings.NewReader(stream), false)
		hidden, hiddenCount := meterAll(contentType, "", strings.NewReader(stream), true)
		if hiddenCount != want || len(hidden) > len(stream) || !strings.Contains(stream, "usage") && !strings.Contains(stream, `\u`) && hidden != stream {
			t.Errorf("hiding usage: %s against %s, and %q", hiddenCount, want, hidden)
		}
		for _, split := range []func() io.Reader{
			func() io.Reader {
				return io.MultiReader(strings.NewReader(stream[:at]), strings.NewReader(stream[at:]))
			},
			func() io.Reader { return iotest.DataErrReader(iotest.OneByteReader(strings.NewReader(stream))) },
		} {
			if passed, count := meterAll(contentType, "", split(), false); passed != stream || count != want || strings.Contains(count, "-") {
				t.Errorf("got %s and %q, want %s", count, passed, want)
			}
			if passed, count := meterAll(contentType, "", split(), true); passed != hidden || count != want {
				t.Errorf("hiding usage: got %s and %q, want %s and %q", count, passed, want, hidden)
			}
		}
	})
}

func TestPricesGoByTheMostSpecificName(t *testing.T) {
	shared := Shared{Prices: map[string]Price{"*": {Input: 1}, "gpt-*": {Input: 2}, "gpt-4o*": {Input: 3}, "GPT-4o": {Input: 4, Output: 10, Cached: new(Money(0.5))}}}
	for names, want := range map[string]Money{"other": 1, "gpt-3": 2, "gpt-4o-mini": 3, "gpt-4O": 4, "deployment gpt-3": 2, "gpt-4o gpt-3": 4} {
		if got := shared.PriceOf(strings.Fields(names)...).Input; got != want {
			t.Errorf("%s: got %v, want %v", names, got, want)
		}
	}
	if spend := *shared.PriceOf("gpt-4o").Apply(record.Tokens{Input: 1000, Cached: 200, CacheWrite: 100, Output: 50}).Spend; spend != 0.0038 {
		t.Errorf("the spend is %v", spend)
	}
}
