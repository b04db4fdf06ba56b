package e2e

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/test/harness"
)

// This file makes the archives in testdata/stored, by `make stored-fixture NAME=format-2`. An archive is never made again:
// it stands for the folders that users have. Its keys are those of a test authority that no longer exists.

// fixtureHost is the host's name while a fixture is made, since nodes' ids start with it.
const fixtureHost = "fixture"

// fixtureListeners has one for plain requests, and one with a certificate from ACME.
const fixtureListeners = `listen:
  - { address: "${HTTP}", redirect_to_https: false }
  - { address: "${HTTPS}", tls: { acme: { directory: "${ACME}", ca: "${ACME_CA}", domains: [shop.test] } } }
admin: { listen: 127.0.0.1:0 }
`

// memberSettings are those of a node of a fleet.
const memberSettings = harness.NodeSettings + `source: nats
nats: { url: "${NATS}" }
redis: { url: "${REDIS}", timeout: 20s }
`

// manifest is an archive's manifest.json.
type manifest struct {
	// Made is just after the last write.
	Made time.Time
	// Authority is the folder that names ACME's directory, and Certificate the digest of the one that it issued.
	Authority, Certificate string
	Node, Fleet            story
	// Events counts those in each part's stream.
	Events map[string]int
	// Redis has the fleet's hashes and sorted sets, by their type and key, as in "hash KEY".
	Redis map[string]map[string]string
}

func (s acmeSite) variables() []string {
	return []string{"HTTP=" + s.http, "HTTPS=" + s.https, "ACME=" + s.Directory, "ACME_CA=" + s.CAFile}
}

func certificateAt(t *testing.T, address string) string {
	if shown := shownBy(t, address, "shop.test"); shown != nil {
		return fmt.Sprintf("%x", sha256.Sum256(shown.Raw))
	}
	return ""
}

// startIn runs a node from within its folder, so that it never learns where that is.
func startIn(t *testing.T, folder string, env ...string) *harness.Node {
	t.Helper()
	cmd := harness.Command(t, env, "run", "-c", "tidegate.yaml")
	cmd.Dir = folder
	return harness.NewNode(harness.Await(t, harness.Spawn(t, cmd), filepath.Join(folder, "tidegate.yaml")))
}

func writeInto(t *testing.T, folder, name string, content []byte) {
	t.Helper()
	path := filepath.Join(folder, name)
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, content, 0o600))
}

func stopNATS(bus *harness.NATS) {
	bus.Signal(syscall.SIGINT)
	bus.Wait()
}

// keepForGood lifts the maximum ages of a store's streams, as an operator may, and returns how many events it has.
func keepForGood(t *testing.T, store string) (events int) {
	t.Helper()
	bus := harness.StartNATS(t, harness.JetStream(store))
	defer stopNATS(bus)
	js := bus.JetStream()
	for _, info := range streamsOf(t, js) {
		info.Config.MaxAge = 0
		_, err := js.UpdateStream(t.Context(), info.Config)
		must(t, err)
		if info.Config.Name == "tidegate_state_events" {
			events = int(info.State.Msgs)
		}
	}
	return events
}

func streamsOf(t *testing.T, js jetstream.JetStream) (all []*jetstream.StreamInfo) {
	t.Helper()
	list := js.ListStreams(t.Context())
	for info := range list.Info() {
		all = append(all, info)
	}
	must(t, list.Err())
	return all
}

func (m *manifest) makeNode(t *testing.T, folder, document string, tell func(*harness.Node)) {
	site := startACMESite(t, "tls-alpn-01")
	writeInto(t, folder, "tidegate.yaml", []byte(fixtureListeners+document))
	// A token that the node made up would look like a secret.
	writeInto(t, folder, "tidegate-data/admin-token", []byte(harness.AdminToken+"\n"))
	node := startIn(t, folder, append(storedServers(t), site.variables()...)...)
	harness.Eventually(t, "there is a certificate", func() bool { return certificateAt(t, site.https) != "" })
	m.Authority, m.Certificate = authorityFolder(site.Directory), certificateAt(t, site.https)
	tell(node)
	node.Stop()
	m.Events["node"] = keepForGood(t, filepath.Join(node.DataDir(), "nats"))
}

