//go:build !race

package global

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/tidegate/tidegate/limits"
)

const halfTrip = 250 * time.Microsecond

// simulatedRedis has the table's arithmetic, which the script is held to, on a simulated network.
type simulatedRedis struct {
	mu       sync.Mutex // guards the fields below
	table    *limits.Table
	flows    map[counterID]decaying
	receipts map[receiptID]*call
	demands  map[string]decaying
	places   map[string]int64
	dead     bool
	// thawed is open while the server is frozen.
	thawed chan struct{}
}

type decaying struct {
	value float64
	at    time.Time
}

type receiptID struct {
	node string
	counterID
}

func (r *simulatedRedis) change(change func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	change()
}

func (r *simulatedRedis) restart() {
	r.change(func() {
		r.table, r.dead, r.thawed = limits.NewTable(limits.DefaultMaxKeys, time.Now), false, make(chan struct{})
		r.flows, r.receipts, r.demands, r.places = map[counterID]decaying{}, map[receiptID]*call{}, map[string]decaying{}, map[string]int64{}
		close(r.thawed)
	})
}

func (r *simulatedRedis) kill()   { r.change(func() { r.dead = true }) }
func (r *simulatedRedis) freeze() { r.change(func() { r.thawed = make(chan struct{}) }) }
func (r *simulatedRedis) thaw()   { r.change(func() { close(r.thawed) }) }

type simulatedLink struct {
	*simulatedRedis
	node string
}

