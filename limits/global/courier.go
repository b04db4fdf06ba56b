package global

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/limits"
)

const (
	// maxBatch and maxWaiting bound the jobs that are sent at once, and those that wait to be.
	maxBatch, maxWaiting = 512, 1 << 16
	censusEvery          = 500 * time.Millisecond
	retryEvery           = 200 * time.Millisecond
	// Without `redis.timeout`, a call may take leastPatience and some round trips, up to mostPatience.
	leastPatience, mostPatience = 70 * time.Millisecond, 250 * time.Millisecond
	// grace lets a reply be read that arrived while the whole process was held up.
	grace = 5 * time.Millisecond
)

// callTimeout is when a connection is given up. Requests have stopped waiting for it well before.
func (s Settings) callTimeout() time.Duration { return max(time.Second, time.Duration(s.Timeout)) }

// job is an op on its way to Redis.
type job struct {
	claim limits.Claim
	op    limits.Op
	// account, if set, learns the result.
	account *account
	// lease marks a Take whose portions go to the account.
	lease bool

	queuedAt time.Time
	done     chan struct{}
	// taken is set by whichever comes first: the answer, or the caller's giving up on it.
	taken  atomic.Bool
	result limits.Result
	failed bool
}

// lasts reports whether the job is still wanted after an outage.
func (j *job) lasts() bool { return j.op.Verb == limits.Give || j.op.Verb == limits.Force }

// courier is the one goroutine that talks to Redis. Having one batch under way at a time is what lets Redis tell a
// repeated call by its number alone.
type courier struct {
	store    *Store
	settings Settings
	dial     func() (backend, error)
	waiting  chan *job
	// Calls counts the scripts that have been sent.
	Calls atomic.Uint64

	// spell is closed when Redis starts failing, and nil until it has recovered.
	spell    atomic.Pointer[chan struct{}]
	cause    atomic.Pointer[error]
	changing sync.Mutex // orders the calls of OnChange

	// These are the goroutine's own.
	redis      backend
	unanswered []*call
	number     uint64
	roundTrip  time.Duration
	countedAt  time.Time
	demand     float64
	counted    bool
	// settledAt is when the other nodes will have been counted again after an outage.
	settledAt time.Time
}

func newCourier(store *Store, settings Settings, dial func() (backend, error)) *courier {
	c := &courier{store: store, settings: settings, dial: dial, waiting: make(chan *job, maxWaiting), countedAt: time.Now()}
	c.cause.Store(new(error))
	return c
}

// Healthy reports whether limits are being counted in Redis.
func (c *courier) Healthy() bool { return c.spell.Load() != nil }

// submit returns false for a job that will never be sent.
func (c *courier) submit(j *job) bool {
	j.done, j.queuedAt = make(chan struct{}), time.Now()
	return (c.Healthy() || j.lasts()) && c.enqueue(j)
}

func (c *courier) enqueue(j *job) bool {
	select {
	case c.waiting <- j:
		return true
	default:
		return false
	}
}

// await returns false if Redis fails first.
func (c *courier) await(j *job) bool {
	if spell := c.spell.Load(); spell != nil {
		select {
		case <-j.done:
			return true
		case <-*spell:
		}
	}
	return false
}

// ask waits for a job's result. If it gives up, whatever the job is later granted is given back.
func (c *courier) ask(j *job) (limits.Result, bool) {
	if !c.submit(j) || !c.await(j) && !j.taken.Swap(true) {
		return limits.Result{}, false
	}
	<-j.done
	return j.result, !j.failed
}

func (c *courier) patience() time.Duration {
	return c.settings.Timeout.Or(min(leastPatience+4*c.roundTrip, mostPatience))
}

func (c *courier) fail(cause error) {
	c.changing.Lock()
	defer c.changing.Unlock()
	c.cause.Store(&cause)
	if spell := c.spell.Swap(nil); spell != nil {
		close(*spell)
		c.store.OnChange(cause)
	}
}

// exchange makes one call. Requests stop waiting when its patience runs out, but it goes on, since a Redis that is
// only slow need not be connected to anew.
func (c *courier) exchange(call func(context.Context) error) error {
	var over atomic.Bool
	patience := c.patience()
	watchdog := time.AfterFunc(patience, func() {
		if time.Sleep(grace); !over.Load() {
			c.fail(fmt.Errorf("no answer within %s", patience.Round(time.Millisecond)))
		}
	})
	ctx, cancel := context.WithTimeout(context.Background(), c.settings.callTimeout())
	start := time.Now()
	err := call(ctx)
	over.Store(true)
	c.roundTrip += (min(time.Since(start), mostPatience) - c.roundTrip) / 4
	watchdog.Stop()
	if cancel(); err != nil {
		// The connections may lead to a server that is frozen, or no longer the primary.
		c.fail(err)
		c.redis.close()
		c.redis = nil
	}
	return err
}

func (c *courier) start() error {
	err := c.recover()
	if err != nil {
		c.store.OnChange(err)
	}
	return err
}

func (c *courier) run(ctx context.Context) {
	for tick := time.Tick(censusEvery); ctx.Err() == nil; {
		if !c.Healthy() {
			c.tryAgain(ctx)
			continue
		}
		select {
		case <-ctx.Done():
		case <-tick:
			if _, err := c.count(); err == nil {
				_ = c.repay() // exchange has noted any failure
			}
		case j := <-c.waiting:
			// A Redis that answers each batch in time can still be too slow for them all.
			if longest := c.settings.Timeout.Or(mostPatience); time.Since(j.queuedAt) > 2*longest && len(c.waiting) >= maxBatch {
				c.fail(errors.New("more is being asked than it can answer"))
			}
			_ = c.deliver(c.gather(j))
		}
	}
	c.leave()
}

