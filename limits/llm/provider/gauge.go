package provider

import (
	"cmp"
	"time"
)

// readingLife is how long a reading counts. Without an end, a wrong one could keep away the very call that would
// correct it.
const readingLife = 2 * time.Minute

// gauge follows one of a provider's quotas between readings, as a bucket that refills evenly.
type gauge struct {
	window Window
	readAt time.Time
	// call is the number of the call that brought the window.
	call uint64
	// sent is all that was ever taken.
	sent float64

	capacity, perSecond float64
	// level is the estimate at levelAt. It is negative if more was sent than there was room for.
	level   float64
	levelAt time.Time
}

// refillRate is what comes back each second to a window of that capacity.
func refillRate(w Window, capacity float64) float64 {
	if used := capacity - float64(w.Remaining); w.HasLimit && used > 0 && w.Reset > 0 {
		return used / w.Reset.Seconds()
	}
	return capacity / cmp.Or(max(w.Period, 0), time.Minute).Seconds()
}

// read takes the window that the reply to a call brought, unless a later call's is here already. Providers count a
// call as it arrives, so the window is as of began, when the gauge's sent was sentThen.
func (g *gauge) read(w Window, call uint64, sentThen float64, began, now time.Time) {
	if !w.known() || call <= g.call {
		return
	}
	if w.HasLimit {
		g.capacity = float64(w.Limit)
	}
	g.capacity = max(g.capacity, float64(w.Remaining), 1)
	g.window, g.call, g.readAt = w, call, now
	g.perSecond = refillRate(w, g.capacity)
	g.level, g.levelAt = float64(w.Remaining)-(g.sent-sentThen), began
	g.settle(0, now)
}

// take counts a call against the quota, and returns all that has been sent.
func (g *gauge) take(amount float64, now time.Time) float64 {
	g.sent += amount
	g.settle(amount, now)
	return g.sent
}

func (g *gauge) settle(taken float64, now time.Time) {
	g.level = max(g.estimate(now)-taken, -g.capacity)
	if now.After(g.levelAt) {
		g.levelAt = now
	}
}

func (g *gauge) estimate(now time.Time) float64 {
	return min(g.level+g.perSecond*max(now.Sub(g.levelAt), 0).Seconds(), g.capacity)
}

func (g *gauge) current(now time.Time) bool {
	return g.window.HasRemaining && now.Sub(g.readAt) < readingLife
}

// headroom is the share of the quota that a call would leave, or 1 if that is unknown.
func (g *gauge) headroom(need float64, now time.Time) float64 {
	if !g.current(now) {
		return 1
	}
	return (g.estimate(now) - need) / g.capacity
}

// untilFits is the seconds until there is room for a call: 0 if there is, or if that is unknown.
func (g *gauge) untilFits(need float64, now time.Time) float64 {
	if !g.current(now) {
		return 0
	}
	return max(need-g.estimate(now), 0) / g.perSecond
}
