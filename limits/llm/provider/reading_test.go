package provider

import (
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"
)

var start = time.Date(2027, 3, 4, 10, 0, 0, 0, time.UTC)

// headers makes a header of "name: value" lines.
func headers(lines ...string) http.Header {
	header := http.Header{}
	for _, line := range lines {
		name, value, _ := strings.Cut(line, ": ")
		header.Add(name, value)
	}
	return header
}

// window takes -1 for what is unknown.
func window(limit, remaining int64, reset time.Duration) Window {
	return Window{
		Limit: max(limit, 0), Remaining: max(remaining, 0), Reset: max(reset, 0),
		HasLimit: limit >= 0, HasRemaining: remaining >= 0, HasReset: reset >= 0,
	}
}

func per(period time.Duration, w Window) Window {
	w.Period = period
	return w
}

// three spells the limit, remaining and reset headers of a pattern with a star.
func three(pattern, limit, remaining, reset string) []string {
	line := func(word, value string) string { return strings.Replace(pattern, "*", word, 1) + ": " + value }
	return []string{line("limit", limit), line("remaining", remaining), line("reset", reset)}
}

func millisFromStart(d time.Duration) string { return strconv.FormatInt(start.Add(d).UnixMilli(), 10) }

func TestQuotaHeaders(t *testing.T) {
	const requests, tokens = "x-ratelimit-*-requests", "x-ratelimit-*-tokens"
	type groups = [][]string
	for _, c := range []struct {
		name             string
		provider         Name
		lines            groups
		requests, tokens Window
	}{
		{"durations", "openai", groups{three(requests, "500", "499", "120ms"), three(tokens, "30000", "0", "4m10s")},
			window(500, 499, 120*time.Millisecond), window(30000, 0, 250*time.Second)},
		{"tighter project", "openai", groups{three(tokens, "9000", "8000", "7s"), three("x-ratelimit-*-project-tokens", "900", "70", "55s")},
			Window{}, window(900, 70, 55*time.Second)},
		{"looser project", "openai", groups{three(tokens, "9000", "8", "7s"), three("x-ratelimit-*-project-tokens", "900", "70", "55s")},
			Window{}, window(9000, 8, 7*time.Second)},
		{"bare seconds", "azure", groups{three(requests, "60", "41", "19"), three(tokens, "", "777", "")},
			window(60, 41, 19*time.Second), window(-1, 777, -1)},
		{"negative", "azure", groups{three(tokens, "-1", "-1", "0")}, Window{}, Window{}},
		{"instants", "anthropic", groups{
			three("anthropic-ratelimit-requests-*", "50", "48", "2027-03-04T10:00:03Z"),
			three("anthropic-ratelimit-tokens-*", "40000", "31000", "2027-03-04T11:00:14+01:00"),
			three("anthropic-priority-input-tokens-*", "1000", "0", "2027-03-04T10:00:50Z"),
		}, window(50, 48, 3*time.Second), window(40000, 31000, 14*time.Second)},
		{"input and output, reset past", "anthropic", groups{
			three("anthropic-ratelimit-input-tokens-*", "40000", "31000", "2027-03-04T10:00:14Z"),
			three("anthropic-ratelimit-output-tokens-*", "8000", "7000", "2027-03-04T09:59:59Z"),
		}, Window{}, window(8000, 7000, 0)},
		{"clocks differ", "anthropic", groups{
			three("anthropic-ratelimit-requests-*", "50", "1", "2027-03-04T10:05:09Z"), {"Date: Thu, 04 Mar 2027 10:05:00 GMT"},
		}, window(50, 1, 9*time.Second), Window{}},
		{"day and minute", "groq", groups{three(requests, "1000", "998", "2m52.8s"), three(tokens, "6000", "5950", "500ms")},
			per(day, window(1000, 998, 172800*time.Millisecond)), per(time.Minute, window(6000, 5950, 500*time.Millisecond))},
		{"no reset", "mistral", groups{three("x-ratelimit-*-req-minute", "60", "57", ""), three("x-ratelimit-*-tokens-minute", "5000", "4100", "")},
			per(time.Minute, window(60, 57, -1)), per(time.Minute, window(5000, 4100, -1))},
		{"by size", "mistral", groups{three("ratelimitbysize-*", "5000", "4100", "23")}, Window{}, window(5000, 4100, 23*time.Second)},
		{"by size and minute", "mistral", groups{three("x-ratelimitbysize-*-minute", "5000", "4100", ""), three("x-ratelimitbysize-*-month", "900000", "80000", "")},
			Window{}, per(time.Minute, window(5000, 4100, -1))},
		{"by size and month", "mistral", groups{three("x-ratelimitbysize-*-minute", "5000", "4100", ""), three("x-ratelimitbysize-*-month", "900000", "12", "")},
			Window{}, per(month, window(900000, 12, -1))},
		{"each second", "together", groups{three("x-ratelimit-*", "10", "7", "1"), three("x-tokenlimit-*", "3000.5", "2000", "")},
			per(time.Second, window(10, 7, time.Second)), per(time.Second, window(3000, 2000, -1))},
		{"epoch", "openrouter", groups{three("x-ratelimit-*", "20", "3", millisFromStart(40*time.Second))}, window(20, 3, 40*time.Second), Window{}},
		{"limits only", "qianfan", groups{{"X-Ratelimit-Limit-Requests: 300", "X-Ratelimit-Limit-Tokens: 70000"}}, window(300, -1, -1), window(70000, -1, -1)},
		{"none", "gemini", groups{three(requests, "5", "4", "1s")}, Window{}, Window{}},
		{"another's", "deepseek", groups{three("x-ratelimit-*", "5", "4", "1")}, Window{}, Window{}},
		{"absurd", "compatible", groups{three(requests, "NaN", "1e300", "1s"), three(tokens, "10", "99", "90000h")}, Window{}, window(10, 10, -1)},
	} {
		t.Run(string(c.provider)+" "+c.name, func(t *testing.T) {
			var lines []string
			for _, group := range c.lines {
				lines = append(lines, group...)
			}
			header := headers(lines...)
			want := Reading{Requests: c.requests, Tokens: c.tokens, Served: true}
			if got := Of(c.provider).Read(200, header, nil, start); got != want {
				t.Errorf("got  %+v\nwant %+v", got, want)
			}
			Hide(header)
			if header.Del("Date"); len(header) > 0 {
				t.Errorf("not hidden: %v", header)
			}
		})
	}
}

