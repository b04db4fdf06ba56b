//go:build !race

package shed

import (
	"fmt"
	"iter"
	"math"
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
)

type service struct {
	workers int
	work    time.Duration
}

var (
	small   = service{4, 50 * ms}
	medium  = service{8, 20 * ms}
	quick   = service{64, 5 * ms}
	slow    = service{200, 200 * ms}
	targets = []service{medium, quick, small}
)

func (s service) String() string    { return fmt.Sprintf("%d×%v", s.workers, s.work) }
func (s service) capacity() float64 { return float64(s.workers) / s.work.Seconds() }

// at returns traffic of so many times the capacity.
func (s service) at(load float64, from time.Duration) traffic {
	return traffic{from: from, rate: load * s.capacity(), work: around(s.work, 0.2)}
}

// overloaded returns a world at half its capacity until onset. The first kind of traffic is critical.
func (s service) overloaded(load float64, onset time.Duration) world {
	critical := s.at(0.3, 0)
	critical.priority = record.Critical
	return world{workers: s.workers, traffic: []traffic{critical, s.at(0.2, 0), s.at(load-0.5, onset)}}
}

// seeds gives fewer for the service that takes longest to simulate.
func (s service) seeds() iter.Seq2[int, *rand.Rand] {
	if s == quick {
		return testkit.Random(1, 5)
	}
	return testkit.Random(1, 20)
}

// figures are the worst over some runs. As a target, a zero figure is only reported.
type figures struct{ goodput, p99, favoured float64 }

var table = figures{goodput: 0.9, p99: 5, favoured: 0.99}

func newFigures() *figures { return &figures{goodput: math.Inf(1), favoured: 1} }

// add takes in a period of a run, whose first kind of traffic is the favoured one.
func (f *figures) add(sim *simulation, s service, from, to time.Duration) {
	all := sim.between(from, to)
	f.goodput = min(f.goodput, float64(all.served)/(to-from).Seconds()/s.capacity())
	f.p99 = max(f.p99, ratio(all.p99(), s.work))
	f.favoured = min(f.favoured, sim.between(from, to, 0).servedShare())
}

func (f *figures) expect(t *testing.T, want figures) {
	t.Helper()
	t.Logf("goodput %.1f%%, p99 %.1f times the work, favoured served %.1f%%", 100*f.goodput, f.p99, 100*f.favoured)
	if f.goodput < want.goodput || want.p99 > 0 && f.p99 > want.p99 || f.favoured < want.favoured {
		t.Errorf("want %+v", want)
	}
}

// span returns how long a period to judge. It holds at least one probe.
func (s service) span() time.Duration {
	if s == quick {
		return time.Duration(testkit.Effort(4, 8)) * second
	}
	return 8 * second
}

// settles checks the period that starts 4 s after onset.
func settles(t *testing.T, s service, w world, onset time.Duration, want figures) {
	t.Helper()
	worst := newFigures()
	for _, r := range s.seeds() {
		from := onset + 4*second
		worst.add(w.run(r, from+s.span()), s, from, from+s.span())
	}
	worst.expect(t, want)
}

func eachOverload(t *testing.T, services []service, test func(t *testing.T, s service, load float64, onset time.Duration)) {
	for _, s := range services {
		for _, load := range []float64{3, 10} {
			t.Run(fmt.Sprintf("%v at %g cold", s, load), func(t *testing.T) { test(t, s, load, 0) })
			t.Run(fmt.Sprintf("%v at %g warm", s, load), func(t *testing.T) { test(t, s, load, 5*second) })
		}
	}
}

func TestAnOverloadedServiceStaysUsefulAndServesCriticalTraffic(t *testing.T) {
	eachOverload(t, targets, func(t *testing.T, s service, load float64, onset time.Duration) {
		settles(t, s, s.overloaded(load, onset), onset, table)
	})
}

func TestCriticalTrafficOutwaitsTheBacklogOfAnOverloadsStart(t *testing.T) {
	const onset = 5 * second
	w := service{4, 25 * ms}.overloaded(3, onset)
	w.patience = 5 * second
	for seed, r := range testkit.Random(5, 20) {
		if got := w.run(r, onset+4*second).between(onset, onset+4*second, 0); got.served < got.offered {
			t.Errorf("seed %d: %d of %d served", seed, got.served, got.offered)
		}
	}
}

func TestASlowServiceStaysUseful(t *testing.T) {
	eachOverload(t, []service{slow}, func(t *testing.T, s service, load float64, onset time.Duration) {
		early, late := newFigures(), newFigures()
		for _, r := range testkit.Random(1, 20) {
			sim := s.overloaded(load, onset).run(r, onset+30*second)
			early.add(sim, s, onset+4*second, onset+12*second)
			late.add(sim, s, onset+10*second, onset+30*second)
		}
		early.expect(t, figures{})
		late.expect(t, table)
	})
}

