package e2e

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestAGoodReleaseIsPromotedAndNoEditSilentlyUndoesThat(t *testing.T) {
	t.Parallel()
	rig := newRolloutRig(t)
	rolling := func(baseline, candidate string) string {
		return rig.settings(fmt.Sprintf("baseline: %s, rollout: { candidate: %s, steps: [30%%, 50%%, 100%%], hold: 100ms, %s }", baseline, candidate, lenient))
	}
	node := harness.StartNode(t, rolling("v1", "v2"))
	wait := harness.Spawn(t, harness.Command(t, nil, "rollout", "wait", "-c", node.File))
	rig.visitUntil("v2 promoted 1", node)
	expect(t, "wait's exit status", wait.Wait(), 0)
	expect(t, "the decisions", fmt.Sprint(rolloutOf(t, node).History), "[{start rollout} {advance rollout} {promote rollout}]")
	expect(t, "the history has the promotion", strings.Contains(node.MustRun("history"), "promoted v2 of shop"), true)
	expect(t, "the metric", node.Metrics()[`tidegate_rollout_phase{phase="promoted",release="v2",upstream="shop"}`], 1.0)

	for _, edit := range []string{rolling("v1", "v3"), rig.settings("baseline: v1, weights: { v1: 95, v2: 5 }"), strings.Replace(rig.settings("baseline: v1"), "v2:", "v4:", 1)} {
		reply := node.Call(http.MethodPut, "/config", string(harness.Settings(edit)), "If-Match: *", "Content-Type: application/yaml")
		expect(t, "the refusal of "+edit, reply.Status == http.StatusUnprocessableEntity && strings.Contains(reply.Body, "baseline: v2"), true)
	}
	expect(t, "clearing the promotion", node.Call(http.MethodDelete, "/state/rollout/shop:v1:v2", "").Status, http.StatusConflict)
	node.Replace(harness.Settings(rolling("v1", "v3")))
	node.AwaitStderr("was promoted and has all users")
	rig.expectAllOn("v2", node)

	// A node that is starting has no other settings to keep.
	node = reviveNode(t, node)
	rig.expectAllOn("v2", node)
	expect(t, "the rollout that waits", rolloutOf(t, node).Blocked, "v3")
	expectFailure(t, node, "baseline: v2", "rollout", "wait")
	expectFailure(t, node, "baseline: v2", "rollout", "wait", "--candidate", "v3", "--timeout", "1ms")
	node.Reload(rig.settings("baseline: v1"))
	rig.expectAllOn("v2", node)

	node.Reload(rolling("v2", "v3"))
	rig.visitUntil("v3 promoted 1", node)
}

func TestABadReleaseIsRolledBackForGood(t *testing.T) {
	t.Parallel()
	rig, bus := newRolloutRig(t), harness.StartNATS(t, harness.JetStream(t.TempDir()))
	published := bus.Subscribe("tidegate.events.>")
	rolling := func(more string) string {
		return natsAt(bus) + rig.settings(`baseline: v1, rules: [{ name: staff, when: 'header("X-Staff") == "yes"', release: v2 }], rollout: { candidate: v2, steps: [20%, 100%]`+more+` }`)
	}
	rig.v2.mood.Store(http.StatusInternalServerError)
	node := harness.StartNode(t, rolling(""))
	awaitRollout(t, "v2 running 0.2", node)
	for user := range 40 {
		node.Get("/", fmt.Sprint("X-User: tagged", user), "X-Release-Tag: v2")
		reply := node.Get("/", fmt.Sprint("X-User: staff", user), "X-Staff: yes")
		expectFields(t, "the record", node.Logged(t, reply.RequestID()), map[string]any{"release": "v2", "release_by": "rule", "release_rule": "staff"})
	}
	rig.visitUntil("v2 rolled_back 0", node)
	evidence := rolloutOf(t, node).Evidence.Candidate
	expect(t, "only the users who were drawn are evidence", int64(evidence.Errors) <= rig.v2.requests.Load()-80 && evidence.Errors > 0, true)
	event := published.Await(2, "state.rollout.changed")[1].Data
	expectFields(t, "the event", event, map[string]any{"upstream": "shop", "candidate": "v2", "action": "roll_back", "phase": "rolled_back"})
	expect(t, "the event has evidence", event["evidence"] != nil, true)
	expect(t, "a second time for the log's line", event["time"], nil)
	harness.Eventually(t, "the log has the evidence as fields", func() bool { return strings.Contains(node.Stderr.String(), " evidence.candidate.errors=") })

	node = reviveNode(t, node)
	node.Reload(rolling(", hold: 1m") + "limits: { unrelated: { rate: 1/s } }\n")
	rig.expectAllOn("v1", node)
	for _, header := range []string{"X-Staff: yes", "X-Release-Tag: v2"} {
		expect(t, "the release for "+header, node.Get("/", header).Header.Get("X-Release-Tag"), "v1")
	}
	expectFailure(t, node, "v2 was rolled back", "rollout", "wait", "shop")
	expectFailure(t, node, "--force", "rollout", "promote")
	expect(t, "clearing the rollback", node.Call(http.MethodDelete, "/state/rollout/shop:v1:v2", "").Status, http.StatusConflict)

	rig.v2.mood.Store(http.StatusOK)
	node.Reload(rolling(", id: mended"))
	awaitRollout(t, "v2 running 0.2", node)
}

