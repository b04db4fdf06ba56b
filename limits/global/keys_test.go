//go:build !race

package global

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/limits"
)

// crowd is callers who each have a key of their own.
type crowd []*load

// newCrowd keeps each caller to one node if it is sticky. Either way the nodes get 80%, 15% and 5%.
func newCrowd(p limits.Policy, rate float64, sticky bool, r *rand.Rand) (c crowd) {
	for i := range 20 {
		l := newLoad(p, rate, rand.New(rand.NewPCG(r.Uint64(), 0)))
		if l.claim.Key = selector.NewKey("l", strconv.Itoa(i)); sticky {
			l.split = [3]float64{}
			l.split[i/16+i/19] = 1
		}
		c = append(c, l)
	}
	return c
}

func (c crowd) offer(f *fleet, length time.Duration) (offered, exact, admitted float64) {
	outcomes := make([]outcome, len(c))
	var callers sync.WaitGroup
	for i, l := range c {
		callers.Go(func() { outcomes[i] = f.offer(l, length) })
	}
	callers.Wait()
	for _, o := range outcomes {
		offered, exact, admitted = offered+float64(o.offered), exact+float64(o.exact), admitted+float64(len(o.admitted))
	}
	return offered, exact, admitted
}

func simulateCrowds(t *testing.T, rate float64, test func(*testing.T, *fleet, crowd)) {
	policies := []limits.Policy{
		limits.NewWindow(per(600, time.Minute)), limits.NewBucket(per(600, time.Minute), 100),
		{Kind: limits.Quota, Capacity: 600, Calendar: limits.NewCalendar("minute", "")},
	}
	for _, sticky := range []bool{false, true} {
		t.Run(fmt.Sprint("sticky ", sticky), func(t *testing.T) {
			simulate(t, policies, func(t *testing.T, f *fleet, p limits.Policy, r *rand.Rand) { test(t, f, newCrowd(p, rate, sticky, r)) })
		})
	}
}

func TestEachOfManyKeysGetsWhatAnExactLimitWouldGiveIt(t *testing.T) {
	simulateCrowds(t, 16, func(t *testing.T, f *fleet, c crowd) {
		calls := f.calls()
		offered, exact, admitted := c.offer(f, 90*time.Second)
		perCall := offered / float64(f.calls()-calls)
		t.Logf("admitted %+.2f%% against exact; %.1f requests a call", 100*(admitted/exact-1), perCall)
		if admitted < 0.99*exact || admitted > 1.01*exact || perCall < 1 {
			t.Error("that misses the target")
		}
	})
}

func TestQuietKeysAreNotRefusedAndAreStillServedInAnOutage(t *testing.T) {
	simulateCrowds(t, 2, func(t *testing.T, f *fleet, c crowd) {
		if offered, _, admitted := c.offer(f, 30*time.Second); admitted < offered {
			t.Errorf("admitted %v of %v", admitted, offered)
		}
		f.redis.kill()
		offered, _, admitted := c.offer(f, time.Minute)
		if t.Logf("admitted %.1f%% in the outage", 100*admitted/offered); admitted < 0.95*offered {
			t.Error("that is too few")
		}
	})
}

func TestBusyKeysKeepToTheirLimitsInAnOutage(t *testing.T) {
	simulateCrowds(t, 16, func(t *testing.T, f *fleet, c crowd) {
		c.offer(f, 20*time.Second)
		f.redis.kill()
		_, exact, admitted := c.offer(f, time.Minute)
		if t.Logf("admitted %.1f%% of exact", 100*admitted/exact); admitted < 0.85*exact || admitted > 1.15*exact {
			t.Error("that misses the target")
		}
	})
}
