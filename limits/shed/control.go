package shed

import (
	"math"
	"time"
)

const (
	// When replies turn slow, concurrency may still grow by guardRoom, or as far as the longer latency explains.
	// A service that is only slower fits in that. A queue does not, and is stopped while short.
	guardRoom = 32
	// smallCrowd is the fewest added requests in flight that are more than chance.
	smallCrowd = 8
	// rise is the further growth in latency that, with more concurrency, makes a slow spell a queue.
	rise = 1.5
	// chanceSpell is how many times the target latency a queue may last by chance on a busy, healthy service.
	chanceSpell = 25
	// noise is the ratio within which two measurements count as the same.
	noise = 1.25
	// aimShare is the delay, as a share of the baseline, that keeps the workers busy and no more.
	aimShare = 0.75
	// gain is how much of the way to the fitting limit one step goes.
	gain = 0.4
	// minLimit keeps enough requests flowing to learn from.
	minLimit = 2
	// calm is how long nothing must happen before the limit is lifted, or a higher latency is accepted.
	calm = 10 * time.Second
	// pressure is how long a queue must stand to count as overload, and how long that lasts after it or a refusal.
	pressure = time.Second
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
	pressedAt time.Time
	// peersShed is set if another node is known to be holding the upstream at a limit.
	peersShed bool
}

func (s sample) slow() bool { return s.unanswered || s.delay > tolerated(s.baseline) }

// spell is a run of slow samples while there is no limit. Its figures come from the first.
type spell struct {
	start   time.Time
	latency time.Duration
	// crowd is the concurrency that suggests a standing queue.
	crowd float64
	// guard bounds the concurrency while the spell lasts.
	guard int
}

// control is what has been learned from an upstream's latency.
type control struct {
	// limit is zero while the upstream is not overloaded.
	limit float64
	// baseline is that of the traffic last sampled, and mean is its mean latency when held at the limit.
	baseline, mean time.Duration
	// round changes whenever the cohorts admitted so far become out of date.
	round int
	// lesson is what the last sample says about the baselines.
	lesson lesson

	spell spell

	// probe is the concurrency at which the baseline is being measured, or zero.
	probe float64
	// loaded is the latency that set the limit, until the first probe has been compared with it.
	loaded time.Duration
	// doubted is a probe's latency that was over the baseline, and is being measured again.
	doubted   time.Duration
	doubtedAt time.Time
	// lowered is set once the probe has lowered the baseline.
	lowered bool
	// measured is set when the probe has its answer, and only stays low for the other nodes.
	measured bool
	// unsettled is set if the last probe did not agree with the baseline.
	unsettled bool
	// probedAt and probedLimit are from the end of the last probe.
	probedAt    time.Time
	probedLimit float64
}

// allowed returns how many requests may be in flight, or 0 for any number.
func (c *control) allowed() int {
	switch {
	case c.probe > 0:
		return max(minLimit, int(c.probe+0.75))
	case c.limit > 0:
		return int(math.Round(c.limit))
	}
	return c.spell.guard
}

// onset is true from when replies turn slow until the first probe has its answer.
func (c *control) onset() bool { return c.spell.guard > 0 || c.loaded > 0 }

func target(baseline time.Duration) time.Duration { return baseline + tolerated(baseline) }

func ratio(a, b time.Duration) float64 { return float64(a) / float64(b) }

// held returns the mean latency at the limit. Where a few replies are very slow it is far above the target.
func (c *control) held() time.Duration { return max(c.mean, target(c.baseline)) }

func (c control) lifted() control { return control{baseline: c.baseline, round: c.round + 1} }

// step returns the control that follows from a sample of the current round, and why. It is a pure function.
func step(c control, s sample) (control, Why) {
	c.baseline, c.lesson = s.baseline, keep
	switch {
	case c.limit == 0:
		return watch(c, s)
	case c.measured:
		return c, Probing
	case c.probe > 0:
		return measure(c, s)
	}
	return steer(c, s)
}

// watch runs while there is no limit, and sets one when it sees a queue.
func watch(c control, s sample) (control, Why) {
	if !s.slow() {
		c.spell, c.lesson, c.mean = spell{}, follow, s.mean-s.delay+tolerated(s.baseline)
		return c, Healthy
	}
	if c.spell.guard == 0 {
		ifSlower := rise * s.inFlight * ratio(s.latency, s.baseline)
		guard := max(s.demand+guardRoom, int(ifSlower))
		c.spell = spell{start: s.at, latency: s.latency, guard: guard, crowd: rise*s.inFlight + smallCrowd}
		if float64(s.demand) < c.spell.crowd {
			// No crowd has come yet, and this may be a service that is slowing down.
			c.spell.crowd += 2 * smallCrowd
		}
		return c, Slower
	}
	lasted := s.at.Sub(c.spell.start)
	risen := ratio(s.baseline+s.delay, c.spell.latency) >= rise
	overflowing := float64(s.demand) > noise*float64(c.spell.guard)
	// Callers who each wait for their reply make a queue that stops growing, and so never reach the guard.
	standing := lasted > min(calm/2, chanceSpell*c.held()) && s.inFlight > c.spell.crowd
	drowning := s.unanswered && s.inFlight > smallCrowd
	switch {
	case s.pressedAt.After(c.spell.start), overflowing, drowning, risen && (s.demand > c.spell.guard || standing):
		c.limit = max(minLimit, s.inFlight*ratio(c.held(), c.held()-tolerated(s.baseline)+s.delay))
		c.loaded, c.spell = s.latency, spell{}
		return c.probing(), Queueing
	case lasted > calm && !s.unanswered:
		c = c.lifted()
		c.lesson = adopt
	}
	return c, Slower
}

// steer moves the limit toward the concurrency at which the delay would be the one aimed at, by Little's law.
// What it adds to that evens out the limits of nodes that share an upstream.
func steer(c control, s sample) (control, Why) {
	aim := tolerated(scale(s.baseline, aimShare))
	spare := ratio(aim-s.delay, max(s.mean, s.baseline+s.delay))
	if s.unanswered {
		spare = -1
	}
	fit := s.inFlight*min(max(1+spare, 0.5), 2) + max(1, math.Sqrt(s.inFlight)/2)
	c.mean = min(s.mean, s.mean-s.delay+tolerated(s.baseline))
	next := max(minLimit, c.limit+gain*(fit-c.limit))
	if spare < 0 {
		c.limit = min(next, max(c.limit, s.inFlight+1))
		return c, Queueing
	}
	c.limit = max(c.limit, next)
	return c, Headroom
}

// tick makes the changes that follow from time alone, and returns their reason or "". Traffic that is sparse or
// comes in bursts may never fill another sample. It is a pure function.
func tick(c control, now, sampledAt, pressedAt time.Time) (control, Why) {
	switch {
	case c.limit == 0:
		if c.spell.guard > 0 && now.Sub(sampledAt) > pressure+2*c.spell.latency && now.Sub(pressedAt) > pressure {
			c.spell = spell{}
		}
	case c.measured:
		if now.Sub(c.probedAt) > 2*overlap {
			c.probe, c.measured, c.round = 0, false, c.round+1
			return c, Queueing
		}
	case now.Sub(pressedAt) > calm && now.Sub(c.probedAt) > calm && (c.probe == 0 || now.Sub(sampledAt) > calm):
		return c.lifted(), Recovered
	case c.probe == 0 && now.Sub(pressedAt) < pressure && c.probeIsDue(now):
		// A probe costs throughput, so it is only made while requests are being refused anyway.
		return c.probing(), Probing
	}
	return c, ""
}