func TestRetryAfter(t *testing.T) {
	for text, want := range map[string]time.Duration{
		"Retry-After: 7":                             7 * time.Second,
		"Retry-After: 0.25":                          250 * time.Millisecond,
		"Retry-After: 7|retry-after-ms: 6400":        6400 * time.Millisecond,
		"Retry-After: 7|retry-after-ms: soon":        7 * time.Second,
		"Retry-After: Thu, 04 Mar 2027 10:00:30 GMT": 30 * time.Second,
		"Retry-After: Thu, 04 Mar 2027 09:00:00 GMT": 0,
		"Retry-After: Fri, 31 Dec 9999 00:00:00 GMT": 0,
		"Retry-After: -3":                            0,
		"Retry-After: +Inf":                          0,
		"Retry-After: 99999999999999":                0,
	} {
		if got := Of("azure").Read(429, headers(strings.Split(text, "|")...), nil, start); got.RetryAfter != want || got.Verdict != Throttled {
			t.Errorf("%s: %v for %v, want throttled for %v", text, got.Verdict, got.RetryAfter, want)
		}
	}
	if got := Of("together").Read(429, headers("x-ratelimit-reset: 2"), nil, start); got.RetryAfter != 2*time.Second {
		t.Errorf("Together's reset gave %v", got.RetryAfter)
	}
	if got := Of("groq").Read(429, headers("Retry-After: 5000"), nil, start); got.Verdict != Exhausted {
		t.Errorf("a wait of over an hour is %v", got.Verdict)
	}
}

