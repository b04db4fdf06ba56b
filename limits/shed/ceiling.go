package shed

import "time"

const (
	// excess is the share of rejections, beyond those that come at any load, that suggests a full upstream.
	excess = 0.15
	// A tally is judged when it has enoughReplies accepted, or that many of any kind after longTally.
	enoughReplies, longTally = 48, 2 * time.Second
	// overstepped is how many rejections undo a raise without waiting for the tally to fill.
	overstepped = 8
	// trialShare is the part of the accepted concurrency at which rejections should stop, if load causes them.
	trialShare = 0.85
	// raiseEvery is the rest after a raise that failed.
	raiseEvery = 2 * time.Second
	// retrial is how long rejections that a cut did not stop are put down to something other than load.
	retrial = 30 * time.Second
)

// tally counts the replies since start.
type tally struct {
	start              time.Time
	accepted, rejected int
	// busy is the sum of the accepted requests' latencies.
	busy time.Duration
}

func (t tally) share() float64 { return float64(t.rejected) / float64(t.accepted+t.rejected) }

// ceiling is the limit learned from an upstream that does not queue when full, but rejects. Its latency says
// nothing, so the test is whether fewer requests at once stop the rejections.
type ceiling struct {
	// limit is zero while there is none.
	limit int
	// before is the limit before a raise that is being tried, or zero.
	before int
	// trial is the share of rejections that led to a cut that is being tried, or zero.
	trial float64
	// background is the share of rejections that load does not explain, and triedAt is when a cut last failed.
	background     float64
	triedAt        time.Time
	cutAt, raiseAt time.Time
}

func (c ceiling) exceeded(t tally) bool { return t.share() > c.background+excess }

// due reports whether a tally says enough to be judged.
func (c ceiling) due(t tally, now time.Time) bool {
	if c.before > 0 && t.rejected >= overstepped && c.exceeded(t) {
		return true
	}
	if t.accepted+t.rejected < enoughReplies {
		return false
	}
	span := now.Sub(t.start)
	return span > longTally || t.accepted >= enoughReplies && span > 4*t.busy/time.Duration(t.accepted)
}

// judge returns the ceiling that follows from a tally. pressed is whether requests wait for it. It is a pure function.
func judge(c ceiling, t tally, now time.Time, pressed bool) ceiling {
	share, before, trial := t.share(), c.before, c.trial
	c.before, c.trial = 0, 0
	switch {
	case before > 0 && c.exceeded(t):
		c.limit, c.raiseAt = before, now.Add(raiseEvery)
	case t.accepted == 0, trial > 0 && share > (trial+c.background)/2:
		return ceiling{background: max(share, trial), triedAt: now}
	case trial == 0 && c.exceeded(t):
		// By Little's law, this is how many accepted requests the upstream held at once.
		held := ratio(t.busy, max(now.Sub(t.start), time.Microsecond))
		c.limit, c.trial, c.cutAt = tighter(c.limit, max(minLimit, int(trialShare*held))), share, now
	case c.limit == 0 && c.background > 0.5 && now.Sub(c.triedAt) > retrial:
		c.background = 0
	default:
		c.background += (share - c.background) / 8
		if c.limit > 0 && pressed && now.After(c.raiseAt) {
			c.before, c.limit = c.limit, c.limit+max(1, c.limit/24)
		}
	}
	return c
}
