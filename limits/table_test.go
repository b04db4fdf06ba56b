package limits

import (
	"math"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/units"
)

func per(count float64, period time.Duration) units.Rate {
	return units.Rate{Count: count, Period: period}
}

func claim(name, key string, policy Policy) Claim {
	return Claim{Rule: &Rule{Name: name, Policy: policy}, Key: selector.NewKey(name, key)}
}

func admitted(table *Table, offered int, claims ...Claim) (count int) {
	for range offered {
		if table.Take(append([]Claim(nil), claims...)).Charged {
			count++
		}
	}
	return count
}

func TestAWindowNeverAdmitsTooManyAndRefusesOnlyWhenFull(t *testing.T) {
	for seed, r := range testkit.Random(40, 1000) {
		var clock testkit.Clock
		table, capacity := NewTable(DefaultMaxKeys, clock.Now), 1+r.IntN(400)
		c := claim("w", "k", Window(per(float64(capacity), time.Second)))
		// A large window may hold a place for one cell longer than its span.
		longest := time.Second + time.Duration(c.Rule.Policy.Cell()-1)*time.Microsecond
		var times []time.Time
		for range 3000 {
			clock.Advance(time.Duration(r.ExpFloat64()*1e6/float64(2*capacity)) * time.Microsecond)
			age := time.Duration(math.MaxInt64)
			if len(times) >= capacity {
				age = clock.Now().Sub(times[len(times)-capacity])
			}
			charged := admitted(table, 1, c) == 1
			if charged && age < time.Second || !charged && age >= longest {
				t.Fatalf("seed %d: charged is %v when the oldest of %d is %v old", seed, charged, capacity, age)
			}
			if charged {
				times = append(times, clock.Now())
			}
		}
	}
}

func TestABucketAdmitsItsBurstPlusItsRate(t *testing.T) {
	for seed, r := range testkit.Random(40, 1000) {
		var clock testkit.Clock
		table, burst, rate := NewTable(DefaultMaxKeys, clock.Now), 2+r.IntN(50), float64(1+r.IntN(200))/10
		c := claim("b", "k", Bucket(per(rate, time.Second), int64(burst)))
		total := admitted(table, 100, c)
		if total != burst {
			t.Fatalf("seed %d: a full bucket of %d admitted %d", seed, burst, total)
		}
		for range 1000 {
			clock.Advance(20 * time.Millisecond)
			total += admitted(table, 2, c)
		}
		if want := burst + int(rate*20+0.5); total != want {
			t.Fatalf("seed %d: admitted %d, want %d", seed, total, want)
		}
	}
}

func TestWaitingAsLongAsToldWorksAndLessDoesNot(t *testing.T) {
	for seed, r := range testkit.Random(200, 5000) {
		var clock testkit.Clock
		rate := per(float64(1+r.IntN(3000))/10, time.Duration(1+r.IntN(100))*time.Second)
		table, c := NewTable(DefaultMaxKeys, clock.Now), claim("l", "k", Window(rate))
		if seed%2 == 0 {
			c.Rule.Policy = Bucket(rate, 1+r.Int64N(20))
		}
		for admitted(table, 1, c) == 1 {
			clock.Advance(time.Duration(r.IntN(100)) * time.Microsecond)
		}
		clock.Advance(table.Wait(c) - 2*time.Microsecond)
		early := admitted(table, 1, c)
		clock.Advance(2 * time.Microsecond)
		if onTime := admitted(table, 1, c); early != 0 || onTime != 1 {
			t.Fatalf("seed %d, %+v: admitted %d early and %d on time", seed, c.Rule.Policy, early, onTime)
		}
	}
}

func TestAFractionalWindowKeepsItsRate(t *testing.T) {
	if got := Window(per(0.1, time.Second)); got != (Policy{Capacity: 1, Span: 10e6}) {
		t.Error(got)
	}
	if got := Window(per(2.5, time.Second)); got != (Policy{Capacity: 2, Span: 0.8e6}) {
		t.Error(got)
	}
}

