package limits

import (
	"runtime"
	"strconv"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

func newTable(maxKeys int) (*Table, *testkit.Clock) {
	clock := &testkit.Clock{}
	return NewTable(maxKeys, clock.Now), clock
}

func monthly(quota int64) *Policy {
	return &Policy{Rule: "monthly", Kind: Quota, Capacity: quota, Calendar: NewCalendar("month", "")}
}

func TestAFractionalWindowKeepsItsRate(t *testing.T) {
	for count, want := range map[float64]string{0.1: "1/10s", 2.5: "2/800ms", 3: "3/s"} {
		if got := new(NewWindow(perSecond(count))).String(); got != want {
			t.Errorf("%v/s is %s, want %s", count, got, want)
		}
	}
}

func TestAnEditedLimitHoldsAtOnceAndRefillsNothing(t *testing.T) {
	kinds := func(count int64) []*Policy {
		return []*Policy{new(NewWindow(hourly(float64(count)))), new(NewBucket(hourly(float64(count)), count)), monthly(count)}
	}
	for _, before := range kinds(100) {
		for edit, want := range map[int64]int{2: 0, 12: 2} {
			for _, after := range kinds(edit) {
				table, _ := newTable(DefaultMaxKeys)
				admitted(t, table, Claim{Policy: before, Cost: 1}, 10)
				if got := admitted(t, table, Claim{Policy: after, Cost: 1}, 20); got != want {
					t.Errorf("from %v to %v: %d more were admitted, want %d", before, after, got, want)
				}
			}
		}
	}
}

func TestAShortenedLimitFreesAKeySooner(t *testing.T) {
	table, clock := newTable(DefaultMaxKeys)
	admitted(t, table, claimOn(new(NewBucket(hourly(100), 100)), ""), 100)
	clock.Advance(time.Second)
	if got := admitted(t, table, claimOn(new(NewBucket(perSecond(2), 2)), ""), 5); got != 2 {
		t.Errorf("admitted %d", got)
	}
}

func TestALengthenedLimitKeepsWhatAnIdleKeyHasUsed(t *testing.T) {
	table, clock := newTable(DefaultMaxKeys)
	before, after := Builtin("l", nil, NewWindow(perSecond(2))), Builtin("l", nil, NewWindow(hourly(2)))
	admitted(t, table, claimOn(before.Policy, ""), 2)
	table.Revise(Rules{after})
	clock.Advance(time.Minute)
	if table.Sweep(); admitted(t, table, claimOn(after.Policy, ""), 1) != 0 {
		t.Error("the key was swept by the old period")
	}
}

func TestALateRefundDoesNotFreeAnotherRequestsPlace(t *testing.T) {
	for _, p := range []*Policy{new(NewWindow(hourly(1))), monthly(1)} {
		table, clock := newTable(DefaultMaxKeys)
		early := table.Take(t.Context(), claimOn(p, ""))
		clock.Advance(32 * 24 * time.Hour)
		admitted(t, table, claimOn(p, ""), 1)
		if early.Undo(); admitted(t, table, claimOn(p, ""), 1) != 0 {
			t.Errorf("%v admitted a second", p)
		}
	}
}

func TestOnlyAQuotaKeepsATopUpOfMoreThanWasUsed(t *testing.T) {
	for p, want := range map[*Policy]int{new(NewWindow(hourly(5))): 5, new(NewBucket(hourly(5), 5)): 5, monthly(5): 8} {
		table, _ := newTable(DefaultMaxKeys)
		claim := claimOn(p, "")
		admitted(t, table, claim, 5)
		table.Apply(claim, Op{Verb: Credit, Count: 8})
		if table.Sweep(); admitted(t, table, claim, 20) != want {
			t.Errorf("%v did not admit %d", p, want)
		}
	}
}

func TestAFloodOfKeysIsBoundedAndForgetsNobodyWhoIsLimited(t *testing.T) {
	const size = 64 * 50
	table, clock := newTable(size)
	flooded, quota := new(NewWindow(hourly(3))), monthly(1000)
	admitted(t, table, claimOn(flooded, "blocked"), 3)
	admitted(t, table, claimOn(flooded, "nearly"), 2)
	admitted(t, table, claimOn(quota, "paying"), 1)
	for i := range 20 * size {
		if admitted(t, table, claimOn(flooded, strconv.Itoa(i)), 1) != 1 {
			t.Fatalf("new key %d was refused", i)
		}
	}
	if table.Len() > size || table.Overflowed() > 0 {
		t.Errorf("%d keys, %d overflowed", table.Len(), table.Overflowed())
	}
	for claim, want := range map[Claim]int{claimOn(flooded, "blocked"): 0, claimOn(flooded, "nearly"): 1, claimOn(quota, "paying"): 999} {
		if got := admitted(t, table, claim, 1000); got != want {
			t.Errorf("a key of %v had room for %d, want %d", claim.Policy, got, want)
		}
	}
	clock.Advance(32 * 24 * time.Hour)
	if table.Sweep(); table.Len() != 0 {
		t.Errorf("%d idle keys are left", table.Len())
	}
}

func TestNewKeysShareACounterWhenAllOthersAreAtTheirLimit(t *testing.T) {
	const size = 64 * 4
	table, _ := newTable(size)
	p, total := new(NewWindow(hourly(1))), 0
	for i := range 50 * size {
		total += admitted(t, table, claimOn(p, strconv.Itoa(i)), 1)
	}
	if total < size || total > size+1 || table.Overflowed() == 0 || admitted(t, table, claimOn(p, "0"), 1) != 0 {
		t.Errorf("admitted %d, and %d overflowed", total, table.Overflowed())
	}
}

func TestKeysAreFoundWhateverIsRemovedAroundThem(t *testing.T) {
	for seed, r := range testkit.Random(3, 50) {
		table, _ := newTable(DefaultMaxKeys)
		p, want := monthly(1e6), map[string]int64{}
		for range 20000 {
			key, op := strconv.Itoa(r.IntN(3000)), Op{Verb: Take, Count: 1}
			if want[key]++; r.IntN(3) == 0 {
				op.Verb, want[key] = Clear, 0
			}
			if result, _ := table.Apply(claimOn(p, key), op); result.Used != want[key] {
				t.Fatalf("seed %d: key %s has %d, want %d", seed, key, result.Used, want[key])
			}
		}
	}
}

func TestCalendarPeriodsFollowTheLocalClock(t *testing.T) {
	for _, c := range []struct {
		per             Per
		zone            Zone
		at, start, ends string
	}{
		{"day", "Europe/Berlin", "2026-03-29T12:00:00+02:00", "2026-03-29T00:00:00+01:00", "2026-03-30T00:00:00+02:00"},
		{"day", "Europe/Berlin", "2026-10-25T23:30:00+01:00", "2026-10-25T00:00:00+02:00", "2026-10-26T00:00:00+01:00"},
		{"hour", "America/New_York", "2026-11-01T01:30:00-04:00", "2026-11-01T01:00:00-04:00", "2026-11-01T01:00:00-05:00"},
		{"hour", "America/New_York", "2026-11-01T01:30:00-05:00", "2026-11-01T01:00:00-05:00", "2026-11-01T02:00:00-05:00"},
		{"hour", "Asia/Kathmandu", "2026-06-01T10:05:00+05:45", "2026-06-01T10:00:00+05:45", "2026-06-01T11:00:00+05:45"},
		// Havana skips midnight in March, and has it twice in November.
		{"day", "America/Havana", "2024-03-10T12:00:00-04:00", "2024-03-10T01:00:00-04:00", "2024-03-11T00:00:00-04:00"},
		{"day", "America/Havana", "2024-11-03T00:30:00-05:00", "2024-11-03T00:00:00-04:00", "2024-11-04T00:00:00-05:00"},
		{"week", "", "2027-01-03T23:59:59Z", "2026-12-28T00:00:00Z", "2027-01-04T00:00:00Z"},
		{"month", "Pacific/Auckland", "2028-02-29T23:00:00+13:00", "2028-02-01T00:00:00+13:00", "2028-03-01T00:00:00+13:00"},
	} {
		parse := func(text string) int64 { at, _ := time.Parse(time.RFC3339, text); return at.UnixMicro() }
		if start, end := NewCalendar(c.per, c.zone).Period(parse(c.at)); start != parse(c.start) || end != parse(c.ends) {
			t.Errorf("%+v: got %v to %v", c, time.UnixMicro(start).UTC(), time.UnixMicro(end).UTC())
		}
	}
}

func TestCalendarPeriodsLeaveNoGapAndNeverOverlap(t *testing.T) {
	for _, zone := range []Zone{"UTC", "Europe/Berlin", "America/Santiago", "America/Havana", "Australia/Lord_Howe", "Africa/Cairo"} {
		for _, per := range []Per{"hour", "day", "week", "month"} {
			calendar := NewCalendar(per, zone)
			_, at := calendar.Period(time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC).UnixMicro())
			for last := at + 366*86400*second; at < last; {
				start, end := calendar.find(at)
				if again, _ := calendar.find(end - 1); start != at || again != at || end <= start || micros(end-start) > calendar.Longest() {
					t.Fatalf("%v: the period at %v is from %v to %v", calendar, time.UnixMicro(at), time.UnixMicro(start), time.UnixMicro(end))
				}
				at = end
			}
		}
	}
}

