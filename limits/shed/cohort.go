package shed

import (
	"slices"
	"time"
)

// cohortSize is how many consecutive admissions make a sample. Sampling by admission, not by completion,
// does not favour fast replies, and the median is known before the slowest has returned.
const cohortSize = 31

// A probe refuses requests while it lasts, so on a slow upstream it makes do with fewer members.
const (
	shortCohort = 9
	longProbe   = 500 * time.Millisecond
)

type cohort struct {
	number uint64
	probe  bool
	start  time.Time
	// full is set once the cohort takes no more members.
	full bool
	// admitted counts the members, and ignored those that ended without telling anything about latency.
	admitted, ignored int
	inFlightSum       int
	latencies         []time.Duration
	// unanswered counts the latencies that are only lower bounds.
	unanswered int
	sampled    bool
}

func (c *cohort) admit(inFlight int, now time.Time) {
	c.admitted++
	c.inFlightSum += inFlight
	c.full = c.admitted == cohortSize || c.probe && c.admitted >= shortCohort && now.Sub(c.start) > longProbe
}

// sample describes the cohort, once, as soon as half of its members have returned. Those still out are taken
// to be slower.
func (c *cohort) sample(target time.Duration) (sample, bool) {
	members := c.admitted - c.ignored
	if c.sampled || !c.full || members <= c.admitted/4 || len(c.latencies) <= members/2 {
		return sample{}, false
	}
	c.sampled = true
	slices.Sort(c.latencies)
	s := sample{
		quartile: c.latencies[members/4], median: max(c.latencies[members/2], time.Microsecond),
		inFlight: float64(c.inFlightSum) / float64(c.admitted), probe: c.probe, unanswered: 2*c.unanswered > len(c.latencies),
	}
	if firstSlow, _ := slices.BinarySearch(c.latencies, target+1); firstSlow < len(c.latencies) {
		s.slow = c.latencies[(firstSlow+len(c.latencies))/2]
	}
	return s, true
}