func TestWhatTheCandidateNeverGetsCountsAgainstItAndCostsUsersNothing(t *testing.T) {
	t.Parallel()
	for name, spoil := range map[string]func(*rolloutRig, *harness.Node){
		"dead":         func(rig *rolloutRig, _ *harness.Node) { rig.v2.kill() },
		"breaker open": func(_ *rolloutRig, node *harness.Node) { node.MustRun("breaker", "open", "shop/v2", "--for", "1h") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rig := newRolloutRig(t)
			node := harness.StartNode(t, rig.settings("baseline: v1, rollout: { candidate: v2, steps: [30%, 100%] }", "breaker: {}"))
			awaitRollout(t, "v2 running 0.3", node)
			spoil(rig, node)
			rig.expectAllOn("v1", node)
			rig.visitUntil("v2 rolled_back 0", node)
			expect(t, "requests that v1 served", rig.v1.requests.Load(), rig.users.Load())
		})
	}
}

func TestOperatorsStartPauseAndEndARollout(t *testing.T) {
	t.Parallel()
	rig := newRolloutRig(t)
	rolling := func(candidate, more string) string {
		return rig.settings("baseline: v1, rollout: { candidate: "+candidate+", steps: [50%, 100%], hold: 1ms, "+more+" }", "health: { path: /healthz, every: 50ms }")
	}
	rig.v2.health.Store(http.StatusServiceUnavailable)
	rig.v3.health.Store(http.StatusServiceUnavailable)
	node := harness.StartNode(t, rolling("v3", "start: auto"))
	harness.Eventually(t, "it waits for the candidate", func() bool { return strings.Contains(rolloutOf(t, node).Status, "v3 has no healthy endpoint") })
	rig.v3.health.Store(http.StatusOK)
	awaitRollout(t, "v3 running 0.5", node)

	node.Reload(rolling("v2", "start: manual, "+lenient))
	rig.expectAllOn("v1", node)
	expectFailure(t, node, "not running", "rollout", "pause")
	expectFailure(t, node, "v2 has no healthy endpoint", "rollout", "start")
	expectFailure(t, node, "a rollout moves the weights", "release", "set", "shop", "v2=5")
	rig.v2.health.Store(http.StatusOK)
	harness.Eventually(t, "v2 is up", func() bool { return node.Status().Upstreams[0].Releases[1].Addresses[0].Condition == "up" })
	node.MustRun("rollout", "start")
	expect(t, "what is missing", strings.Contains(node.MustRun("rollout", "status"), "v2 has had no request yet"), true)
	expectFailure(t, node, "timed out", "rollout", "wait", "--timeout", "1ms")

	node.MustRun("rollout", "pause", "shop", "-m", "lunch")
	rig.visit(200, node)
	harness.Eventually(t, "the evidence is in", func() bool { return rolloutOf(t, node).Evidence.Candidate.Users > 60 })
	expect(t, "a paused rollout", rolloutOf(t, node).standing(), "v2 paused 0.5")
	node.MustRun("rollout", "start")
	rig.visitUntil("v2 promoted 1", node)

	node.MustRun("rollout", "abort")
	node.MustRun("rollout", "abort")
	rig.expectAllOn("v1", node)
	node.MustRun("rollout", "start")
	node.MustRun("rollout", "promote")
	rig.expectAllOn("v2", node)
	harness.Eventually(t, "the rollout that was replaced is forgotten", func() bool { return !strings.Contains(node.Call(http.MethodGet, "/state", "").Body, "v3") })
}

