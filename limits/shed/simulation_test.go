//go:build !race

package shed

import (
	"context"
	"math"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

const (
	second = time.Second
	ms     = time.Millisecond
)

// work gives what a request costs a worker, at a time since the start.
type work func(at time.Duration, r *rand.Rand) time.Duration

// around gives log-normal service times with that mean.
func around(mean time.Duration, sigma float64) work {
	return func(_ time.Duration, r *rand.Rand) time.Duration {
		return scale(mean, math.Exp(sigma*r.NormFloat64()-sigma*sigma/2))
	}
}

// oneIn gives rare for one request in n.
func oneIn(n int, rare, usual work) work {
	return func(at time.Duration, r *rand.Rand) time.Duration {
		if r.IntN(n) == 0 {
			return rare(at, r)
		}
		return usual(at, r)
	}
}

func switching(when time.Duration, before, after work) work {
	return func(at time.Duration, r *rand.Rand) time.Duration {
		if at < when {
			return before(at, r)
		}
		return after(at, r)
	}
}

// traffic is one kind of request, sent between from and until (zero for the end).
type traffic struct {
	from, until time.Duration
	// rate is Poisson arrivals a second, each of burst requests. With crowd set instead, that many callers each
	// wait for a reply, and a millisecond, before the next request.
	rate         float64
	burst, crowd int
	work         work
	upstream     string
	priority     record.Priority
	// consumers is how many of its own send this traffic. All other traffic comes from one.
	consumers int
	// stream is how long a reply goes on after its headers.
	stream time.Duration
}

// world is a service with fixed workers and an unbounded queue, which keeps working for callers who have
// left, behind the shedders of some nodes, in simulated time.
type world struct {
	workers int
	traffic []traffic
	// From resizeAt there are resized workers.
	resizeAt time.Duration
	resized  int
	// rejectWith, if set, is the status that the service gives in place of queueing.
	rejectWith int
	// failing is the share of requests that get a 503 whatever the load.
	failing float64
	// The service stands still for pause at the end of each two seconds.
	pause time.Duration
	// patience is how long callers wait, if not a second.
	patience time.Duration
	settings Settings
	// nodes is how many there are, if not one. The last takes no traffic before joinAt. Their clocks differ by up to 10 ms.
	nodes  int
	joinAt time.Duration
	gossip bool
}

// timeline is a heap of things by time.
type timeline[T any] []moment[T]

type moment[T any] struct {
	at   time.Duration
	what T
}

func (h *timeline[T]) push(at time.Duration, what T) {
	*h = append(*h, moment[T]{at, what})
	for t, i := *h, len(*h)-1; i > 0 && t[i].at < t[(i-1)/2].at; i = (i - 1) / 2 {
		t[i], t[(i-1)/2] = t[(i-1)/2], t[i]
	}
}

func (h *timeline[T]) pop() moment[T] {
	t, last := *h, len(*h)-1
	first := t[0]
	t[0], *h = t[last], t[:last]
	for i, child := 0, 1; child < last; i, child = child, 2*child+1 {
		if child+1 < last && t[child+1].at < t[child].at {
			child++
		}
		if t[i].at <= t[child].at {
			break
		}
		t[i], t[child] = t[child], t[i]
	}
	return first
}

type simulation struct {
	world
	r        *rand.Rand
	now      time.Duration
	events   timeline[func()]
	freeAt   timeline[struct{}]
	shedders []*Shedder
	record   record.Record
	spare    []*call
	// seconds holds the outcomes by kind of traffic and second of arrival.
	seconds [][]outcomes
}

type call struct {
	ticket
	sim     *simulation
	kind    int
	arrived time.Duration
}

// run simulates the arrivals of so long, and their replies. A few more follow, so that the last meet the same load.
func (w world) run(r *rand.Rand, length time.Duration) *simulation {
	s := &simulation{world: w, r: r, freeAt: make(timeline[struct{}], w.workers)}
	s.traffic = slices.Clone(w.traffic)
	if s.patience == 0 {
		s.patience = second
	}
	origin := time.Unix(1_800_000_000, r.Int64N(int64(16*second)))
	for range max(1, w.nodes) {
		origin := origin.Add(time.Duration(r.Int64N(int64(10 * ms))))
		shedder := New("service", func() time.Time { return origin.Add(s.now) }, func(Status) {})
		shedder.Configure(w.settings)
		s.shedders = append(s.shedders, shedder)
	}
	for kind := range s.traffic {
		s.seconds = append(s.seconds, make([]outcomes, length/second+1))
		s.start(kind, length+second/4)
	}
	if w.resized > 0 {
		s.events.push(w.resizeAt, s.resize)
	}
	for at := second; w.gossip && at < length; at += second {
		s.events.push(at, s.exchange)
	}
	for len(s.events) > 0 {
		next := s.events.pop()
		s.now = next.at
		next.what()
	}
	return s
}

func (s *simulation) start(kind int, length time.Duration) {
	t := &s.traffic[kind]
	if t.until == 0 {
		t.until = length
	}
	for range t.crowd {
		s.events.push(t.from+scale(ms, s.r.Float64()), func() { s.send(kind) })
	}
	var arrive func()
	arrive = func() {
		for range max(1, t.burst) {
			s.send(kind)
		}
		if next := s.now + scale(second, s.r.ExpFloat64()/t.rate); next < t.until {
			s.events.push(next, arrive)
		}
	}
	if t.rate > 0 {
		s.events.push(t.from, arrive)
	}
}

func (s *simulation) resize() {
	for len(s.freeAt) > s.resized {
		s.freeAt.pop()
	}
	for len(s.freeAt) < s.resized {
		s.freeAt.push(s.now, struct{}{})
	}
}

func (s *simulation) exchange() {
	for node, from := range s.shedders {
		learned, ok := from.Learned()
		for _, to := range s.shedders {
			if ok && to != from {
				to.Hear(strconv.Itoa(node), learned)
			}
		}
	}
}

var consumerNames = func() (names []string) {
	for i := range 100_000 {
		names = append(names, strconv.Itoa(i))
	}
	return names
}()

func (s *simulation) send(kind int) {
	t := &s.traffic[kind]
	if s.now >= t.until {
		return
	}
	var c *call
	if last := len(s.spare) - 1; last >= 0 {
		c, s.spare = s.spare[last], s.spare[:last]
	} else {
		c = new(call)
	}
	*c = call{ticket: ticket{ctx: context.Background()}, sim: s, kind: kind, arrived: s.now}
	s.record.Upstream, s.record.Priority, s.record.Consumer = t.upstream, t.priority, "common"
	if t.consumers > 0 {
		s.record.Consumer = consumerNames[100*kind+s.r.IntN(t.consumers)]
	}
	nodes := len(s.shedders)
	if s.now < s.joinAt {
		nodes--
	}
	if s.shedders[s.r.IntN(nodes)].arrive(&c.ticket, &s.record); c.line == nil {
		c.wake()
	} else {
		c.waker = c
	}
}

// wake is called with the shedder's lock held, so whatever calls the shedder is left to a later event.
func (c *call) wake() {
	s, t := c.sim, &c.sim.traffic[c.kind]
	o := &s.seconds[c.kind][c.arrived/second]
	o.offered++
	if c.cause != "" {
		o.refused++
		c.finish()
		return
	}
	result := s.serve(t)
	if left := max(0, s.patience-c.waited); result.Latency > left {
		result = gate.Result{Sent: true, Latency: left, EndedBy: record.Client, Reason: record.ClientLeft}
	}
	if result.Status == http.StatusOK {
		o.served++
	}
	if result.Status == http.StatusOK || result.Status == 0 {
		o.latencies = append(o.latencies, c.waited+result.Latency)
	}
	s.events.push(s.now+result.Latency, func() {
		if c.Headers(result); t.stream == 0 {
			c.finish()
			return
		}
		s.events.push(s.now+t.stream, func() { c.Done(gate.Result{Sent: true, Status: result.Status, Latency: t.stream}) })
	})
}

func (c *call) finish() {
	s, kind := c.sim, c.kind
	if s.traffic[kind].crowd > 0 {
		s.events.push(s.now+ms, func() { s.send(kind) })
	}
	s.spare = append(s.spare, c)
}

func (s *simulation) serve(t *traffic) gate.Result {
	const roundTrip = 300 * time.Microsecond
	switch {
	case s.failing > 0 && s.r.Float64() < s.failing:
		return gate.Result{Sent: true, Status: http.StatusServiceUnavailable, Latency: roundTrip}
	case s.rejectWith != 0 && s.freeAt[0].at > s.now:
		return gate.Result{Sent: true, Status: s.rejectWith, Latency: roundTrip}
	}
	end := max(s.freeAt.pop().at, s.now) + t.work(s.now, s.r)
	if 2*second-end%(2*second) < s.pause {
		end += s.pause
	}
	s.freeAt.push(end, struct{}{})
	return gate.Result{Sent: true, Status: http.StatusOK, Latency: end - s.now}
}

type outcomes struct {
	offered, served, refused int
	// latencies are those of the admitted, with their time in the queue.
	latencies []time.Duration
}

// between sums the outcomes of those kinds of traffic, or of all, that arrived in a period.
func (s *simulation) between(from, to time.Duration, kinds ...int) outcomes {
	var sum outcomes
	for kind, seconds := range s.seconds {
		if len(kinds) > 0 && !slices.Contains(kinds, kind) {
			continue
		}
		for _, o := range seconds[from/second : to/second] {
			sum.offered, sum.served, sum.refused = sum.offered+o.offered, sum.served+o.served, sum.refused+o.refused
			sum.latencies = append(sum.latencies, o.latencies...)
		}
	}
	return sum
}

func (o outcomes) servedShare() float64  { return float64(o.served) / float64(o.offered) }
func (o outcomes) refusedShare() float64 { return float64(o.refused) / float64(o.offered) }

func (o outcomes) p99() time.Duration {
	if len(o.latencies) == 0 {
		return math.MaxInt64
	}
	slices.Sort(o.latencies)
	return o.latencies[len(o.latencies)*99/100]
}
