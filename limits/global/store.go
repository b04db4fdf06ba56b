package global

import (
	"context"
	"errors"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/format"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits"
)

const (
	// probeEvery is how often Redis is tried, apart from requests.
	probeEvery   = 500 * time.Millisecond
	probeTimeout = time.Second
)

// Options is what a Store needs besides its settings.
type Options struct {
	// Fleet prefixes every key.
	Fleet string
	// Alone is where the node counts while Redis fails.
	Alone *limits.Table
	Now   func() time.Time
	// OnChange is called with the cause when Redis starts failing, and with nil when it has recovered. It
	// must not block.
	OnChange func(cause error)
}

// Store is a limits.Store in Redis.
type Store struct {
	Options
	redisOptions *redis.Options
	timeout      time.Duration
	memory       *memory
	// live is nil while Redis is failing.
	live atomic.Pointer[counters]
	// changing orders the calls of OnChange.
	changing sync.Mutex
	// cause is why Redis last failed.
	cause atomic.Pointer[error]
	// revisions has, by name, the edited rules whose counters have not been brought up to date.
	revisions  sync.Map
	revised    chan struct{}
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open tries Redis once and returns a store that works whether or not it answered. It fails for keys in
// a newer format.
func Open(settings Settings, options Options) (*Store, error) {
	redisOptions, err := settings.clientOptions()
	if err != nil {
		return nil, err
	}
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{
		Options: options, redisOptions: redisOptions, timeout: settings.Timeout.Or(defaultTimeout),
		memory: newMemory(options.Now), stop: stop, revised: make(chan struct{}, 1),
	}
	first, err := s.connect(ctx)
	if s.cause.Store(&err); errors.Is(err, format.ErrNewer) {
		stop()
		return nil, err
	}
	if err != nil {
		s.OnChange(err)
	}
	s.live.Store(first)
	s.background.Go(func() { s.watch(ctx, first) })
	s.background.Go(func() { s.reviseAll(ctx) })
	return s, nil
}

// Charge implements limits.Store.
func (s *Store) Charge(ctx context.Context, claims []limits.Claim) (limits.Answer, func()) {
	if answer, found := s.memory.refusal(claims); found {
		return answer, nil
	}
	// A caller who leaves must not interrupt a script: nobody would know whether it had charged.
	ctx = context.WithoutCancel(ctx)
	answer, ok := s.ask(ctx, claims, 0)
	if !ok {
		answer, refund := s.Alone.Charge(ctx, claims)
		answer.Alone = true
		return answer, refund
	}
	s.memory.learn(claims, answer)
	if !answer.Charged {
		return answer, nil
	}
	// Counting here too means that an outage starts from what this node has admitted, not from empty.
	own, refundOwn := s.Alone.Charge(ctx, slices.Clone(claims))
	return answer, func() {
		s.ask(ctx, claims, answer.At)
		s.memory.forget(claims)
		if own.Charged {
			refundOwn()
		}
	}
}

// Peek implements limits.Store.
func (s *Store) Peek(ctx context.Context, claims []limits.Claim) limits.Answer {
	answer, ok := s.ask(context.WithoutCancel(ctx), claims, -1)
	if !ok {
		answer = s.Alone.Peek(ctx, claims)
		answer.Alone = true
	}
	return answer
}

// Wait implements limits.Store.
func (s *Store) Wait(claim limits.Claim) time.Duration {
	if !s.Healthy() {
		return s.Alone.Wait(claim)
	}
	standing, _ := s.memory.recall(claim)
	return standing.Wait
}

// Revise implements limits.Store. It works in the background, and gives up if Redis fails: the counters then
// expire as they would have.
func (s *Store) Revise(rules limits.Rules) {
	for _, rule := range rules {
		s.revisions.Store(rule.Name, rule)
		select {
		case s.revised <- struct{}{}:
		default:
		}
	}
}

func (s *Store) reviseAll(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.revised:
		}
		for name, rule := range s.revisions.Range {
			if live := s.live.Load(); live != nil {
				_ = live.revise(ctx, rule.(*limits.Rule), func() bool { latest, _ := s.revisions.Load(name); return latest != rule })
			}
			s.revisions.CompareAndDelete(name, rule)
		}
	}
}

// Healthy reports whether limits are being counted in Redis.
func (s *Store) Healthy() bool { return s.live.Load() != nil }

// Status returns the state of Redis.
func (s *Store) Status() status.Service {
	state := status.Service{External: true, Up: s.Healthy()}
	if cause := *s.cause.Load(); cause != nil && !state.Up {
		state.Cause = cause.Error()
	}
	return state
}

// Close stops the store's connections.
func (s *Store) Close() {
	s.stop()
	s.background.Wait()
}

func (s *Store) ask(ctx context.Context, claims []limits.Claim, refundAt int64) (limits.Answer, bool) {
	live := s.live.Load()
	if live == nil {
		return limits.Answer{}, false
	}
	ctx, cancel := context.WithTimeout(ctx, s.timeout)
	defer cancel()
	answer, err := live.run(ctx, claims, refundAt)
	if err != nil {
		s.change(live, nil, err)
	}
	return answer, err == nil
}

func (s *Store) change(from, to *counters, cause error) {
	s.changing.Lock()
	defer s.changing.Unlock()
	if s.live.CompareAndSwap(from, to) {
		s.cause.Store(&cause)
		s.OnChange(cause)
	}
}

// watch owns the client. After a failure it starts a new one, since the old one's connections may lead to a
// server that is frozen or no longer the primary.
func (s *Store) watch(ctx context.Context, current *counters) {
	defer func() { current.close() }()
	ticker := time.NewTicker(probeEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case <-ticker.C:
		}
		if s.Healthy() {
			if err := current.probe(context.WithoutCancel(ctx), s.timeout); err != nil {
				s.change(current, nil, err)
			}
			continue
		}
		current.close()
		var err error
		if current, err = s.connect(ctx); err == nil {
			s.change(nil, current, nil)
		}
		s.cause.Store(&err)
	}
}

// connect probes twice: once with time to set up a connection, and once with the time that a request has. A
// Redis that passed only the first would be declared up and down by turns.
func (s *Store) connect(ctx context.Context) (*counters, error) {
	options := *s.redisOptions
	c := &counters{client: redis.NewClient(&options), fleet: s.Fleet, script: counterScript}
	for _, timeout := range []time.Duration{max(probeTimeout, s.timeout), s.timeout} {
		if err := c.probe(ctx, timeout); err != nil {
			c.close()
			return nil, err
		}
	}
	return c, nil
}

func (c *counters) close() {
	if c != nil {
		_ = c.client.Close()
	}
}
