package shed

import (
	"math"
	"time"
)

const (
	// tolerance is how many times its baseline an upstream may take before it counts as slow.
	tolerance = 2
	// minDelay is the added delay under which nothing is overload, however fast the baseline.
	minDelay = 10 * time.Millisecond
	// Latency that steps up and stays there is a slower service, not a full one. It is a queue if it goes on
	// to rise with concurrency: by steepRise, or by slowRise in a spell that outlasts a chance burst.
	steepRise, slowRise = 3, 1.5
	chanceBurst         = 500 * time.Millisecond
	// noise is the ratio within which two measurements count as the same.
	noise = 1.25
	// minLimit keeps enough requests flowing to learn from.
	minLimit = 3
	// calm is how long nothing must happen before the limit is lifted, or a higher latency is accepted.
	calm = 10 * time.Second
	// probeEvery spaces the probes. They follow the wall clock, so that nodes sharing an upstream dip together
	// and do not take each other's queue for the baseline.
	probeEvery = 4 * time.Second
	// probeRest is how many times its own length must pass between probes, which bounds what they cost.
	probeRest = 8
	// probeShare is the part of the limit that a probe admits. The limit is about twice what the upstream
	// works on at once, so a third leaves its queue empty.
	probeShare = 3
	// baselineRise is the time constant with which the baseline follows a rising, healthy latency.
	baselineRise = 30 * time.Second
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
	Recovered Why = "recovered"
)

// sample describes one cohort of consecutively admitted requests.
type sample struct {
	at               time.Time
	quartile, median time.Duration
	// slow is the typical latency of the members that were over the target. Unlike the median, it is not
	// pulled down by those admitted before a slow spell began.
	slow time.Duration
	// inFlight is the mean concurrency that the cohort's requests met, themselves included.
	inFlight float64
	// unanswered marks a cohort whose latencies are mostly lower bounds: timeouts, errors and callers who left.
	unanswered bool
	// probe marks a cohort admitted wholly during a probe.
	probe bool
	// refusedAt is when a request was last refused outside a probe.
	refusedAt time.Time
}

// control is what has been learned about an upstream.
type control struct {
	// baseline is the upstream's latency without a queue.
	baseline time.Duration
	// limit is zero while the upstream is not overloaded.
	limit   float64
	probing bool
	// last is the previous sample's time.
	last                 time.Time
	probeStart, probeEnd time.Time
	// onset is the first sample of the current slow spell, or zero.
	onset sample
}

// allowed returns how many requests may be in flight, or 0 for any number.
func (c control) allowed() int {
	if c.probing {
		return int(math.Ceil(c.limit / probeShare))
	}
	return int(c.limit)
}

func (c control) target() time.Duration {
	return max(tolerance*c.baseline, c.baseline+minDelay)
}

// fit returns the concurrency at which the sample's latency would be the target, by Little's law.
func (c control) fit(s sample) float64 {
	return s.inFlight * float64(c.target()) / float64(s.median)
}

// step returns the control that follows from a sample, and why. It is a pure function.
func step(c control, s sample) (control, Why) {
	elapsed := s.at.Sub(c.last)
	c.last = s.at
	switch {
	case c.baseline == 0:
		c.baseline = s.median
		return c, Healthy
	case c.limit == 0:
		return watch(c, s, elapsed)
	case c.probing:
		return measure(c, s)
	}
	return steer(c, s)
}

// watch runs while there is no limit, and sets one when it sees a queue.
func watch(c control, s sample, elapsed time.Duration) (control, Why) {
	if s.median <= c.target() {
		pull := 0.25
		if s.median > c.baseline {
			pull = min(pull, float64(elapsed)/float64(baselineRise))
		}
		c.baseline += time.Duration(pull * float64(s.median-c.baseline))
		c.onset = sample{}
		return c, Healthy
	}
	if c.onset.slow == 0 {
		c.onset = s
	}
	// Behind a queue even the quick requests are slow, so the lower quartile is what must have risen.
	rise, spell := float64(s.quartile)/float64(c.onset.slow), s.at.Sub(c.onset.at)
	crowded := s.inFlight > max(minLimit, noise*c.onset.inFlight)
	switch {
	case crowded && (s.unanswered || rise >= steepRise || rise >= slowRise && spell > chanceBurst):
		c.limit, c.onset = max(minLimit, c.fit(s)), sample{}
		c.probing, c.probeStart = true, s.at
		return c, Queueing
	case spell > calm && !s.unanswered:
		c.baseline, c.onset = s.median, sample{}
	}
	return c, Slower
}

// measure takes the baseline from a probe. One that differs much from the last is measured again, since the
// upstream may still be working off its queue, or the probe may itself have queued.
func measure(c control, s sample) (control, Why) {
	if !s.probe {
		return c, Probing
	}
	if s.unanswered {
		c.limit, c.probeStart = max(minLimit, min(c.limit, c.fit(s)*probeShare)), s.at
		return c, Probing
	}
	change := float64(s.median) / float64(c.baseline)
	before := c.target()
	c.baseline = s.median
	if change < 1/noise || change > noise {
		c.probeStart = s.at
		c.limit = max(minLimit, min(c.limit, max(c.limit*float64(c.target())/float64(before), tolerance*s.inFlight)))
		return c, Probing
	}
	c.probing, c.probeEnd = false, s.at
	return c, Queueing
}

// steer moves the limit toward the concurrency that gives the target latency.
func steer(c control, s sample) (control, Why) {
	quiet := s.at.Sub(s.refusedAt)
	why := Queueing
	if s.median > c.target() {
		c.limit = max(minLimit, min(c.limit, (c.limit+c.fit(s))/2))
	} else {
		if quiet > calm && s.at.Sub(c.probeEnd) > calm {
			c.limit = 0
			return c, Recovered
		}
		c.limit, why = max(c.limit, min((c.limit+c.fit(s))/2, 2*c.limit)), Headroom
	}
	// A probe costs throughput, so it is only made while requests are being refused anyway.
	rested := c.probeEnd.Add(probeRest * c.probeEnd.Sub(c.probeStart))
	if quiet < time.Second && s.at.Truncate(probeEvery).After(rested) {
		c.probing, c.probeStart, why = true, s.at, Probing
	}
	return c, why
}
