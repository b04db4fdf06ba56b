package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestNATSThatIsDownOrFrozenIsNotTakenForEmptyByANewNode(t *testing.T) {
	t.Parallel()
	for name, outage := range map[string]struct{ begin, end func(*harness.NATS) }{
		"down":   {(*harness.NATS).Kill, (*harness.NATS).Start},
		"frozen": {func(bus *harness.NATS) { bus.Signal(syscall.SIGSTOP) }, func(bus *harness.NATS) { bus.Signal(syscall.SIGCONT) }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const key = "a-key-that-the-fleet-has-revoked"
			rig := newFleetRig(t)
			old := harness.StartNode(t, rig.seeding("fleet"))
			old.AwaitRevision(1)
			old.Kill()
			outage.begin(rig.bus)
			nodes := startFleetAtOnce(t, rig.seeding("file")+"  keyed: { match: { prefix: /keyed }, upstream: app, auth: api_key }\nconsumers: { ann: { keys: "+key+" } }\n", rig.joining())
			expect(t, "the file's route", nodes[0].Get("/file").Status, http.StatusOK)
			expect(t, "the file's key", nodes[0].Get("/keyed", "X-Api-Key: "+key).Status, http.StatusServiceUnavailable)
			expect(t, "readiness without routes", nodes[1].Admin("/readyz").Status, http.StatusServiceUnavailable)
			expect(t, "reading the settings", nodes[0].Call(http.MethodGet, "/config", "").Status, http.StatusServiceUnavailable)

			outage.end(rig.bus)
			awaitFleetRoute(t, "fleet", http.StatusOK, nodes...)
			expect(t, "the file's route afterwards", nodes[0].Get("/file").Status, http.StatusNotFound)
			expect(t, "the history", fmt.Sprint(fleetHistory(t, nodes[0])), "[1]")
		})
	}
}

func TestNATSWithAnOlderOrEmptyStoreIsGivenTheLatestRevision(t *testing.T) {
	t.Parallel()
	rig, backup := newFleetRig(t), t.TempDir()
	nodes := startFleetAtOnce(t, rig.seeding("seed"), rig.joining())
	ahead, behind := nodes[0], nodes[1]
	awaitFleetRoute(t, "seed", http.StatusOK, nodes...)
	rig.restartNATS(func() { must(t, os.CopyFS(backup, os.DirFS(rig.store))) })
	addFleetRoute(t, ahead, "second")
	behind.AwaitRevision(2)
	behind.Stop()
	addFleetRoute(t, ahead, "third")

	rig.restartNATS(func() {
		rig.emptyStore()
		must(t, os.CopyFS(rig.store, os.DirFS(backup)))
		behind = reviveNode(t, behind)
	})
	awaitFleetRoute(t, "third", http.StatusOK, ahead, behind)
	history := fleetHistory(t, behind)
	expect(t, "the latest and the backup's revisions", [2]int{history[0], history[len(history)-1]}, [2]int{3, 1})

	rig.restartNATS(rig.emptyStore)
	addFleetRoute(t, behind, "fourth")
	awaitFleetRoute(t, "fourth", http.StatusOK, ahead, behind)
	expect(t, "routes", ahead.Status().Routes, 4)
	expect(t, "the history of the emptied store", fmt.Sprint(fleetHistory(t, ahead)), "[4 3]")
}

func TestNATSThatIsEmptyAndSeededByANewNodeGetsTheFleetsSettingsBack(t *testing.T) {
	t.Parallel()
	rig := newFleetRig(t)
	old := harness.StartNode(t, rig.seeding("seed"))
	old.AwaitRevision(1)
	addFleetRoute(t, old, "edit")
	old.Kill()
	rig.restartNATS(rig.emptyStore)
	fresh := harness.StartNode(t, rig.seeding("fresh"))
	fresh.AwaitRevision(1)

	old = reviveNode(t, old)
	awaitFleetRoute(t, "edit", http.StatusOK, old, fresh)
	expect(t, "the new node's own route", fresh.Get("/fresh").Status, http.StatusNotFound)
	expect(t, "the history", fmt.Sprint(fleetHistory(t, fresh)), "[2]")
}

func TestNATSWithoutJetStreamStopsOnlyANodeThatHasHadNoRevision(t *testing.T) {
	t.Parallel()
	rig := newFleetRig(t)
	node := harness.StartNode(t, rig.seeding("seed"))
	node.AwaitRevision(1)
	node.Kill()
	rig.bus = harness.StartNATS(t)
	node.Replace(harness.Settings(rig.joining()))
	node = reviveNode(t, node)
	expect(t, "the last settings", node.Get("/seed").Status, http.StatusOK)
	expectContains(t, "the problems", fmt.Sprint(fleetMembers(t, node)[0].Problems), "no JetStream")

	code, _, stderr := runToExit(t, nil, "run", "-c", settingsFile(t, rig.seeding("seed")))
	expect(t, "a new node's exit status", code, 1)
	expectContains(t, "its error", stderr, "no JetStream")
}

