// Package shed keeps an overloaded upstream useful by limiting the requests in flight to it.
//
// There is no limit until latency shows a queue, or the upstream rejects what it has no room for. The limit is
// then steered to hold latency at about twice the unloaded figure, and lifted once nothing has been refused
// for a while. Requests over the limit wait in a short queue, by priority and fairly between callers.
package shed

import (
	"math"
	"sync"
	"time"
)

// Status is a shedder's state.
type Status struct {
	// Shedding is true while there is a learned limit.
	Shedding bool
	// Limit is the learned limit within min and max. While none is learned it is max, or zero.
	Limit    int
	InFlight int
	Queued   int
	Baseline time.Duration
	// Latency is the median of the last sample.
	Latency time.Duration
	Why     Why
}

// Shedder guards one upstream, or one pool.
type Shedder struct {
	name     string
	now      func() time.Time
	onChange func(Status)

	mu       sync.Mutex // guards the fields below, and every cohort, baseline and waiting ticket
	settings Settings
	// urgent counts the urgent requests among those in flight.
	inFlight, urgent int
	queue            queue
	// arrivals numbers the tickets that queue.
	arrivals uint64
	// queuedSince is when the queue was last empty, and pressedAt when it last refused or was found standing.
	queuedSince, pressedAt time.Time
	// relieved is set if the queue has stayed empty for a while since pressedAt.
	relieved   bool
	dequeuedAt time.Time
	// limited is what onChange was last told.
	limited bool

	control   control
	why       Why
	baselines map[class]*baseline
	filling   *cohort
	// newest is the number of the latest cohort sampled. An older one that ends after it is out of date.
	newest        uint64
	sampledAt     time.Time
	latency, mean time.Duration

	ceiling ceiling
	tally   tally
	peers   peers
}

// New returns a shedder with no limit yet. onChange is called when a learned limit is set or lifted, and must
// not block or call the shedder.
func New(name string, now func() time.Time, onChange func(Status)) *Shedder {
	return &Shedder{
		name: name, now: now, onChange: onChange, why: Learning,
		filling: &cohort{full: true}, baselines: map[class]*baseline{}, peers: peers{},
	}
}

// Configure changes the settings, and keeps what has been learned.
func (s *Shedder) Configure(settings Settings) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.settings = settings
	s.catchUp(s.now())
}

// Status returns the shedder's state.
func (s *Shedder) Status() Status {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp(s.now())
	return s.status()
}

func (s *Shedder) status() Status {
	learned, why := int(math.Round(s.control.limit)), s.why
	if tighter(learned, s.ceiling.limit) != learned {
		learned, why = s.ceiling.limit, Rejecting
	}
	return Status{
		Shedding: s.limited, Limit: s.settings.bound(learned), InFlight: s.inFlight, Queued: s.queue.length,
		Baseline: s.control.baseline, Latency: s.latency, Why: why,
	}
}

// allowed returns how many requests may be in flight, or 0 for any number.
func (s *Shedder) allowed() int {
	return s.settings.bound(tighter(s.control.allowed(), s.ceiling.limit))
}

// catchUp applies the passing of time, announces a change, and fills the slots that are free. There is no
// timer, so everything that takes the lock calls it.
func (s *Shedder) catchUp(now time.Time) {
	if s.control.limit > 0 || s.control.spell.guard > 0 {
		var why Why
		if s.control, why = tick(s.control, now, s.sampledAt, s.pressedAt); why != "" {
			s.why = why
		}
	}
	if s.ceiling.limit > 0 && now.Sub(s.pressedAt) > calm && now.Sub(s.ceiling.movedAt) > calm {
		s.ceiling, s.why = ceiling{}, Recovered
	}
	if limited := s.control.limit > 0 || s.ceiling.limit > 0; limited != s.limited {
		s.limited = limited
		s.onChange(s.status())
	}
	s.dispatch(now)
}
