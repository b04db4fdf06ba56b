package canary

import (
	"fmt"
	"math"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/testkit"
)

// steered returns the splitter of an upstream with the releases stable and v2.
func steered(settings Settings, steering Steering) *Splitter {
	settings.Baseline, settings.Sticky = "stable", []Sticky{{Selector: selector.Selector{Kind: selector.Header, Name: "X-User"}}}
	lanes := NewLanes(nil)
	defer lanes.Steer(map[string]Steering{"app": steering})
	return lanes.Splitter("app", []string{"stable", "v2"}, settings)
}

func rolling(id string, phase rollout.Phase, share float64) Steering {
	return SteeringOf(rollout.State{Identity: rollout.Identity{Upstream: "app", Baseline: "stable", Candidate: "v2", ID: id}, Phase: phase, Share: share})
}

func choices(s *Splitter) []Choice {
	all, req := make([]Choice, users), testkit.Request()
	for i := range all {
		req.HTTP.Header.Set("X-User", strconv.Itoa(i))
		all[i] = s.Assign(req)
	}
	return all
}

func expectShare(t *testing.T, what string, share float64, counts func(user int) bool) {
	t.Helper()
	var count float64
	for user := range users {
		if counts(user) {
			count++
		}
	}
	if math.Abs(count-share*users) > 4*math.Sqrt(users*share*(1-share)) {
		t.Errorf("%s: %g of %d users, want a share of %g", what, count, users, share)
	}
}

func condition(t *testing.T, text string) (c expression.Condition) {
	t.Helper()
	if err := c.UnmarshalText([]byte(text)); err != nil {
		t.Fatal(err)
	}
	return c
}

func TestARolloutKeepsItsUsersFromStepToStepAndHasItsOwnSalt(t *testing.T) {
	at := func(id string, share float64) []Choice {
		return choices(steered(Settings{}, rolling(id, rollout.Running, share)))
	}
	tenth, fifth, again := at("", 0.1), at("", 0.2), at("again", 0.1)
	expectShare(t, "at 20%", 0.2, func(i int) bool { return fifth[i].Release == "v2" })
	expectShare(t, "moved back", 0, func(i int) bool { return tenth[i].Release == "v2" && fifth[i].Release != "v2" })
	expectShare(t, "first in both rollouts", 0.01, func(i int) bool { return tenth[i].Release == "v2" && again[i].Release == "v2" })
}

// Nodes of different versions must agree, and an upgrade must move nobody.
func TestTheDrawsNeverChange(t *testing.T) {
	experiment := Settings{Experiments: map[string]Experiment{"button": {Groups: Weights{"control": 1, "green": 1}}}}
	var byWeight, byRollout, groups string
	rolled := choices(steered(experiment, rolling("", rollout.Running, 0.5)))
	for i, c := range choices(steered(Settings{Weights: Weights{"stable": 1, "v2": 1}}, Steering{}))[:24] {
		byWeight, byRollout, groups = byWeight+c.Release[:1], byRollout+rolled[i].Release[:1], groups+rolled[i].ABGroups[0].Group[:1]
	}
	if got := byWeight + " " + byRollout + " " + groups; got != "vsvvsvssvsssssvssvssssvv vssvvssssssvsvvssvvsvssv ccccccgggcgggcggcgccccgg" {
		t.Errorf("got %s", got)
	}
}

