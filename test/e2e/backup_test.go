package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/test/harness"
)

// These tests follow "Backup and restore" in docs/operating.md.

// archiveNode returns an archive of a node's folder, and tar's exit status.
func archiveNode(t *testing.T, node *harness.Node) (archive string, code int) {
	t.Helper()
	archive = filepath.Join(t.TempDir(), "backup.tgz")
	return archive, harness.Spawn(t, exec.Command("tar", "-czf", archive, "-C", filepath.Dir(node.File), "tidegate.yaml", "tidegate-data")).Wait()
}

// extractNode returns a new folder with an archive's files.
func extractNode(t *testing.T, archive string) (folder string) {
	t.Helper()
	folder = t.TempDir()
	expect(t, "tar's exit status", harness.Spawn(t, exec.Command("tar", "-xzf", archive, "-C", folder)).Wait(), 0)
	return folder
}

// chargeAgain has a limit count what was spent after the backup.
func chargeAgain(t *testing.T, node *harness.Node, limit string, amount int) {
	t.Helper()
	var r reservation
	act(t, node, "POST", "/limits/"+limit+"/reservations", `{"key": "acme", "amount": 1, "idempotency_key": "restore"}`).Decode(t, &r)
	act(t, node, "POST", "/limits/"+limit+"/reservations/"+r.ID+"/settle", fmt.Sprintf(`{"used": %d}`, amount))
}

const keyReplaced = "{ keys: [next-key-of-acme] }"

func TestAStoppedNodeIsRestoredAtAnotherPath(t *testing.T) {
	t.Parallel()
	env := storedServers(t)
	node := harness.StartNode(t, storedDocument(), env...)
	s := tellStory(t, node)
	node.Stop()
	archive, code := archiveNode(t, node)
	expect(t, "tar's exit status", code, 0)

	node = harness.NewNode(harness.StartFile(t, node.File, env...))
	expect(t, "requests after the backup", node.Statuses(2, "/metered", withAcmesKey), "200 200")
	node.Write("PUT", "/config/consumers/acme", keyReplaced)
	latest := node.OnDisk()
	node.Stop()
	must(t, os.RemoveAll(node.DataDir()))

	node = startIn(t, extractNode(t, archive), env...)
	expect(t, "the counters, without what was spent since", acmeHasUsed(t, node), spentInStory)
	expect(t, "the earlier traffic is there", trafficCounted(node, "metered"), true)
	s.expectLasting(t, node)
	s.expectTimed(t, node)
	chargeAgain(t, node, "monthly", 2)
	awaitLimitUsed(t, node, "monthly", "acme", "6")
	expect(t, "the key that was revoked since", node.Get("/metered", withAcmesKey).Status, 200)
	node.Stop()

	folder := extractNode(t, archive)
	writeInto(t, folder, "tidegate.yaml", []byte(latest))
	node = startIn(t, folder, env...)
	expect(t, "that key, with the latest settings file", node.Get("/metered", withAcmesKey).Status, 401)
	expect(t, "the history", historyOf(t, node, "?limit=1"), "6 file: consumers.acme")
	expect(t, "the counters", acmeHasUsed(t, node), spentInStory)
}

// writer keeps a node storing revisions, actions and conversions, and counts the rounds that were acknowledged.
type writer struct {
	rounds atomic.Int64
	stop   func()
}

func keepWriting(node *harness.Node) *writer {
	var stopped atomic.Bool
	var writing sync.WaitGroup
	w := &writer{stop: func() { stopped.Store(true); writing.Wait() }}
	writing.Go(func() {
		for round := 1; !stopped.Load(); round++ {
			_, _ = node.Try("GET", "/shop", "", shopper(round))
			for _, call := range [][3]string{
				{"PUT", "/config/routes/ping", pingEntry(fmt.Sprint("w", round))},
				{"POST", "/limits/lifted/override", fmt.Sprintf(`{"to": %d, "for": "1h"}`, round)},
				{"POST", "/conversions", fmt.Sprintf(`{"goal": "purchase", "user": "shopper-%d", "value": 1}`, round)},
			} {
				// Each is safe to make again.
				for reply := (harness.Reply{}); reply.Status != 200 && !stopped.Load(); {
					reply, _ = node.TryCall(call[0], call[1], call[2], "If-Match: *")
				}
			}
			if !stopped.Load() {
				w.rounds.Store(int64(round))
			}
		}
	})
	return w
}

// lacking returns what a restored node lacks of so many rounds, and any way in which it disagrees with itself.
func lacking(t *testing.T, node *harness.Node, rounds int) (faults []string) {
	t.Helper()
	note := func(wrong bool, fault string) {
		if wrong {
			faults = append(faults, fault)
		}
	}
	var trail struct{ Total int }
	act(t, node, "GET", "/history", "").Decode(t, &trail)
	note(trail.Total < 1+2*rounds, "history")
	var results struct{ Upstreams []shopResults }
	act(t, node, "GET", "/results/shop", "").Decode(t, &results)
	note(results.Upstreams[0].Health.Received < rounds, "conversions")
	var served int
	_, _ = fmt.Sscanf(node.Get("/ping").Body, "w%d", &served)
	note(served < rounds, "settings")
	// Each round makes one revision. One more is an older file, taken for an edit that undoes the later ones.
	note(node.Status().Config.Revision > 1+served, "edits undone")
	return faults
}

