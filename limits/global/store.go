// Package global counts limits in Redis, so that a fleet shares them.
//
// A node debits Redis first and spends afterwards. For a large limit it takes a lease, which many requests draw on
// (lease.go). For any other it asks each time. Either way one goroutine sends what all requests want as one batch, and
// sends it again until it is answered (courier.go). While Redis fails, each node keeps its share (outage.go).
package global

import (
	"context"
	"crypto/tls"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/format"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits"
)

// ErrFailing is the error of what cannot be done without Redis.
var ErrFailing = errors.New("the limit is counted in Redis, which is failing")

// Options is what a Store needs besides its settings.
type Options struct {
	// Fleet prefixes every key, and Node is different for each process.
	Fleet, Node string
	// TLS is called for each new client, so that it can have renewed certificates. It returns nil for cleartext.
	TLS func() *tls.Config
	// Alone is where the node counts while Redis fails, and Owed where it keeps what to charge afterwards.
	Alone, Owed *limits.Table
	// Nodes is how many the fleet has by other means, for as long as Redis has never answered.
	Nodes func() int
	Now   func() time.Time
	// OnChange is called with the cause when Redis starts failing, and with nil when it has recovered. OnError is
	// told of a counter that cannot be used. Neither may block.
	OnChange, OnError func(cause error)
}

// Store is a limits.Store in Redis.
type Store struct {
	Options
	*courier
	Shelf    *Shelf
	accounts *accounts
	places   places
	// requests counts those since the last census.
	requests atomic.Int64
	standing atomic.Pointer[standing]
	// revisions has, by name, the edited rules whose counters have not been given their longer lives.
	revisions  sync.Map
	revised    chan struct{}
	stop       context.CancelFunc
	background sync.WaitGroup
}

// Open tries Redis once and returns a store that works whether or not it answered. It fails for keys in
// a newer format.
func Open(settings Settings, options Options) (*Store, error) {
	return open(settings, options, func() (backend, error) {
		client, err := settings.newClient(options.TLS())
		return &server{client: client, fleet: options.Fleet, node: options.Node, script: counterScript, now: options.Now}, err
	})
}

func open(settings Settings, options Options, dial func() (backend, error)) (*Store, error) {
	ctx, stop := context.WithCancel(context.Background())
	s := &Store{Options: options, accounts: newAccounts(), stop: stop, revised: make(chan struct{}, 1)}
	s.courier, s.Shelf = newCourier(s, settings, dial), &Shelf{store: s, settings: settings}
	if err := s.start(); errors.Is(err, format.ErrNewer) {
		stop()
		return nil, err
	}
	s.background.Go(func() { s.run(ctx) })
	s.background.Go(func() { s.tidy(ctx) })
	s.background.Go(func() { s.reviseAll(ctx) })
	return s, nil
}

// Take implements limits.Store. A caller who leaves does not interrupt it, since it never waits for long.
func (s *Store) Take(_ context.Context, claim limits.Claim) limits.Grant {
	s.requests.Add(1)
	if claim.Policy.Kind == limits.Concurrency {
		return s.takePlace(claim)
	}
	a := s.accounts.of(claim, s.Healthy())
	if a == nil {
		return s.takeAlone(claim, nil)
	}
	grant, settled, within := s.takeLeased(a, claim)
	if settled {
		return grant
	}
	result, ok := s.ask(&job{claim: claim, account: a, op: limits.Op{Verb: limits.Take, Count: claim.Cost, Within: within}})
	if !ok {
		return s.takeAlone(claim, a)
	}
	if grant = (limits.Grant{Standing: result.Standing}); len(result.Portions) > 0 {
		portion := result.Portions[0]
		// Waiting for the refund lets whatever the caller does next, on any node, find it made.
		grant.Delay, grant.Undo = portion.After, func() { s.ask(giveBack(a.latestClaim(), a, portion)) }
		if claim.Reserves {
			grant.Stamp, grant.Correct = portion.Stamp, func(by int64) { s.correct(a, by, portion.Stamp) }
		}
	}
	return grant
}