var failures = []struct {
	provider Name
	status   int
	body     string
	verdict  Verdict
	wait     time.Duration
}{
	{"openai", 429, `{"error":{"message":"m","type":"tokens","param":null,"code":"rate_limit_exceeded"}}`, Throttled, 0},
	{"openai", 429, `{"error":{"code":"slow_down"}}`, Throttled, 0},
	{"openai", 429, `{"error":{"type":"insufficient_quota","code":null}}`, Exhausted, 0},
	{"openai", 429, `{"error":{"message":"Request too large for m","code":"rate_limit_exceeded"}}`, TooLarge, 0},
	{"openai", 503, `{"error":{"code":"server_is_overloaded"}}`, Overloaded, 0},
	{"openai", 200, `{"error":{"code":"server_is_overloaded"}}`, Overloaded, 0},
	{"openai", 200, `{"type":"response.failed","response":{"error":{"code":"rate_limit_exceeded"}}}`, Throttled, 0},
	{"openai", 200, `{"error":{"type":"server_error"}}`, Fine, 0},
	{"openai", 401, `{"error":{"code":"invalid_api_key"}}`, KeyRefused, 0},
	{"openai", 401, `{"error":{"message":"You have insufficient permissions here"}}`, Fine, 0},
	{"openai", 404, `{"error":{"message":"no model insufficient_quota","code":"model_not_found"}}`, Fine, 0},
	{"openai", 403, ``, Fine, 0},
	{"groq", 413, `{"error":{"code":"rate_limit_exceeded"}}`, TooLarge, 0},
	{"anthropic", 429, `{"type":"error","error":{"type":"rate_limit_error"},"request_id":"r"}`, Throttled, 0},
	{"anthropic", 429, `{"type":"error","error":{"type":"rate_limit_error","details":{"error_code":"enforced_spend_limit_reached"}}}`, Exhausted, 0},
	{"anthropic", 529, ``, Overloaded, 0},
	{"anthropic", 200, "event: error\ndata: {\"type\":\"error\",\"error\":{\"type\":\"overloaded_error\"}}\n\n", Overloaded, 0},
	{"gemini", 429, `{"error":{"code":429,"status":"RESOURCE_EXHAUSTED","details":[]}}`, Throttled, 0},
	{"gemini", 429, `{"error":{"code":429,"details":[{"@type":"type.googleapis.com/google.rpc.RetryInfo","retryDelay":"21s"},{}]}}`, Throttled, 21 * time.Second},
	{"gemini", 429, ` [{"error":{"code":429,"details":[{"retryDelay":"3.000000007s"}]}}]`, Throttled, 3*time.Second + 7},
	{"gemini", 429, `{"error":{"details":[{"retryDelay":"9s"},{"violations":[{"quotaId":"RequestsPerDayPerModel"}]}]}}`, Exhausted, 0},
	{"gemini", 400, `{"error":{"code":400,"status":"INVALID_ARGUMENT","details":[{"reason":"API_KEY_INVALID"}]}}`, KeyRefused, 0},
	{"gemini", 400, `{"error":{"code":400,"message":"unknown field API_KEY_INVALID"}}`, Fine, 0},
	{"openrouter", 200, `{"error":{"code":429,"message":"m","metadata":null}}`, Throttled, 0},
	{"openrouter", 402, `{"error":{"code":402}}`, Exhausted, 0},
	{"openrouter", 402, `{"error":{"code":402,"message":"add credit or ask for fewer max_tokens"}}`, TooLarge, 0},
	{"openrouter", 429, openRouterBody(25 * time.Second), Throttled, 25 * time.Second},
	{"openrouter", 429, openRouterBody(6 * time.Hour), Exhausted, 6 * time.Hour},
	{"mistral", 200, `{"object":"error","message":"m","type":"rate_limited","code":"1300"}`, Throttled, 0},
	{"together", 200, `{"error_type":"dynamic_request_limited"}`, Throttled, 0},
	{"together", 200, `{"error":{"error_type":"dynamic_token_limited"}}`, Throttled, 0},
	{"together", 503, ``, Overloaded, 0},
	{"deepseek", 429, `<html>busy</html>`, Throttled, 0},
	{"deepseek", 503, `[]`, Overloaded, 0},
	{"dashscope", 200, `data:{"code":"Throttling.RateQuota","message":"m","request_id":"r"}`, Throttled, 0},
	{"dashscope", 200, `{"code":"Throttling.AllocationQuota"}`, Throttled, 0},
	{"dashscope", 429, `{"error":{"code":"insufficient_quota"}}`, Throttled, 0},
	{"zhipu", 200, `{"error":{"code":"1302"}}`, Throttled, 0},
	{"zhipu", 200, `{"error":{"code":"1303"}}`, Throttled, 0},
	{"zhipu", 200, `{"error":{"code":1305}}`, Throttled, 0},
	{"zhipu", 429, `{"error":{"code":"1304"}}`, Exhausted, 0},
	{"zhipu", 429, `{"error":{"code":"1113"}}`, Exhausted, 0},
	{"qianfan", 200, `{"error_code":18,"error_msg":"m"}`, Throttled, 0},
	{"qianfan", 200, `{"error_code":336501}`, Throttled, 0},
	{"qianfan", 200, `{"error_code":336502}`, Throttled, 0},
	{"qianfan", 200, `{"error_code":17}`, Exhausted, 0},
	{"qianfan", 500, `{"error_code":336100}`, Overloaded, 0},
	{"spark", 200, `{"header":{"code":11201}}`, Exhausted, 0},
	{"spark", 200, `{"header":{"code":11202}}`, Throttled, 0},
	{"spark", 500, `{"error":{"code":"11203"}}`, Throttled, 0},
	{"compatible", 400, `{"error_code":17}`, Fine, 0},
	{"compatible", 429, `{"error":"busy"}`, Throttled, 0},
	{"compatible", 429, `{"error":{"message":["a"],"details":"b","code":"insufficient_quota"}}`, Exhausted, 0},
	{"compatible", 429, `{"error":{"message":"cut sho`, Throttled, 0},
}

