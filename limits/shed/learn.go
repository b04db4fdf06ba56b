package shed

import (
	"math"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

const (
	// maxClasses bounds a pool's baselines. Further classes share one.
	maxClasses = 64
	// longWait is how long a caller who left must have waited to count, where the baseline is high or unknown.
	longWait = 500 * time.Millisecond
	// meanOver is about how many replies the mean latency covers.
	meanOver = 64
)

// release frees a ticket's slot, and learns from how it went. The rest of this file needs the lock.
func (s *Shedder) release(t *ticket, result gate.Result) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	if s.inFlight--; t.urgent {
		s.urgent--
	}
	rejected := result.Status == http.StatusServiceUnavailable || s.settings.On429 && result.Status == http.StatusTooManyRequests
	// An error, or a refusal of one caller, may have skipped the work and the queue.
	answered := result.Status != 0 && result.Status < http.StatusInternalServerError && result.Status != http.StatusTooManyRequests
	if rejected || answered {
		s.count(rejected, result.Latency, now)
	}
	switch p := &t.cohort.parts[t.part]; {
	case answered:
		p.latencies = append(p.latencies, result.Latency)
		s.mean += (result.Latency - s.mean) / meanOver
	case waitedLong(result, t.baseline.Median):
		p.latencies = append(p.latencies, result.Latency)
		p.unanswered++
	default:
		p.members--
	}
	if c := t.cohort; c.round == s.control.round && c.number > s.newest && c.ready() {
		s.learn(c, now)
	}
	s.catchUp(now)
}

// waitedLong reports whether a request without a proper answer still shows that the upstream is slow.
func waitedLong(result gate.Result, baseline time.Duration) bool {
	if baseline == 0 {
		return result.Sent && (result.Reason == record.UpstreamTimeout || result.Status == 0 && result.Latency > longWait)
	}
	return result.Sent && result.Latency > min(baseline+tolerated(baseline/2), max(baseline, longWait))
}

func (s *Shedder) count(rejected bool, latency time.Duration, now time.Time) {
	if s.tally.start.IsZero() {
		s.tally.start = now
	}
	switch {
	case !rejected:
		s.tally.accepted++
		s.tally.busy += latency
	case s.ceiling.limit > 0 && now.Sub(s.ceiling.movedAt) < latency:
		// It was sent under another ceiling.
		return
	default:
		s.tally.rejected++
	}
	if s.ceiling.due(s.tally, now) {
		before := s.ceiling.limit
		if s.ceiling = judge(s.ceiling, s.tally, now, s.queue.length > 0 || s.pressed(now)); s.ceiling.limit != before {
			s.ceiling.movedAt = now
		}
		s.tally = tally{start: now}
	}
}

func (s *Shedder) learn(c *cohort, now time.Time) {
	s.meetClasses(c, now)
	measured := c.sample()
	measured.at, measured.mean, measured.demand, measured.pressedAt = now, s.mean, s.inFlight+s.queue.length, s.pressedAt
	measured.peersShed = s.control.probe > 0 && s.peers.anyFresh(now)
	s.newest, s.latency, s.sampledAt = c.number, measured.latency, now
	if s.control.probe > 0 && s.control.loaded > 0 {
		// What was learned in the backlog that set the limit is no guide to what follows.
		s.mean = measured.latency
	}
	s.control, s.why = step(s.control, measured)
	crowding := float64(measured.demand) > noise*measured.inFlight
	c.answers(func(b *baseline, seen Latency) { b.learn(s.control.lesson, seen, crowding, now) })
}

// meetClasses gives a first baseline to the cohort's classes that have none. It errs on the low side, since
// under overload from the start even most of the first cohort has queued.
func (s *Shedder) meetClasses(c *cohort, now time.Time) {
	// delay is what the known classes waited. With none of them to go by in an overload, it may be anything.
	delay := time.Duration(0)
	if s.control.allowed() > 0 {
		delay = math.MaxInt64
	}
	c.answers(func(b *baseline, seen Latency) {
		if b.Median > 0 {
			delay = seen.over(b.Latency)
		}
	})
	c.answers(func(b *baseline, seen Latency) {
		if b.Median == 0 {
			first := max(seen.Quartile-delay, min(seen.Quartile, s.control.baseline), time.Microsecond)
			b.Latency, b.at = s.peers.firstBaseline(b.class, Latency{first, first}, now), now
		}
	})
}

// openCohort returns the cohort for the next admission.
func (s *Shedder) openCohort(now time.Time) *cohort {
	if c := s.filling; c.full || c.round != s.control.round {
		size, span := smallCohort, time.Duration(0)
		if s.control.limit > 0 {
			// At the limit, slow requests start and end in waves. A sample must cover a whole one.
			size, span = usualCohort, 2*s.mean
		}
		size = min(max(size, s.inFlight/2), largeCohort)
		s.filling = &cohort{number: c.number + 1, round: s.control.round, start: now, size: size, span: span}
	}
	return s.filling
}

func (s *Shedder) baselineOf(c class) *baseline {
	b := s.baselines[c]
	if b != nil {
		return b
	}
	if len(s.baselines) >= maxClasses && c != (class{}) {
		return s.baselineOf(class{})
	}
	b = &baseline{class: c}
	s.baselines[c] = b
	return b
}