func TestAnEditedLimitHoldsAtOnceAndRefillsNothing(t *testing.T) {
	window, bucket := func(n float64) Policy { return Window(per(n, time.Hour)) }, func(n int64) Policy { return Bucket(per(1, time.Hour), n) }
	for name, c := range map[string]struct {
		before, after Policy
		want          int
	}{
		"window lowered":   {window(100), window(2), 0},
		"window raised":    {window(5), window(8), 3},
		"window shortened": {window(5), Window(per(5, time.Second)), 5},
		"burst lowered":    {bucket(100), bucket(2), 0},
		"burst raised":     {bucket(5), bucket(8), 3},
		"bucket to window": {bucket(5), window(6), 1},
		"window to bucket": {window(5), bucket(6), 1},
	} {
		var clock testkit.Clock
		table := NewTable(DefaultMaxKeys, clock.Now)
		admitted(table, 5, claim("l", "k", c.before))
		clock.Advance(2 * time.Second)
		if got := admitted(table, 20, claim("l", "k", c.after)); got != c.want {
			t.Errorf("%s: admitted %d, want %d", name, got, c.want)
		}
	}
}

func TestABlockedUserNeverDrainsASharedLimit(t *testing.T) {
	table := NewTable(DefaultMaxKeys, new(testkit.Clock).Now)
	shared, each := claim("shared", "", Window(per(10, time.Minute))), Window(per(2, time.Minute))
	var total atomic.Int64
	var callers sync.WaitGroup
	for i := range 40 {
		callers.Go(func() { total.Add(int64(admitted(table, 50, shared, claim("each", strconv.Itoa(i%4), each)))) })
	}
	callers.Wait()
	if left := admitted(table, 10, shared); total.Load() != 8 || left != 2 {
		t.Errorf("four users got %d, and %d of the shared limit was left", total.Load(), left)
	}
}

func TestALateRefundDoesNotFreeAnotherRequestsPlace(t *testing.T) {
	var clock testkit.Clock
	table, claims := NewTable(DefaultMaxKeys, clock.Now), []Claim{claim("w", "k", Window(per(1, time.Second)))}
	old := table.Take(claims)
	clock.Advance(time.Second)
	recent := table.Take(claims)
	if table.Refund(claims, old.At); admitted(table, 1, claims...) != 0 {
		t.Error("a refund of an expired charge freed a place")
	}
	if table.Refund(claims, recent.At); admitted(table, 5, claims...) != 1 {
		t.Error("a refund did not free exactly one place")
	}
}

func TestAFloodOfKeysIsBoundedAndForgetsNobodyWhoIsLimited(t *testing.T) {
	const size = 4096
	var clock testkit.Clock
	table, policy := NewTable(size, clock.Now), Window(per(3, time.Hour))
	limited := claim("l", "limited", policy)
	admitted(table, 3, limited)
	for i := range 50_000 {
		if admitted(table, 1, claim("l", strconv.Itoa(i), policy)) != 1 {
			t.Fatalf("new key %d was refused", i)
		}
	}
	if table.Len() > size || admitted(table, 1, limited) != 0 {
		t.Errorf("the table has %d keys, or forgot the limited one", table.Len())
	}
	clock.Advance(time.Hour)
	if table.Sweep(); table.Len() != 0 {
		t.Errorf("%d idle keys are left", table.Len())
	}
}

func TestNewKeysShareACounterWhenAllOthersAreAtTheirLimit(t *testing.T) {
	table, policy := NewTable(shardCount, new(testkit.Clock).Now), Window(per(1, time.Hour))
	total := 0
	for i := range 5000 {
		total += admitted(table, 1, claim("l", strconv.Itoa(i), policy))
	}
	if total > shardCount+1 || table.Len() > shardCount+1 || table.Overflowed() < 4900 {
		t.Errorf("admitted %d, with %d keys and %d overflows", total, table.Len(), table.Overflowed())
	}
}

func TestALengthenedLimitKeepsWhatAnIdleKeyHasUsed(t *testing.T) {
	var clock testkit.Clock
	table, edited := NewTable(DefaultMaxKeys, clock.Now), claim("l", "k", Window(per(3, time.Hour)))
	admitted(table, 3, claim("l", "k", Window(per(3, 2*time.Second))))
	table.Revise(Rules{edited.Rule})
	clock.Advance(time.Minute)
	if table.Sweep(); admitted(table, 3, edited) != 0 {
		t.Error("the key was forgotten by the old period")
	}
}
