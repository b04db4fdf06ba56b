// Package breaker stops sending requests to a release that is failing.
//
// gobreaker keeps the rolling counts and the state. It is told about a request only once the result is
// known: it drops results that were admitted more than a window ago, which would hide every timeout.
package breaker

import (
	"context"
	"errors"
	"net/http"
	"sync"
	"time"

	"github.com/sony/gobreaker/v2"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// State is closed, open or half_open.
type State string

// The states of a breaker.
const (
	Closed   State = "closed"
	Open     State = "open"
	HalfOpen State = "half_open"
)

var states = map[gobreaker.State]State{
	gobreaker.StateClosed: Closed, gobreaker.StateOpen: Open, gobreaker.StateHalfOpen: HalfOpen,
}

// Change is a move between states. Requests and Failures are the window that opened a closed breaker.
type Change struct {
	From, To           State
	Requests, Failures uint32
}

const windowBuckets = 10

var errFailed = errors.New("failed")

// Breaker guards one release. It reads the system clock, as gobreaker does.
type Breaker struct {
	name     string
	onChange func(Change)

	// mu guards the fields below. Every call into circuit is made under it, so its callbacks are too.
	mu      sync.Mutex
	policy  policy
	circuit *gobreaker.TwoStepCircuitBreaker[struct{}]
	// era counts changes of state. A result counts only in the era in which its request was admitted.
	era      uint64
	openedAt time.Time
	evidence Change
	// probe is the request that a half-open breaker is waiting for. After open_for another may start, so one
	// that hangs cannot keep the breaker refusing.
	probe      *hold
	probeSince time.Time
	// reopening is set while a replacement circuit is being put in the open state.
	reopening bool
}

// New returns a closed breaker. onChange must not block or call the breaker.
func New(name string, settings Settings, onChange func(Change)) *Breaker {
	b := &Breaker{name: name, onChange: onChange, policy: settings.policy()}
	b.circuit = b.newCircuit()
	return b
}

// Configure applies edited settings. It never closes the breaker: if window or open_for changed, one that
// is not closed starts a new pause, and a closed one a new window.
func (b *Breaker) Configure(settings Settings) {
	b.mu.Lock()
	defer b.mu.Unlock()
	state, old := b.circuit.State(), b.policy
	b.policy = settings.policy()
	if old.window == b.policy.window && old.openFor == b.policy.openFor {
		return
	}
	b.circuit = b.newCircuit()
	if state != gobreaker.StateClosed {
		b.reopening = true
		b.count(errFailed)
		b.reopening = false
		b.changed(state, gobreaker.StateOpen)
	}
}

func (b *Breaker) newCircuit() *gobreaker.TwoStepCircuitBreaker[struct{}] {
	return gobreaker.NewTwoStepCircuitBreaker[struct{}](gobreaker.Settings{
		Interval:     b.policy.window,
		BucketPeriod: b.policy.window / windowBuckets,
		Timeout:      b.policy.openFor,
		ReadyToTrip: func(counts gobreaker.Counts) bool {
			b.evidence = Change{Requests: counts.TotalSuccesses + counts.TotalFailures, Failures: counts.TotalFailures}
			return b.reopening || b.policy.trips(b.evidence.Requests, b.evidence.Failures)
		},
		OnStateChange: func(_ string, from, to gobreaker.State) {
			if !b.reopening {
				b.changed(from, to)
			}
		},
	})
}

func (b *Breaker) changed(from, to gobreaker.State) {
	b.era++
	b.probe = nil
	if to == gobreaker.StateOpen {
		b.openedAt = time.Now()
	}
	change := Change{}
	if from == gobreaker.StateClosed {
		change = b.evidence
	}
	if change.From, change.To = states[from], states[to]; from != to {
		b.onChange(change)
	}
}

func (b *Breaker) count(result error) {
	if done, err := b.circuit.Allow(); err == nil {
		done(result)
	}
}

// State returns the breaker's state.
func (b *Breaker) State() State {
	b.mu.Lock()
	defer b.mu.Unlock()
	return states[b.circuit.State()]
}

// Admit refuses while the breaker is open, and lets one probe through while it is half-open.
func (b *Breaker) Admit(_ context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	b.mu.Lock()
	defer b.mu.Unlock()
	state := b.circuit.State()
	if refusal := b.refusal(state, req); refusal != nil {
		return nil, refusal
	}
	if req.Note(record.Verdict{Gate: record.Breaker, Rule: b.name, Outcome: record.Passed}); req.Trial != nil {
		return nil, nil
	}
	h := &hold{breaker: b, era: b.era}
	if state == gobreaker.StateHalfOpen {
		b.probe, b.probeSince = h, time.Now()
	}
	return h, nil
}

func (b *Breaker) refusal(state gobreaker.State, req *gate.Request) *gate.Refusal {
	wait := time.Second
	switch {
	case state == gobreaker.StateOpen:
		wait = max(time.Until(b.openedAt.Add(b.policy.openFor)), time.Millisecond)
	case b.probe == nil || time.Since(b.probeSince) > b.policy.openFor:
		return nil
	}
	req.Note(record.Verdict{Gate: record.Breaker, Rule: b.name, Outcome: record.Refused, RetryAfter: record.Millis(wait)})
	return &gate.Refusal{Reason: record.BreakerOpen, Rule: b.name, RetryAfter: wait}
}

// Lookout returns a gate that refuses when the breaker would, and holds nothing. It goes ahead of the
// shedder, so that no request takes a slot only to find the breaker open, and the probe is still taken last.
func (b *Breaker) Lookout() gate.Gate { return lookout{b} }

type lookout struct{ *Breaker }

func (l lookout) Admit(_ context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return nil, l.refusal(l.circuit.State(), req)
}

// hold judges a request at its headers, so that a long stream is neither a late result nor an endless probe.
type hold struct {
	breaker *Breaker
	era     uint64
	judged  bool
}

func (h *hold) Headers(result gate.Result) {
	h.judge(true, result.Status >= http.StatusInternalServerError)
}

// Done without headers is a failure if the upstream ended the request. A caller who left says nothing about it,
// and one dead endpoint says nothing about the release while another is still to be tried.
func (h *hold) Done(result gate.Result) {
	h.judge(result.EndedBy == record.Upstream && !result.Retried, true)
}

func (h *hold) judge(counts, failed bool) {
	if h.judged {
		return
	}
	h.judged = true
	b := h.breaker
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.probe == h {
		b.probe = nil
	}
	switch {
	case !counts || h.era != b.era:
	case failed:
		b.count(errFailed)
	default:
		b.count(nil)
	}
}
