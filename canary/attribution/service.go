package attribution

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/record"
)

// flushTimeout is within the time that a node has to answer another.
const flushTimeout = 900 * time.Millisecond

// ErrNoUpstream is the error for the results of an upstream that neither the settings nor the ledger has.
var ErrNoUpstream = errors.New("no upstream has that name")

// Options is what a Service needs.
type Options struct {
	Link   *broker.Link
	Roster *fleet.Roster
	// Settings is those that the node starts with. They give the age limit of a stream that it creates.
	Settings Settings
	Now      func() time.Time
	// OnError is told what goes wrong in the background. It must not block.
	OnError func(error)
}

// Service is one node's part in attribution. It is safe for concurrent use.
type Service struct {
	Options
	plan     atomic.Pointer[plan]
	tally    *tally
	requests requestIndex
	store    *store
	// flush asks each node to store what it has counted. The answer is why it could not, or "".
	flush *fleet.Question[struct{}, string]

	// turn is a lock that can be waited for with a context. It guards publisher.
	turn      chan struct{}
	publisher publisher

	submissions chan submission
	submitted   atomic.Int64

	listening    sync.Once
	subscription atomic.Pointer[nats.Subscription]
	// exchangeProblem and checkpointProblem hold each chore's latest error.
	exchangeProblem, checkpointProblem atomic.Pointer[error]

	running context.Context
	stop    context.CancelFunc
	chores  sync.WaitGroup
}

// Open starts a service that has no goals until it is configured.
func Open(options Options) (*Service, error) {
	s, err := newService(options, standardBounds)
	if err == nil {
		s.chores.Go(s.keepInStep)
		s.chores.Go(s.keepCheckpoints)
	}
	return s, err
}

// newService returns one that exchanges with the store only when asked.
func newService(options Options, b bounds) (s *Service, err error) {
	s = &Service{Options: options, tally: newTally(), turn: make(chan struct{}, 1), submissions: make(chan submission, maxSubmissions)}
	s.plan.Store(newPlan(options.Settings, nil))
	s.store = newStore(options.Link, options.Now, s.plan.Load().retention)
	s.publisher = publisher{replica: &replica{store: s.store, bounds: b, onForget: s.tally.forgetUsers}, tally: s.tally, requests: &s.requests}
	s.running, s.stop = context.WithCancel(context.Background())
	if s.flush, err = fleet.NewQuestion(options.Roster, "attribution", s.answerFlush); err != nil {
		s.stop()
		return nil, err
	}
	s.chores.Go(s.storeSubmissions)
	return s, nil
}

// Configure takes a revision of the settings, with an entry in goals for every upstream.
func (s *Service) Configure(settings Settings, goals map[string][]canary.Goal) {
	p := newPlan(settings, goals)
	if s.plan.Store(p); len(p.upstreams) == 0 {
		return
	}
	s.listening.Do(func() {
		subscription, err := s.listen()
		if s.subscription.Store(subscription); err != nil {
			s.OnError(err)
		}
	})
}

// Observe takes a finished record. It never waits for I/O.
func (s *Service) Observe(rec *record.Record) {
	if rec.Split != nil || len(rec.ABGroups) > 0 {
		s.tally.count(rec)
	}
	if rec.User.Key == (digest{}) && len(rec.Conversions) == 0 {
		return
	}
	if rec.Split == nil && rec.Basis != "" && rec.User.Known {
		s.tally.noteUndrawn(rec)
	}
	p := s.plan.Load()
	if len(p.upstreams) > 0 && rec.User.Key != (digest{}) {
		s.requests.put(hashRequest(rec.RequestID), rec.User)
	}
	for _, reached := range rec.Conversions {
		s.tally.convert(p.fromRule(rec, reached))
	}
}

func (s *Service) inTurn(ctx context.Context, work func(*publisher) error) error {
	select {
	case s.turn <- struct{}{}:
		defer func() { <-s.turn }()
		return work(&s.publisher)
	case <-ctx.Done():
		return ctx.Err()
	}
}

// answerFlush limits only the wait for its turn. An exchange that was always cut short would get nowhere.
func (s *Service) answerFlush(struct{}) string {
	waiting, cancel := context.WithTimeout(s.running, flushTimeout)
	defer cancel()
	err := s.inTurn(waiting, func(p *publisher) error { return p.exchange(s.running, s.plan.Load().retention, true) })
	switch {
	case errors.Is(err, context.DeadlineExceeded) && waiting.Err() != nil:
		return "it is busy"
	case err != nil:
		return err.Error()
	}
	return ""
}

// Results returns those of one upstream, or of all for "". They have every request that had ended, on each node that
// answers, and every conversion that had been acknowledged.
func (s *Service) Results(ctx context.Context, upstream string) (results Results, err error) {
	if err := s.inTurn(ctx, func(p *publisher) error { return p.catchUp(ctx) }); err != nil {
		return results, err
	}
	unsent, coverage := s.flush.Ask(ctx, struct{}{})
	err = s.inTurn(ctx, func(p *publisher) error {
		if err := p.catchUp(ctx); err != nil {
			return err
		}
		plan := s.plan.Load()
		names, err := plan.reported(upstream, p.ledger)
		results = Results{Health: p.ledger.health(unsent, coverage), Upstreams: []Upstream{}}
		for _, name := range names {
			results.Upstreams = append(results.Upstreams, p.ledger.report(name, plan.goalNames(name)))
		}
		return err
	})
	return results, err
}

func (p *plan) reported(upstream string, l *ledger) ([]string, error) {
	if _, configured := p.goals[upstream]; configured || l.Books[upstream] != nil {
		return []string{upstream}, nil
	} else if upstream != "" {
		return nil, ErrNoUpstream
	}
	names := slices.Concat(append(slices.Collect(maps.Values(p.upstreams)), l.upstreams())...)
	slices.Sort(names)
	return slices.Compact(names), nil
}

// Dropped returns how many exposures and conversions this node could not queue.
func (s *Service) Dropped() uint64 { return s.tally.dropped.Load() }

// Problem returns why the node cannot store or follow the results, or nil.
func (s *Service) Problem() error {
	for _, problem := range []*error{s.exchangeProblem.Load(), s.checkpointProblem.Load()} {
		if problem != nil && *problem != nil {
			return *problem
		}
	}
	return nil
}

// Close stores what is queued, until ctx is done.
func (s *Service) Close(ctx context.Context) {
	if subscription := s.subscription.Load(); subscription != nil && s.Link.Up() {
		drained := subscription.StatusChanged(nats.SubscriptionClosed)
		if subscription.Drain() == nil {
			select {
			case <-drained:
			case <-time.After(flushTimeout):
			}
		}
	}
	s.stop()
	s.chores.Wait()
	_ = s.inTurn(ctx, func(p *publisher) error { // what fails now has nowhere to go
		if s.tally.empty() && len(p.outbox) == 0 {
			return nil
		}
		return p.exchange(ctx, s.plan.Load().retention, true)
	})
}
