//go:build !race

package global

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/limits"
)

func rates(count float64) []limits.Policy {
	rate := per(count, time.Second)
	return []limits.Policy{limits.NewWindow(rate), limits.NewBucket(rate, int64(count)), limits.NewBucket(rate, int64(count/10))}
}

// simulate runs a test on a new fleet, for each policy and seed.
func simulate(t *testing.T, policies []limits.Policy, test func(*testing.T, *fleet, limits.Policy, *rand.Rand)) {
	for _, p := range policies {
		for seed, r := range testkit.Random(1, 20) {
			t.Run(fmt.Sprintf("%v/seed %d", &p, seed), func(t *testing.T) {
				synctest.Test(t, func(t *testing.T) {
					f := newFleet(true)
					defer f.close()
					test(t, f, p, r)
				})
			})
		}
	}
}

func allowedInASecond(p limits.Policy) float64 {
	if p.Kind == limits.Bucket {
		return p.Count + float64(p.Capacity)
	}
	return p.Count
}

func expectAccuracy(t *testing.T, f *fleet, l *load, length time.Duration, requestsPerCall float64) {
	t.Helper()
	calls := f.calls()
	o := f.offer(l, length)
	off, over := float64(len(o.admitted))/float64(o.exact)-1, float64(o.fullestSecond())/allowedInASecond(*l.claim.Policy)-1
	perCall := float64(o.offered) / float64(f.calls()-calls)
	t.Logf("admitted %+.2f%% against exact; fullest second %+.1f%%; %.1f requests a call", 100*off, 100*over, perCall)
	if math.Abs(off) > 0.01 || over > 0.1 || perCall < requestsPerCall {
		t.Error("that misses the target")
	}
}

func TestAnOverloadedLimitAdmitsWhatAnExactOneWould(t *testing.T) {
	simulate(t, rates(500), func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) {
		expectAccuracy(t, f, newLoad(p, 800, r), 20*time.Second, 15)
	})
}

func TestALargeLimitRarelyCallsRedis(t *testing.T) {
	simulate(t, rates(20000)[:2], func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) {
		expectAccuracy(t, f, newLoad(p, 32000, r), 6*time.Second, 100)
	})
}

func TestASmallOrExactLimitIsNeverExceeded(t *testing.T) {
	simulate(t, []limits.Policy{rates(20)[0], rates(500)[0]}, func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) {
		l := newLoad(p, 1.6*p.Count, r)
		l.claim.Exact = p.Count > 100
		// A request may wait for one batch before its own, which can move it into the next second.
		if o := f.offer(l, 10*time.Second); o.fullestSecond() > int(p.Count*1.01) || float64(len(o.admitted)) < 0.98*float64(o.exact) {
			t.Errorf("admitted %d against %d, and %d in a second", len(o.admitted), o.exact, o.fullestSecond())
		}
	})
}

func TestTrafficUnderTheLimitIsNeverRefused(t *testing.T) {
	simulate(t, rates(500), func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) {
		if o := f.offer(newLoad(p, 400, r), 20*time.Second); len(o.admitted) < o.offered {
			t.Errorf("admitted %d of %d, and an exact limiter %d", len(o.admitted), o.offered, o.exact)
		}
	})
}

func TestAQuietNodeIsNotStarvedByOthersLeases(t *testing.T) {
	simulate(t, rates(500), func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) {
		l := newLoad(p, 800, r)
		l.split = [3]float64{0.6, 0.396, 0.004}
		if o := f.offer(l, 20*time.Second); o.byNode[2] < 25 {
			t.Errorf("the nodes admitted %v", o.byNode)
		}
	})
}

func TestALeasedQuotaIsSpentToTheLastAndNoFurther(t *testing.T) {
	simulate(t, []limits.Policy{monthly(5000), limits.NewWindow(per(5000, time.Hour))}, func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) {
		l := newLoad(p, 800, r)
		first := len(f.offer(l, 2*time.Second).admitted)
		if time.Sleep(time.Second); f.used(l.claim) != int64(first) {
			t.Errorf("%d were admitted, and Redis has %d once the nodes are idle", first, f.used(l.claim))
		}
		if total := first + len(f.offer(l, 10*time.Second).admitted); total != 5000 {
			t.Errorf("admitted %d", total)
		}
	})
}

func TestLeasesGoBackAtExit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, l := newFleet(true), newLoad(monthly(1e6), 800, rand.New(rand.NewPCG(1, 1)))
		spent := int64(len(f.offer(l, time.Second).admitted))
		leased := f.used(l.claim)
		if f.close(); leased <= spent || f.used(l.claim) != spent {
			t.Errorf("%d were spent; Redis had %d, and has %d", spent, leased, f.used(l.claim))
		}
	})
}

var outages = map[string][2]func(*simulatedRedis){
	"frozen": {(*simulatedRedis).freeze, (*simulatedRedis).thaw},
	"killed": {(*simulatedRedis).kill, (*simulatedRedis).restart},
}

