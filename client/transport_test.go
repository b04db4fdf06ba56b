package client

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/limits/ginlimit"
)

// inMemory serves a handler as a transport. A status of 599 stands for a broken connection.
type inMemory http.HandlerFunc

func (h inMemory) RoundTrip(r *http.Request) (*http.Response, error) {
	reply := httptest.NewRecorder()
	if h(reply, r); reply.Code == 599 {
		return nil, io.ErrUnexpectedEOF
	}
	return reply.Result(), nil
}

// script answers with each line in turn, as in "429 Retry-After: 2", and then with 200. It notes when each request came.
type script struct {
	lines  []string
	began  time.Time
	times  []time.Duration
	bodies []string
}

func (s *script) transport(lines ...string) *Transport {
	s.lines, s.began = lines, time.Now()
	return &Transport{random: func() float64 { return 0.5 }, Base: inMemory(func(w http.ResponseWriter, r *http.Request) {
		if s.times = append(s.times, time.Since(s.began)); r.Body != nil {
			body, _ := io.ReadAll(r.Body)
			s.bodies = append(s.bodies, string(body))
		}
		if len(s.times) > len(s.lines) {
			return
		}
		var status int
		line := s.lines[len(s.times)-1]
		_, _ = fmt.Sscan(line, &status)
		for field := range strings.SplitSeq(line[3:], "|") {
			name, value, _ := strings.Cut(strings.TrimSpace(field), ": ")
			w.Header().Set(name, value)
		}
		w.WriteHeader(status)
	})}
}

func send(ctx context.Context, through http.RoundTripper, method, target string, body io.Reader, header ...string) (status int, err error) {
	r, _ := http.NewRequestWithContext(ctx, method, "http://gateway.test"+target, body)
	for i := 0; i < len(header); i += 2 {
		r.Header.Set(header[i], header[i+1])
	}
	res, err := through.RoundTrip(r)
	if err != nil {
		return 0, err
	}
	return res.StatusCode, res.Body.Close()
}

func TestTheServersWaitComesBeforeTheJitter(t *testing.T) {
	for lines, want := range map[string]string{
		"503&502&599":                              "[0s 50ms 150ms 350ms]",
		"429 Retry-After: 2&503 Retry-After: 2":    "[0s 3s 7s]",
		`429 RateLimit: "a";r=5;t=50, "b";a=0;w=4`: "[0s 6s]",
		"429 Retry-After: Sat, 01 Jan 2050 00:00:10 GMT|Date: Sat, 01 Jan 2050 00:00:00 GMT": "[0s 15s]",
		"429 Retry-After: -5": "[0s 50ms]", "429 Retry-After: 50": "[0s 55s]", "429 Retry-After: 3600": "[0s]", "429 Retry-After: 1e99": "[0s]", "500": "[0s]", "404": "[0s]",
	} {
		synctest.Test(t, func(t *testing.T) {
			var s script
			if _, err := send(t.Context(), s.transport(strings.Split(lines, "&")...), http.MethodGet, "/", nil); err != nil || fmt.Sprint(s.times) != want {
				t.Errorf("%s: tried at %v, want %s: %v", lines, s.times, want, err)
			}
		})
	}
}

func TestOnlyWhatIsSafeIsReplayed(t *testing.T) {
	const refused = "429 X-Tidegate-Reason: rate_limited"
	for _, c := range []struct {
		reply, key string
		body       io.Reader
		want       string
	}{
		{refused, "", strings.NewReader("a"), "[a a]"}, {"503 X-Tidegate-Reason: overloaded", "", strings.NewReader("a"), "[a a]"},
		{"599", "k", strings.NewReader("a"), "[a a]"}, {refused, "k", io.MultiReader(strings.NewReader("a")), "[a]"},
		{"429", "", strings.NewReader("a"), "[a]"}, {"599", "", strings.NewReader("a"), "[a]"},
		{"504 X-Tidegate-Reason: upstream_timeout", "", strings.NewReader("a"), "[a]"}, {"503 X-Tidegate-Reason: shutting_down", "", strings.NewReader("a"), "[a]"},
	} {
		synctest.Test(t, func(t *testing.T) {
			var s script
			var header []string
			if c.key != "" {
				header = []string{"Idempotency-Key", c.key}
			}
			if _, _ = send(t.Context(), s.transport(c.reply), http.MethodPost, "/", c.body, header...); fmt.Sprint(s.bodies) != c.want {
				t.Errorf("%+v: sent %v", c, s.bodies)
			}
		})
	}
}

func TestALimitWithNothingLeftHoldsBackOnlyItsOwnRequests(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s script
		through := s.transport(`200 RateLimit: "a";r=0;t=7`)
		for _, request := range [][2]string{{"/orders/1", "a"}, {"/search", "a"}, {"/orders/2", "b"}, {"/orders/2", "a"}} {
			_, _ = send(t.Context(), through, http.MethodGet, request[0], nil, "X-Api-Key", request[1])
		}
		if got := fmt.Sprint(s.times); got != "[0s 0s 0s 7.05s]" {
			t.Error(got)
		}
	})
}

func TestAWaitEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var s script
		hurried, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if status, _ := send(hurried, s.transport("429 Retry-After: 2"), http.MethodGet, "/", nil); status != http.StatusTooManyRequests || time.Since(s.began) > 0 {
			t.Errorf("%d after %v", status, time.Since(s.began))
		}
		ctx, cancel := context.WithCancel(t.Context())
		time.AfterFunc(time.Second, cancel)
		if _, err := send(ctx, new(script).transport("429 Retry-After: 2"), http.MethodGet, "/", nil); !errors.Is(err, context.Canceled) || time.Since(s.began) != time.Second {
			t.Errorf("%v after %v", err, time.Since(s.began))
		}
	})
}

func TestRetriesAddLittleToTheLoadOnAServiceThatIsDown(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries atomic.Int64
		through := &Transport{Base: inMemory(func(w http.ResponseWriter, _ *http.Request) {
			tries.Add(1)
			w.WriteHeader(http.StatusServiceUnavailable)
		})}
		var callers sync.WaitGroup
		for range 1000 {
			callers.Go(func() { _, _ = send(t.Context(), through, http.MethodGet, "/", nil) })
			time.Sleep(time.Millisecond)
		}
		if callers.Wait(); tries.Load() < 1100 || tries.Load() > 1300 {
			t.Errorf("%d tries for 1000 requests", tries.Load())
		}
	})
}

func TestARequestsOwnHeadersWinAndItIsNotChanged(t *testing.T) {
	ctx := WithIncoming(t.Context(), http.Header{"Traceparent": {"theirs"}, "Tracestate": {"theirs"}, "Baggage": {"a=1"}, "Cookie": {"secret"}})
	r, _ := http.NewRequestWithContext(WithReservation(ctx, Reservation{ID: "r"}), http.MethodGet, "http://gateway.test", http.NoBody)
	r.Header = http.Header{"Traceparent": {"own"}, "X-Request-Id": {"7"}}
	var got string
	res, _ := (&Transport{Base: inMemory(func(_ http.ResponseWriter, r *http.Request) { got = fmt.Sprint(r.Header) })}).RoundTrip(r)
	if _ = res.Body.Close(); got != "map[Baggage:[a=1] Traceparent:[own] X-Request-Id:[7] X-Tidegate-Reservation:[r]]" || len(r.Header) != 2 {
		t.Errorf("sent %s, from %v", got, r.Header)
	}
}

// backingOff doubles its wait from 100 ms, with full jitter if it has a source, and reads no header.
type backingOff struct {
	base   http.RoundTripper
	random func() float64
}

func (b backingOff) RoundTrip(r *http.Request) (*http.Response, error) {
	for wait := firstBackoff; ; wait = min(2*wait, longestBackoff) {
		res, err := b.base.RoundTrip(r)
		if err != nil || res.StatusCode != http.StatusTooManyRequests {
			return res, err
		}
		time.Sleep(time.Duration(b.random() * float64(wait)))
	}
}

func TestTwoHundredClientsFinishWithFewerRefusalsThanPlainBackoff(t *testing.T) {
	const clients, each = 200, 5
	for _, limit := range []string{"rate: 50/s", "rate: 50/s, burst: 50"} {
		run := func(client func(base http.RoundTripper, random func() float64) http.RoundTripper) (refusals int64, took time.Duration) {
			synctest.Test(t, func(t *testing.T) {
				limiter, err := ginlimit.New("limits: { all: { " + limit + " } }")
				if err != nil {
					t.Fatal(err)
				}
				defer limiter.Close()
				var tries atomic.Int64
				service, began := limiter.Handler(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})), time.Now()
				base := inMemory(func(w http.ResponseWriter, r *http.Request) {
					tries.Add(1)
					time.Sleep(time.Millisecond)
					service.ServeHTTP(w, r)
				})
				var all sync.WaitGroup
				for n := range clients {
					time.Sleep(time.Microsecond) // so that no two are ever due at once, and each run is the same
					all.Go(func() {
						through := client(base, rand.New(rand.NewPCG(uint64(n), 0)).Float64)
						for range each {
							if status, err := send(t.Context(), through, http.MethodPost, "/", nil); status != http.StatusOK {
								t.Errorf("%s: a client ended with %d: %v", limit, status, err)
							}
						}
					})
				}
				all.Wait()
				refusals, took = tries.Load()-clients*each, time.Since(began).Round(time.Second)
			})
			return refusals, took
		}
		ours, ourTime := run(func(base http.RoundTripper, random func() float64) http.RoundTripper {
			return &Transport{Base: base, random: random}
		})
		plain, plainTime := run(func(base http.RoundTripper, _ func() float64) http.RoundTripper {
			return backingOff{base, func() float64 { return 1 }}
		})
		jittered, jitteredTime := run(func(base http.RoundTripper, random func() float64) http.RoundTripper { return backingOff{base, random} })
		t.Logf("%s: %d refusals in %v; plain %d in %v; plain with jitter %d in %v", limit, ours, ourTime, plain, plainTime, jittered, jitteredTime)
		if ours >= min(plain, jittered) {
			t.Errorf("%s: %d refusals, against %d and %d", limit, ours, plain, jittered)
		}
	}
}
