package shed

import "time"

const (
	// suspect is the rise in the target latency that one probe alone does not prove.
	suspect = 2.5
	// probeEvery spaces the probes. They follow the wall clock, so that nodes sharing an upstream dip together
	// and do not take each other's queue for the baseline.
	probeEvery = 4 * time.Second
	// probeRest is how many times the target latency must pass between probes, which bounds what they cost.
	probeRest = 30
	// probeShare is the part of the upstream's workers that a probe keeps busy.
	probeShare = 0.7
	// overlap is how far apart the nodes' probes may be. A node waits that long before it believes a higher
	// latency, and stays low for twice as long after it has its own answer.
	overlap = 40 * time.Millisecond
)

// probing starts a measurement. By Little's law, the share of the limit that queues is delay over latency.
func (c control) probing() control {
	c.probe = probeShare * c.limit * (1 - ratio(tolerated(c.baseline), c.held()))
	if c.unsettled {
		// A baseline that is too high makes the workers seem more than they are.
		c.probe *= probeShare
	}
	c.mean = 0
	c.round++
	return c
}

// measure takes the baseline from a probe. A lower latency is believed, and the probe goes deeper in case it
// was itself queueing. A higher one must be seen twice, since the probe may have been too shallow, or the
// upstream working off a backlog.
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
		c.baseline, c.lesson, c.lowered = s.latency, adopt, true
		return c.probing(), Probing
	case c.lowered, c.doubted > 0 && c.loaded == 0 && ratio(s.latency, c.doubted) > noise:
		// Latency has risen within the probe, so other nodes have ended theirs.
	case c.doubted == 0 || ratio(c.doubted, s.latency) > noise:
		if c.doubted == 0 && c.loaded == 0 {
			c.probe *= probeShare
		}
		c.doubted, c.doubtedAt = s.latency, s.at
		return c, Probing
	case s.at.Sub(c.doubtedAt) < overlap:
		return c, Probing
	case c.loaded > 0 && s.peersShed:
		// The others are not probing now, so this is their queue.
	case c.loaded > 0 && ratio(c.loaded, s.latency) < noise:
		// Fewer requests were no quicker, so they were not waiting for each other.
		c = c.lifted()
		c.baseline, c.lesson = s.latency, adopt
		return c, Slower
	case !c.unsettled && (s.peersShed || ratio(target(s.latency), target(s.baseline)) > suspect):
		// This may be the queue of a node that is not probing. If so, that node will find it before the next beat.
	default:
		c.limit = max(c.limit, min(c.probedLimit, c.limit*change))
		c.baseline, c.lesson = s.latency, adopt
	}
	c.unsettled, c.lowered = differs || c.lowered, false
	c.measured, c.loaded, c.doubted, c.probedAt, c.probedLimit = true, 0, 0, s.at, c.limit
	return c, Probing
}

// probeIsDue is true just after a beat of the wall clock. A slow upstream skips beats, unless its baseline is
// in doubt or its limit has collapsed, which is what a baseline that is too low does.
func (c *control) probeIsDue(now time.Time) bool {
	every := probeEvery
	for every < probeRest*target(c.baseline) && !c.unsettled && 2*c.limit > c.probedLimit {
		every *= 2
	}
	beat := now.Truncate(every)
	return beat.After(c.probedAt) && now.Sub(beat) < target(c.baseline)+probeEvery/16
}
