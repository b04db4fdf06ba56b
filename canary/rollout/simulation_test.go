//go:build !race

package rollout

import (
	"fmt"
	"math"
	"math/rand/v2"
	"slices"
	"sort"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
)

type simulatedUser struct {
	lot               uint64
	errorRate, median float64
	// traffic is the user's part of all, and rank their place by it from 0 up to 1.
	traffic, rank float64
}

// world is a service with 1% errors, whose users differ widely in traffic, errors and latency.
type world struct {
	users, perSecond int
	// harm returns the candidate's error rate and its multiple of latency.
	harm func(u simulatedUser, elapsed time.Duration) (errorRate, slower float64)
	// paused is the part of requests that wait 400 ms more on average, whichever release has them.
	paused float64
}

func harmless(u simulatedUser, _ time.Duration) (float64, float64) { return u.errorRate, 1 }

type ending struct {
	phase Phase
	// requests are the candidate's since harm began.
	requests int
	elapsed  time.Duration
}

func logNormal(random *rand.Rand, sigma float64) float64 {
	return math.Exp(sigma*random.NormFloat64() - sigma*sigma/2)
}

func (w world) population(random *rand.Rand) (users []simulatedUser, cumulative []float64) {
	var total float64
	for range w.users {
		users = append(users, simulatedUser{
			lot: random.Uint64(), traffic: logNormal(random, 1.5), errorRate: min(0.01*logNormal(random, 1.2), 1), median: 40 * logNormal(random, 0.3),
		})
		total += users[len(users)-1].traffic
	}
	sort.Slice(users, func(i, j int) bool { return users[i].traffic > users[j].traffic })
	var sum float64
	for i := range users {
		users[i].traffic, users[i].rank = users[i].traffic/total, float64(i)/float64(len(users))
		sum += users[i].traffic
		cumulative = append(cumulative, sum)
	}
	return users, cumulative
}

// run plays a rollout of the default steps for at most ten minutes, on three nodes that report four times a second.
func (w world) run(seed uint64) (end ending) {
	const tick, longest = 250 * time.Millisecond, 10 * time.Minute
	random := rand.New(rand.NewPCG(seed, 7))
	users, cumulative := w.population(random)
	plan := Settings{Candidate: "v2"}.Plan("app", "v1")
	plan.Hold = 20 * time.Second
	start := time.Unix(1e9, 0)
	state, _ := States{}.Of(plan.Identity).After(Decision{Time: start, Action: Start}, plan, nil)
	nodes := []*Witness{NewWitness(plan.Identity), NewWitness(plan.Identity), NewWitness(plan.Identity)}
	rec := &record.Record{Route: "all", Attempts: make([]record.Attempt, 1)}
	rec.Split = &record.Split{Rollout: plan.Name()}
	for ; end.elapsed < longest && state.Phase.Live(); end.elapsed += tick {
		for _, node := range nodes {
			node.Follow(state)
		}
		for range w.perSecond / 4 {
			i, _ := slices.BinarySearch(cumulative, random.Float64())
			u := users[min(i, len(users)-1)]
			errorRate, slower := u.errorRate, 1.0
			if rec.Release, rec.User.Lot = "v1", u.lot; GetsCandidate(u.lot, state.Share) {
				rec.Release = "v2"
				if errorRate, slower = w.harm(u, end.elapsed); errorRate != u.errorRate || slower != 1 {
					end.requests++
				}
			}
			rec.Attempts[0] = record.Attempt{Status: 200, Latency: record.Millis(u.median * slower * logNormal(random, 0.35) * 1e6)}
			if w.paused > 0 && random.Float64() < w.paused {
				rec.Attempts[0].Latency += record.Millis(400e6 * random.ExpFloat64())
			}
			if random.Float64() < errorRate {
				rec.Attempts[0].Status = 500
			}
			nodes[random.IntN(len(nodes))].Add(rec)
		}
		nodes[0].Take()
		for _, report := range append(nodes[1].Take(), nodes[2].Take()...) {
			nodes[0].Hear(report)
		}
		now := start.Add(end.elapsed + tick)
		if v := plan.Judge(state, nodes[0].Evidence(plan, state, now), now); v.Action != "" {
			state, _ = state.After(Decision{Time: now, Action: v.Action}, plan, nil)
		}
	}
	end.phase = state.Phase
	return end
}

type outcomes struct {
	runs, promoted, rolledBack int
	// median and p90 are of the candidate's harmed requests, and most is their largest number.
	median, p90, most int
}

