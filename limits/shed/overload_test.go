//go:build !race

package shed

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

const second = time.Second

var services = []struct {
	workers int
	work    time.Duration
	loads   []float64
}{
	{8, 20 * time.Millisecond, []float64{1.2, 3, 10}},
	{64, 5 * time.Millisecond, []float64{3, 10}},
	{4, 50 * time.Millisecond, []float64{1.2, 3}},
}

func seeds() uint64 { return uint64(testkit.Effort(1, 20)) }

func TestAnOverloadedServiceStaysUseful(t *testing.T) {
	for _, s := range services {
		for _, load := range s.loads {
			for _, onset := range []time.Duration{0, 5 * second} {
				t.Run(fmt.Sprintf("%d×%v at %g times from %v", s.workers, s.work, load, onset), func(t *testing.T) {
					capacity := float64(s.workers) / s.work.Seconds()
					w := world{workers: s.workers, service: around(s.work, 0.2), patience: second, rate: func(at time.Duration) float64 {
						if at < onset {
							return capacity / 2
						}
						return capacity * load
					}}
					worstGoodput, worstP99 := 2.0, time.Duration(0)
					for seed := range seeds() {
						all, _ := w.run(seed, onset+22*second)
						settled := all.between(onset+10*second, onset+22*second)
						served, _ := settled.count()
						worstGoodput, worstP99 = min(worstGoodput, float64(served)/12/capacity), max(worstP99, settled.admittedP99())
					}
					t.Logf("goodput %.2f of capacity, p99 %.1f times the work", worstGoodput, float64(worstP99)/float64(s.work))
					if worstGoodput < 0.8 || worstP99 > 6*s.work {
						t.Error("want goodput of 0.8 or more, and p99 at most 6 times the work")
					}
				})
			}
		}
	}
}

func TestAHealthyServiceIsNeverShed(t *testing.T) {
	const work = 20 * time.Millisecond
	mixed := func(slowOneIn int) func(time.Duration, *rand.Rand) time.Duration {
		return func(at time.Duration, r *rand.Rand) time.Duration {
			if r.IntN(slowOneIn) == 0 {
				return around(100*work, 0.2)(at, r)
			}
			return around(work, 0.2)(at, r)
		}
	}
	for name, w := range map[string]world{
		"at 80% of 8 workers":      {workers: 8, service: around(work, 0.2), rate: steady(320)},
		"at 80% of 64 workers":     {workers: 64, service: around(work, 0.2), rate: steady(2560)},
		"with a wide spread":       {workers: 500, service: around(work, 1), rate: steady(500)},
		"1 in 8 a hundred times":   {workers: 500, service: mixed(8), rate: steady(500)},
		"half a hundred times":     {workers: 1000, service: mixed(2), rate: steady(300)},
		"slow calls, cold start":   {workers: 1000, service: around(2*second, 0.1), rate: steady(300)},
		"under a millisecond each": {workers: 4, service: around(200*time.Microsecond, 1), rate: steady(5000)},
		"latency steps up 4 times": {workers: 500, rate: steady(500), service: func(at time.Duration, r *rand.Rand) time.Duration {
			if at > 10*second {
				return around(4*work, 0.2)(at, r)
			}
			return around(work, 0.2)(at, r)
		}},
	} {
		t.Run(name, func(t *testing.T) {
			w.patience = time.Minute
			for seed := range seeds() {
				all, _ := w.run(seed, 60*second)
				if _, refused := all.count(); refused > 0 {
					t.Errorf("seed %d: %d of %d refused", seed, refused, len(all))
				}
			}
		})
	}
}

func TestLongOverloadDoesNotDriftAndTheLimitLiftsAfterIt(t *testing.T) {
	const work, end = 20 * time.Millisecond, 5 * time.Minute
	w := world{workers: 8, service: around(work, 0.2), patience: second, rate: func(at time.Duration) float64 {
		if at > 5*second && at < end {
			return 1200
		}
		return 150
	}}
	for seed := range seeds() {
		all, shedder := w.run(seed, end+40*second)
		late := all.between(end-30*second, end)
		if served, _ := late.count(); served < 30*400*9/10 || late.admittedP99() > 5*work {
			t.Errorf("seed %d: in the last 30 s, %d served with p99 %v", seed, served, late.admittedP99())
		}
		if _, refused := all.between(end+2*second, end+40*second).count(); refused > 0 || shedder.Status().Limit != 0 {
			t.Errorf("seed %d: after the overload, %d refused and status %+v", seed, refused, shedder.Status())
		}
	}
}

func TestAServiceThatSlowsDownGraduallyLosesLittle(t *testing.T) {
	for _, c := range []struct {
		rate float64
		to   time.Duration
	}{{60, 150 * time.Millisecond}, {20, 500 * time.Millisecond}, {500, 100 * time.Millisecond}} {
		w := world{workers: 500, patience: time.Minute, rate: steady(c.rate), service: func(at time.Duration, r *rand.Rand) time.Duration {
			progress := min(1, max(0, (at-10*second).Seconds()/3))
			return around(20*time.Millisecond+time.Duration(progress*float64(c.to)), 0.1)(at, r)
		}}
		for seed := range seeds() {
			all, shedder := w.run(seed, 60*second)
			if _, refused := all.count(); refused > len(all)/25 || shedder.Status().Limit != 0 {
				t.Errorf("%+v, seed %d: %d of %d refused, ending with %+v", c, seed, refused, len(all), shedder.Status())
			}
		}
	}
}