func TestNATSStreamOfANewerFormatIsRefusedAndLeftUntouched(t *testing.T) {
	t.Parallel()
	rig := newFleetRig(t)
	node := harness.StartNode(t, rig.seeding("seed"))
	node.AwaitRevision(1)
	js := rig.bus.JetStream()
	stream, err := js.Stream(t.Context(), "tidegate_revisions")
	must(t, err)
	before := stream.CachedInfo()
	before.Config.Metadata["tidegate.format"] = "2"
	_, err = js.UpdateStream(t.Context(), before.Config)
	must(t, err)

	code, _, stderr := runToExit(t, nil, "run", "-c", settingsFile(t, rig.seeding("other")))
	expect(t, "exit status", code, 1)
	expectContains(t, "the error", stderr, "tidegate_revisions", `format "2"`, "left untouched")

	awaitFleetMembers(t, node, 1, "report the format", func(m fleetMember) bool { return strings.Contains(fmt.Sprint(m.Problems), `format "2"`) })
	reply, err := putFleetRoute(node, "more", "If-Match: *")
	must(t, err)
	expectContains(t, "the reply to a write", reply.Body, "left untouched")
	expect(t, "the running node's route", node.Get("/seed").Status, http.StatusOK)
	after, err := stream.Info(t.Context())
	must(t, err)
	expect(t, "the stream's last message", after.State.LastSeq, before.State.LastSeq)
	expect(t, "the stream's format", after.Config.Metadata["tidegate.format"], "2")
}

func TestNATSFleetLosesNoAcknowledgedRevisionWhenTheWriterIsKilled(t *testing.T) {
	t.Parallel()
	rounds, rig := effort(3, 50), newFleetRig(t)
	writer := harness.StartNode(t, rig.seeding("seed"))
	writer.AwaitRevision(1)
	var acknowledged []string
	for round := range rounds {
		var count atomic.Int64
		done := make(chan struct{})
		go func() {
			defer close(done)
			for {
				name := fmt.Sprintf("r%d-%d", round, count.Load())
				if reply, _ := putFleetRoute(writer, name, "If-Match: *"); reply.Status != http.StatusOK {
					return
				}
				acknowledged = append(acknowledged, name)
				count.Add(1)
			}
		}()
		harness.Eventually(t, "writes are under way", func() bool { return count.Load() > int64(round%3) })
		writer.Kill()
		<-done
		writer = reviveNode(t, writer)
		awaitFleetRoute(t, acknowledged[len(acknowledged)-1], http.StatusOK, writer)
	}
	writer.Kill()

	witness := harness.StartNode(t, rig.joining())
	document, _ := witness.Config()
	for _, name := range acknowledged {
		expect(t, name+" is in the settings", strings.Contains(document, "/"+name+" "), true)
	}
	history := fleetHistory(t, witness)
	expect(t, "revisions, each of which added a route", history[0], strings.Count(document, "prefix:"))
	expect(t, "the history is whole", len(slices.Compact(history)), min(history[0], 1000))
}

func TestNATSClusterKeepsTheFleetThroughTheLossOfItsLeader(t *testing.T) {
	onlyInFull(t, "elections take long")
	t.Parallel()
	cluster, app := harness.StartCluster(t), harness.StartUpstream(t, "app").URL
	settings := fmt.Sprintf("source: nats\nnats: { url: %q }\n", cluster.URL()) + fleetDocument(app, "seed")
	nodes := startFleetAtOnce(t, settings, settings, settings)
	for _, node := range nodes {
		node.AwaitRevision(1)
		expect(t, "the seed's route", node.Get("/seed").Status, http.StatusOK)
	}
	awaitTrafficTotal(t, nodes[0], "", 3)
	for _, stream := range []string{"actions", "traffic_seconds", "state_events"} {
		cluster.Leader("tidegate_" + stream)
	}
	for round := range 5 {
		expectOneOfRivalEditsWins(t, fmt.Sprintf("before%d-", round), nodes...)
		expect(t, "the latest in the history", fleetHistory(t, nodes[round%3])[0], round+2)
	}

	cluster.Leader("tidegate_revisions").Kill()
	for i, node := range nodes {
		expect(t, "traffic during the election", node.Get("/seed").Status, http.StatusOK)
		addFleetRoute(t, node, fmt.Sprint("during", i))
	}
	expectOneOfRivalEditsWins(t, "after", nodes...)
	for _, node := range nodes {
		expect(t, "routes", node.Status().Routes, 10)
		expect(t, "the history", fmt.Sprint(fleetHistory(t, node)), "[10 9 8 7 6 5 4 3 2 1]")
	}
	awaitTrafficTotal(t, nodes[1], "route=seed", 6)
}