func TestASnapshotOfARunningNodeHasAllThatWasAcknowledged(t *testing.T) {
	t.Parallel()
	env := storedServers(t)
	node := harness.StartNode(t, storedDocument(), env...)
	w := keepWriting(node)
	defer w.stop()
	for range effort(1, 10) {
		before := w.rounds.Load()
		harness.Eventually(t, "more is written", func() bool { return w.rounds.Load() > before+2 })
		rounds := int(w.rounds.Load())
		// A frozen process leaves its files as a snapshot of the volume has them.
		node.Signal(syscall.SIGSTOP)
		var archive string
		harness.Eventually(t, "the files stand still", func() bool {
			earlier, err := describeFolder(filepath.Dir(node.File))
			var code int
			archive, code = archiveNode(t, node)
			later, again := describeFolder(filepath.Dir(node.File))
			return code == 0 && err == nil && again == nil && earlier == later
		})
		restored := startIn(t, extractNode(t, archive), env...)
		expect(t, "what is lacking", strings.Join(lacking(t, restored, rounds), ", "), "")
		restored.Kill()
		node.Signal(syscall.SIGCONT)
	}
}

// streamBackup is what `nats stream backup` saves, by the same calls.
type streamBackup struct {
	name string
	// description is the stream's config and state.
	description map[string]json.RawMessage
	chunks      [][]byte
}

func askJetStream(t *testing.T, conn *nats.Conn, subject string, body []byte) (answer map[string]json.RawMessage) {
	t.Helper()
	reply, err := conn.Request(subject, body, harness.Patience)
	must(t, err)
	if _ = json.Unmarshal(reply.Data, &answer); answer["error"] != nil {
		t.Fatalf("%s: %s", subject, reply.Data)
	}
	return answer
}

func backUpStream(t *testing.T, conn *nats.Conn, name string) streamBackup {
	t.Helper()
	inbox, err := conn.SubscribeSync(nats.NewInbox())
	must(t, err)
	answer := askJetStream(t, conn, "$JS.API.STREAM.SNAPSHOT."+name, fmt.Appendf(nil, `{"deliver_subject": %q, "no_consumers": true}`, inbox.Subject))
	b := streamBackup{name: name, description: map[string]json.RawMessage{"config": answer["config"], "state": answer["state"]}}
	for {
		chunk, err := inbox.NextMsg(harness.Patience)
		must(t, err)
		if b.chunks = append(b.chunks, chunk.Data); len(chunk.Data) == 0 {
			return b
		}
		_ = chunk.Respond(nil) // not all ask for an answer
	}
}

func (b streamBackup) restore(t *testing.T, conn *nats.Conn) {
	t.Helper()
	request, _ := json.Marshal(b.description)
	var subject string
	must(t, json.Unmarshal(askJetStream(t, conn, "$JS.API.STREAM.RESTORE."+b.name, request)["deliver_subject"], &subject))
	for _, chunk := range b.chunks {
		askJetStream(t, conn, subject, chunk)
	}
}

func TestAFleetIsRestoredIntoAFreshNATSAndRedis(t *testing.T) {
	t.Parallel()
	servers, bus, redis := storedServers(t), harness.StartNATS(t, harness.JetStream(t.TempDir())), harness.StartRedis(t)
	start := func(folder string) *harness.Node {
		node := startIn(t, folder, append(servers, "NATS="+bus.Address, "REDIS="+redis.Address)...)
		awaitRedis(t, node, true)
		return node
	}
	folder := filepath.Dir(settingsFile(t, memberSettings+storedDocument()))
	first := start(folder)
	s := tellStory(t, first)

	awaitCheckpoint(t, bus)
	var backups []streamBackup
	js := bus.JetStream()
	harness.Eventually(t, "traffic is stored", func() bool { return trafficCounted(first, "metered") })
	for _, name := range []string{"attribution_state", "attribution_events", "revisions", "actions", "state_events", "traffic_seconds"} {
		backups = append(backups, backUpStream(t, js.Conn(), "tidegate_"+name))
	}
	dumps := t.TempDir()
	redis.Do("SAVE")
	dump, err := os.ReadFile(filepath.Join(redis.Client.ConfigGet(t.Context(), "dir").Val()["dir"], "dump.rdb"))
	must(t, err)
	writeInto(t, dumps, "dump.rdb", dump)

	expect(t, "requests after the backup", first.Statuses(2, "/metered", withAcmesKey), "200 200")
	first.Write("PUT", "/config/consumers/acme", keyReplaced)
	act(t, first, "POST", "/releases/paused/rollout/abort", "")
	first.Stop()
	bus.Kill()
	redis.Kill()

	bus, redis = harness.StartNATS(t, harness.JetStream(t.TempDir())), harness.RedisAccess{}.Start(t, fmt.Sprintf("dir %q", dumps))
	for _, b := range backups {
		b.restore(t, bus.JetStream().Conn())
	}
	fresh := start(filepath.Dir(settingsFile(t, memberSettings)))
	fresh.AwaitRevision(5)
	harness.Eventually(t, "the node has the operating state", func() bool { return standingOf(t, fresh, "aborted") == "v2 rolled_back 0" })
	expect(t, "the counters, of which the bucket was the other node's", acmeHasUsed(t, fresh), "monthly 4, weekly 13, bucket 0")
	expect(t, "the earlier traffic is there", trafficCounted(fresh, "metered"), true)
	s.expectLasting(t, fresh)
	s.expectTimed(t, fresh)
	chargeAgain(t, fresh, "monthly", 2)
	awaitLimitUsed(t, fresh, "monthly", "acme", "6")
	expect(t, "the key that was revoked since", fresh.Get("/metered", withAcmesKey).Status, 200)

	// A node that has kept its data_dir gives back what came after the backup.
	start(folder)
	fresh.AwaitRevision(6)
	expect(t, "that key, once an earlier node is back", fresh.Get("/metered", withAcmesKey).Status, 401)
	harness.Eventually(t, "the abort is back", func() bool { return standingOf(t, fresh, "paused") == "v2 rolled_back 0" })
}
