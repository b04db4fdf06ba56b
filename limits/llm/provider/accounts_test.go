package provider

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"
)

var (
	chat      = Want{Model: "chat", Tokens: 100}
	success   = Reading{Served: true}
	throttled = Reading{Verdict: Throttled}
)

func list(labels ...string) (all []Account) {
	for _, label := range labels {
		all = append(all, Account{Endpoint: "at-" + label, Key: "secret-" + label, Label: label})
	}
	return all
}

func accounts(labels ...string) *Accounts { return NewAccounts(list(labels...), nil, nil) }

func after(d time.Duration) time.Time { return start.Add(d) }

func throttledFor(d time.Duration) Reading { return Reading{Verdict: Throttled, RetryAfter: d} }

func only(label string) Want {
	want := chat
	want.InService = func(endpoint string) bool { return endpoint == "at-"+label }
	return want
}

func pick(t *testing.T, a *Accounts, want Want, now time.Time) *Use {
	t.Helper()
	use, wait := a.Pick(want, now)
	if use == nil {
		t.Fatalf("no account for %v", wait)
	}
	return use
}

// call makes a whole call, and returns the label of its account.
func call(t *testing.T, a *Accounts, want Want, r Reading, now time.Time) string {
	t.Helper()
	use := pick(t, a, want, now)
	use.Observe(r, now)
	use.End()
	return use.Label
}

func expectWait(t *testing.T, a *Accounts, want Want, now time.Time, expected time.Duration) {
	t.Helper()
	if ok, wait := a.Offers(want, now); wait != expected || ok != (expected == 0) {
		t.Fatalf("offers %v after %v, want a wait of %v", ok, wait, expected)
	}
}

func TestWeightAndLoadDecideWithoutReadings(t *testing.T) {
	for _, held := range []bool{false, true} {
		all := list("a", "b", "c")
		all[0].Weight = 3
		a, got := NewAccounts(all, nil, nil), map[string]int{}
		for range 100 {
			use := pick(t, a, chat, start)
			if got[use.Label]++; !held {
				use.End()
			}
		}
		for label, want := range map[string]int{"a": 60, "b": 20, "c": 20} {
			if got[label] < want-2 || got[label] > want+2 {
				t.Errorf("held %v: %v", held, got)
			}
		}
	}
	a := accounts("a", "b")
	pick(t, a, only("a"), start)
	for range 4 {
		if call(t, a, chat, success, start) != "b" {
			t.Error("chose the busy account")
		}
	}
}

func TestHeadroom(t *testing.T) {
	tokens := func(remaining int64, reset time.Duration) Reading {
		return Reading{Served: true, Tokens: window(1000, remaining, reset)}
	}
	for _, c := range []struct {
		name  string
		a, b  Reading
		later time.Duration
		want  string
	}{
		{"more tokens", tokens(300, time.Minute), tokens(900, time.Minute), 0, "b"},
		{"the tighter window counts", tokens(500, time.Minute), Reading{Served: true, Requests: window(50, 2, time.Minute), Tokens: window(1000, 999, 0)}, 0, "a"},
		{"recovers", tokens(600, time.Hour), tokens(0, 10*time.Second), 9 * time.Second, "b"},
		{"recovers with no reset", tokens(600, time.Hour), tokens(0, -1), 55 * time.Second, "b"},
		{"unread counts as whole", tokens(500, time.Minute), success, 0, "b"},
		{"neither fits", tokens(50, time.Hour), tokens(0, time.Minute), 0, "b"},
	} {
		a := accounts("a", "b")
		call(t, a, only("a"), c.a, start)
		call(t, a, only("b"), c.b, start)
		if got := pick(t, a, chat, after(c.later)).Label; got != c.want {
			t.Errorf("%s: chose %s", c.name, got)
		}
	}
}