func (c *courier) tryAgain(ctx context.Context) {
	if err := c.recover(); err == nil {
		c.store.OnChange(nil)
		return
	}
	c.dropStale()
	select {
	case <-ctx.Done():
	case <-time.After(retryEvery):
	}
}

// recover makes Redis whole before requests use it again: what was under way, what was given back, and what was spent
// without it. It counts twice, the first time with leave to set up a connection. A Redis that passed only that would be
// declared up and down by turns.
func (c *courier) recover() (err error) {
	defer func() { c.cause.Store(&err) }()
	if c.counted {
		c.settledAt = time.Now().Add(3 * censusEvery)
	} else {
		c.store.standing.Store(standingIn(census{nodes: c.store.Nodes()}, 0))
	}
	if c.redis == nil {
		if c.redis, err = c.dial(); err != nil {
			c.redis = nil
			return err
		}
	}
	if _, err := c.count(); err != nil {
		return err
	}
	for _, step := range []func() error{func() error { return c.deliver(nil) }, c.flush, c.repay} {
		if err := step(); err != nil {
			return err
		}
	}
	took, err := c.count()
	if longest := c.settings.Timeout.Or(mostPatience); err == nil && took > longest {
		return fmt.Errorf("no answer within %s", longest)
	}
	if err == nil {
		c.changing.Lock()
		c.spell.Store(new(make(chan struct{})))
		c.changing.Unlock()
		c.store.renewPlaces()
	}
	return err
}

func (c *courier) leave() {
	if c.Healthy() && c.flush() == nil {
		_ = c.exchange(func(ctx context.Context) error { _, err := c.redis.count(ctx, -1); return err }) // it also lapses by itself
	}
	if c.redis != nil {
		c.redis.close()
	}
}

// count tells Redis this node's demand, and learns the fleet's.
func (c *courier) count() (time.Duration, error) {
	start := time.Now()
	if elapsed := start.Sub(c.countedAt); elapsed >= censusEvery/2 {
		c.demand += (float64(c.store.requests.Swap(0))/elapsed.Seconds() - c.demand) * (1 - decay(elapsed))
		c.countedAt = start
	}
	var fleet census
	c.Calls.Add(1)
	if err := c.exchange(func(ctx context.Context) (err error) { fleet, err = c.redis.count(ctx, c.demand); return err }); err != nil {
		return 0, err
	}
	if start.After(c.settledAt) {
		c.store.standing.Store(standingIn(fleet, c.demand))
		c.counted = true
	}
	return time.Since(start), nil
}

// gather returns a job with those that wait behind it.
func (c *courier) gather(first *job) []*job {
	jobs := []*job{first}
	for len(jobs) < maxBatch && len(c.waiting) > 0 {
		jobs = append(jobs, <-c.waiting)
	}
	return jobs
}

func (c *courier) flush() error {
	for left := len(c.waiting); left > 0 && len(c.waiting) > 0; left -= maxBatch {
		if err := c.deliver(c.gather(<-c.waiting)); err != nil {
			return err
		}
	}
	return nil
}

// dropStale clears the queue of what nobody waits for any more.
func (c *courier) dropStale() {
	for range len(c.waiting) {
		if j := <-c.waiting; !j.lasts() || !c.enqueue(j) {
			c.finish(j, &call{err: ErrFailing})
		}
	}
}

// repay charges what was spent while Redis was failing.
func (c *courier) repay() error {
	for {
		var jobs []*job
		for _, debt := range c.store.Owed.Drain(maxBatch) {
			op := limits.Op{Verb: limits.Force, Count: debt.Cost}
			if debt.Cost < 0 {
				op = limits.Op{Verb: limits.Credit, Count: -debt.Cost}
			}
			jobs = append(jobs, &job{claim: debt, op: op, account: c.store.accounts.of(debt, false), done: make(chan struct{})})
		}
		if err := c.deliver(jobs); err != nil || len(jobs) < maxBatch {
			return err
		}
	}
}

// deliver sends jobs or, given none, sends again the batch that failed.
func (c *courier) deliver(jobs []*job) error {
	calls := map[counterID]*call{}
	for _, j := range jobs {
		if j.taken.Load() && !j.lasts() {
			c.finish(j, &call{err: ErrFailing})
			continue
		}
		id := idOf(j.claim)
		if calls[id] == nil {
			c.number++
			calls[id] = &call{number: c.number, places: c.store.places.held(id)}
			c.unanswered = append(c.unanswered, calls[id])
		}
		calls[id].jobs = append(calls[id].jobs, j)
	}
	if len(c.unanswered) == 0 {
		return nil
	}
	c.Calls.Add(uint64(len(c.unanswered)))
	err := c.exchange(func(ctx context.Context) error { return c.redis.run(ctx, c.unanswered) })
	batch := c.unanswered
	c.unanswered = nil
	for _, call := range batch {
		if !call.answered {
			c.unanswered = append(c.unanswered, call)
			continue
		}
		if call.err != nil {
			c.store.OnError(fmt.Errorf("a counter of the limit %s cannot be used: %w", call.jobs[0].claim.Policy.Rule, call.err))
		}
		for _, j := range call.jobs {
			c.finish(j, call)
		}
	}
	return err
}

func (c *courier) finish(j *job, answer *call) {
	j.failed = answer.err != nil
	c.store.learn(j, answer.flow, j.taken.Swap(true))
	close(j.done)
}