func TestWaitFollowsOnlyTheRolloutThatItWasToldOf(t *testing.T) {
	t.Parallel()
	rig := newRolloutRig(t)
	rolling := func(id string) string {
		return rig.settings("baseline: v1, rollout: { candidate: v2, start: manual, id: " + id + " }")
	}
	node := harness.StartNode(t, rig.settings("baseline: v1"))
	waitFor := func(args ...string) *harness.Process {
		wait := harness.Spawn(t, harness.Command(t, nil, append([]string{"rollout", "wait", "-c", node.File}, args...)...))
		harness.Eventually(t, "it waits", func() bool { return strings.Contains(wait.Stderr.String(), "there is no rollout") })
		return wait
	}
	expectFailure(t, node, "no upstream has a rollout", "rollout", "wait")
	expectFailure(t, node, "no valid token", "rollout", "wait", "shop", "--candidate", "v2", "--token", "wrong")
	expectFailure(t, node, "--timeout", "rollout", "wait", "--candidate", "v2", "--timeout", "-1s")

	first := waitFor("--candidate", "v2")
	node.Reload(rolling("first"))
	node.MustRun("rollout", "abort")
	expect(t, "the exit status after a rollback", first.Wait(), 1)
	expect(t, "what it says", strings.Contains(first.Stderr.String(), "v2 was rolled back"), true)

	mended, other := waitFor("--candidate", "v2", "--id", "mended"), waitFor("shop", "--id", "mended")
	node.Reload(rolling("mended"))
	node.MustRun("rollout", "promote")
	expect(t, "the exit statuses after a promotion", fmt.Sprint(mended.Wait(), other.Wait()), "0 0")
	expectFailure(t, node, "timed out", "rollout", "wait", "--candidate", "v2", "--id", "next", "--timeout", "1ms")
}

func TestAFleetJudgesTogetherAndOutlivesItsDecider(t *testing.T) {
	t.Parallel()
	rig, bus := newRolloutRig(t), harness.StartNATS(t, harness.JetStream(t.TempDir()))
	published := bus.Subscribe("tidegate.events.>")
	settings := natsAt(bus) + rig.settings("baseline: v1, rollout: { candidate: v2, steps: [30%, 50%, 100%], hold: 100ms, "+lenient+" }")
	first, others := harness.StartNode(t, settings), startFleetAtOnce(t, settings, settings)
	awaitRollout(t, "v2 running 0.3", append(others, first)...)

	// The oldest node decides, and has no traffic of its own.
	rig.visit(5, others...)
	harness.Eventually(t, "it has the others' evidence", func() bool {
		e := rolloutOf(t, first).Evidence
		return e.Baseline.Requests+e.Candidate.Requests == 10
	})
	decider := rolloutOf(t, first).Decider
	harness.Eventually(t, "all agree on who decides", func() bool {
		return rolloutOf(t, others[0]).Decider == decider && rolloutOf(t, others[1]).Decider == decider
	})
	late := harness.StartNode(t, settings)
	harness.Eventually(t, "a node that came late says what it lacks", func() bool {
		return strings.HasSuffix(rolloutOf(t, late).Status, "only since it started, and the older "+decider+" decides")
	})
	first.Kill()
	rig.visitUntil("v2 promoted 1", others...)

	var actions []any
	for _, event := range published.Await(3, "state.rollout.changed") {
		actions = append(actions, event.Data["action"])
	}
	expect(t, "the decisions", fmt.Sprint(actions), "[start advance promote]")
	awaitRollout(t, "v2 promoted 1", late)
	rig.expectAllOn("v2", late, harness.StartNode(t, settings), reviveNode(t, first))
}