func TestOneConsumerCannotCrowdOutTheOthers(t *testing.T) {
	eachOverload(t, targets, func(t *testing.T, s service, load float64, onset time.Duration) {
		// Four consumers take 30% of the capacity, where a fair share is 1/6 each. At ten times a fifth is over its share.
		light := s.at(0.3, 0)
		light.consumers = 4
		w := world{workers: s.workers, traffic: []traffic{light, s.at(0.9*load, onset)}}
		if load > 3 {
			w.traffic = append(w.traffic, s.at(0.1*load-0.3, onset))
			w.traffic[2].consumers = 1
		}
		settles(t, s, w, onset, table)
	})
}

func TestAConsumerNearItsFairShareIsServed(t *testing.T) {
	others := medium.at(9.8, 0)
	others.consumers = 3
	settles(t, medium, world{workers: medium.workers, traffic: []traffic{medium.at(0.2, 0), others}}, 0, table)
}

func TestOtherShapesOfOverload(t *testing.T) {
	const onset = 5 * second
	noP99 := figures{goodput: 0.9, favoured: 0.99}
	everyWork := func(w *world, work work) {
		for i := range w.traffic {
			w.traffic[i].work = work
		}
	}
	for _, c := range []struct {
		name  string
		shape func(*world)
		want  figures
	}{
		{"1.3 times", func(w *world) { w.traffic[2] = medium.at(0.8, onset) }, table},
		{"30 callers", func(w *world) { w.traffic[2].consumers = 30 }, table},
		{"90,000 callers", func(w *world) { w.traffic[2].consumers = 90_000 }, table},
		{"bursts of 100", func(w *world) { w.traffic[2].burst, w.traffic[2].rate = 100, 30 }, figures{goodput: 0.8, p99: 5, favoured: 0.99}},
		{"a crowd of 200", func(w *world) { w.traffic[2].crowd, w.traffic[2].rate = 200, 0 }, table},
		{"a crowd of 60", func(w *world) { w.traffic[2].crowd, w.traffic[2].rate = 60, 0 }, table},
		{"with 30 s streams", func(w *world) { w.traffic[1].stream = 30 * second }, table},
		{"pauses of 50 ms", func(w *world) { w.pause = 50 * ms }, noP99},
		{"a wide spread", func(w *world) { everyWork(w, around(20*ms, 1)) }, noP99},
		{"half 2 ms, half 38", func(w *world) { everyWork(w, oneIn(2, around(2*ms, 0.2), around(38*ms, 0.2))) }, noP99},
		{"1 in 8 twenty times", func(w *world) { everyWork(w, oneIn(8, around(118*ms, 0.2), around(6*ms, 0.2))) }, noP99},
	} {
		t.Run(c.name, func(t *testing.T) {
			w := medium.overloaded(3, onset)
			c.shape(&w)
			worst := newFigures()
			for _, r := range medium.seeds() {
				worst.add(w.run(r, onset+34*second), medium, onset+4*second, onset+34*second)
			}
			worst.expect(t, c.want)
		})
	}
}

func TestLongOverloadDoesNotDriftAndTheLimitLiftsAfterIt(t *testing.T) {
	for _, s := range targets {
		for _, load := range []float64{3, 10} {
			if s != small && load > float64(testkit.Effort(3, 10)) {
				continue
			}
			t.Run(fmt.Sprintf("%v at %g", s, load), func(t *testing.T) {
				end, seeds := 10*time.Minute, testkit.Effort(1, 3)
				if s == quick {
					end, seeds = time.Duration(testkit.Effort(20, 600))*second, 1
				}
				w, worst := s.overloaded(load, 0), newFigures()
				w.traffic[2].until = end
				for seed, r := range testkit.Random(seeds, seeds) {
					sim := w.run(r, end+15*second)
					for from := 10 * second; from < end; from += 10 * second {
						worst.add(sim, s, from, from+10*second)
					}
					// A probe may begin for a second after the last refusal, and turn a few away.
					if after, status := sim.between(end+3*second, end+15*second), sim.shedders[0].Status(); after.refused > 0 || status.Limit != 0 {
						t.Errorf("seed %d: after the overload, %d refused and status %+v", seed, after.refused, status)
					}
				}
				worst.expect(t, table)
			})
		}
	}
}

func TestTheLimitFollowsAChangeInCapacity(t *testing.T) {
	const change = 5 * second
	for _, s := range targets {
		for name, after := range map[string]service{
			"half the workers": {s.workers / 2, s.work}, "twice the workers": {2 * s.workers, s.work},
			"twice the work": {s.workers, 2 * s.work}, "half the work": {s.workers, s.work / 2},
		} {
			for _, load := range []float64{3, 10} {
				if s == quick && load > float64(testkit.Effort(3, 10)) {
					continue
				}
				t.Run(fmt.Sprintf("%v at %g to %s", s, load, name), func(t *testing.T) {
					w := s.overloaded(load, 0)
					w.resizeAt, w.resized = change, after.workers
					w.traffic[0].rate = 0.3 * min(s.capacity(), after.capacity())
					for i := range w.traffic {
						w.traffic[i].work = switching(change, around(s.work, 0.2), around(after.work, 0.2))
					}
					worst := newFigures()
					for _, r := range s.seeds() {
						from := change + 10*second
						worst.add(w.run(r, from+s.span()), after, from, from+s.span())
					}
					want := table
					if after.work < 5*ms || s == small && (after.workers < s.workers || after.work < s.work) {
						// These miss 5 times, as docs/overload.md says, so their p99 is only reported.
						want.p99 = 0
					}
					worst.expect(t, want)
				})
			}
		}
	}
}