func TestATagComesBeforeARuleAndARuleBeforeTheWeights(t *testing.T) {
	settings := Settings{Rules: []Rule{
		{Name: "old-apps", When: condition(t, `int(header("X-App")) < 5`), Release: "stable"},
		{When: condition(t, `header("X-Staff") != ""`), Release: "v2"},
	}}
	for _, c := range []struct {
		steering Steering
		headers  []string
		want     string
	}{
		{rolling("", rollout.Waiting, 0), []string{"X-Staff: yes"}, "v2 rule 2 v2"},
		{rolling("", rollout.Waiting, 0), []string{"X-Staff: yes", "X-Release-Tag: stable"}, "stable tag  stable"},
		{rolling("", rollout.RolledBack, 0), []string{"X-Staff: yes"}, "stable weight  "},
		{rolling("", rollout.Promoted, 1), []string{"X-Staff: yes", "X-App: 4"}, "stable rule old-apps "},
		{rolling("", rollout.Promoted, 1), []string{"X-App: no number"}, "v2 weight  v2"},
	} {
		got := steered(settings, c.steering).Assign(testkit.Request(c.headers...))
		if text := fmt.Sprint(got.Release, " ", got.Basis, " ", got.ReleaseRule, " ", got.Tag); text != c.want || got.Split != nil || got.Cookie != nil {
			t.Errorf("%v: got %+v, want %s", c.headers, got, c.want)
		}
	}
}

func TestGroupsAreIndependentOfTheReleaseAndOfEachOther(t *testing.T) {
	even := Experiment{Groups: Weights{"control": 1, "new": 1}}
	s := steered(Settings{Weights: Weights{"stable": 1, "v2": 1}, Experiments: map[string]Experiment{"a": even, "b": even}}, Steering{})
	all := choices(s)
	expectShare(t, "new in all three", 0.125, func(i int) bool {
		return all[i].Release == "v2" && all[i].ABGroups[0].Group == "new" && all[i].ABGroups[1].Group == "new"
	})
	header := http.Header{"X_ab_group": {"a=forged"}, GroupHeader: {"a=forged"}}
	all[0].Announce(header)
	if want := fmt.Sprintf("a=%s, b=%s", all[0].ABGroups[0].Group, all[0].ABGroups[1].Group); header.Get(GroupHeader) != want || header["X_ab_group"] != nil {
		t.Errorf("got %v", header)
	}
	first := s.Assign(testkit.Request())
	again := s.Assign(testkit.Request("Cookie: " + CookieName + "=" + first.Cookie.Value))
	if first.User.Known || !again.User.Known || again.User.Key != UserKey(first.Cookie.Value) || again.ABGroups[0] != first.ABGroups[0] {
		t.Errorf("got %+v, then %+v", first, again)
	}
}

func TestFullBaggageMakesRoomForTheTagByWholeMembers(t *testing.T) {
	for sent, members := range map[string]int{strings.Repeat("k=v,", 64): 64, strings.Repeat("k="+strings.Repeat("v", 1021)+",", 8): 8} {
		header := http.Header{baggageHeader: {sent}}
		Choice{Tag: "v2"}.Announce(header)
		got := header.Get(baggageHeader)
		if !strings.HasPrefix(got, "release-tag=v2,") || len(got) > maxBaggageBytes || strings.Count(got, ",")+1 != members || !strings.HasSuffix(sent, got[len("release-tag=v2,"):]+",") {
			t.Errorf("got %d bytes, %d commas", len(got), strings.Count(got, ","))
		}
	}
}

func TestAGoalsRuleNeedsItsRequestAndItsStatus(t *testing.T) {
	s := steered(Settings{Goals: []Goal{
		{Name: "reported"}, {Name: "visit", When: condition(t, "true")},
		{Name: "order", When: condition(t, `header("X-Order") != ""`), Status: []int{201}, Value: "X-Total"},
	}}, Steering{})
	for _, c := range []struct {
		order, total string
		status       int
		want         []record.Conversion
	}{
		{"1", "12.5", 201, []record.Conversion{{Goal: "visit"}, {Goal: "order", Value: 12.5}}},
		{"1", "NaN", 201, []record.Conversion{{Goal: "visit"}, {Goal: "order"}}},
		{"", "1", 201, []record.Conversion{{Goal: "visit"}}},
		{"1", "1", 200, []record.Conversion{{Goal: "visit"}}},
		{"1", "1", 500, nil},
	} {
		if got := s.Reached(testkit.Request("X-Order: "+c.order), c.status, http.Header{"X-Total": {c.total}}); fmt.Sprint(got) != fmt.Sprint(c.want) {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
