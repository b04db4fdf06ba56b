package provider

import (
	"net/http"
	"strings"
)

// adaptGemini reads the delay from the body, and tells a daily quota by its name.
func adaptGemini(r *Reading, f *failure) {
	for _, d := range f.Details {
		for _, violation := range d.Violations {
			if r.Verdict == Throttled && strings.Contains(violation.QuotaID, "PerDay") {
				// A delay that comes with it may be that of a quota for the minute.
				r.Verdict, r.RetryAfter = Exhausted, 0
				return
			}
		}
		if r.RetryAfter == 0 {
			r.RetryAfter, _ = parseSpan(d.RetryDelay, f.now)
		}
	}
}

// adaptOpenRouter reads the headers that are in the body. Nothing comes back before their reset, so that is the wait.
func adaptOpenRouter(r *Reading, f *failure) {
	header := http.Header{}
	for name, value := range f.Metadata.Headers {
		header.Set(name, string(value))
	}
	if w := tightest(openRouterQuota.requests, header, f.now); w.known() {
		r.Requests = w
	}
	if r.RetryAfter == 0 && r.Requests.lacks(1) {
		r.RetryAfter = r.Requests.Reset
	}
	// There is credit left, though not for all that this call might use.
	if r.Verdict == Exhausted && strings.Contains(f.Message, "fewer max_tokens") {
		r.Verdict = TooLarge
	}
}

// adaptTogether takes the reset header as what it is there: the time after which to retry.
func adaptTogether(r *Reading, f *failure) {
	if r.RetryAfter == 0 && r.Verdict == Throttled {
		r.RetryAfter, _ = parseSpan(f.header.Get("X-Ratelimit-Reset"), f.now)
	}
}
