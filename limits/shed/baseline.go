package shed

import (
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	// minDelay is the added delay under which nothing is overload, however quick the upstream.
	minDelay = 10 * time.Millisecond
	// baselineRise is the time constant with which a baseline follows a rising, healthy latency.
	baselineRise = 30 * time.Second
	// youth is how many samples a new baseline simply averages.
	youth = 8
)

// Latency describes a set of times to headers. A queue raises both figures, while chance seldom does, even
// where replies are either very quick or very slow.
type Latency struct {
	Quartile time.Duration `json:"quartile_ns"`
	Median   time.Duration `json:"median_ns"`
}

// over returns the delay that has been added to a baseline.
func (l Latency) over(base Latency) time.Duration {
	return max(0, min(l.Quartile-base.Quartile, l.Median-base.Median))
}

func (l Latency) toward(other Latency, pull float64) Latency {
	return Latency{
		Quartile: l.Quartile + scale(other.Quartile-l.Quartile, pull),
		Median:   l.Median + scale(other.Median-l.Median, pull),
	}
}

// tolerated returns the added delay at which an upstream with that baseline counts as slow.
func tolerated(baseline time.Duration) time.Duration { return max(baseline, minDelay) }

func scale(d time.Duration, by float64) time.Duration { return time.Duration(float64(d) * by) }

// lesson is what a control step concludes about the baselines from a sample.
type lesson int

const (
	// keep is for a sample that may have queued.
	keep lesson = iota
	// follow is for a sample that looks healthy, though a queue may be growing slowly.
	follow
	// blend is for a sample known not to have queued, and adopt for one that also differs from the baseline.
	blend
	adopt
)

// class is the requests that have one baseline. Shedding changes the mix of a pool's upstreams and of the
// routes' priorities, and that must not look like a change in latency.
type class struct {
	upstream string
	priority record.Priority
}

func (c class) String() string { return c.upstream + "/" + c.priority.String() }

// baseline is one class's latency without a queue. It is zero until known.
type baseline struct {
	Latency
	class   class
	samples int
	at      time.Time
}

// learn applies a lesson. crowding is whether the requests in flight have grown much since the sample's were sent.
func (b *baseline) learn(l lesson, seen Latency, crowding bool, now time.Time) {
	var pull float64
	switch l {
	case keep:
		return
	case follow:
		if pull = float64(now.Sub(b.at)) / float64(baselineRise); seen.Median < b.Median {
			pull *= 4
		}
		if pull = min(pull, 0.25); b.samples < youth && (seen.Median < b.Median || !crowding) {
			pull = 1 / float64(b.samples+2)
		}
	case blend:
		pull = 0.5
	case adopt:
		pull, b.samples = 1, 0
	}
	b.Latency, b.samples, b.at = b.toward(seen, pull), b.samples+1, now
}
