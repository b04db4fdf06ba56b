package shed

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// A request waits for at most the upstream's mean latency at the limit, within these bounds.
const minPatience, maxPatience = 400 * time.Millisecond, 2 * time.Second

// onsetPatience outlasts most backlogs. With more, places go to callers who are about to leave.
const onsetPatience = time.Second

// On a service of few workers, urgent requests also queue behind each other. They may wait for so many turns, up to that long.
const urgentTurns, urgentPatience = 4, 600 * time.Millisecond

// relief is how long an empty queue takes to end the pressure. Bursts that far apart are not an overload.
const relief = 250 * time.Millisecond

// The causes in a refusal's verdict.
const (
	causeFull      = "the queue was full"
	causeDisplaced = "others went first"
	causeExpired   = "no place came free in time"
	causeLeft      = "the request ended while queued"
	causeAtLimit   = "the upstream is at its limit"
)

// ticket is one request's way through the queue, and then its hold. The shedder's lock guards it until it is
// decided; from then on it is its request's alone.
type ticket struct {
	shedder  *Shedder
	ctx      context.Context
	baseline *baseline
	// urgent is set for a priority above normal.
	urgent bool
	// patient is set for an urgent ticket that arrives as an overload begins, while the backlog holds every slot.
	patient bool

	// These are for a ticket that queues. line is nil once it is decided, and waker, if set, is then told.
	number       uint64
	since        time.Time
	line         *line
	older, newer *ticket
	waker        interface{ wake() }

	// cause is empty unless the ticket was refused.
	cause       string
	limit, used int
	waited      time.Duration

	// cohort is set while the ticket holds a slot.
	cohort *cohort
	part   int
}

type signal chan struct{}

func (s signal) wake() { close(s) }

// Admit passes a request at once if the upstream has room. Otherwise the request waits briefly for its turn.
func (s *Shedder) Admit(ctx context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	if req.Trial != nil {
		return nil, s.answer(req, s.foresee(req.Record))
	}
	t := &ticket{ctx: ctx}
	s.mu.Lock()
	if s.arrive(t, req.Record); t.line == nil {
		s.mu.Unlock()
	} else {
		decided, patience := make(signal), s.patience(t)
		t.waker = decided
		s.mu.Unlock()
		s.await(t, decided, patience)
	}
	if refusal := s.answer(req, t); refusal != nil {
		return nil, refusal
	}
	return t, nil
}

