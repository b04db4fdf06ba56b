package canary

import (
	"maps"
	"math"
	"slices"
	"strconv"
	"testing"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/testkit"
)

const users = 10_000

type weights = Weights

func splitter(lanes *Lanes, upstream string, w weights) *Splitter {
	defer lanes.Steer(nil)
	return lanes.Splitter(upstream, slices.Collect(maps.Keys(w)), Settings{
		Baseline: "stable", Weights: w, Sticky: []Sticky{{Selector: selector.Selector{Kind: selector.Header, Name: "X-User"}}},
	})
}

func assignAll(upstream string, w weights) []string {
	s, req := splitter(NewLanes(nil), upstream, w), testkit.Request()
	releases := make([]string, users)
	for i := range releases {
		req.HTTP.Header.Set("X-User", strconv.Itoa(i))
		releases[i] = s.Assign(req).Release
	}
	return releases
}

func TestSharesFollowTheWeightsAndRaisingOneMovesNobodyBack(t *testing.T) {
	var before []string
	for _, w := range []weights{
		{"stable": 100, "a": 0, "b": 0}, {"stable": 90, "a": 5, "b": 5}, {"stable": 70, "a": 25, "b": 5}, {"stable": 0, "a": 95, "b": 5},
	} {
		now, counts := assignAll("app", w), map[string]float64{}
		for i, release := range now {
			counts[release]++
			if before != nil && before[i] != release && (before[i] == "a" || release == "stable") {
				t.Fatalf("%v moved user %d from %s to %s", w, i, before[i], release)
			}
		}
		for release, weight := range w {
			share := float64(weight) / 100
			if math.Abs(counts[release]-share*users) > 4*math.Sqrt(users*share*(1-share)) {
				t.Errorf("%v gave %v", w, counts)
			}
		}
		before = now
	}
}

func TestEachUpstreamAndCandidateStartsWithOtherUsers(t *testing.T) {
	first := assignAll("app", weights{"stable": 95, "v2": 5})
	for _, other := range [][]string{assignAll("app", weights{"stable": 95, "v3": 5}), assignAll("web", weights{"stable": 95, "v2": 5})} {
		both := 0
		for i := range first {
			if first[i] != "stable" && other[i] != "stable" {
				both++
			}
		}
		if both > 75 {
			t.Errorf("%d of about 500 users went first twice", both)
		}
	}
}

func TestACallerWithoutAKeyIsKeptByACookieThatWeightZeroOverrides(t *testing.T) {
	split := splitter(NewLanes(nil), "app", weights{"stable": 1, "v2": 1})
	stopped := splitter(NewLanes(nil), "app", weights{"stable": 1, "v2": 0})
	seen := map[string]bool{}
	for range 100 {
		first := split.Assign(testkit.Request())
		again := testkit.Request("Cookie: " + CookieName + "=" + first.Cookie.Value)
		if second := split.Assign(again); second.Release != first.Release || second.Cookie != nil || first.Cookie.Path != "/" {
			t.Fatalf("got %+v, then %+v", first, second)
		}
		if got := stopped.Assign(again); got.Release != "stable" {
			t.Fatalf("at weight 0 got %+v", got)
		}
		seen[first.Release] = true
	}
	if len(seen) != 2 || stopped.Assign(testkit.Request()).Cookie != nil {
		t.Errorf("saw %v, or set a cookie with nothing to split", seen)
	}
}

func TestStickyNoneSplitsEachRequest(t *testing.T) {
	lanes := NewLanes(nil)
	s := lanes.Splitter("app", []string{"stable", "v2"}, Settings{Baseline: "stable", Weights: weights{"stable": 1, "v2": 1}, Sticky: []Sticky{{none: true}}})
	lanes.Steer(nil)
	seen := map[string]bool{}
	for range 100 {
		choice := s.Assign(testkit.Request("Cookie: " + CookieName + "=same"))
		if seen[choice.Release] = true; choice.Cookie != nil || choice.User.Known {
			t.Fatalf("got %+v", choice)
		}
	}
	if len(seen) != 2 {
		t.Errorf("got %v", seen)
	}
}

func TestWhatBecomesOfATag(t *testing.T) {
	for _, c := range []struct {
		upstream, tag, preview string
		release, forwarded     string
		basis                  record.Basis
	}{
		{"app", "live", "10.0.0.0/8", "live", "live", record.ByTag},
		{"app", "stable", "10.0.0.0/8", "stable", "stable", record.ByTag},
		{"app", "dark", "10.0.0.0/8", "stable", "", record.ByWeight},
		{"app", "dark", "192.0.2.0/24", "dark", "dark", record.ByTag},
		{"app", "dark", "anyone", "dark", "dark", record.ByTag},
		{"app", "unknown", "anyone", "stable", "", record.ByWeight},
		{"app", "next", "10.0.0.0/8", "stable", "next", record.ByLane},
		{"plain", "live", "10.0.0.0/8", "default", "live", record.ByLane},
		{"plain", "dark", "10.0.0.0/8", "default", "", ""},
		{"plain", "dark", "anyone", "default", "dark", record.ByLane},
		{"plain", "default", "anyone", "default", "", ""},
		{"promoted", "", "10.0.0.0/8", "next", "next", record.ByWeight},
		{"promoted", "stable", "10.0.0.0/8", "next", "next", record.ByWeight},
		{"promoted", "live", "10.0.0.0/8", "next", "live", record.ByWeight},
	} {
		var preview Previewer
		if err := preview.UnmarshalText([]byte(c.preview)); err != nil {
			t.Fatal(err)
		}
		lanes := NewLanes([]Previewer{preview})
		splitters := map[string]*Splitter{
			"app":      splitter(lanes, "app", weights{"stable": 1e9, "live": 1, "dark": 0}),
			"promoted": splitter(lanes, "promoted", weights{"stable": 0, "next": 1}),
			"plain":    lanes.Splitter("plain", nil, Settings{Baseline: "default"}),
		}
		lanes.Steer(nil)
		got := splitters[c.upstream].Assign(testkit.Request("X-User: 1", TagHeader+": "+c.tag))
		if got.Release != c.release || got.Tag != c.forwarded || got.Basis != c.basis {
			t.Errorf("%+v: got %+v", c, got)
		}
	}
}

func TestAWeightThatRoundsToNothingHasNoShare(t *testing.T) {
	for _, c := range []struct {
		weights weights
		want    map[string]float64
	}{{weights{"stable": 1, "v2": 1e-12}, map[string]float64{"stable": 1}}, {weights{"stable": 0, "v2": 1e-12}, nil}} {
		if got := c.weights.Shares(); !maps.Equal(got, c.want) {
			t.Errorf("%v: got %v", c.weights, got)
		}
	}
}

// An operator's weights stand only while the settings' shares compare equal.
func TestLargeWeightsAlwaysGiveTheSameShares(t *testing.T) {
	w := weights{"a": 999_999_999, "b": 0.000000063, "c": 0.000000063, "d": 0.000000063}
	for first, i := w.Shares(), 0; i < 100; i++ {
		if got := w.Shares(); !maps.Equal(got, first) {
			t.Fatalf("got %v, then %v", first, got)
		}
	}
}
