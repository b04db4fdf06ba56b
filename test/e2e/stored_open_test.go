package e2e

import (
	"archive/zip"
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/test/harness"
)

// Every release must open these whole. If a test here fails, mend the gateway, and never the archive.
const fixtures = "testdata/stored"

// fixture is a copy of an archive.
type fixture struct {
	manifest
	t    *testing.T
	root string
}

func unpackFixture(t *testing.T, name string) *fixture {
	t.Helper()
	f := &fixture{t: t, root: t.TempDir()}
	archive, err := zip.OpenReader(filepath.Join(fixtures, name+".zip"))
	must(t, err)
	defer archive.Close()
	must(t, os.CopyFS(f.root, archive))
	text, err := os.ReadFile(f.in("manifest.json"))
	must(t, err)
	must(t, json.Unmarshal(text, &f.manifest))
	return f
}

func (f *fixture) in(path string) string { return filepath.Join(f.root, path) }

// anHourAhead has counters written in the future, where they stand still: no bucket refills and no month ends during a test.
func (f *fixture) anHourAhead() redating { return redating(time.Since(f.Made) + time.Hour) }

// startNode starts the single node, and checks that it shows its certificate although the authority is gone.
func (f *fixture) startNode() *harness.Node {
	t := f.t
	t.Helper()
	gone := &harness.Pebble{Directory: "https://" + harness.ReserveAddress(t) + "/dir", CAFile: harness.NewCA(t).File}
	site := acmeSite{Pebble: gone, http: "127.0.0.1:0", https: harness.ReserveAddress(t)}
	// The folders are named for the authority's port, which this test may not have.
	for _, kind := range []string{"acme", "certificates"} {
		folder := f.in("node/tidegate-data/acme/" + kind)
		must(t, os.Rename(filepath.Join(folder, f.Authority), filepath.Join(folder, authorityFolder(gone.Directory))))
	}
	node := startIn(t, f.in("node"), append(storedServers(t), site.variables()...)...)
	expect(t, "the certificate", certificateAt(t, site.https), f.Certificate)
	return node
}

func (f *fixture) startMember(folder string, bus *harness.NATS, redis *harness.Redis) *harness.Node {
	f.t.Helper()
	node := startIn(f.t, folder, append(storedServers(f.t), "NATS="+bus.Address, "REDIS="+redis.Address)...)
	awaitRedis(f.t, node, true)
	return node
}

// expectEvents checks that the earlier ones are all there, and that the node which has started since added its own.
func (f *fixture) expectEvents(part string, bus *harness.NATS) {
	f.t.Helper()
	events := bus.Replay("tidegate_state_events").Await(f.Events[part]+1, "")
	for _, e := range events[:f.Events[part]] {
		expect(f.t, "an earlier event is whole: "+string(e.Raw), e.SpecVersion == "1.0" && strings.Contains(e.Source, fixtureHost) && e.Time.Before(f.Made), true)
	}
	expect(f.t, "there were events", f.Events[part] > 0, true)
}

// awaitCheckpoint returns the last event that the checkpoint of the results has.
func awaitCheckpoint(t *testing.T, bus *harness.NATS) uint64 {
	t.Helper()
	state, err := bus.JetStream().Stream(t.Context(), "tidegate_attribution_state")
	must(t, err)
	var checkpoint struct{ Sequence uint64 }
	harness.Eventually(t, "there is a checkpoint", func() bool {
		message, err := state.GetLastMsgForSubject(t.Context(), "tidegate.attribution.checkpoint")
		return err == nil && json.Unmarshal(message.Data, &checkpoint) == nil
	})
	return checkpoint.Sequence
}

func expectNoProblems(t *testing.T, node *harness.Node) {
	t.Helper()
	harness.Eventually(t, "the node has no problem", func() bool { return !strings.Contains(node.Call("GET", "/status", "").Body, `"problems"`) })
	expectLacks(t, "stderr", node.Stderr.String(), "damaged")
}

