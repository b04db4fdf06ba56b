package demo

import (
	"net/http"
	"testing"
	"time"
)

func TestTheProviderCountsEachKeyAndModelByTheMinute(t *testing.T) {
	now := time.Unix(6015, 0)
	p := &provider{now: func() time.Time { return now }}
	expect := func(key, model string, tokens int, fits bool, left string) {
		t.Helper()
		header := http.Header{}
		if got := p.spend(header, key, model, tokens); got != fits || header.Get("X-Ratelimit-Remaining-Tokens") != left || header.Get("X-Ratelimit-Reset-Tokens") != "45s" {
			t.Errorf("%d tokens of %s on %s: %t with %v", tokens, model, key, got, header)
		}
	}
	expect("sk-demo-second", "tide-mini", 29_000, true, "1000")
	expect("sk-demo-second", "tide-mini", 1001, false, "1000")
	expect("sk-demo-second", "tide-large", 1001, true, "28999")
	expect("sk-demo-first", "tide-mini", 1001, true, "58999")
	now = now.Add(time.Minute)
	expect("sk-demo-second", "tide-mini", 1001, true, "28999")
}
