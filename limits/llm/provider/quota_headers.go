package provider

import (
	"net/http"
	"time"
)

const (
	day   = 24 * time.Hour
	month = 31 * day
)

// quotaHeaders lists the windows that a provider may report.
type quotaHeaders struct{ requests, tokens []windowHeaders }

// windowHeaders names the headers of one window.
type windowHeaders struct {
	limit, remaining, reset string
	parseReset              waitParser
	period                  time.Duration
}

// headersAround describes the headers that have "limit", "remaining" and "reset" between prefix and suffix.
func headersAround(prefix, suffix string, parseReset waitParser, period time.Duration) windowHeaders {
	name := func(word string) string { return http.CanonicalHeaderKey(prefix + word + suffix) }
	return windowHeaders{name("limit"), name("remaining"), name("reset"), parseReset, period}
}

var (
	openAIQuota = quotaHeaders{
		requests: []windowHeaders{headersAround("x-ratelimit-", "-requests", parseSpan, 0)},
		tokens: []windowHeaders{
			headersAround("x-ratelimit-", "-tokens", parseSpan, 0),
			headersAround("x-ratelimit-", "-project-tokens", parseSpan, 0),
		},
	}
	groqQuota = quotaHeaders{
		requests: []windowHeaders{headersAround("x-ratelimit-", "-requests", parseSpan, day)},
		tokens:   []windowHeaders{headersAround("x-ratelimit-", "-tokens", parseSpan, time.Minute)},
	}
	// The priority windows are left out: running out of them refuses nothing.
	anthropicQuota = quotaHeaders{
		requests: []windowHeaders{headersAround("anthropic-ratelimit-requests-", "", parseInstant, 0)},
		tokens: []windowHeaders{
			headersAround("anthropic-ratelimit-tokens-", "", parseInstant, 0),
			headersAround("anthropic-ratelimit-input-tokens-", "", parseInstant, 0),
			headersAround("anthropic-ratelimit-output-tokens-", "", parseInstant, 0),
		},
	}
	mistralQuota = quotaHeaders{
		requests: []windowHeaders{headersAround("x-ratelimit-", "-req-minute", parseSpan, time.Minute)},
		tokens: []windowHeaders{
			headersAround("x-ratelimit-", "-tokens-minute", parseSpan, time.Minute),
			headersAround("ratelimitbysize-", "", parseSpan, 0),
			headersAround("x-ratelimitbysize-", "-minute", parseSpan, time.Minute),
			headersAround("x-ratelimitbysize-", "-month", parseSpan, month),
		},
	}
	togetherQuota = quotaHeaders{
		requests: []windowHeaders{headersAround("x-ratelimit-", "", parseSpan, time.Second)},
		tokens:   []windowHeaders{headersAround("x-tokenlimit-", "", parseSpan, time.Second)},
	}
	openRouterQuota = quotaHeaders{
		requests: []windowHeaders{headersAround("x-ratelimit-", "", parseEpochMillis, 0)},
	}
)

// tightest returns the window with the least remaining, and the first of equals.
func tightest(windows []windowHeaders, header http.Header, now time.Time) Window {
	var least Window
	for _, names := range windows {
		w := names.read(header, now)
		if !least.known() || w.HasRemaining && (!least.HasRemaining || w.Remaining < least.Remaining) {
			least = w
		}
	}
	return least
}

func (h windowHeaders) read(header http.Header, now time.Time) Window {
	w := Window{Period: h.period}
	w.Limit, w.HasLimit = parseCount(header.Get(h.limit))
	w.Remaining, w.HasRemaining = parseCount(header.Get(h.remaining))
	if !w.known() {
		return Window{}
	}
	if w.HasLimit {
		w.Remaining = min(w.Remaining, w.Limit)
	}
	w.Reset, w.HasReset = h.parseReset(header.Get(h.reset), now)
	return w
}

func retryAfter(header http.Header, now time.Time) time.Duration {
	if wait, _ := parseUnits(header.Get("Retry-After-Ms"), time.Millisecond); wait > 0 {
		return wait
	}
	text := header.Get("Retry-After")
	if wait, ok := parseSpan(text, now); ok || text == "" {
		return wait
	}
	date, err := http.ParseTime(text)
	if err != nil {
		return 0
	}
	wait, _ := plausible(date.Sub(now))
	return wait
}

// providerTime is the time against which a reply's instants are measured: ours, unless its Date shows that the two
// clocks differ by more than rounding and travel explain.
func providerTime(header http.Header, now time.Time) time.Time {
	if date, err := time.Parse(http.TimeFormat, header.Get("Date")); err == nil && now.Sub(date).Abs() > 2*time.Second {
		return date
	}
	return now
}
