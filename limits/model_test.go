package limits

import (
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/units"
)

// model is the meaning of each kind, stated over the list of all that was admitted. The table is held to it here, and
// the Redis script to the table in limits/global.
type model struct {
	policy   *Policy
	admitted []admission
}

type admission struct {
	at   time.Time
	cost int64
}

// floatError is in tokens, and must be far less than the slowest bucket gains in a microsecond.
const floatError = 1e-9

// fits reports whether a request may go at a time that is not before any other's. A window may be lenient or strict
// by so much.
func (m *model) fits(at time.Time, cost int64, leeway time.Duration) bool {
	p, sum := m.policy, float64(min(cost, m.policy.Capacity))
	for i := len(m.admitted) - 1; i >= 0; i-- {
		a := m.admitted[i]
		switch age := at.Sub(a.at); p.Kind {
		case Bucket:
			if sum += float64(a.cost); sum > float64(p.Capacity)+p.Refill()*float64((age-leeway).Microseconds())+floatError {
				return false
			}
		case Window:
			if age < micros(p.Period)+leeway {
				sum += float64(a.cost)
			}
		case Quota:
			if a.at.Truncate(time.Minute).Equal(at.Truncate(time.Minute)) {
				sum += float64(a.cost)
			}
		case Concurrency:
			sum += float64(a.cost)
		}
	}
	return p.Kind == Bucket || sum <= float64(p.Capacity)
}

func randomPolicy(r *rand.Rand) *Policy {
	count := float64(1+r.IntN(40)) / 2
	if r.IntN(4) == 0 {
		count *= 30
	}
	rate := units.Rate{Count: count, Period: time.Duration(1+r.IntN(3)) * time.Second}
	p := []Policy{
		NewWindow(rate), NewBucket(rate, 1+r.Int64N(20)),
		{Kind: Quota, Capacity: int64(count) + 1, Calendar: NewCalendar("minute", "")}, {Kind: Concurrency, Capacity: 1 + r.Int64N(9)},
	}[r.IntN(4)]
	if p.Kind == Bucket && r.IntN(2) == 0 {
		p.Wait = r.Int64N(second)
	}
	return &p
}

func TestEveryKindAdmitsWhatTheModelDoes(t *testing.T) {
	for seed, r := range testkit.Random(200, 3000) {
		var clock testkit.Clock
		table, m := NewTable(DefaultMaxKeys, clock.Now), &model{policy: randomPolicy(r)}
		p, usualGap := m.policy, time.Second
		if p.IsRate() {
			usualGap = micros(int64(1 / p.Refill()))
		}
		var held []func()
		for step := range 400 {
			clock.Advance(time.Duration(r.ExpFloat64() * float64(usualGap) * float64(r.IntN(2))).Round(time.Microsecond))
			if r.IntN(20) == 0 {
				table.Sweep()
			}
			if p.Kind == Concurrency && len(held) > 0 && r.IntN(2) == 0 {
				held[0]()
				held, m.admitted = held[1:], m.admitted[1:]
			}
			claim := Claim{Policy: p, Cost: min(1+r.Int64N(3), p.MaxCost()), Within: p.Wait}
			grant := table.Take(t.Context(), claim)
			// A bucket's waits are rounded up to a microsecond, and a large window holds a place for up to a cell more.
			late, rounding := micros(p.Cell()-1), time.Duration(0)
			if p.Kind == Bucket {
				late, rounding = time.Microsecond, time.Microsecond
			}
			switch at := clock.Now().Add(grant.Delay); {
			case grant.Undo == nil && m.fits(at.Add(micros(p.Wait)), claim.Cost, late):
				t.Fatalf("seed %d, step %d: %v refused %d with room", seed, step, p, claim.Cost)
			case grant.Undo == nil && p.Kind != Concurrency && !m.fits(at.Add(grant.Wait+rounding), claim.Cost, 0):
				t.Fatalf("seed %d, step %d: %v has no room after the wait of %v", seed, step, p, grant.Wait)
			case grant.Undo == nil:
			case !m.fits(at.Add(rounding), claim.Cost, 0) || grant.Delay > micros(p.Wait):
				t.Fatalf("seed %d, step %d: %v admitted %d after %v without room", seed, step, p, claim.Cost, grant.Delay)
			case grant.Delay > 0 && m.fits(at.Add(-3*rounding), claim.Cost, late):
				t.Fatalf("seed %d, step %d: %v queued for %v with room sooner", seed, step, p, grant.Delay)
			case r.IntN(8) == 0:
				grant.Undo()
			default:
				held, m.admitted = append(held, grant.Undo), append(m.admitted, admission{at, claim.Cost})
			}
		}
	}
}

func perSecond(count float64) units.Rate { return units.Rate{Count: count, Period: time.Second} }

func hourly(count float64) units.Rate { return units.Rate{Count: count, Period: time.Hour} }

func claimOn(p *Policy, key string) Claim {
	return Claim{Policy: p, Cost: 1, Key: selector.NewKey(p.Rule, key)}
}

// admitted returns how many of so many requests at once are.
func admitted(t *testing.T, table *Table, claim Claim, requests int) (count int) {
	for range requests {
		if table.Take(t.Context(), claim).Undo != nil {
			count++
		}
	}
	return count
}

func TestAColdLimitRampsAsSentinelsDoes(t *testing.T) {
	for _, p := range []Policy{NewWindow(perSecond(100)), NewBucket(perSecond(100), 10)} {
		var clock testkit.Clock
		table := NewTable(DefaultMaxKeys, clock.Now)
		p.WarmUp = 10 * second
		offer := func(rate int) (count int) {
			for range rate {
				count += admitted(t, table, claimOn(&p, ""), 1)
				clock.Advance(time.Second / time.Duration(rate))
			}
			table.Sweep()
			return count
		}
		for range 30 {
			offer(20) // less than the cold rate warms nothing
		}
		// Sentinel's own recurrence, for a threshold of 100 over 10 s.
		stored := 1000.0 - 20
		for s := range 15 {
			want := 100.0
			if stored > 500 {
				want = 1 / ((stored-500)*0.00004 + 0.01)
			}
			got := offer(1000)
			if math.Abs(float64(got)-want) > 5 {
				t.Errorf("%v: second %d admitted %d, want about %.0f", &p, s, got, want)
			}
			stored -= float64(got)
		}
		clock.Advance(12 * time.Second)
		if got := offer(1000); got > 40 {
			t.Errorf("%v: admitted %d after being idle", &p, got)
		}
	}
}
