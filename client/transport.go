// Package client is for Go programs that call through Tidegate, or any server that sends Retry-After and the RateLimit headers.
//
// [Transport] waits when it is told to, and tries again where that is safe. [Quota] wraps the calls by which a batch job
// sets quota aside. The package imports only the standard library.
package client

import (
	"cmp"
	"context"
	"crypto/rand"
	"io"
	mathrand "math/rand/v2"
	"net/http"
	"slices"
	"time"
)

const (
	defaultAttempts = 10
	defaultMaxWait  = time.Minute
	// The ceiling of the first backoff, unless the server names a wait, and that of any.
	firstBackoff, longestBackoff = 100 * time.Millisecond, 30 * time.Second
)

// Transport is an [http.RoundTripper] that honours rate limits. The zero value is ready to use, and is safe for concurrent
// use. Share one among a program's requests, since it holds the retry budget.
//
// It tries a request again if it was refused before anything was done with it. If its method is idempotent, or it has an
// Idempotency-Key, it also does so after a 429, 502, 503 or 504, or a broken connection. A body is sent again only through GetBody.
// When it gives up, the caller gets the last reply as it came.
type Transport struct {
	// Base makes the requests. If nil, it is http.DefaultTransport.
	Base http.RoundTripper
	// MaxAttempts bounds the tries of one request, the first included. If zero, it is 10.
	MaxAttempts int
	// MaxWait bounds the time that one request spends waiting, as its context's deadline does. If zero, it is a minute.
	MaxWait time.Duration

	budget budget
	pauses pauses
	// random, if set, stands in for the jitter's source.
	random func() float64
}

// RoundTrip implements [http.RoundTripper].
func (t *Transport) RoundTrip(in *http.Request) (*http.Response, error) {
	r, ctx := in.Clone(in.Context()), in.Context()
	if r.Header == nil {
		r.Header = http.Header{}
	}
	if propagate(ctx, r.Header); r.Header.Get(requestIDHeader) == "" {
		r.Header.Set(requestIDHeader, rand.Text()) // so that all of the tries can be found by one id
	}
	key, patience := scopeOf(r), cmp.Or(t.MaxWait, defaultMaxWait)
	longest := func() time.Duration {
		if deadline, bounded := ctx.Deadline(); bounded {
			return min(patience, time.Until(deadline))
		}
		return patience
	}
	// All who have been waiting would arrive at once without the jitter. A pause that is too long is left for the server to refuse.
	wait := time.Until(t.pauses.until(key))
	if wait > 0 {
		wait += t.jitter(firstBackoff)
	}
	if wait < 0 || wait >= longest() {
		wait = 0
	}
	t.budget.earn()
	for attempt := 1; ; attempt++ {
		if err := sleep(ctx, wait); err != nil {
			closeBody(r)
			return nil, err
		}
		patience -= wait
		res, err := cmp.Or(t.Base, http.DefaultTransport).RoundTrip(r)
		told, left := t.learn(res, key), longest()
		if attempt >= cmp.Or(t.MaxAttempts, defaultAttempts) || !replayable(r, res) || ctx.Err() != nil || told >= left || !t.budget.spend(res) {
			return res, err
		}
		// Full jitter, after what the server has asked for. All who were refused together were told the same, so the spread
		// starts as wide as that wait.
		ceiling := min(max(firstBackoff, told), longestBackoff) << min(attempt-1, 10)
		wait = told + t.jitter(min(ceiling, longestBackoff, left-told))
		next, unreadable := rewound(r)
		if unreadable != nil {
			return res, err
		}
		if r = next; res != nil {
			discard(res)
		}
	}
}

// learn takes a reply, which is nil after an error, and returns how long it says to wait.
func (t *Transport) learn(res *http.Response, key scope) (told time.Duration) {
	if res == nil {
		return 0
	}
	exhausted := exhaustedFor(res.Header)
	if told = retryAfter(res.Header); res.StatusCode == http.StatusTooManyRequests {
		told = cmp.Or(told, exhausted)
		exhausted = told
	}
	t.pauses.note(key, exhausted)
	return told
}

func (t *Transport) jitter(ceiling time.Duration) time.Duration {
	random := mathrand.Float64
	if t.random != nil {
		random = t.random
	}
	return time.Duration(random() * float64(ceiling))
}

// unsentReasons are those for which Tidegate has passed nothing on.
var unsentReasons = []string{
	"rate_limited", "quota_exhausted", "concurrency_limited", "limit_unavailable", "overloaded", "breaker_open", "no_endpoint",
	"auth_unavailable", "policy_unavailable", "too_many_connections", "no_settings",
}

func replayable(r *http.Request, res *http.Response) bool {
	if r.Body != nil && r.Body != http.NoBody && r.GetBody == nil {
		return false
	}
	idempotent := r.Header["Idempotency-Key"] != nil ||
		slices.Contains([]string{"", http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete}, r.Method)
	if res == nil {
		return idempotent
	}
	passing := slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, res.StatusCode)
	return passing && (idempotent || slices.Contains(unsentReasons, res.Header.Get(reasonHeader)))
}

func rewound(r *http.Request) (next *http.Request, err error) {
	if next = r.Clone(r.Context()); r.GetBody != nil {
		next.Body, err = r.GetBody()
	}
	return next, err
}

// discard reads a small reply to its end, so that its connection can be used again.
func discard(res *http.Response) {
	const small = 4 << 10
	if res.ContentLength >= 0 && res.ContentLength <= small {
		_, _ = io.Copy(io.Discard, res.Body)
	}
	_ = res.Body.Close()
}

func closeBody(r *http.Request) {
	if r.Body != nil {
		_ = r.Body.Close()
	}
}

func sleep(ctx context.Context, wait time.Duration) error {
	if wait == 0 {
		return nil
	}
	select {
	case <-time.After(wait):
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}
