package limits

import (
	"os"
	"path/filepath"
	"strconv"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/units"
)

func reopen(t *testing.T, clock *testkit.Clock, path string) (*Table, *Saver) {
	t.Helper()
	table := NewTable(DefaultMaxKeys, clock.Now)
	saver, err := OpenSaver(table, path)
	if err != nil {
		t.Fatal(err)
	}
	return table, saver
}

func TestLastingCountersSurviveARestartExactly(t *testing.T) {
	policies := []*Policy{monthly(50), {Rule: "w", Kind: Window, Capacity: 30, Count: 30, Period: 3600 * second}, {Rule: "b", Kind: Bucket, Capacity: 30, Count: 30, Period: 3600 * second}}
	for seed, r := range testkit.Random(2, 20) {
		path := filepath.Join(t.TempDir(), "counters")
		unbroken, clock := newTable(DefaultMaxKeys)
		table, saver := reopen(t, clock, path)
		for step := range 3000 {
			clock.Advance(time.Duration(r.IntN(5000)) * time.Millisecond)
			claim, op := claimOn(policies[r.IntN(3)], strconv.Itoa(r.IntN(5))), Op{Verb: Take, Count: 1}
			if r.IntN(100) == 0 {
				op.Verb = Clear
			}
			want, _ := unbroken.Apply(claim, op)
			if got, _ := table.Apply(claim, op); got.Standing != want.Standing {
				t.Fatalf("seed %d, step %d: %v stands %+v, want %+v", seed, step, claim.Policy, got.Standing, want.Standing)
			}
			if step%150 == 0 {
				saver.broken = r.IntN(4) == 0
				if err := saver.Save(); err != nil {
					t.Fatal(err)
				}
				table, saver = reopen(t, clock, path)
			}
		}
	}
}

func TestATornSaveLosesOnlyItself(t *testing.T) {
	path, clock, claim := filepath.Join(t.TempDir(), "counters"), &testkit.Clock{}, claimOn(monthly(10), "")
	for round, want := range []int64{0, 1, 1, 2} {
		table, saver := reopen(t, clock, path)
		if got := table.Take(t.Context(), claim).Used - 1; got != want {
			t.Errorf("round %d started from %d, want %d", round, got, want)
		}
		if err := saver.Save(); err != nil {
			t.Fatal(err)
		}
		if info, _ := os.Stat(path); round == 1 && os.Truncate(path, info.Size()-3) != nil {
			t.Fatal("the file was not cut")
		}
	}
}

func TestShortCountersAreNotSaved(t *testing.T) {
	path, clock := filepath.Join(t.TempDir(), "counters"), &testkit.Clock{}
	table, saver := reopen(t, clock, path)
	admitted(t, table, claimOn(new(NewWindow(units.Rate{Count: 5, Period: time.Minute})), ""), 1)
	if err := saver.Save(); err != nil {
		t.Fatal(err)
	}
	if _, err := os.Stat(path); err == nil {
		t.Error("a file was written")
	}
}

func TestAnOverriddenCounterSurvivesARestart(t *testing.T) {
	path, clock := filepath.Join(t.TempDir(), "counters"), &testkit.Clock{}
	rule := Builtin("l", nil, NewBucket(hourly(10), 10))
	doubled := claimOn(new(rule.Policy.Times(2)), "")
	table, saver := reopen(t, clock, path)
	admitted(t, table, doubled, 18)
	if err := saver.Save(); err != nil {
		t.Fatal(err)
	}
	table, _ = reopen(t, clock, path)
	table.Revise(Rules{rule})
	if got := admitted(t, table, doubled, 20); got != 2 {
		t.Errorf("admitted %d", got)
	}
}

// The file was saved twice, with one counter changed and one cleared in between. Never write it anew: nodes have such files.
func TestCountersSavedInTheFirstFormatAreRead(t *testing.T) {
	clock := &testkit.Clock{}
	clock.Advance(30 * time.Minute)
	table, saver := reopen(t, clock, filepath.Join("testdata", "counters-v1"))
	if saver.broken || table.Len() != 5 {
		t.Errorf("%d counters were read; damaged: %v", table.Len(), saver.broken)
	}
	berlin := Policy{Rule: "day", Variant: "tier:gold", Kind: Quota, Capacity: 100, Calendar: NewCalendar("day", "Europe/Berlin")}
	for key, want := range map[string]struct {
		policy Policy
		used   int64
		frees  time.Duration
	}{
		"quota":      {berlin, 9, 14*time.Hour + 30*time.Minute},
		"topped up":  {berlin, -40, 14*time.Hour + 30*time.Minute},
		"window":     {NewWindow(hourly(10)), 5, 30 * time.Minute},
		"bucket":     {NewBucket(hourly(4), 10), 6, 15 * time.Minute},
		"overridden": {NewWindow(hourly(10)).Times(2), 15, 30 * time.Minute},
	} {
		claim := claimOn(&want.policy, key)
		s := table.shardOf(claim.Key)
		if got, _ := table.Recall(claim); got.Used != want.used || got.Frees.Round(time.Second) != want.frees {
			t.Errorf("%s stands %+v", key, got.Standing)
		} else if kept := s.entries[s.find(claim.Key)].policy; *kept != want.policy {
			t.Errorf("%s is kept under %+v", key, *kept)
		}
	}
}
