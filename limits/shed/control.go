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
	// gentleSlope is the latency gained for each second under which a queue and a service that is slowing down
	// look alike, and waiting to tell them apart does little harm.
	gentleSlope = 0.5
	// noise is the ratio within which two measurements count as the same.
	noise = 1.25
	// minLimit keeps enough requests flowing to learn from.
	minLimit = 3
	// calm is how long nothing must happen before the limit is lifted, or a higher latency is accepted.
	calm = 10 * time.Second
	// refusing is how recent a refusal must be for the limit to count as in use.
	refusing = time.Second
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
	// abandoned counts all slow requests so far that went unanswered. The upstream may still be working on them.
	abandoned int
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
	// loaded is the sample that set the limit, until the first probe has been compared with it. trial is set if
	// that probe only halves the concurrency.
	loaded sample
	trial  bool
	// backlog is set after a probe that went unanswered. The next may meet the end of the same queue.
	backlog bool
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
		c.limit = max(minLimit, c.fit(s))
		if c.trial = !s.unanswered && float64(s.median-c.onset.median) < gentleSlope*float64(spell); c.trial {
			c.limit = probeShare * s.inFlight / 2
		}
		c.probing, c.probeStart, c.loaded, c.onset = true, s.at, s, sample{}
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
	loaded, trial, backlog := c.loaded, c.trial, c.backlog
	c.loaded, c.trial, c.backlog = sample{}, false, s.unanswered
	if loaded.median > 0 && !s.unanswered && float64(s.abandoned-loaded.abandoned) < loaded.inFlight/4 &&
		noise*s.inFlight < loaded.inFlight && noise*float64(s.median) > float64(loaded.median) {
		// Fewer requests were no quicker, so they were not waiting for each other.
		return control{baseline: s.median, last: s.at}, Slower
	}
	if trial {
		c.limit, c.probeStart = max(minLimit, c.fit(s)), s.at
		return c, Probing
	}
	if s.unanswered {
		c.limit, c.probeStart = max(minLimit, min(c.limit, c.fit(s)*probeShare)), s.at
		return c, Probing
	}
	change := float64(s.median) / float64(c.baseline)
	before := c.target()
	c.baseline = s.median
	if backlog || change < 1/noise || change > noise {
		c.probeStart = s.at
		c.limit = max(minLimit, min(c.limit, max(c.limit*float64(c.target())/float64(before), tolerance*s.inFlight)))
		return c, Probing
	}
	c.probing, c.probeEnd = false, s.at
	return c, Queueing
}

// rest lifts the limit of an upstream that has nothing in flight and has not been slow for a while. Traffic
// that is sparse or comes in bursts may never fill another sample.
func rest(c control, sinceSlow, sinceRefusal time.Duration) (control, bool) {
	if c.limit == 0 || sinceSlow <= calm || sinceRefusal < refusing {
		return c, false
	}
	return control{baseline: c.baseline, last: c.last}, true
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
	if quiet < refusing && s.at.Truncate(probeEvery).After(rested) {
		c.probing, c.probeStart, why = true, s.at, Probing
	}
	return c, why
}
