package attribution

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/canary"
)

var shopGoals = map[string][]canary.Goal{"shop": {{Name: "purchase"}}, "search": {{Name: "purchase"}, {Name: "click"}}, "plain": nil}

func parseOne(t *testing.T, fields string) Conversion {
	t.Helper()
	conversions, err := newPlan(Settings{}, shopGoals).parse([]byte(`{"goal": "purchase", `+fields+`}`), epoch)
	must(t, err)
	return conversions[0]
}

func TestAUserIsWrittenAsStickySeesThem(t *testing.T) {
	for user, values := range map[string][]string{`"42"`: {"42"}, `42`: {"42"}, `9007199254740993`: {"9007199254740993"}, `["acme", 7]`: {"acme", "7"}} {
		expect(t, user, parseOne(t, `"user": `+user).user, canary.UserKey(values...))
	}
}

func TestWhatCountsAsADuplicate(t *testing.T) {
	for _, c := range []struct {
		a, b string
		same bool
	}{
		{`"value": 10`, `"value": "10.0"`, true},
		{`"value": 10`, `"value": 11`, false},
		{`"id": 1, "value": 10`, `"id": "1", "value": 11`, true},
		{`"id": 1, "value": 10`, `"id": 2, "value": 10`, false},
		{`"request_id": "a"`, `"request_id": "b"`, false},
		{`"time": "2026-01-01T00:00:00Z"`, `"time": "2026-01-01T01:00:00+01:00"`, true},
		{`"time": "2026-01-01T00:00:00Z"`, `"time": "2026-01-01T00:00:01Z"`, false},
	} {
		expect(t, c.a+" and "+c.b, parseOne(t, `"user": 1, `+c.a).identity == parseOne(t, `"user": 1, `+c.b).identity, c.same)
	}
}

func TestAGoalCountsForEachUpstreamThatListsIt(t *testing.T) {
	expect(t, "by default", fmt.Sprint(parseOne(t, `"user": 1`).upstreams), "[search shop]")
	expect(t, "when named", fmt.Sprint(parseOne(t, `"user": 1, "upstream": "shop"`).upstreams), "[shop]")

	ruled := canary.Goal{Name: "purchase"}
	must(t, ruled.When.UnmarshalText([]byte(`method == "POST"`)))
	p := newPlan(Settings{}, map[string][]canary.Goal{"shop": {ruled}, "outlet": {ruled}, "search": {{Name: "purchase"}}})
	expect(t, "by a rule", fmt.Sprint(p.sharing("purchase", "shop")), "[search shop]")
}

func TestMistakesAreNamedWithoutTheUser(t *testing.T) {
	for body, want := range map[string]string{
		``:                                    "not JSON",
		`"alice"`:                             "is an object",
		`null`:                                "goal is missing",
		`{"goal": "buy", "user": "alice"}`:    `no upstream has the goal "buy"; the goals are click, purchase`,
		`{"goal": "click", "user": ""}`:       "give user",
		`{"goal": "click", "user": []}`:       "give user",
		`{"goal": "click", "usr": "alice"}`:   `"usr" is not a field`,
		`{"user": {"name": "alice"}}`:         "user must be text or a number",
		`{"user": "alice", "value": "NaN"}`:   "value must be a number",
		`{"user": "alice", "value": 1e13}`:    "value must be a number",
		`{"user": "alice", "time": 17000000}`: "time must be",
		`{"goal": "click", "user": "alice", "upstream": "shop"}`:  "it is a goal of search",
		`[{"goal": "click", "user": "alice"}, {"goal": "click"}]`: "conversion 2 of 2",
	} {
		conversions, err := newPlan(Settings{}, shopGoals).parse([]byte(body), epoch)
		if got := fmt.Sprint(err); conversions != nil || !strings.Contains(got, want) || strings.Contains(got, "alice") {
			t.Errorf("%s: got %q, want %q", body, got, want)
		}
	}
}
