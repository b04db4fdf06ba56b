// Package shed keeps an overloaded upstream useful by limiting the requests in flight to it.
//
// There is no limit until latency shows a queue. The limit is then steered to hold latency at about twice
// the upstream's unloaded latency, and lifted once nothing has been refused for a while.
package shed

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// Settings is an upstream's `shed`.
type Settings struct{}

// UnmarshalShorthand reads `adaptive`.
func (*Settings) UnmarshalShorthand(word string) error {
	if !strings.EqualFold(word, "adaptive") {
		return errors.New("is not a way to shed; write `adaptive`, or remove the key")
	}
	return nil
}

// Spellings returns the words that `shed` takes.
func (*Settings) Spellings(string) []string { return []string{"adaptive"} }

// Status is a shedder's state.
type Status struct {
	// Limit is zero while there is none.
	Limit    int
	InFlight int
	Baseline time.Duration
	// Latency is the median of the last sample.
	Latency time.Duration
	Why     Why
}

// Shedder guards one upstream.
type Shedder struct {
	name     string
	now      func() time.Time
	onChange func(Status)

	mu        sync.Mutex // guards the fields below, and every cohort
	control   control
	why       Why
	latency   time.Duration
	inFlight  int
	refusedAt time.Time
	// slowAt is when a request last ended that had taken longer than the target.
	slowAt    time.Time
	abandoned int
	filling   *cohort
	// newest is the number of the latest cohort sampled. An older one that ends after it is out of date.
	newest uint64
}

// New returns a shedder with no limit yet. onChange is called when a limit is set or lifted, and must not
// block or call the shedder.
func New(name string, now func() time.Time, onChange func(Status)) *Shedder {
	return &Shedder{name: name, now: now, onChange: onChange, why: Learning, filling: &cohort{}}
}

// Admit refuses a request that would take the upstream over its limit.
func (s *Shedder) Admit(_ context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	s.rest(now)
	allowed := s.control.allowed()
	verdict := record.Verdict{Gate: record.Shed, Rule: s.name, Limit: int64(allowed), Used: int64(s.inFlight)}
	if allowed > 0 && s.inFlight >= allowed {
		if !s.control.probing && req.Trial == nil {
			s.refusedAt = now
		}
		verdict.Outcome = record.Refused
		req.Note(verdict)
		return nil, &gate.Refusal{Reason: record.Overloaded, Rule: s.name, RetryAfter: time.Second}
	}
	verdict.Outcome, verdict.Used = record.Passed, int64(s.inFlight+1)
	if req.Note(verdict); req.Trial != nil {
		return nil, nil
	}
	s.inFlight++
	if s.filling.full || s.filling.probe != s.control.probing {
		s.filling = &cohort{number: s.filling.number + 1, probe: s.control.probing, start: now}
	}
	s.filling.admit(s.inFlight, now)
	return &slot{shedder: s, cohort: s.filling}, nil
}

// Status returns the shedder's state.
func (s *Shedder) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rest(s.now())
	return s.status()
}

func (s *Shedder) rest(now time.Time) {
	if rested, lifted := rest(s.control, now.Sub(s.slowAt), now.Sub(s.refusedAt)); lifted && s.inFlight == 0 {
		s.control, s.why = rested, Recovered
		s.onChange(s.status())
	}
}

func (s *Shedder) status() Status {
	return Status{Limit: int(s.control.limit), InFlight: s.inFlight, Baseline: s.control.baseline, Latency: s.latency, Why: s.why}
}

// release frees a slot. A request that was not answered properly only shows that latency was at least so
// long: that counts if it is already slow, and must never lower the baseline.
func (s *Shedder) release(c *cohort, result gate.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.inFlight--
	now, slow := s.now(), result.Sent && s.control.baseline > 0 && result.Latency > s.control.target()
	if slow {
		s.slowAt = now
	}
	switch {
	case result.Status != 0 && result.Status < http.StatusInternalServerError:
		c.latencies = append(c.latencies, result.Latency)
	case slow:
		c.latencies = append(c.latencies, result.Latency)
		c.unanswered++
		s.abandoned++
	default:
		c.ignored++
	}
	measured, ready := c.sample(s.control.target())
	if !ready || c.number < s.newest {
		return
	}
	wasLimited := s.control.limit > 0
	s.newest, s.latency = c.number, measured.median
	measured.at, measured.refusedAt, measured.abandoned = now, s.refusedAt, s.abandoned
	s.control, s.why = step(s.control, measured)
	if wasLimited != (s.control.limit > 0) {
		s.onChange(s.status())
	}
}

// slot is given up at the headers, so a stream neither holds it nor counts its life as latency.
type slot struct {
	shedder *Shedder
	cohort  *cohort
}

func (s *slot) Headers(result gate.Result) { s.Done(result) }

func (s *slot) Done(result gate.Result) {
	if s.cohort != nil {
		s.shedder.release(s.cohort, result)
		s.cohort = nil
	}
}
