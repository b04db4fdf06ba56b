package e2e

import (
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// limitFleet is two nodes on Redis and NATS, with a local, an exact and a leased limit for each X-User.
type limitFleet struct {
	*fleetRig
	redis *harness.Redis
	a, b  *harness.Node
}

func startLimitFleet(t *testing.T) *limitFleet {
	t.Helper()
	f := &limitFleet{fleetRig: newFleetRig(t), redis: harness.StartRedis(t)}
	settings := namedTokens + f.joining() + patientRedis(f.redis) + limitRoutes(harness.StartUpstream(t, "app"),
		`own: { key: "header:X-User", quota: 2, MONTH }`,
		`exact: { scope: global, key: "header:X-User", rate: 2/h }`,
		`leased: { scope: global, key: "header:X-User", quota: 1000, MONTH, cost: '10' }`,
		`keys: { scope: global, key: "header:X-Api-Key", rate: 1/h }`,
	)
	nodes := startFleetAtOnce(t, settings, settings)
	awaitWholeFleet(t, nodes...)
	f.a, f.b = nodes[0], nodes[1]
	awaitRedis(t, f.a, true)
	awaitRedis(t, f.b, true)
	return f
}

func limitActionsKnown(t *testing.T, node *harness.Node) string {
	t.Helper()
	var state struct{ Items []struct{ Name string } }
	node.Call(http.MethodGet, "/state", "").Decode(t, &state)
	return fmt.Sprint(state.Items)
}

// expectAdmits sends requests to the nodes in turn until so many have passed, and expects each to refuse the next.
func expectAdmits(t *testing.T, what string, count int, limit, user string, nodes ...*harness.Node) {
	t.Helper()
	passed, turn := 0, 0
	harness.Eventually(t, fmt.Sprintf("%s admits %d %s", limit, count, what), func() bool {
		for ; passed < count; passed++ {
			if turn++; nodes[turn%len(nodes)].Get("/"+limit, "X-User: "+user).Status != http.StatusOK {
				return false
			}
		}
		return true
	})
	for _, node := range nodes {
		expect(t, fmt.Sprintf("%s after %d %s", limit, count, what), node.Get("/"+limit, "X-User: "+user).Status, http.StatusTooManyRequests)
	}
}

func TestActionsOnALimitReachTwoNodes(t *testing.T) {
	t.Parallel()
	f := startLimitFleet(t)
	for _, c := range []struct {
		limit        string
		amount, cost int
		// counters has the nodes that share each one.
		counters [][]*harness.Node
		usage    string
	}{
		{"own", 2, 1, [][]*harness.Node{{f.a}, {f.b}}, f.b.Status().ID + " 2 of 2 0 in "},
		{"exact", 2, 1, [][]*harness.Node{{f.a, f.b}}, "Redis 2 of 2 0 in "},
		{"leased", 100, 10, [][]*harness.Node{{f.a, f.b}}, "Redis 1000 of 1000 0 in "},
	} {
		admits := func(what string, count int) {
			t.Helper()
			// A node that heard of a reset late would forget a lease that it had taken since.
			harness.Eventually(t, "both nodes have the action", func() bool { return limitActionsKnown(t, f.a) == limitActionsKnown(t, f.b) })
			for _, nodes := range c.counters {
				expectAdmits(t, what, count, c.limit, "ann", nodes...)
			}
		}
		admits("at first", c.amount)
		expectContains(t, "usage", unaligned(f.a.MustRun("limits", "usage", c.limit, "ann")), c.limit+" for ann: ", c.usage)
		f.a.Write(http.MethodPost, "/limits/"+c.limit+"/reset", `{"key":"ann"}`)
		admits("after a reset", c.amount)
		f.b.Write(http.MethodPost, "/limits/"+c.limit+"/top-up", fmt.Sprintf(`{"key":"ann","amount":%d}`, c.cost))
		admits("after a top-up", 1)
		f.a.Write(http.MethodPost, "/limits/"+c.limit+"/override", `{"key":"ann","times":2,"for":"1h"}`)
		admits("under an override", c.amount)
	}
	expectContains(t, "the history", f.b.MustRun("history"), "reset own for ann", "topped up leased for ann by 10", "overrode exact for ann: 2 times the amount, for 1h")

	f.b.Statuses(3, "/own", "X-User: bob")
	expectContains(t, "the keys refused most", regexp.MustCompile(`(?m)^(ann) \d+|id:.*`).ReplaceAllString(unaligned(f.a.MustRun("limits", "top", "own")), "$1"), "\nann 0 \nbob 1 0 \n")
	expectContains(t, "the limits", unaligned(f.a.MustRun("limits")), "\nkeys 1/h global header:X-Api-Key 0\n", "nodes: 2")

	viewer := withToken("on-call-s3cret")
	expect(t, "a viewer's look", f.a.Call(http.MethodGet, "/limits/own/usage?key=ann", "", viewer).Status, http.StatusOK)
	for action, body := range map[string]string{"reset": `{"key":"ann"}`, "top-up": `{"key":"ann","amount":1}`, "override": `{"unlimited":true,"for":"1h"}`} {
		expect(t, "a viewer's "+action, f.a.Call(http.MethodPost, "/limits/own/"+action, body, viewer).Status, http.StatusForbidden)
	}
	expect(t, "a viewer's end of an override", f.a.Call(http.MethodDelete, "/limits/own/override?key=ann", "", viewer).Status, http.StatusForbidden)
}

func TestOverrideOnTwoNodesOutlastsEditsAndRestartsAndEndsByItself(t *testing.T) {
	t.Parallel()
	f := startLimitFleet(t)
	overridden := func(node *harness.Node, limit string) bool {
		return strings.Contains(node.Call(http.MethodGet, "/limits/"+limit+"/usage?key=ann", "").Body, `"overridden":true`)
	}
	expectAdmits(t, "at first", 2, "exact", "ann", f.a, f.b)
	expectAdmits(t, "at first", 2, "own", "cy", f.b)
	f.a.Write(http.MethodPost, "/limits/exact/override", `{"unlimited":true,"for":"1h"}`)
	awaitLimitStatus(t, f.b, http.StatusOK, "/exact", "X-User: ann")
	f.a.Write(http.MethodPost, "/limits/exact/override", `{"unlimited":true,"for":"500ms"}`)
	awaitLimitStatus(t, f.b, http.StatusTooManyRequests, "/exact", "X-User: ann")

	f.a.Write(http.MethodPost, "/limits/own/top-up", `{"key":"cy","amount":1}`)
	f.a.Write(http.MethodPost, "/limits/exact/top-up", `{"key":"ann","amount":1}`)
	f.a.MustRun("limits", "override", "own", "ann", "--to", "3", "--for", "1h")
	addFleetRoute(t, f.a, "edit")
	awaitFleetRoute(t, "edit", http.StatusOK, f.b)
	f.a.MustRun("rollback")
	awaitFleetRoute(t, "edit", http.StatusNotFound, f.b)
	harness.Eventually(t, "the override reaches the other node", func() bool { return overridden(f.b, "own") })

	f.b.Stop()
	f.bus.Kill()
	f.b = startAgain(t, f.b)
	expectAdmits(t, "on a node that restarted without NATS", 3, "own", "ann", f.b)
	code, _, stderr := f.b.Run("limits", "reset", "own", "ann")
	expect(t, "a reset without NATS fails: "+stderr, code != 0 && strings.Contains(stderr, "NATS"), true)
	f.bus.Start()
	harness.Eventually(t, "the override is ended", func() bool {
		return f.b.Call(http.MethodDelete, "/limits/own/override?key=ann", "").Status != http.StatusServiceUnavailable
	})
	harness.Eventually(t, "it ends on the other node", func() bool { return !overridden(f.a, "own") })
	expectAdmits(t, "after a top-up and a restart", 1, "own", "cy", f.b)
	expectAdmits(t, "after a top-up and a restart", 1, "exact", "ann", f.b)
}

func TestAnAPIKeyThatKeysALimitGoesByItsIDOnTwoNodes(t *testing.T) {
	t.Parallel()
	f := startLimitFleet(t)
	const key = "k3y-of-a-caller"
	published := f.bus.Subscribe(">")
	expect(t, "at first", f.a.Get("/keys", "X-Api-Key: "+key).Status, http.StatusOK)
	shown := f.a.MustRun("why", f.b.Get("/keys", "X-Api-Key: "+key).RequestID())
	id := regexp.MustCompile(`id:[0-9a-f]{32}`).FindString(shown)
	if id == "" {
		t.Fatalf("no id in:\n%s", shown)
	}
	expect(t, "what the id has used", limitUsed(t, f.a, "keys", id), "1")
	shown += f.a.MustRun("limits", "reset", "keys", id)
	awaitLimitStatus(t, f.b, http.StatusOK, "/keys", "X-Api-Key: "+key)

	for _, command := range [][]string{
		{"limits", "top-up", "keys", key, "1"}, {"limits", "override", "keys", key, "--times", "2", "--for", "1h"},
		{"limits", "usage", "keys", key}, {"limits", "top", "keys"}, {"history"}, {"status"},
	} {
		output := f.a.MustRun(command...)
		expectContains(t, fmt.Sprint(command), output, id)
		shown += output
	}
	shown += f.b.Call(http.MethodGet, "/state", "").Body
	for _, name := range f.redis.Client.Keys(t.Context(), "*").Val() {
		shown += name + fmt.Sprint(f.redis.Client.HGetAll(t.Context(), name).Val()) + f.redis.Client.Get(t.Context(), name).Val()
	}
	for _, node := range []*harness.Node{f.a, f.b} {
		node.Stop()
		shown += node.Stdout.String() + node.Stderr.String()
	}
	for _, event := range published.Events("") {
		shown += event.Subject + string(event.Raw)
	}
	expectLacks(t, "what was shown, sent and stored", shown+everythingInJetStream(t, f.bus), key)
}

func TestLimitCommandsPointOutWhatWasProbablyNotMeant(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+limitRoutes(harness.StartUpstream(t, "app"),
		`plan: { key: consumer, rate: 2/h, tiers: { gold: unlimited } }`,
		`each: { key: "header:X-User", rate: 2/h, tiers: { gold: { rate: 4/h } } }`,
		`team: { key: group, rate: 2/h }`,
	))
	for command, want := range map[string]string{
		"reset plan " + soloSecret:           "which is solo",
		"top-up plan acme 5":                 "plan for acme is unlimited in the settings",
		"override plan acme --to 5 --for 1h": "plan for acme is unlimited in the settings",
		"usage each ann --tier glod":         `no tier "glod"; it has gold`,
		"override plan solo --for 1h":        "say what changes",
		"plan":                               "take one's name",
	} {
		code, _, stderr := node.Run(append([]string{"limits"}, strings.Fields(command)...)...)
		expect(t, command+" fails", code != 0, true)
		expectContains(t, command, stderr, want)
	}
	for command, want := range map[string]string{
		"top-up plan sol 5":             "plan for sol (not a consumer in the settings) by 5, or by what was used",
		"reset team acme":               "team for acme (a consumer, but the limit goes by group)",
		"usage each ann":                "each for ann (outside the tiers gold): 2/h",
		"reset each ann --tier gold":    "each for ann (in the tier gold)",
		"reset each " + soloSecret:      "each for id:",
		"override plan --to 9 --for 1h": "plan for all keys",
	} {
		expectContains(t, command, node.MustRun(append([]string{"limits"}, strings.Fields(command)...)...), want)
	}
	expectContains(t, "the limits", node.MustRun("limits"), "2/h (overrides: 1)")
	expectLacks(t, "what is in effect", node.MustRun("status"), "topped up")
	expectLacks(t, "the history", node.MustRun("history"), soloSecret)
}