func TestTheDataDirOfTheReleaseBeforeFormatsOpensAsTheFirst(t *testing.T) {
	t.Parallel()
	f := unpackFixture(t, "unversioned")
	expect(t, "it has a format", fileExists(f.in("node/tidegate-data/format")), false)
	node := f.startNode()
	expect(t, "the history, by the earlier token", historyOf(t, node, ""), "1 file: the first settings")
	expectStoresAgain(t, node)
	node.Stop()
	format, err := os.ReadFile(f.in("node/tidegate-data/format"))
	must(t, err)
	expect(t, "the format", string(format), "1\n")
	f.expectEvents("node", harness.StartNATS(t, harness.JetStream(f.in("node/tidegate-data/nats"))))
}

func TestADataDirOfFormat1OpensWhole(t *testing.T) {
	t.Parallel()
	t.Run("as it was left", func(t *testing.T) {
		t.Parallel()
		f := unpackFixture(t, "format-1")
		node := f.startNode()
		f.Node.expectLasting(t, node)
		expectNoProblems(t, node)
		expect(t, "the next revision", node.Write("POST", "/config/rollback", `{"revision": 4}`).Revision, 6)
		expect(t, "an earlier revision serves", node.Get("/ping").Body, "two")
		node.Stop()
		f.expectEvents("node", harness.StartNATS(t, harness.JetStream(f.in("node/tidegate-data/nats"))))
	})
	t.Run("before anything has expired", func(t *testing.T) {
		t.Parallel()
		f := unpackFixture(t, "format-1")
		f.anHourAhead().dataDir(t, f.in("node/tidegate-data"))
		node := f.startNode()
		expect(t, "the counters", acmeHasUsed(t, node), spentInStory)
		f.Node.expectTimed(t, node)
	})
}

func TestAFleetsStoresOfFormat1OpenWholeInRedisAndJetStream(t *testing.T) {
	t.Parallel()
	t.Run("by a new node", func(t *testing.T) {
		t.Parallel()
		f, folder := unpackFixture(t, "format-1"), t.TempDir()
		bus := harness.StartNATS(t, harness.JetStream(f.in("fleet/nats")))
		redating(time.Since(f.Made)-time.Minute).traffic(t, bus)
		// These would have expired, and left the results to the checkpoint.
		events, err := bus.JetStream().Stream(t.Context(), "tidegate_attribution_events")
		must(t, err)
		must(t, events.Purge(t.Context(), jetstream.WithPurgeSequence(awaitCheckpoint(t, bus)+1)))
		writeInto(t, folder, "tidegate.yaml", []byte(memberSettings))
		node := f.startMember(folder, bus, harness.StartRedis(t))
		node.AwaitRevision(5)
		expectReplies(t, node, f.Fleet.Traffic)
		harness.Eventually(t, "the node has the operating state", func() bool { return standingOf(t, node, "aborted") == "v2 rolled_back 0" })
		f.Fleet.expectLasting(t, node)
		expectNoProblems(t, node)
		f.expectEvents("fleet", bus)
	})
	t.Run("by the node that had lost them", func(t *testing.T) {
		t.Parallel()
		f, redis := unpackFixture(t, "format-1"), harness.StartRedis(t)
		by, bus := f.anHourAhead(), harness.NewNATS(t, harness.JetStream(f.in("fleet/nats")))
		by.dataDir(t, f.in("fleet/tidegate-data"))
		by.loadRedis(redis, f.Redis)
		node := f.startMember(f.in("fleet"), bus, redis)
		expectServing(t, node)
		expect(t, "the abort that NATS has yet to get", standingOf(t, node, "paused"), "v2 rolled_back 0")
		harness.Eventually(t, "the two requests that were owed are charged", func() bool { return acmeHasUsed(t, node) == "monthly 6, weekly 15, bucket 6" })
		delete(f.Fleet.Timed, "/state") // the abort has changed it
		f.Fleet.expectTimed(t, node)

		bus.Start()
		harness.Eventually(t, "the abort is in the history", func() bool { return strings.Contains(historyOf(t, node, ""), "aborted v2 of paused") })
	})
}
