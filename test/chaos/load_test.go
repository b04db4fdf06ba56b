package chaos

import (
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// mostInFlight keeps a machine that cannot take the load from drowning in it. What is not sent is counted.
	mostInFlight = 1000
	users        = 500
)

// offered is each route's requests in one period of the limits.
var offered = []struct {
	route string
	count float64
}{
	{"window", 1.6 * leasedCount}, {"bucket", 1.6 * leasedCount}, {"exact", 2 * exactCount}, {"places", 30},
	{"metered", 40}, {"shop", 20}, {"checkout", 50}, {"fragile", 50},
}

// call is one request. The gateway judged it at some time within its span.
type call struct {
	span
	// due is when it should have been sent, and what its latency is counted from.
	due   time.Duration
	route string
	life  *life
	turn  int
	// status is 0 if there was no whole reply. cause is then the error, and otherwise the gateway's reason.
	status         int
	cause, release string
}

func (c call) served() bool { return c.status == http.StatusOK }

// refused reports whether a limit turned it away, on a route that is offered more than its limit.
func (c call) refused() bool {
	return c.status == http.StatusTooManyRequests && slices.Contains([]string{"window", "bucket", "exact", "places"}, c.route)
}

func (c call) failed() bool { return !c.served() && !c.refused() }

// load is the requests that have ended.
type load struct {
	inFlight, unsent atomic.Int64

	mu    sync.Mutex // guards calls
	calls []call
}

// where returns the calls that fit, in the order in which they were sent.
func (l *load) where(fits func(call) bool) (found []call) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, c := range l.calls {
		if fits(c) {
			found = append(found, c)
		}
	}
	slices.SortFunc(found, func(a, b call) int { return int(a.from - b.from) })
	return found
}

// offer sends requests at random times that do not depend on the replies, until ctx is done.
func (r *run) offer(ctx context.Context, random *rand.Rand) {
	var sending sync.WaitGroup
	defer sending.Wait()
	total := 0.0
	for _, o := range offered {
		total += o.count
	}
	for due := r.now(); ctx.Err() == nil; due += time.Duration(random.ExpFloat64() * float64(r.period) / total) {
		c, draw := call{due: due}, random.Float64()*total
		for _, o := range offered {
			if c.route, draw = o.route, draw-o.count; draw < 0 {
				break
			}
		}
		user, node := random.IntN(users), random.Float64()
		if time.Sleep(due - r.now()); r.load.inFlight.Load() >= mostInFlight {
			r.load.unsent.Add(1)
			continue
		}
		sending.Go(func() { r.send(r.pick(node), c, http.Header{"X-User": {fmt.Sprint("user-", user)}}) })
	}
}

// send makes a call and keeps it.
func (r *run) send(m *member, c call, header http.Header) call {
	r.load.inFlight.Add(1)
	defer r.load.inFlight.Add(-1)
	// With a body that it cannot rewind, net/http does not hide a broken connection by sending the request again.
	request, _ := http.NewRequest(http.MethodGet, "http://"+m.listen+"/"+c.route, io.NopCloser(strings.NewReader("")))
	c.life, c.turn, request.Header = m.life.Load(), int(r.turn.Load()), header
	header.Set("X-Turn", fmt.Sprint(c.turn))
	c.from = r.now()
	reply, err := m.client.Do(request)
	if err == nil {
		_, err = io.Copy(io.Discard, reply.Body)
		_ = reply.Body.Close()
	}
	if c.to = r.now(); err != nil {
		c.cause = err.Error()
	} else {
		c.status, c.cause, c.release = reply.StatusCode, reply.Header.Get("X-Tidegate-Reason"), reply.Header.Get("X-Release-Tag")
	}
	r.load.mu.Lock()
	defer r.load.mu.Unlock()
	r.load.calls = append(r.load.calls, c)
	return c
}

// overflow sends one node sampled requests, beside the load, until a queue of its telemetry drops some or a request
// fails. The load alone would take most of a minute to fill it. The short run sends only enough to fill a pipe.
func (r *run) overflow(m *member, queue string) {
	const callers, each = 32, 16
	before := m.life.Load().Status().Dropped[queue]
	var failed atomic.Bool
	for deadline := r.now() + 2*patience; !failed.Load() && m.life.Load().Status().Dropped[queue] == before; {
		r.must(unless(r.now() < deadline, "the queue %s of node %s never overflowed", queue, m.name))
		var sending sync.WaitGroup
		for range callers {
			sending.Go(func() {
				for i := 0; i < each && !failed.Load(); i++ {
					header := http.Header{}
					if queue == "spans" {
						header.Set("Traceparent", fmt.Sprintf("00-%032x-%016x-01", rand.Uint64()|1, 1))
					}
					if r.send(m, call{route: "flood", due: r.now()}, header).failed() {
						failed.Store(true)
					}
				}
			})
		}
		if sending.Wait(); r.brief {
			return
		}
	}
}

// checkRequests excuses only a request whose node was gone, and one that the fragile upstream let down.
func (r *run) checkRequests() {
	for _, c := range r.load.calls {
		if !c.failed() {
			r.requests.expect(true, "")
			continue
		}
		gone := c.status == 0 && c.to >= c.life.to
		// A starved machine can also make a try take over its second.
		letDown := c.route == "fragile" && (c.status == http.StatusGatewayTimeout || c.status == http.StatusBadGateway &&
			slices.ContainsFunc(r.episodes, func(e *episode) bool { return strings.HasPrefix(e.name, "upstream-") && e.overlaps(c.span) }))
		r.requests.expect(gone || letDown, "%s: /%s on node %s got %d %s", r.during(c.from), c.route, c.life.member.name, c.status, c.cause)
	}
}