func TestThreeNodesShareAService(t *testing.T) {
	eachOverload(t, []service{medium, quick}, func(t *testing.T, s service, load float64, onset time.Duration) {
		w := s.overloaded(load, onset)
		w.nodes = 3
		settles(t, s, w, onset, figures{goodput: 0.9, favoured: 0.95})
	})
	t.Run("for five minutes", func(t *testing.T) {
		w, worst := medium.overloaded(3, 5*second), newFigures()
		w.nodes = 3
		for _, r := range testkit.Random(1, 20) {
			sim := w.run(r, 300*second)
			for from := 10 * second; from < 300*second; from += 10 * second {
				worst.add(sim, medium, from, from+10*second)
			}
		}
		worst.expect(t, figures{goodput: 0.9, favoured: 0.95})
	})
	for _, gossip := range []bool{false, true} {
		t.Run(fmt.Sprintf("one joins late, gossip %v", gossip), func(t *testing.T) {
			w := medium.overloaded(3, 0)
			w.nodes, w.joinAt, w.gossip = 3, 8*second, gossip
			want := figures{goodput: 0.9}
			if gossip {
				want.favoured = 0.95
			}
			settles(t, medium, w, w.joinAt, want)
		})
	}
}

func TestAPoolServesCheckoutWhileSearchIsShed(t *testing.T) {
	checkoutAndSearch(t, "checkout", "search")
}

func TestOneUpstreamServesCheckoutWhileSearchIsShed(t *testing.T) {
	checkoutAndSearch(t, "shop", "shop")
}

// checkoutAndSearch floods workers with 50 ms searches. Goodput is their useful time, and p99 the searches'.
func checkoutAndSearch(t *testing.T, checkoutAt, searchAt string) {
	const workers = 16
	pool := service{workers, 50 * ms}
	eachOverload(t, []service{pool}, func(t *testing.T, _ service, load float64, onset time.Duration) {
		for _, share := range []float64{0.03, 0.3} {
			checkout, search, flood := service{workers, 5 * ms}.at(share, 0), pool.at(0.2, 0), pool.at(load-0.2-share, onset)
			checkout.upstream, checkout.priority = checkoutAt, record.Critical
			search.upstream, search.priority, flood.upstream, flood.priority = searchAt, record.Low, searchAt, record.Low
			w := world{workers: workers, traffic: []traffic{checkout, search, flood}}
			worst, checkoutP99 := newFigures(), time.Duration(0)
			for _, r := range pool.seeds() {
				from, to := onset+4*second, onset+20*second
				sim := w.run(r, to)
				checkouts, searches := sim.between(from, to, 0), sim.between(from, to, 1, 2)
				busy := time.Duration(checkouts.served)*5*ms + time.Duration(searches.served)*pool.work
				worst.goodput = min(worst.goodput, ratio(busy, workers*(to-from)))
				worst.p99, worst.favoured = max(worst.p99, ratio(searches.p99(), pool.work)), min(worst.favoured, checkouts.servedShare())
				checkoutP99 = max(checkoutP99, checkouts.p99())
			}
			worst.expect(t, table)
			t.Logf("checkout's p99 is %v", checkoutP99.Round(ms))
		}
	})
}

func TestAServiceThatRejectsWhenFullIsHeldNearItsCapacity(t *testing.T) {
	eachOverload(t, targets, func(t *testing.T, s service, load float64, onset time.Duration) {
		w := s.overloaded(load, onset)
		w.rejectWith = http.StatusServiceUnavailable
		settles(t, s, w, onset, figures{goodput: 0.9, p99: 5, favoured: 0.95})
	})
	t.Run("with 5% failing anyway", func(t *testing.T) {
		w := medium.overloaded(3, 5*second)
		w.rejectWith, w.failing = http.StatusServiceUnavailable, 0.05
		settles(t, medium, w, 5*second, figures{goodput: 0.9, p99: 5, favoured: 0.85})
	})
	for _, on := range []bool{false, true} {
		w := medium.overloaded(3, 0)
		w.rejectWith, w.settings.On429 = http.StatusTooManyRequests, on
		if got := w.run(rand.New(rand.NewPCG(1, 1)), 5*second).between(0, 5*second); (got.refused > 0) != on {
			t.Errorf("with on_429 %v, %d were refused", on, got.refused)
		}
	}
}
