package shed

import (
	"math"
	"time"
)

const (
	// When replies turn slow, concurrency may still grow by guardRatio, or by guardRoom if that is more. A
	// service that has only become slower fits in that. A queue does not, and is stopped while still short.
	guardRatio, guardRoom = 1.25, 32
	// rise is the further growth in latency that, with more concurrency, makes a slow spell a queue.
	rise = 1.5
	// chanceSpell is how many times the target latency a queue may last by chance on a busy, healthy service.
	chanceSpell = 25
	// noise is the ratio within which two measurements count as the same.
	noise = 1.25
	// gain is how much of the way to the fitting limit one step goes.
	gain = 0.3
	// minLimit keeps enough requests flowing to learn from.
	minLimit = 2
	// calm is how long nothing must happen before the limit is lifted, or a higher latency is accepted.
	calm = 10 * time.Second
	// pressure is how long after a refusal the limit counts as in use.
	pressure = time.Second
	// probeEvery spaces the probes. They follow the wall clock, so that nodes sharing an upstream dip together
	// and do not take each other's queue for the baseline.
	probeEvery = 4 * time.Second
	// probeRest is how many times the target latency must pass between probes, which bounds what they cost.
	probeRest = 30
	// probeShare is the part of the upstream's workers that a probe keeps busy.
	probeShare = 0.6
)

// Why is the reason for a control step.
type Why string

// The reasons of the control step.
const (
	Learning  Why = "learning"
	Healthy   Why = "healthy"
	Slower    Why = "slower_but_not_queueing"
	Queueing  Why = "queueing"
	Probing   Why = "measuring_baseline"
	Headroom  Why = "headroom"
	Rejecting Why = "upstream_rejecting"
	Recovered Why = "recovered"
)

// sample describes one cohort, and the shedder when the cohort's median became known.
type sample struct {
	at    time.Time
	round int
	// latency is the cohort's median, baseline what that would be unloaded, and delay how long it seems to have queued.
	latency, baseline, delay time.Duration
	// inFlight is the mean concurrency that the cohort's requests met, themselves included.
	inFlight float64
	// unanswered marks a cohort whose latencies are mostly lower bounds: timeouts, errors and callers who left.
	unanswered bool

	// mean is the recent mean latency.
	mean time.Duration
	// demand is the requests now in flight or queued.
	demand    int
	refusedAt time.Time
}

func (s sample) slow() bool { return s.delay > tolerated(s.baseline) }

// control is what has been learned from an upstream's latency.
type control struct {
	// limit is zero while the upstream is not overloaded.
	limit float64
	// baseline is that of the traffic last sampled.
	baseline time.Duration
	// round changes whenever the cohorts admitted so far become out of date.
	round int
	// lesson is what the last sample says about the baselines.
	lesson lesson

	// onset is the first sample of a slow spell without a limit, and guard bounds the concurrency during it.
	onset sample
	guard int

	// probe is the concurrency at which the baseline is being measured, or zero.
	probe float64
	// loaded is the latency that set the limit, until the first probe has been compared with it.
	loaded time.Duration
	// doubted is a probe's latency that was over the baseline, and is being measured again.
	doubted time.Duration
	// probedAt and probedLimit are from the end of the last probe.
	probedAt    time.Time
	probedLimit float64
}

// allowed returns how many requests may be in flight, or 0 for any number.
func (c control) allowed() int {
	switch {
	case c.probe > 0:
		return max(minLimit, int(math.Round(c.probe)))
	case c.limit > 0:
		return int(math.Round(c.limit))
	}
	return c.guard
}