func TestCallsInFlightCountAndOldRepliesDoNot(t *testing.T) {
	a := accounts("a")
	first, second := pick(t, a, chat, start), pick(t, a, chat, start)
	pick(t, a, chat, start)
	second.Observe(Reading{Tokens: window(1000, 500, time.Minute)}, start)
	first.Observe(Reading{Tokens: window(1000, 900, time.Minute)}, start)
	pick(t, a, chat, start)
	g := &first.model.tokens
	if got := g.estimate(start); got != 300 {
		t.Errorf("estimate %v, want 500 less two later calls", got)
	}
	if got := g.headroom(100, after(readingLife)); got != 1 {
		t.Errorf("an old reading still gives %v", got)
	}
}

func TestRestLengths(t *testing.T) {
	const s = time.Second
	for _, c := range []struct {
		name    string
		reading Reading
		want    []time.Duration
	}{
		{"no hint", throttled, []time.Duration{s, 2 * s, 4 * s, 8 * s, 16 * s, 30 * s, 30 * s}},
		{"retry-after first", Reading{Verdict: Throttled, RetryAfter: 3 * s, Requests: window(9, 0, 60*s)}, []time.Duration{3 * s, 3 * s}},
		{"room for one", Reading{Verdict: Throttled, Requests: window(4, 0, 12*s)}, []time.Duration{3 * s, 3 * s, 4 * s, 8 * s, 12 * s}},
		{"reset with no limit", Reading{Verdict: Throttled, Tokens: window(-1, 0, 12*s)}, []time.Duration{12 * s}},
		{"reset of a window with room", Reading{Verdict: Throttled, Requests: window(9, 5, time.Hour)}, []time.Duration{s}},
		{"hostile", throttledFor(1 << 62), []time.Duration{10 * time.Minute}},
		{"exhausted", Reading{Verdict: Exhausted}, []time.Duration{30 * s, 60 * s}},
		{"exhausted for a day", Reading{Verdict: Exhausted, RetryAfter: day}, []time.Duration{time.Hour}},
		{"bad key", Reading{Verdict: KeyRefused}, []time.Duration{5 * s, 10 * s}},
		{"overloaded", Reading{Verdict: Overloaded}, []time.Duration{0}},
		{"overloaded with a hint", Reading{Verdict: Overloaded, RetryAfter: 4 * s}, []time.Duration{4 * s}},
		{"too large", Reading{Verdict: TooLarge, RetryAfter: 4 * s}, []time.Duration{0}},
		{"larger than the quota", Reading{Verdict: Throttled, RetryAfter: 4 * s, Tokens: window(90, 80, s)}, []time.Duration{0}},
		{"none remaining on a success", Reading{Served: true, Requests: window(9, 0, time.Hour)}, []time.Duration{0, 0}},
	} {
		t.Run(c.name, func(t *testing.T) {
			a, now := accounts("a"), start
			for _, want := range c.want {
				call(t, a, chat, c.reading, now)
				expectWait(t, a, chat, now, want)
				expectWait(t, a, Want{Model: "other"}, now, 0)
				now = now.Add(want)
			}
			call(t, a, chat, success, now)
			call(t, a, chat, c.reading, now)
			expectWait(t, a, chat, now, c.want[0])
		})
	}
}

func TestOverloadedAccountIsAvoidedBriefly(t *testing.T) {
	a := accounts("a", "b")
	call(t, a, only("a"), Reading{Verdict: Overloaded}, start)
	for range 3 {
		if pick(t, a, chat, start).Label != "b" {
			t.Error("chose the overloaded account")
		}
	}
	if pick(t, a, chat, after(overloadAvoidance)).Label != "a" {
		t.Error("it is still avoided")
	}
}

func TestRepliesFromBeforeARest(t *testing.T) {
	var changes []Change
	a := NewAccounts(list("a"), nil, func(c Change) { changes = append(changes, c) })
	var uses []*Use
	for range 5 {
		uses = append(uses, pick(t, a, chat, start))
	}
	uses[0].Observe(throttled, start)
	uses[1].Observe(throttled, after(time.Second/2))
	uses[2].Observe(success, start)
	expectWait(t, a, chat, start, time.Second)
	uses[3].Observe(throttledFor(5*time.Second), start)
	expectWait(t, a, chat, start, 5*time.Second)
	uses[4].Observe(throttled, after(6*time.Second))
	expectWait(t, a, chat, after(6*time.Second), 0)
	if want := []Change{{"a", "at-a", "chat", Throttled, time.Second, after(time.Second)}}; !slices.Equal(changes, want) {
		t.Errorf("changes %+v", changes)
	}
}