// exchange does what a frozen server was sent once it thaws, whether or not the node is still waiting.
func (l simulatedLink) exchange(ctx context.Context, work func()) error {
	time.Sleep(halfTrip)
	var dead bool
	var thawed chan struct{}
	if l.change(func() { dead, thawed = l.dead, l.thawed }); dead {
		return errors.New("connection refused")
	}
	done := make(chan struct{})
	go func() {
		<-thawed
		l.change(work)
		close(done)
	}()
	select {
	case <-done:
		time.Sleep(halfTrip)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l simulatedLink) run(ctx context.Context, calls []*call) error {
	calls = slices.Clone(calls)
	answers := make([]*call, len(calls))
	if err := l.exchange(ctx, func() {
		for i, c := range calls {
			answers[i] = l.answer(c)
		}
	}); err != nil {
		return err
	}
	for i, c := range calls {
		c.answered, c.flow = true, answers[i].flow
		for n, j := range c.jobs {
			j.result = answers[i].jobs[n].result
		}
	}
	return nil
}

func (l simulatedLink) answer(c *call) *call {
	id := idOf(c.jobs[0].claim)
	if last := l.receipts[receiptID{l.node, id}]; last != nil && c.number <= last.number {
		return last
	}
	answer := &call{number: c.number, flow: l.flows[id].value * decay(time.Since(l.flows[id].at))}
	if id.places {
		l.table.Apply(c.jobs[0].claim, limits.Op{Verb: limits.Give, Count: l.places[l.node] - c.places})
		l.places[l.node] = c.places
	}
	for _, j := range c.jobs {
		op := j.op
		if op.Verb == limits.Give && id.places {
			op.Verb = limits.Look
		}
		result, _ := l.table.Apply(j.claim, op)
		if answer.jobs = append(answer.jobs, &job{result: result}); op.Verb == limits.Give {
			answer.flow = max(0, answer.flow-float64(op.Count))
		}
		for _, portion := range result.Portions {
			if op.Verb == limits.Take {
				answer.flow += float64(portion.Count)
				l.places[l.node] += portion.Count
			}
		}
	}
	l.flows[id], l.receipts[receiptID{l.node, id}] = decaying{answer.flow, time.Now()}, answer
	return answer
}

func (l simulatedLink) count(ctx context.Context, demand float64) (census, error) {
	var c census
	if err := l.exchange(ctx, func() {
		l.demands[l.node] = decaying{demand, time.Now()}
		for _, node := range l.demands {
			if node.value >= 0 && time.Since(node.at) < 3*time.Second {
				c.nodes, c.demand = c.nodes+1, c.demand+node.value
			}
		}
	}); err != nil {
		return census{}, err
	}
	return c, nil
}

func (simulatedLink) extend(context.Context, string, time.Duration) error { return nil }
func (simulatedLink) close()                                              {}

// fleet is three nodes in simulated time. Use it inside synctest.Test.
type fleet struct {
	redis *simulatedRedis
	nodes []*Store
}

func newFleet(redisIsUp bool) *fleet {
	f := &fleet{redis: &simulatedRedis{}}
	if f.redis.restart(); !redisIsUp {
		f.redis.kill()
	}
	for i := range 3 {
		o := options(strconv.Itoa(i), time.Now)
		o.Nodes = func() int { return 3 }
		node, _ := open(Settings{}, o, func() (backend, error) { return simulatedLink{f.redis, o.Node}, nil })
		f.nodes = append(f.nodes, node)
	}
	time.Sleep(time.Second)
	return f
}

func (f *fleet) close() {
	for _, node := range f.nodes {
		node.Close()
	}
}

func (f *fleet) calls() (total uint64) {
	for _, node := range f.nodes {
		total += node.Calls.Load()
	}
	return total
}

func (f *fleet) healthy() bool {
	return !slices.ContainsFunc(f.nodes, func(s *Store) bool { return !s.Healthy() })
}

// used returns what Redis has counted.
func (f *fleet) used(claim limits.Claim) (used int64) {
	f.redis.change(func() {
		grant, _ := f.redis.table.Recall(claim)
		used = grant.Used
	})
	return used
}

// load is requests at random times, spread over the nodes.
type load struct {
	claim  limits.Claim
	rate   float64
	split  [3]float64
	random *rand.Rand
	// table and passed are an exact limiter's, which is given the same requests at the same times.
	table  *limits.Table
	passed []time.Time
}

func (l *load) passesExactly() bool {
	p := l.claim.Policy
	if p.Kind != limits.Window {
		return l.table.Take(context.Background(), l.claim).Undo != nil
	}
	if full := len(l.passed) - int(p.Capacity); full >= 0 && time.Since(l.passed[full]).Microseconds() < p.Period {
		return false
	}
	l.passed = append(l.passed, time.Now())
	return true
}

// outcome is what became of a stretch of load.
type outcome struct {
	offered, exact, unavailable int
	// admitted has the time at which each went on, in order, and byNode how many that was on each.
	admitted []time.Time
	byNode   [3]int
	// waits has how long each request took to be answered, in order of length.
	waits []time.Duration
}

func newLoad(p limits.Policy, rate float64, r *rand.Rand) *load {
	return &load{claim: claimOn(p), rate: rate, split: [3]float64{0.8, 0.15, 0.05}, random: r, table: limits.NewTable(limits.DefaultMaxKeys, time.Now)}
}

func (f *fleet) offer(l *load, length time.Duration) (o outcome) {
	var mu sync.Mutex
	var requests sync.WaitGroup
	for end := time.Now().Add(length); time.Now().Before(end); time.Sleep(time.Duration(l.random.ExpFloat64() / l.rate * 1e9)) {
		node := 0
		for draw := l.random.Float64(); node < 2 && draw >= l.split[node]; node++ {
			draw -= l.split[node]
		}
		if o.offered++; l.passesExactly() {
			o.exact++
		}
		requests.Go(func() {
			start := time.Now()
			grant := f.nodes[node].Take(context.Background(), l.claim)
			mu.Lock()
			defer mu.Unlock()
			if o.waits = append(o.waits, time.Since(start)+grant.Delay); grant.Undo != nil {
				o.admitted = append(o.admitted, time.Now().Add(grant.Delay))
				o.byNode[node]++
			} else if grant.Unavailable {
				o.unavailable++
			}
		})
	}
	requests.Wait()
	slices.SortFunc(o.admitted, time.Time.Compare)
	slices.Sort(o.waits)
	return o
}

// fullestSecond returns the most that were admitted in any span of a second.
func (o outcome) fullestSecond() (most int) {
	for first, last := 0, 0; last < len(o.admitted); last++ {
		for o.admitted[last].Sub(o.admitted[first]) >= time.Second {
			first++
		}
		most = max(most, last-first+1)
	}
	return most
}