func target(baseline time.Duration) time.Duration { return baseline + tolerated(baseline) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

func (c control) lifted() control { return control{baseline: c.baseline, round: c.round + 1} }

// probing starts a measurement. By Little's law the workers are the limit times baseline over latency.
func (c control) probing() control {
	c.probe = probeShare * c.limit * ratio(c.baseline, target(c.baseline))
	c.round++
	return c
}

// step returns the control that follows from a sample of the current round, and why. It is a pure function.
func step(c control, s sample) (control, Why) {
	c.baseline, c.lesson = s.baseline, keep
	switch {
	case c.limit == 0:
		return watch(c, s)
	case c.probe > 0:
		return measure(c, s)
	}
	return steer(c, s)
}

// watch runs while there is no limit, and sets one when it sees a queue.
func watch(c control, s sample) (control, Why) {
	if !s.slow() {
		c.onset, c.guard, c.lesson = sample{}, 0, follow
		return c, Healthy
	}
	if c.guard == 0 {
		c.onset, c.guard = s, max(s.demand+guardRoom, int(guardRatio*float64(s.demand)))
		return c, Slower
	}
	spell := s.at.Sub(c.onset.at)
	risen := ratio(s.baseline+s.delay, c.onset.latency) >= rise
	// Callers who each wait for their reply make a queue that stops growing, and so never reach the guard.
	standing := spell > min(calm/2, chanceSpell*target(s.baseline)) && s.inFlight > rise*c.onset.inFlight+guardRoom/4
	switch {
	case s.refusedAt.After(c.onset.at), risen && (s.demand > c.guard || standing), s.unanswered && s.inFlight > guardRoom/4:
		c.limit = max(minLimit, s.inFlight*ratio(target(s.baseline), s.latency))
		c.loaded, c.onset, c.guard = s.latency, sample{}, 0
		return c.probing(), Queueing
	case spell > calm && !s.unanswered:
		c = c.lifted()
		c.lesson = adopt
	}
	return c, Slower
}

// measure takes the baseline from a probe. A lower latency is believed, and the probe goes deeper in case it
// was itself queueing. A higher one must be seen twice, since the upstream may be working off a backlog.
func measure(c control, s sample) (control, Why) {
	c.round++
	if s.unanswered {
		c.probe, c.doubted = c.probe/2, 0
		return c, Probing
	}
	change := ratio(s.latency, s.baseline)
	// A change that is small beside the tolerated delay does not matter, whatever its ratio.
	differs := (s.latency - s.baseline).Abs() > scale(tolerated(min(s.latency, s.baseline)), noise-1)
	switch {
	case !differs:
		c.lesson = blend
	case change < 1:
		c.limit = max(minLimit, c.limit*ratio(target(s.latency), target(s.baseline)))
		c.baseline, c.doubted = s.latency, 0
		if c.lesson = blend; change < 1/rise || c.loaded > 0 {
			c.lesson = adopt
			return c.probing(), Probing
		}
	case c.doubted == 0 || ratio(c.doubted, s.latency) > noise:
		c.doubted = s.latency
		return c, Probing
	case c.loaded > 0 && ratio(c.loaded, s.latency) < noise:
		// Fewer requests were no quicker, so they were not waiting for each other.
		c = c.lifted()
		c.baseline, c.lesson = s.latency, adopt
		return c, Slower
	default:
		c.limit *= min(change, ratio(target(s.latency), target(s.baseline)))
		c.baseline, c.lesson = s.latency, adopt
	}
	c.probe, c.loaded, c.doubted, c.probedAt, c.probedLimit = 0, 0, 0, s.at, c.limit
	return c, Queueing
}

// steer moves the limit toward the concurrency at which the delay would be the tolerated one, by Little's law.
// The one place that it adds evens out the limits of nodes that share an upstream.
func steer(c control, s sample) (control, Why) {
	spare := ratio(tolerated(s.baseline)-s.delay, max(s.mean, s.baseline+s.delay))
	fit := s.inFlight*min(max(1+spare, 0.5), 2) + 1
	next := max(minLimit, c.limit+gain*(fit-c.limit))
	if s.slow() {
		c.limit = min(next, max(c.limit, s.inFlight+1))
		return c, Queueing
	}
	c.limit = max(c.limit, next)
	return c, Headroom
}

// tick makes the changes that follow from time alone, and returns their reason or "". Traffic that is sparse or
// comes in bursts may never fill another sample. It is a pure function.
func tick(c control, now, sampledAt, refusedAt time.Time) (control, Why) {
	switch {
	case c.limit == 0:
		if c.guard > 0 && now.Sub(sampledAt) > pressure+2*c.onset.latency && now.Sub(refusedAt) > pressure {
			c.onset, c.guard = sample{}, 0
		}
	case now.Sub(refusedAt) > calm && now.Sub(c.probedAt) > calm && (c.probe == 0 || now.Sub(sampledAt) > calm):
		return c.lifted(), Recovered
	case c.probe == 0 && now.Sub(refusedAt) < pressure && c.probeIsDue(now):
		// A probe costs throughput, so it is only made while requests are being refused anyway.
		return c.probing(), Probing
	}
	return c, ""
}

// probeIsDue is true just after a beat of the wall clock. A slow upstream skips beats, unless its limit has
// collapsed, which is what a baseline that is too low does.
func (c control) probeIsDue(now time.Time) bool {
	every := probeEvery
	for every < probeRest*target(c.baseline) && 2*c.limit > c.probedLimit {
		every *= 2
	}
	beat := now.Truncate(every)
	return beat.After(c.probedAt) && now.Sub(beat) < target(c.baseline)+probeEvery/16
}
