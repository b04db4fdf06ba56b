//go:build !race

package shed

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

// refusesAtMost checks the share refused in a period that ends the run, by callers who do not give up.
func refusesAtMost(t *testing.T, name string, w world, from, to time.Duration, share float64) {
	t.Run(name, func(t *testing.T) {
		w.patience = time.Minute
		worst := 0.0
		for seed, r := range testkit.Random(1, w.seeds(to)) {
			got := w.run(r, to).between(from, to)
			if worst = max(worst, got.refusedShare()); got.refusedShare() > share {
				t.Errorf("seed %d: %d of %d refused", seed, got.refused, got.offered)
			}
		}
		t.Logf("%.2f%% refused", 100*worst)
	})
}

// seeds gives fewer for a run that takes long to simulate.
func (w world) seeds(length time.Duration) int {
	if w.traffic[0].rate*length.Seconds() > 150_000 {
		return 5
	}
	return 20
}

// roomy returns a service that never queues.
func roomy(traffic ...traffic) world { return world{workers: 4000, traffic: traffic} }

func TestAHealthyServiceIsNeverShed(t *testing.T) {
	for _, s := range targets {
		length := 60 * second
		if s == quick {
			length = time.Duration(testkit.Effort(10, 60)) * second
		}
		busy, usual := s.at(0.8, 0), around(s.work, 0.2)
		mixed := oneIn(8, around(100*s.work, 0.2), usual)
		for name, w := range map[string]world{
			"at 80%":                 {workers: s.workers, traffic: []traffic{busy}},
			"at 80% on three nodes":  {workers: s.workers, traffic: []traffic{busy}, nodes: 3},
			"at 70% with pauses":     {workers: s.workers, traffic: []traffic{s.at(0.7, 0)}, pause: 50 * ms},
			"at 70%, a wide spread":  {workers: s.workers, traffic: []traffic{{rate: 0.7 * s.capacity(), work: around(s.work, 1)}}},
			"1 in 8 a hundred times": roomy(traffic{rate: busy.rate, work: mixed}),
			"the same on its own workers, half busy": {
				workers: s.workers, traffic: []traffic{{rate: 0.5 * s.capacity() / 13.4, work: mixed}},
			},
		} {
			refusesAtMost(t, fmt.Sprintf("%v %s", s, name), w, 0, length, 0)
		}
	}
	usual, long := around(20*ms, 0.2), around(2*second, 0.1)
	for name, w := range map[string]world{
		"400 slow calls at once, cold": roomy(traffic{rate: 0.2, burst: 400, work: long}),
		"400 slow callers, cold":       roomy(traffic{crowd: 400, work: long}),
		"slow calls, cold":             roomy(traffic{rate: 300, work: long}),
		"a wide spread":                roomy(traffic{rate: 500, work: around(20*ms, 1)}),
		"half a hundred times":         roomy(traffic{rate: 300, work: oneIn(2, long, usual)}),
		"a quarter quick":              roomy(traffic{rate: 300, work: oneIn(4, around(ms, 0.2), around(100*ms, 0.2))}),
		"a tenfold surge":              roomy(traffic{rate: 100, work: usual}, traffic{from: 20 * second, rate: 900, work: usual}),
		"bursts":                       {workers: 64, traffic: []traffic{{rate: 2, burst: 200, work: usual}}},
		"under a millisecond each":     {workers: 4, traffic: []traffic{{rate: 5000, work: around(200*time.Microsecond, 1)}}},
		"streams among short calls": {workers: 8, traffic: []traffic{
			{rate: 800, work: around(5*ms, 0.2)}, {rate: 200, work: around(5*ms, 0.2), stream: 30 * second},
		}},
		"a pool whose mix changes": roomy(
			traffic{upstream: "checkout", rate: 200, work: around(5*ms, 0.2)},
			traffic{upstream: "search", rate: 5, work: around(50*ms, 0.2)},
			traffic{upstream: "search", from: 20 * second, rate: 3000, work: around(50*ms, 0.2)},
		),
	} {
		refusesAtMost(t, name, w, 0, 40*second, 0)
	}
}

func TestFailuresThatLoadDoesNotCauseDoNotStrangle(t *testing.T) {
	for _, s := range []service{medium, quick} {
		for failing, share := range map[float64]float64{0.03: 0, 0.05: 0, 0.3: 0.02, 0.9: 0.02, 1: 0} {
			w := world{workers: s.workers, traffic: []traffic{s.at(0.7, 0)}, failing: failing}
			refusesAtMost(t, fmt.Sprintf("%v failing %g", s, failing), w, 0, time.Duration(testkit.Effort(10, 40))*second, share)
		}
	}
}

func TestAServiceThatBecomesSlowerLosesLittle(t *testing.T) {
	const change = 5 * second
	for _, s := range append([]service{slow}, targets...) {
		for _, sigma := range []float64{0.2, 0.7} {
			stepped := traffic{rate: 0.8 * s.capacity(), work: switching(change, around(s.work, sigma), around(4*s.work, sigma))}
			refusesAtMost(t, fmt.Sprintf("%v steps up 4 times, spread %g", s, sigma), roomy(stepped), change, change+20*second, 0.02)
		}
	}
	for rate, added := range map[float64]time.Duration{60: 150 * ms, 20: 500 * ms, 500: 100 * ms} {
		w := roomy(traffic{rate: rate, work: func(at time.Duration, r *rand.Rand) time.Duration {
			return around(20*ms+scale(added, min(1, max(0, ratio(at-change, 3*second)))), 0.1)(at, r)
		}})
		refusesAtMost(t, fmt.Sprintf("gains %v over 3 s", added), w, 0, 60*second, 0.04)
	}
}