// correct does not wait, since a reply does. This node's next call for the counter goes after it.
func (s *Store) correct(a *account, by, stamp int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.refuseUntil = time.Time{}
	s.submit(&job{claim: a.claim, account: a, op: limits.Correction(by, stamp)})
}

// Correct implements limits.Store. While Redis fails, the correction waits for it.
func (s *Store) Correct(claim limits.Claim, by, stamp int64) {
	s.ask(&job{claim: claim, account: s.accounts.of(claim, false), op: limits.Correction(by, stamp)})
}

func giveBack(claim limits.Claim, a *account, portion limits.Portion) *job {
	return &job{claim: claim, account: a, op: limits.Op{Verb: limits.Give, Count: portion.Count, Stamp: portion.Stamp}}
}

// Do implements limits.Store.
func (s *Store) Do(_ context.Context, claim limits.Claim, verb limits.Verb) (limits.Grant, error) {
	a := s.accounts.of(claim, s.Healthy())
	if verb == limits.Force && !s.Healthy() {
		s.owe(claim)
		return s.forceAlone(claim, a), nil
	}
	result, ok := s.ask(&job{claim: claim, account: a, op: limits.Op{Verb: verb, Count: claim.Cost}})
	switch {
	case !ok && verb == limits.Force:
		return s.forceAlone(claim, a), nil // the job outlasts the outage, so nothing is owed
	case !ok && verb == limits.Look:
		return s.lookAlone(claim, a), nil
	case !ok:
		return limits.Grant{}, ErrFailing
	case a != nil && verb == limits.Look:
		grant, _ := a.recall(claim, s.Now())
		return grant, nil
	}
	return limits.Grant{Standing: result.Standing}, nil
}

// Recall implements limits.Store.
func (s *Store) Recall(claim limits.Claim) (grant limits.Grant, sure bool) {
	a := s.accounts.of(claim, false)
	switch {
	case !s.Healthy():
		return s.lookAlone(claim, a), false
	case a == nil:
		return grant, false
	}
	return a.recall(claim, s.Now())
}

// Adjusted implements limits.Store. A lease on a counter that is cleared is part of what is forgotten, and is not
// given back.
func (s *Store) Adjusted(claim limits.Claim, verb limits.Verb) {
	// Every node is told of a top-up, so none may keep the excess for an outage.
	own := claim
	if grant, _ := s.Alone.Recall(claim); verb == limits.Credit {
		own.Cost = min(claim.Cost, max(0, grant.Used))
	}
	s.Alone.Adjusted(own, verb)
	if a := s.accounts.of(claim, false); a != nil {
		a.mu.Lock()
		defer a.mu.Unlock()
		if verb == limits.Clear {
			a.lease, a.standing = nil, limits.Standing{}
		}
		s.returnLease(a)
		a.standing.Used, a.standing.Wait = max(0, a.standing.Used-claim.Cost), 0
		a.known = known{standing: a.standing, seeded: a.seeded}
	}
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
			var life time.Duration
			for _, p := range rule.(*limits.Rule).Policies() {
				life = max(life, p.Memory())
			}
			if redis, err := s.dial(); err == nil {
				_ = redis.extend(ctx, name.(string), life)
				redis.close()
			}
			s.revisions.CompareAndDelete(name, rule)
		}
	}
}

// tidy gives back the leases that are not being used, renews places, and drops the accounts of idle keys.
func (s *Store) tidy(ctx context.Context) {
	const sweepEvery = 10 * time.Second
	for leases, renewals, sweeps := time.Tick(leaseIdle/5), time.Tick(placeLife/3), time.Tick(sweepEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-leases:
			s.returnLeases(false)
		case <-renewals:
			s.renewPlaces()
		case <-sweeps:
			if s.Healthy() {
				s.accounts.sweep(s.Now())
			}
		}
	}
}

// Status returns the state of Redis.
func (s *Store) Status() status.Service {
	state := status.Service{External: true, Up: s.Healthy()}
	if cause := *s.cause.Load(); cause != nil && !state.Up {
		state.Cause = cause.Error()
	}
	return state
}

// Close gives back what the node has leased, and disconnects.
func (s *Store) Close() {
	s.returnLeases(true)
	s.stop()
	s.background.Wait()
	s.Shelf.drop(nil)
}