func TestARefundAfterAnEditForgetsNothingElse(t *testing.T) {
	for before, after := range map[*Policy]*Policy{
		new(NewWindow(perSecond(5))): new(NewWindow(hourly(5))), new(NewBucket(hourly(1), 1)): new(NewBucket(hourly(5), 5)),
	} {
		table, clock := newTable(DefaultMaxKeys)
		early := table.Take(t.Context(), claimOn(before, ""))
		admitted(t, table, claimOn(after, ""), 9)
		clock.Advance(5 * time.Second)
		early.Undo()
		if got := admitted(t, table, claimOn(after, ""), 9); got != 1 {
			t.Errorf("from %v to %v: the refund made room for %d", before, after, got)
		}
	}
}

func TestKeysUnderOneOverrideShareItsPolicy(t *testing.T) {
	table, _ := newTable(DefaultMaxKeys)
	for key := range 2000 {
		admitted(t, table, claimOn(new(monthly(5).Times(2)), strconv.Itoa(key)), 1)
	}
	policies := map[*Policy]bool{}
	table.visit(func(s *shard) {
		s.removeIf(func(e *entry) bool { policies[e.policy] = true; return false })
	})
	if len(policies) > shardCount {
		t.Errorf("%d policies are kept", len(policies))
	}
}