func (s *Shedder) await(t *ticket, decided signal, patience time.Duration) {
	timer := time.NewTimer(patience)
	defer timer.Stop()
	cause := causeExpired
	select {
	case <-decided:
		return
	case <-timer.C:
	case <-t.ctx.Done():
		cause = causeLeft
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if t.line != nil {
		s.dequeue(t, cause, s.now())
	}
}

// answer notes a decided ticket's verdict, and returns its refusal if it has one.
func (s *Shedder) answer(req *gate.Request, t *ticket) *gate.Refusal {
	if t.cause == causeLeft && gate.Interruption(t.ctx) == record.UpstreamTimeout {
		t.cause = causeExpired
	}
	verdict := record.Verdict{
		Gate: record.Shed, Rule: s.name, Outcome: record.Passed,
		Limit: int64(t.limit), Used: int64(t.used), Cause: t.cause, Waited: record.Millis(t.waited),
	}
	if t.cause == "" {
		req.Note(verdict)
		return nil
	}
	verdict.Outcome = record.Refused
	req.Note(verdict)
	if t.cause == causeLeft {
		return &gate.Refusal{Reason: gate.Interruption(t.ctx), Rule: s.name}
	}
	return &gate.Refusal{Reason: record.Overloaded, Rule: s.name, RetryAfter: time.Second}
}

// foresee answers a trial. At the limit, it is refused unless it would go ahead of a request that is waiting.
func (s *Shedder) foresee(r *record.Record) *ticket {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.catchUp(s.now())
	t := &ticket{limit: s.allowed(), used: s.inFlight + 1}
	if !s.hasRoom(isUrgent(r)) && (s.queue.length == 0 || s.queue.worst().line.rank >= callerOf(r).rank) {
		t.cause, t.used = causeAtLimit, s.inFlight
	}
	return t
}

// arrive admits, queues or refuses a ticket. It never waits. Like all below, it needs the lock.
func (s *Shedder) arrive(t *ticket, r *record.Record) {
	now := s.now()
	s.catchUp(now)
	upstream, _ := r.Destination()
	t.shedder, t.baseline, t.urgent = s, s.baselineOf(class{upstream, r.Priority}), isUrgent(r)
	if s.hasRoom(t.urgent) {
		s.grant(t, now)
		return
	}
	if s.queue.length == 0 {
		s.queuedSince, s.relieved = now, s.relieved || now.Sub(s.dequeuedAt) > relief
	} else if now.Sub(s.queuedSince) > s.grace(now) {
		s.pressedAt, s.relieved = now, false
	}
	s.arrivals++
	t.number, t.since, t.patient = s.arrivals, now, t.urgent && s.control.onset()
	s.queue.push(t, callerOf(r))
	if s.queue.length > maxQueued {
		s.dequeue(s.queue.worst(), causeFull, now)
	}
	s.trim(now)
}

func isUrgent(r *record.Record) bool {
	return rank(r.Priority, r.CallerPriority) > rank(record.Normal, record.Normal)
}

// hasRoom does not keep an urgent request waiting for ordinary ones to make way for a probe.
func (s *Shedder) hasRoom(urgent bool) bool {
	allowed := s.allowed()
	if urgent && s.control.probe > 0 && s.urgent < allowed {
		allowed = max(allowed, s.settings.bound(tighter(int(s.control.limit), s.ceiling.limit)))
	}
	return allowed == 0 || s.inFlight < allowed
}

func (s *Shedder) patience(t *ticket) time.Duration {
	least := minPatience
	switch {
	case t.patient:
		least = onsetPatience
	case t.urgent:
		least = min(max(least, urgentTurns*s.control.held()), urgentPatience)
	}
	return min(max(s.control.held(), least), maxPatience)
}

// grace returns how long a queue may stand before it is pressure. It is short after a lull in an overload.
func (s *Shedder) grace(now time.Time) time.Duration {
	if s.control.limit > 0 && now.Sub(s.pressedAt) < probeEvery {
		return min(pressure, s.control.held())
	}
	return pressure
}

// pressed is true in sustained overload, when waiting longer only helps a request at another's cost.
func (s *Shedder) pressed(now time.Time) bool { return !s.relieved && now.Sub(s.pressedAt) < pressure }

// trim turns out the least deserving for as long as they are stale.
func (s *Shedder) trim(now time.Time) {
	for s.queue.length > 0 {
		t := s.queue.worst()
		if !s.stale(t, now) {
			return
		}
		s.dequeue(t, causeDisplaced, now)
	}
}

// stale is true under pressure for an ordinary ticket that has waited the tolerated delay.
func (s *Shedder) stale(t *ticket, now time.Time) bool {
	return !t.urgent && now.Sub(t.since) > tolerated(s.control.baseline) && s.pressed(now)
}

// dispatch gives the free slots to those who wait. Afterwards there is no room, or nobody waits.
func (s *Shedder) dispatch(now time.Time) {
	for s.queue.length > 0 && s.hasRoom(s.queue.urgent > 0) {
		switch t := s.queue.best(s.pressed(now)); {
		case t.ctx.Err() != nil:
			s.dequeue(t, causeLeft, now)
		case now.Sub(t.since) > s.patience(t):
			s.dequeue(t, causeExpired, now)
		case s.queue.overShare(t) && s.stale(t, now):
			s.dequeue(t, causeDisplaced, now)
		default:
			s.queue.charge(t)
			s.dequeue(t, "", now)
		}
	}
}

// dequeue decides a waiting ticket: it is refused for the cause, or admitted if there is none.
func (s *Shedder) dequeue(t *ticket, cause string, now time.Time) {
	s.queue.remove(t)
	s.dequeuedAt = now
	if t.cause, t.waited = cause, now.Sub(t.since); cause == "" {
		s.grant(t, now)
	} else {
		t.limit, t.used = s.allowed(), s.inFlight
		// One caller who gives up at once says nothing about the load.
		if cause != causeLeft || t.waited > tolerated(s.control.baseline) {
			s.pressedAt, s.relieved = now, false
		}
	}
	if t.waker != nil {
		t.waker.wake()
	}
}

func (s *Shedder) grant(t *ticket, now time.Time) {
	if s.inFlight++; t.urgent {
		s.urgent++
	}
	t.limit, t.used = s.allowed(), s.inFlight
	t.cohort = s.openCohort(now)
	t.part = t.cohort.admit(t.baseline, s.inFlight, now)
}

// Headers gives up the slot, so a stream neither holds it nor counts its life as latency.
func (t *ticket) Headers(result gate.Result) { t.Done(result) }

// Done gives up the slot, if Headers has not.
func (t *ticket) Done(result gate.Result) {
	if t.cohort != nil {
		t.shedder.release(t, result)
		t.cohort = nil
	}
}
