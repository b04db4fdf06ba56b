package attribution

import (
	"math"
	"math/rand/v2"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

// phase is a time in which users enter under one weight, and convert on the baseline at one rate.
type phase struct {
	users       int
	share, rate float64
}

// trial has users who differ in how readily they convert, and values with a long tail. It looks after every hundred users,
// and returns the last look.
func trial(random *rand.Rand, phases []phase, lift float64, look func(GoalResult, Health)) (last GoalResult) {
	c, user := newComparison(split("next", 0.5), 1), hash(0)
	for _, p := range phases {
		stratum := c.stratum(split("next", p.share))
		for range p.users {
			arm, rate := 1, p.rate*2*random.Float64() // the arms are in the order of their names
			if random.Float64() < p.share {
				arm, rate = 0, rate*(1+lift)
			}
			user++
			if c.Strata[stratum].Users[arm]++; random.Float64() < rate {
				c.sums("purchase", newEntry(1, stratum, arm)).add(total{1, 30 * math.Exp(random.NormFloat64())}, 1)
			}
			if user%100 == 0 {
				health := Health{SampleRatio: testRatio(c.Strata)}
				last = c.reportArm(0, []string{"purchase"}, health).Goals[0]
				look(last, health)
			}
		}
	}
	return last
}

func misses(e *Effect, lift float64) bool {
	return e != nil && (e.Lift != nil && (e.Lift.Low > lift || e.Lift.High < lift) || e.Verdict == Lower || lift == 0 && e.Verdict == Higher)
}

func TestIntervalsHoldTheTrueLiftAtEveryLook(t *testing.T) {
	for name, c := range map[string]struct {
		phases []phase
		lift   float64
		// found is the least share of runs that must end by calling the rate higher.
		found float64
	}{
		"a 20% lift":                   {[]phase{{30_000, 0.5, 0.1}}, 0.2, 0.9},
		"a 20% lift at a weight of 5%": {[]phase{{30_000, 0.05, 0.03}}, 0.2, 0},
		"a 20% lift as all else moves": {[]phase{{10_000, 0.05, 0.03}, {10_000, 0.25, 0.1}, {10_000, 0.5, 0.3}}, 0.2, 0.9},
		"no lift":                      {[]phase{{30_000, 0.5, 0.1}}, 0, 0},
		"no lift as all else moves":    {[]phase{{10_000, 0.05, 0.03}, {10_000, 0.25, 0.1}, {10_000, 0.5, 0.3}}, 0, 0},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var runs, rateMisses, valueMisses, alarms, found float64
			for _, random := range testkit.Random(60, 2000) {
				var rateMiss, valueMiss, alarm float64
				last := trial(random, c.phases, c.lift, func(g GoalResult, h Health) {
					if misses(g.RateEffect, c.lift) {
						rateMiss = 1
					}
					if misses(g.ValueEffect, c.lift) {
						valueMiss = 1
					}
					if h.SampleRatio.Alarm {
						alarm = 1
					}
				})
				if last.RateEffect.Verdict == Higher {
					found++
				}
				runs, rateMisses, valueMisses, alarms = runs+1, rateMisses+rateMiss, valueMisses+valueMiss, alarms+alarm
			}
			t.Logf("of %v runs: rate ever missed %v, value ever missed %v, false alarms %v, ended higher %v", runs, rateMisses, valueMisses, alarms, found)
			if max(rateMisses, valueMisses) > alpha*runs || alarms > math.Ceil(ratioAlarm*runs) || found < c.found*runs {
				t.Fail()
			}
		})
	}
}

func TestAnArmThatSellsNothingIsCalledLower(t *testing.T) {
	for _, random := range testkit.Random(10, 100) {
		e := trial(random, []phase{{2000, 0.25, 0.1}}, -1, func(GoalResult, Health) {}).RateEffect
		expect(t, "the verdict", e.Verdict, Lower)
		expect(t, "the lift and its low end", [2]float64{e.Lift.Estimate, e.Lift.Low}, [2]float64{-1, -1})
	}
}

func TestTheRatioAlarmFindsAnArmThatLosesUsers(t *testing.T) {
	for seed, random := range testkit.Random(20, 200) {
		s := &stratum{Shares: []float64{0.25, 0.75}, Users: make([]int64, 2)}
		for range 30_000 {
			if random.Float64() >= 0.25 {
				s.Users[1]++
			} else if random.Float64() >= 0.1 {
				s.Users[0]++
			}
		}
		sound := &stratum{Shares: []float64{0.05, 0.95}, Users: []int64{5000, 95_000}}
		if ratio := testRatio([]*stratum{sound, s}); !ratio.Alarm {
			t.Errorf("seed %d: no alarm for %v: p = %g", seed, s.Users, ratio.P)
		}
	}
}