// play makes that many runs in the full suite, and a twentieth of them otherwise.
func (w world) play(t *testing.T, runs int) outcomes {
	runs = testkit.Effort(runs/20, runs)
	o, requests := outcomes{runs: runs}, make([]int, runs)
	for seed := range runs {
		end := w.run(uint64(seed))
		switch requests[seed] = end.requests; end.phase {
		case Promoted:
			o.promoted++
		case RolledBack:
			o.rolledBack++
		}
	}
	slices.Sort(requests)
	o.median, o.p90, o.most = requests[runs/2], requests[runs*9/10], requests[runs-1]
	t.Logf("%+v", o)
	return o
}

func TestIdenticalReleasesAreSeldomRolledBackAndMostlyPromoted(t *testing.T) {
	t.Parallel()
	if o := (world{2000, 400, harmless, 0}).play(t, 1000); o.rolledBack*100 > 5*o.runs || o.promoted*100 < 90*o.runs {
		t.Errorf("got %+v", o)
	}
}

func TestHarmIsRolledBackWithinAThousandRequestsAndNeverPromoted(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(simulatedUser, time.Duration) (float64, float64){
		"each user's errors are five times as many": func(u simulatedUser, _ time.Duration) (float64, float64) { return 5 * u.errorRate, 1 },
		"each user's errors are four points more":   func(u simulatedUser, _ time.Duration) (float64, float64) { return u.errorRate + 0.04, 1 },
		"latency doubles":                           func(u simulatedUser, _ time.Duration) (float64, float64) { return u.errorRate, 2 },
	} {
		t.Run(name, func(t *testing.T) {
			if o := (world{2000, 400, harm, 0}).play(t, 1000); o.promoted > 0 || o.p90 > 1000 {
				t.Errorf("got %+v", o)
			}
		})
	}
}

func TestALongTailHidesNoDoubledLatency(t *testing.T) {
	t.Parallel()
	t.Run("latency doubles", func(t *testing.T) {
		doubled := func(u simulatedUser, _ time.Duration) (float64, float64) { return u.errorRate, 2 }
		if o := (world{2000, 400, doubled, 0.1}).play(t, 200); o.promoted > 0 || o.rolledBack < o.runs || o.p90 > 1000 {
			t.Errorf("got %+v", o)
		}
	})
	t.Run("identical", func(t *testing.T) {
		if o := (world{2000, 400, harmless, 0.1}).play(t, 200); o.rolledBack*100 > 5*o.runs || o.promoted*100 < 90*o.runs {
			t.Errorf("got %+v", o)
		}
	})
}

func TestHarmThatFallsOnFewUsersIsNeverPromoted(t *testing.T) {
	t.Parallel()
	for name, harm := range map[string]func(simulatedUser, time.Duration) (float64, float64){
		"one user in 25 always fails": func(u simulatedUser, _ time.Duration) (float64, float64) {
			if u.lot%25 == 0 {
				return 1, 1
			}
			return u.errorRate, 1
		},
		"the busiest 1% fail one time in five": func(u simulatedUser, _ time.Duration) (float64, float64) {
			if u.rank < 0.01 {
				return u.errorRate + 0.2, 1
			}
			return u.errorRate, 1
		},
	} {
		t.Run(name, func(t *testing.T) {
			if o := (world{2000, 200, harm, 0}).play(t, 200); o.promoted > 0 {
				t.Errorf("got %+v", o)
			}
		})
	}
}

func TestAReleaseThatFailsEveryRequestIsRolledBackWithinFifty(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		users int
		from  time.Duration
	}{{2000, 0}, {2000, 15 * time.Second}, {200, 5 * time.Minute}} {
		t.Run(fmt.Sprint(c.users, " users from ", c.from), func(t *testing.T) {
			o := world{c.users, 200, func(u simulatedUser, elapsed time.Duration) (float64, float64) {
				if elapsed < c.from {
					return u.errorRate, 1
				}
				return 1, 1
			}, 0}.play(t, 200)
			if o.promoted > 0 || o.most > 50 {
				t.Errorf("got %+v", o)
			}
		})
	}
}

func TestFiftyUsersAreTooFewToPromoteOn(t *testing.T) {
	t.Parallel()
	if o := (world{50, 100, harmless, 0}).play(t, 200); o.promoted > 0 || o.rolledBack*100 > 5*o.runs {
		t.Errorf("got %+v", o)
	}
}