func openRouterBody(reset time.Duration) string {
	return `{"error":{"code":429,"metadata":{"headers":{"X-RateLimit-Limit":"20","X-RateLimit-Remaining":"0","X-RateLimit-Reset":"` +
		millisFromStart(reset) + `"}}}}`
}

func TestFailures(t *testing.T) {
	for _, c := range failures {
		got := Of(c.provider).Read(c.status, nil, []byte(c.body), start)
		if got.Verdict != c.verdict || got.RetryAfter != c.wait || got.Served {
			t.Errorf("%s %d %s: got %+v, want %v for %v", c.provider, c.status, c.body, got, c.verdict, c.wait)
		}
	}
	if got := Of("openrouter").Read(429, nil, []byte(openRouterBody(time.Minute)), start); got.Requests != window(20, 0, time.Minute) {
		t.Errorf("the window in OpenRouter's body: %+v", got.Requests)
	}
}

// No reply may make an account unusable for more than an hour.
func FuzzRead(f *testing.F) {
	for i, c := range failures {
		f.Add(c.body, []string{"0", "1e15", "744h", "1ns", "-1"}[i%5], []string{"0", "1", "1e15"}[i%3], int64(i)<<i)
	}
	f.Fuzz(func(t *testing.T, body, value, remaining string, tokens int64) {
		header := headers(append(three("x-ratelimit-*-tokens", value, remaining, value), "Retry-After: "+value)...)
		for _, p := range providers {
			a, want := accounts("a"), Want{Tokens: tokens}
			use, _ := a.Pick(want, start)
			use.Observe(p.Read(429, header, []byte(body), start), start)
			use.End()
			if use, wait := a.Pick(want, start.Add(time.Hour)); use == nil {
				t.Errorf("%s still rests for %v", p.Name, wait)
			}
		}
	})
}
