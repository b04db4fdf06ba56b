package shed

import (
	"math"
	"time"
)

const (
	// excess is the share of rejections, beyond those that come at any load, that suggests a full upstream.
	excess = 0.15
	// A tally is judged when it has enoughReplies accepted, or that many of any kind after longTally.
	enoughReplies, longTally = 48, 2 * time.Second
	// overstepped is how many rejections undo a raise or a cut without waiting for the tally to fill.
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
	// stride is the last raise. It doubles while raises succeed.
	stride int
	// warned is set after a first tally with too many rejections, which may have begun long before they did.
	warned bool
	// trial is the share of rejections that led to a cut that is being tried, or zero.
	trial float64
	// background is the share of rejections that load does not explain, and triedAt is when a cut last failed.
	background       float64
	triedAt          time.Time
	movedAt, raiseAt time.Time
}

func (c ceiling) exceeded(t tally) bool {
	chance := 2 * math.Sqrt(c.background*(1-c.background)/float64(t.accepted+t.rejected))
	return t.share() > c.background+excess+chance
}

// due reports whether a tally says enough to be judged.
func (c ceiling) due(t tally, now time.Time) bool {
	if t.rejected >= overstepped && (c.trial > 0 && c.exceeded(t) || c.before > 0 && t.share() > (1+c.background)/2) {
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
	share, before, trial, stride, warned := t.share(), c.before, c.trial, c.stride, c.warned
	c.before, c.trial, c.stride, c.warned = 0, 0, 0, false
	switch {
	case before > 0 && c.exceeded(t):
		c.limit, c.raiseAt = before, now.Add(raiseEvery)
	case t.accepted == 0, trial > 0 && share > (trial+c.background)/2:
		return ceiling{background: max(share, trial), triedAt: now}
	case c.limit == 0 && !warned && c.exceeded(t):
		c.warned = true
	case trial == 0 && c.exceeded(t):
		// By Little's law, this is how many accepted requests the upstream held at once.
		held := ratio(t.busy, max(now.Sub(t.start), time.Microsecond))
		c.limit, c.trial = tighter(c.limit, max(minLimit, int(math.Round(trialShare*held)))), share
	case c.limit == 0 && c.background > 0.5 && now.Sub(c.triedAt) > retrial:
		c.background = 0
	default:
		c.background += (share - c.background) / 8
		if c.limit > 0 && pressed && now.After(c.raiseAt) {
			c.stride = max(1, c.limit/24, min(2*stride, c.limit/4))
			c.before, c.limit = c.limit, c.limit+c.stride
		}
	}
	return c
}