func TestProbe(t *testing.T) {
	now := after(5 * time.Second)
	probing := func() (*Accounts, *Use) {
		a := accounts("a")
		call(t, a, chat, throttledFor(5*time.Second), start)
		expectWait(t, a, chat, now, 0)
		probe := pick(t, a, chat, now)
		expectWait(t, a, chat, now, longestProbe)
		return a, probe
	}
	a, probe := probing()
	probe.Observe(success, now)
	pick(t, a, chat, now)
	expectWait(t, a, chat, now, 0)
	// Its stream then fails, which is a second strike.
	probe.Observe(throttled, now)
	expectWait(t, a, chat, now, 2*time.Second)

	// A slow probe holds nobody up for long.
	a, _ = probing()
	pick(t, a, chat, now.Add(longestProbe))
	expectWait(t, a, chat, now.Add(longestProbe), 0)

	// An abandoned one is replaced.
	a, probe = probing()
	probe.End()
	pick(t, a, chat, now)
	expectWait(t, a, chat, now, longestProbe)
}

func TestNoAccount(t *testing.T) {
	a := accounts("a", "b", "c")
	call(t, a, only("a"), throttledFor(9*time.Second), start)
	call(t, a, only("b"), throttledFor(4*time.Second), start)
	for tried, want := range map[string]time.Duration{"c": 4 * time.Second, "b c": 9 * time.Second, "a b c": 0} {
		if use, wait := a.Pick(Want{Model: "chat", Tried: strings.Fields(tried)}, start); use != nil || wait != want {
			t.Errorf("tried %s: %v, %v", tried, use, wait)
		}
	}
	if ok, wait := accounts().Offers(chat, start); ok || wait != 0 {
		t.Errorf("an empty list offers %v, %v", ok, wait)
	}
}

func TestHashKeepsToAnAccount(t *testing.T) {
	all := list("a", "b", "c")
	all[2].Weight = 2
	whole := NewAccounts(all, nil, nil)
	slices.Reverse(all)
	resting := NewAccounts(all, nil, nil)
	call(t, resting, only("a"), throttled, start)
	counts := map[string]int{}
	for i := range 2000 {
		want := Want{Model: "chat", Hash: &[16]byte{byte(i), byte(i >> 8)}}
		home, moved := pick(t, whole, want, start).Label, pick(t, resting, want, start).Label
		if counts[home]++; (home == "a") == (home == moved) {
			t.Fatalf("hash %d went from %s to %s", i, home, moved)
		}
	}
	if counts["c"] < 900 || counts["c"] > 1100 || counts["a"] < 420 || counts["b"] < 420 {
		t.Errorf("shares %v", counts)
	}
}

func TestFloodOfModelNames(t *testing.T) {
	for _, reply := range []Reading{{}, success, throttledFor(time.Minute), {Verdict: KeyRefused}, {Verdict: Exhausted}} {
		a, busy := accounts("a"), Want{Model: "busy"}
		call(t, a, chat, throttledFor(time.Minute), start)
		call(t, a, busy, success, start)
		for i := range 4 * shelfSize {
			call(t, a, Want{Model: strings.Repeat("x", 500) + strconv.Itoa(i)}, reply, after(time.Second))
		}
		expectWait(t, a, chat, start, time.Minute)
		expectWait(t, a, Want{Model: "new"}, start, 0)
		call(t, a, busy, throttled, after(time.Second))
		expectWait(t, a, busy, after(time.Second), time.Second)
		names := slices.Collect(maps.Keys(a.members[0].models))
		if size := len(strings.Join(names, "")); len(names) > 2*shelfSize || size > 150*len(names) {
			t.Errorf("%+v: %d names of %d bytes", reply, len(names), size)
		}
	}
}

