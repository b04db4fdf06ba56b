package shed

import (
	"slices"
	"time"
)

const (
	// A cohort is small while there is no limit, since at ten times capacity each moment before a queue is
	// noticed takes nine to work off. It grows with the concurrency, which costs no time.
	smallCohort, usualCohort, largeCohort, largestCohort = 9, 24, 128, 512
	// A usual cohort that has been filling for longCohort makes do with the members of a small one.
	longCohort = 150 * time.Millisecond
	// fewestMembers is how many of a class's requests say anything about it.
	fewestMembers = 3
)

// cohort is a run of consecutive admissions. Sampling by admission, not by completion, does not favour quick
// replies, and the median is known before the slowest has returned.
type cohort struct {
	number uint64
	// round is the control's when the cohort began.
	round int
	start time.Time
	// The cohort is full when one class has size members, and it has been filling for span.
	size                  int
	span                  time.Duration
	full, sampled         bool
	admitted, inFlightSum int
	parts                 []part
}

// part is a cohort's members of one class, which are held against its baseline.
type part struct {
	baseline *baseline
	// members leaves out those that ended without telling anything about latency.
	members   int
	latencies []time.Duration
	// unanswered counts the latencies that are only lower bounds.
	unanswered int
}

// admit adds a member, and returns the index of its part.
func (c *cohort) admit(b *baseline, inFlight int, now time.Time) int {
	i := slices.IndexFunc(c.parts, func(p part) bool { return p.baseline == b })
	if i < 0 {
		i, c.parts = len(c.parts), append(c.parts, part{baseline: b, latencies: make([]time.Duration, 0, c.size)})
	}
	c.admitted++
	c.inFlightSum += inFlight
	c.parts[i].members++
	members := c.parts[i].members
	if members >= smallCohort {
		age := now.Sub(c.start)
		c.full = members >= c.size && age >= c.span || age > longCohort || members >= largestCohort
	}
	return i
}

func (p *part) counts() bool { return p.members >= fewestMembers }

func (p *part) answered() bool { return 2*p.unanswered <= len(p.latencies) }

// latency takes the members still out to be slower than those that have returned.
func (p *part) latency() Latency {
	slices.Sort(p.latencies)
	return Latency{Quartile: p.latencies[p.members/4], Median: max(p.latencies[p.members/2], time.Microsecond)}
}

// ready reports, once, that half of each part has returned.
func (c *cohort) ready() bool {
	if c.sampled || !c.full {
		return false
	}
	telling := false
	for i := range c.parts {
		if p := &c.parts[i]; p.counts() {
			if len(p.latencies) <= p.members/2 {
				return false
			}
			telling = true
		}
	}
	c.sampled = telling
	return telling
}

// sample describes a cohort that is ready. Quick classes weigh more, since a shared queue shows best in them.
func (c *cohort) sample() sample {
	s := sample{round: c.round, inFlight: float64(c.inFlightSum) / float64(c.admitted), unanswered: true}
	var weights float64
	for i := range c.parts {
		p := &c.parts[i]
		if !p.counts() {
			continue
		}
		seen, base := p.latency(), p.baseline.Latency
		weight := float64(p.members) / float64(max(base.Median, time.Millisecond))
		if base.Median == 0 {
			// With nothing but timeouts to go by, assume that most of the wait was a queue.
			base = Latency{}.toward(seen, 0.1)
		}
		weights += weight
		share := weight / weights
		s.latency += scale(seen.Median-s.latency, share)
		s.baseline += scale(base.Median-s.baseline, share)
		s.delay += scale(seen.over(base)-s.delay, share)
		s.unanswered = s.unanswered && !p.answered()
	}
	s.baseline = max(s.baseline, time.Microsecond)
	return s
}

// answers calls visit for each class whose latency the cohort has measured.
func (c *cohort) answers(visit func(*baseline, Latency)) {
	for i := range c.parts {
		if p := &c.parts[i]; p.counts() && p.answered() {
			visit(p.baseline, p.latency())
		}
	}
}