func TestWithoutNATSARolloutFreezesAndAnAbortStillWorks(t *testing.T) {
	t.Parallel()
	rig, bus := newRolloutRig(t), harness.StartNATS(t, harness.JetStream(t.TempDir()))
	settings := natsAt(bus) + rig.settings("baseline: v1, rollout: { candidate: v2, steps: [50%, 100%], hold: 1ms, "+lenient+" }")
	nodes := startFleetAtOnce(t, settings, settings)
	awaitRollout(t, "v2 running 0.5", nodes...)
	bus.Kill()
	harness.Eventually(t, "it is frozen", func() bool { return rolloutOf(t, nodes[0]).Frozen })
	expect(t, "v2 keeps its users", rig.visit(200, nodes[0])["v2"] > 50, true)
	nodes[0] = reviveNode(t, nodes[0])
	expect(t, "after a restart", rolloutOf(t, nodes[0]).standing(), "v2 running 0.5")
	fresh := harness.StartNode(t, settings)
	rig.expectAllOn("v1", fresh)

	expect(t, "the abort says how far it has come", strings.Contains(nodes[0].MustRun("rollout", "abort"), "ONLY ON THIS NODE"), true)
	nodes[0] = reviveNode(t, nodes[0])
	rig.expectAllOn("v1", nodes[0])
	expect(t, "the other node", rolloutOf(t, nodes[1]).standing(), "v2 running 0.5")

	bus.Start()
	awaitRollout(t, "v2 rolled_back 0", append(nodes, fresh)...)
	harness.Eventually(t, "the abort has been delivered", func() bool { return !rolloutOf(t, nodes[0]).LocalOnly })
	expect(t, "aborts in the history", strings.Count(nodes[1].MustRun("history"), "aborted v2 of shop"), 1)
}

func TestWeightsChangeLiveUntilTheSettingsOwnAreEdited(t *testing.T) {
	t.Parallel()
	rig, bus := newRolloutRig(t), harness.StartNATS(t, harness.JetStream(t.TempDir()))
	weighted := func(v2 int) string {
		return natsAt(bus) + rig.settings(fmt.Sprintf("baseline: v1, weights: { v1: %d, v2: %d }", 100-v2, v2))
	}
	nodes := startFleetAtOnce(t, weighted(10), weighted(10))
	awaitShares := func(want string) {
		t.Helper()
		for _, node := range nodes {
			harness.Eventually(t, "the shares are "+want, func() bool {
				var view struct{ Releases []struct{ Share float64 } }
				node.Call(http.MethodGet, "/releases/shop", "").Decode(t, &view)
				return fmt.Sprint(view.Releases) == want
			})
		}
	}
	onV2 := func(node *harness.Node) (users []int) {
		for user := range 100 {
			if node.Get("/", fmt.Sprint("X-User: ", user)).Header.Get("X-Release-Tag") == "v2" {
				users = append(users, user)
			}
		}
		return users
	}
	before := onV2(nodes[0])
	nodes[0].MustRun("release", "set", "shop", "v2=50%")
	awaitShares("[{0.5} {0.5} {0}]")
	after := onV2(nodes[1])
	expect(t, "more users, and the same among them", len(after) > 2*len(before) && !slices.ContainsFunc(before, func(u int) bool { return !slices.Contains(after, u) }), true)

	rig.v3.kill()
	for text, args := range map[string]string{
		"use --force": "v3=5", "no release named": "v4=5", "together": "v3=60", "RELEASE=WEIGHT": "v2", "every weight is 0": "v1=0 v2=0",
		"add up to 90": "v1=80% v2=10%", "baseline alone": "v1=80",
	} {
		expectFailure(t, nodes[0], text, append([]string{"release", "set", "shop"}, strings.Fields(args)...)...)
	}
	nodes[1].MustRun("release", "set", "shop", "v3=25", "--force")
	nodes[0] = reviveNode(t, nodes[0])
	nodes[1].Reload(weighted(10) + "limits: { unrelated: { rate: 1/s } }\n")
	awaitShares("[{0.25} {0.5} {0.25}]")
	nodes[0].MustRun("release", "reset", "shop")
	awaitShares("[{0.9} {0.1} {0}]")

	nodes[0].MustRun("release", "set", "shop", "v1=1", "v2=3")
	awaitShares("[{0.25} {0.75} {0}]")
	for _, node := range nodes {
		node.Reload(weighted(20))
	}
	awaitShares("[{0.8} {0.2} {0}]")
	harness.Eventually(t, "the order is gone", func() bool { return !strings.Contains(nodes[0].Call(http.MethodGet, "/state", "").Body, "weights") })
}