func TestStateOutlivesNewSettings(t *testing.T) {
	old := accounts("a", "b")
	uses := []*Use{pick(t, old, only("a"), start), pick(t, old, only("b"), start)}
	changed := list("a", "b")
	changed[0].Label, changed[1].Key = "renamed", "another"
	a := NewAccounts(changed, old, nil)
	if s := a.Status(start); s[0].InFlight != 1 || s[1].InFlight != 0 {
		t.Errorf("before: %+v", s)
	}
	for _, use := range uses {
		use.Observe(throttled, start)
		use.End()
	}
	expectWait(t, a, only("a"), start, time.Second)
	expectWait(t, a, only("b"), start, 0)
	if s := a.Status(start); s[0].InFlight != 0 || s[1].InFlight != 0 {
		t.Errorf("after: %+v", s)
	}
}

func TestStatusTellsUnknownFromZeroAndShowsNoKey(t *testing.T) {
	a := accounts("a")
	use := pick(t, a, chat, start)
	use.Observe(Reading{Verdict: Throttled, Requests: window(-1, 0, 3*time.Second)}, start)
	got, _ := json.Marshal(a.Status(start))
	const want = `[{"label":"a","endpoint":"at-a","in_flight":1,"models":[{"model":"chat","in_flight":1,` +
		`"requests":{"remaining":0,"reset_at":"2027-03-04T10:00:03Z","read_at":"2027-03-04T10:00:00Z"},` +
		`"rest":{"cause":"throttled","until":"2027-03-04T10:00:03Z"}}]}]`
	if string(got) != want {
		t.Errorf("got %s", got)
	}
	encoded, _ := json.Marshal(use)
	if text := fmt.Sprintf("%s %v %+v %#v", encoded, use, *use, use.Account); strings.Contains(text, "secret") {
		t.Errorf("a key is shown: %s", text)
	}
}

func TestConcurrentCallsAcrossSettings(t *testing.T) {
	first := accounts("a", "b")
	var group sync.WaitGroup
	for range 4 {
		group.Go(func() {
			var a *Accounts
			a = NewAccounts(list("b", "a"), first, func(c Change) { a.Status(c.Until) })
			for i := range 500 {
				now := after(time.Duration(i) * time.Second)
				if use, _ := a.Pick(Want{Model: strconv.Itoa(i % 7)}, now); use != nil {
					use.Observe(Reading{Verdict: Verdict(i % 6), Tokens: window(100, 50, time.Second)}, now)
					use.End()
				}
			}
		})
	}
	group.Wait()
	for _, s := range first.Status(start) {
		if s.InFlight != 0 {
			t.Errorf("%s has %d in flight", s.Label, s.InFlight)
		}
	}
}

func BenchmarkCall(b *testing.B) {
	a, r := accounts("a", "b", "c"), Reading{Served: true, Tokens: window(1e6, 9e5, time.Second)}
	b.ReportAllocs()
	for b.Loop() {
		use, _ := a.Pick(chat, start)
		use.Observe(r, start)
		use.End()
	}
}

func TestARefusalThatACallerCanCauseRestsOnlyCallsOfThatManner(t *testing.T) {
	for odd, reading := range map[*Want]Reading{
		{Model: "chat", Manner: 1}: {Verdict: KeyRefused}, {Model: "chat", Manner: 1, Aside: true}: throttledFor(5 * time.Second),
	} {
		a := accounts("a")
		early := pick(t, a, *odd, start)
		call(t, a, *odd, reading, start)
		expectWait(t, a, *odd, start, 5*time.Second)
		expectWait(t, a, chat, start, 0)

		call(t, a, chat, throttled, start)
		early.Observe(reading, start)
		expectWait(t, a, chat, start, time.Second)
		expectWait(t, a, *odd, start, time.Second)
	}
}