func authorityFolder(directory string) string {
	return strings.NewReplacer("https://", "", ":", "-", "/", "-").Replace(directory)
}

// makeFleet leaves a node that has lost both its stores, with an abort and two requests that they have yet to get.
func (m *manifest) makeFleet(t *testing.T, folder string) {
	store := filepath.Join(folder, "nats")
	bus, redis := harness.StartNATS(t, harness.JetStream(store)), harness.StartRedis(t)
	writeInto(t, folder, "tidegate.yaml", []byte(memberSettings+storedDocument()))
	env := append(storedServers(t), "NATS="+bus.Address, "REDIS="+redis.Address)
	node := startIn(t, folder, env...)
	awaitRedis(t, node, true)
	m.Fleet = tellStory(t, node)
	awaitCheckpoint(t, bus)
	node.Stop()
	writeInto(t, folder, "tidegate.yaml", []byte(memberSettings))
	node = startIn(t, folder, env...)
	awaitRedis(t, node, true)
	m.Fleet.Traffic = map[string]any{}
	for _, target := range []string{"/traffic?last=15m&step=second", "/traffic?last=1h&step=minute", "/models"} {
		var reply struct{ Total map[string]any }
		act(t, node, "GET", target, "").Decode(t, &reply)
		expect(t, target+" has figures", len(reply.Total) > 0, true)
		m.Fleet.Traffic[target] = map[string]any{"total": reply.Total}
	}
	m.Redis = keysOf(t, redis)

	stopNATS(bus)
	refuseRedisWrites(redis)
	expect(t, "requests without Redis", node.Statuses(2, "/metered", withAcmesKey), "200 200")
	act(t, node, "POST", "/releases/paused/rollout/abort", "")
	node.Stop()
	m.Events["fleet"] = keepForGood(t, store)
}

// keysOf leaves out the keys that last for seconds.
func keysOf(t *testing.T, redis *harness.Redis) map[string]map[string]string {
	ctx, keys := t.Context(), map[string]map[string]string{}
	for _, key := range redis.Client.Keys(ctx, "*").Val() {
		switch strings.Split(key, ":")[1] {
		case "limit", "reservations":
			keys["hash "+key] = redis.Client.HGetAll(ctx, key).Val()
		case "due":
			keys["zset "+key] = map[string]string{}
			for _, z := range redis.Client.ZRangeWithScores(ctx, key, 0, -1).Val() {
				keys["zset "+key][fmt.Sprint(z.Member)] = fmt.Sprintf("%.0f", z.Score)
			}
		}
	}
	return keys
}

func TestMakeAStoredFixture(t *testing.T) {
	name := os.Getenv("TIDEGATE_FIXTURE")
	if name == "" {
		t.Skip("`make stored-fixture` runs it")
	}
	if host, _ := os.Hostname(); host != fixtureHost {
		t.Fatalf("the host's name would be in the fixture; it must be %q", fixtureHost)
	}
	root, m := t.TempDir(), manifest{Events: map[string]int{}}
	if name == "unversioned" {
		// For the release that had no format file, and none of what the story needs.
		m.makeNode(t, filepath.Join(root, "node"), pingRoute("one"), func(node *harness.Node) { node.Get("/ping") })
	} else {
		m.makeNode(t, filepath.Join(root, "node"), storedDocument(), func(node *harness.Node) { m.Node = tellStory(t, node) })
		m.makeFleet(t, filepath.Join(root, "fleet"))
	}
	m.Made = time.Now().UTC()
	text, _ := json.MarshalIndent(m, "", " ")
	writeInto(t, root, "manifest.json", text)
	must(t, filepath.WalkDir(root, func(path string, _ fs.DirEntry, err error) error {
		content, _ := os.ReadFile(path)
		if strings.HasSuffix(path, ".gz") {
			content = unzipped(t, content)
		}
		expect(t, path+" names a folder of this machine", bytes.Contains(content, []byte(os.TempDir()+"/")), false)
		return err
	}))
	if t.Failed() {
		return
	}
	file, err := os.OpenFile(filepath.Join(fixtures, name+".zip"), os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	must(t, err)
	archive := zip.NewWriter(file)
	must(t, archive.AddFS(os.DirFS(root)))
	must(t, archive.Close())
	must(t, file.Close())
}