func TestNodesKeepTheirSharesWhileRedisFails(t *testing.T) {
	for name, outage := range outages {
		t.Run(name, func(t *testing.T) {
			simulate(t, rates(500), func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) {
				l := newLoad(p, 800, r)
				f.offer(l, 5*time.Second)
				outage[0](f.redis)
				o := f.offer(l, 10*time.Second)
				part, slowest := float64(len(o.admitted))/(10*p.Count), o.waits[len(o.waits)-1]
				t.Logf("admitted %.1f%% of the limit; the slowest took %v", 100*part, slowest)
				if part < 0.85 || part > 1.15 || o.unavailable > 0 || slowest > 100*time.Millisecond {
					t.Error("that misses the target")
				}
				outage[1](f.redis)
				if f.offer(l, 2*time.Second); !f.healthy() {
					t.Fatal("not every node is back")
				}
				expectAccuracy(t, f, l, 20*time.Second, 15)
			})
		})
	}
}

func TestNodesThatStartWithoutRedisShareEvenly(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, l := newFleet(false), newLoad(rates(300)[0], 900, rand.New(rand.NewPCG(1, 1)))
		defer f.close()
		l.split = [3]float64{0.34, 0.33, 0.33}
		if o := f.offer(l, 5*time.Second); o.byNode != [3]int{500, 500, 500} {
			t.Errorf("the nodes admitted %v", o.byNode)
		}
	})
}

func TestAQuotaHoldsThroughAnOutageAndIsChargedOnce(t *testing.T) {
	simulate(t, []limits.Policy{monthly(3000), limits.NewWindow(per(3000, time.Hour))}, func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) {
		l := newLoad(p, 400, r)
		l.claim.Exact = r.IntN(2) == 0
		total := len(f.offer(l, 5*time.Second).admitted)
		f.redis.freeze()
		total += len(f.offer(l, 10*time.Second).admitted)
		f.redis.thaw()
		if time.Sleep(3 * time.Second); total < 2850 || total > 3100 || f.used(l.claim) != int64(total) {
			t.Errorf("admitted %d, and Redis has %d", total, f.used(l.claim))
		}
	})
}

func TestAKeyThatIsBlockedStaysSoInAnOutage(t *testing.T) {
	simulate(t, []limits.Policy{monthly(3), limits.NewWindow(per(3, time.Hour)), limits.NewBucket(per(3, time.Hour), 3)}, func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) {
		l := newLoad(p, 100, r)
		f.offer(l, 2*time.Second)
		f.redis.kill()
		if o := f.offer(l, 5*time.Second); len(o.admitted) > 0 {
			t.Errorf("the nodes admitted %v", o.byNode)
		}
	})
}

func TestAllowAndDenyDoWithoutRedis(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, l := newFleet(true), newLoad(monthly(10), 100, rand.New(rand.NewPCG(1, 1)))
		defer f.close()
		f.redis.kill()
		l.claim.OnFailure = limits.Deny
		if o := f.offer(l, time.Second); o.unavailable != o.offered {
			t.Errorf("deny refused %d of %d", o.unavailable, o.offered)
		}
		l.claim.OnFailure = limits.Allow
		o := f.offer(l, time.Second)
		f.redis.restart()
		if time.Sleep(time.Second); len(o.admitted) != o.offered || f.used(l.claim) != int64(o.offered) {
			t.Errorf("allow admitted %d of %d, and Redis has %d", len(o.admitted), o.offered, f.used(l.claim))
		}
	})
}

func TestPlacesAreCountedThroughAnOutage(t *testing.T) {
	for name, outage := range outages {
		synctest.Test(t, func(t *testing.T) {
			f, claim := newFleet(true), claimOn(limits.Policy{Kind: limits.Concurrency, Capacity: 6})
			defer f.close()
			before := f.nodes[0].Take(t.Context(), claim)
			outage[0](f.redis)
			during := admitted(f.nodes[1], claim, 9)
			before.Undo()
			outage[1](f.redis)
			if time.Sleep(3 * time.Second); during != 2 || admitted(f.nodes[2], claim, 9) != 4 {
				t.Errorf("%s: %d were admitted in the outage, and Redis has %d", name, during, f.used(claim))
			}
		})
	}
}

func TestARefusalIsRememberedBrieflyAndOnlyForAsDearARequest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, claim := newFleet(true), claimOn(monthly(10))
		defer f.close()
		node, dear := f.nodes[0], claim
		dear.Cost = 4
		calls := node.Calls.Load()
		if got := admitted(node, dear, 50); got != 2 || node.Calls.Load()-calls > 4 || admitted(node, claim, 9) != 2 {
			t.Fatalf("admitted %d in %d calls", got, node.Calls.Load()-calls)
		}
		if _, err := f.nodes[1].Do(t.Context(), claim, limits.Credit); err != nil {
			t.Fatal(err)
		}
		if time.Sleep(rememberFor); admitted(node, claim, 9) != 1 || admitted(node, claimOn(monthly(11)), 9) != 1 {
			t.Error("a top-up or an edit did not reach the node")
		}
	})
}

func TestARefundAfterAnEditForgetsNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, edited := newFleet(true), claimOn(limits.NewWindow(per(5, time.Hour)))
		defer f.close()
		node := f.nodes[0]
		early := node.Take(t.Context(), claimOn(rates(5)[0]))
		admitted(node, edited, 9)
		time.Sleep(5 * time.Second)
		early.Undo()
		if got := admitted(node, edited, 9); got != 1 {
			t.Errorf("the refund made room for %d", got)
		}
	})
}

func TestALeaseThatGoesBackAfterAnEditForgetsNothingElse(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, edited := newFleet(true), claimOn(limits.NewBucket(per(1, time.Hour), 2000))
		defer f.close()
		total := admitted(f.nodes[0], claimOn(limits.NewBucket(per(1, time.Hour), 300)), 50) + admitted(f.nodes[1], edited, 1000)
		total += admitted(f.nodes[0], edited, 1)
		if time.Sleep(time.Second); f.used(edited) != int64(total) {
			t.Errorf("admitted %d, and Redis has %d", total, f.used(edited))
		}
	})
}

func TestATopUpIsNotSpentAgainByEachNodeInAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, claim := newFleet(true), claimOn(monthly(30))
		defer f.close()
		topUp := claim
		topUp.Cost = 500
		f.nodes[0].Adjusted(topUp, limits.Credit)
		f.redis.kill()
		if got := admitted(f.nodes[0], claim, 600); got != 10 {
			t.Errorf("admitted %d", got)
		}
	})
}

func TestAnOutageStartsFromWhatWasUsedBeforeAnEditOrAnAdjustment(t *testing.T) {
	for _, limit := range []func(int64) limits.Policy{
		monthly,
		func(n int64) limits.Policy { return limits.NewWindow(per(float64(n), time.Hour)) },
		func(n int64) limits.Policy { return limits.NewBucket(per(1, time.Hour), n) },
	} {
		for _, c := range []struct {
			name       string
			to         int64
			adjustment limits.Verb
			by         int64
			left       int
		}{{"lowered", 20, limits.Credit, 0, 0}, {"raised", 36, limits.Credit, 0, 6}, {"topped up", 30, limits.Credit, 6, 6}, {"reset", 30, limits.Clear, 1, 30}} {
			synctest.Test(t, func(t *testing.T) {
				f, before, after := newFleet(true), claimOn(limit(30)), claimOn(limit(c.to))
				defer f.close()
				for range 11 {
					for _, node := range f.nodes {
						admitted(node, before, 1)
					}
				}
				time.Sleep(time.Minute)
				f.redis.kill()
				total, adjustment := 0, before
				for _, node := range f.nodes {
					if adjustment.Cost = c.by; c.by > 0 {
						node.Adjusted(adjustment, c.adjustment)
					}
					total += admitted(node, after, 40)
				}
				if total < c.left || total > c.left+min(c.left, len(f.nodes)) {
					t.Errorf("a %v, %s: admitted %d of the %d that were left", after.Policy.Kind, c.name, total, c.left)
				}
			})
		}
	}
}

func TestAnOutageAfterAnEditAdmitsAboutWhatRedisWould(t *testing.T) {
	warming := func(count float64) limits.Policy {
		p := limits.NewWindow(per(count, time.Hour))
		p.WarmUp = time.Second.Microseconds()
		return p
	}
	for name, edit := range map[string][2]limits.Policy{
		"a shorter period": {limits.NewWindow(per(90, time.Hour)), limits.NewWindow(per(30, time.Minute))},
		"a warm-up":        {warming(60), warming(90)},
		"another kind":     {monthly(90), limits.NewBucket(per(30, time.Hour), 30)},
	} {
		admittedAfter := func(fail bool) (total int) {
			synctest.Test(t, func(t *testing.T) {
				f, before, after := newFleet(true), claimOn(edit[0]), claimOn(edit[1])
				defer f.close()
				for range 15 {
					for _, node := range f.nodes {
						admitted(node, before, 1)
					}
					time.Sleep(20 * time.Second)
				}
				if fail {
					f.redis.kill()
				}
				time.Sleep(3 * time.Second)
				for range 40 {
					for _, node := range f.nodes {
						node.Recall(after)
						total += admitted(node, after, 1)
					}
				}
			})
			return total
		}
		if with, without := admittedAfter(false), admittedAfter(true); without < with || without > with+6 {
			t.Errorf("%s: admitted %d with Redis, and %d without", name, with, without)
		}
	}
}

func TestPlacesFreedInAnOutageDoNotFillTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, claim := newFleet(false), claimOn(limits.Policy{Kind: limits.Concurrency, Capacity: 6})
		defer f.close()
		for range 100 {
			f.nodes[0].Take(t.Context(), claim).Undo()
		}
		if queued := len(f.nodes[0].waiting); queued > 0 {
			t.Errorf("%d jobs wait", queued)
		}
	})
}