func TestCrowdedWindowsStayInTheirMemoryAndAreAtMostAnEighthLate(t *testing.T) {
	const size, keys = 64 * 40, 1500
	for seed, r := range testkit.Random(1, 20) {
		table, clock := newTable(size)
		p, models := new(NewWindow(hourly(8))), [keys]model{}
		for step := range 40 * keys {
			if clock.Advance(time.Duration(r.IntN(400)) * time.Millisecond); step%1000 == 0 {
				table.Sweep()
			}
			key := r.IntN(keys)
			m, claim := &models[key], claimOn(p, strconv.Itoa(key))
			m.policy, claim.Cost = p, 1+r.Int64N(2)
			switch grant := table.Take(t.Context(), claim); {
			case grant.Undo == nil && m.fits(clock.Now(), claim.Cost, micros(p.crowdedCell())):
				t.Fatalf("seed %d, step %d: refused with room", seed, step)
			case grant.Undo == nil:
			case !m.fits(clock.Now(), claim.Cost, 0):
				t.Fatalf("seed %d, step %d: admitted without room", seed, step)
			case r.IntN(8) == 0:
				grant.Undo()
			default:
				m.admitted = append(m.admitted, admission{clock.Now(), claim.Cost})
			}
		}
		if table.Sweep(); table.sweptBytes.Load() > size*bytesPerKey*11/10 {
			t.Errorf("seed %d: the table takes %d bytes", seed, table.sweptBytes.Load())
		}
	}
}

// BenchmarkAMillionKeys reports the heap that a million live keys take, each after so many requests.
func BenchmarkAMillionKeys(b *testing.B) {
	window := new(NewWindow(hourly(100)))
	for _, c := range []struct {
		name     string
		policy   *Policy
		requests int
	}{{"bucket", new(NewBucket(hourly(100), 100)), 3}, {"quota", monthly(100), 3}, {"window", window, 1}, {"window-of-3", window, 3}, {"window-of-20", window, 20}} {
		b.Run(c.name, func(b *testing.B) {
			heap := func() float64 {
				var stats runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&stats)
				return float64(stats.HeapAlloc) / 1e6
			}
			before := heap()
			table, clock := newTable(DefaultMaxKeys)
			for range c.requests {
				for key := range 1_000_000 {
					table.Take(b.Context(), claimOn(c.policy, strconv.Itoa(key)))
				}
				if table.Sweep(); c.policy.Kind == Window {
					clock.Advance(time.Hour / time.Duration(c.requests+1))
				}
			}
			b.ReportMetric(heap()-before, "MB")
			b.ReportMetric(float64(table.Len()), "keys")
		})
	}
}
