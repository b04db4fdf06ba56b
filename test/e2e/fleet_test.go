package e2e

import (
	"bytes"
	"compress/gzip"
	"crypto/rand"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestNATSFleetOfThreeEditsConflictsRollsBackAndLosesNATS(t *testing.T) {
	t.Parallel()
	rig, redis := newFleetRig(t), harness.StartRedis(t)
	nodes := startFleetAtOnce(t, patientRedis(redis)+rig.seeding("seed"), rig.joining(), rig.joining())
	a, b, c := nodes[0], nodes[1], nodes[2]
	awaitFleetRoute(t, "seed", http.StatusOK, nodes...)
	a.AwaitStderr("msg=config.applied author=file revision=1")
	expectLacks(t, "the log of the node that seeded", a.Stderr.String(), "revision=0")

	addFleetRoute(t, b, "edit")
	expect(t, "the edit on its own node", b.Get("/edit").Status, http.StatusOK)
	awaitFleetRoute(t, "edit", http.StatusOK, nodes...)

	winner := expectOneOfRivalEditsWins(t, "rival", nodes...)
	expect(t, "the rollback", c.Call(http.MethodPost, "/config/rollback", "{}", "Content-Type: application/json").Status, http.StatusOK)
	awaitFleetRoute(t, winner, http.StatusNotFound, nodes...)
	expect(t, "the history", fmt.Sprint(fleetHistory(t, a)), "[4 3 2 1]")

	version := a.Status().Version
	awaitFleetMembers(t, c, 3, "are healthy at revision 4", func(m fleetMember) bool {
		return m.Version == version && m.Ready && m.Config.Revision == 4 && m.NATS.Up && m.Redis.Up && len(m.Problems) == 0
	})
	redis.Kill()
	expect(t, "who lost Redis", awaitFleetMembers(t, c, 1, "have lost Redis", func(m fleetMember) bool { return !m.Redis.Up })[0].ID, a.Status().ID)

	rig.bus.Kill()
	harness.Eventually(t, "NATS is reported down", func() bool { return !b.Status().NATS.Up })
	a = reviveNode(t, a)
	for _, node := range []*harness.Node{a, b} {
		expect(t, "the last settings without NATS", node.Get("/edit").Status, http.StatusOK)
		expect(t, "readiness without NATS", node.Admin("/readyz").Status, http.StatusOK)
		document, ifMatch := node.Config()
		expectContains(t, "the settings without NATS", document, "/edit")
		reply, err := putFleetRoute(node, "refused", ifMatch)
		must(t, err)
		expect(t, "an edit without NATS", reply.Header.Get("X-Tidegate-Reason"), "unavailable")
	}

	rig.bus.Start()
	addFleetRoute(t, a, "after")
	awaitFleetRoute(t, "after", http.StatusOK, a, b, c)
	expect(t, "the history after the outage", fmt.Sprint(fleetHistory(t, c)), "[5 4 3 2 1]")
}

func TestNATSFleetIsSeededOnceByNodesThatStartAtOnceAndLosesNoEdit(t *testing.T) {
	t.Parallel()
	rig := newFleetRig(t)
	nodes := startFleetAtOnce(t, rig.seeding("seed0"), rig.seeding("seed1"), rig.seeding("seed2"))
	awaitFleetMembers(t, nodes[0], 3, "serve revision 1", func(m fleetMember) bool { return m.Config.Revision == 1 && m.Config.Error == "" })
	document, _ := nodes[0].Config()
	expectLacks(t, "the fleet's document", document, "source:")
	for _, route := range []string{"/seed0", "/seed1", "/seed2"} {
		for _, node := range nodes {
			expect(t, route+" is served", node.Get(route).Status == http.StatusOK, strings.Contains(document, route))
		}
	}

	const each = 10
	var editing sync.WaitGroup
	for i, node := range nodes {
		editing.Go(func() {
			for j := range each {
				if reply, err := putFleetRoute(node, fmt.Sprintf("r%d-%d", i, j), "If-Match: *"); reply.Status != http.StatusOK {
					t.Errorf("an edit to whichever is latest: %d %s %v", reply.Status, reply.Body, err)
				}
			}
		})
	}
	editing.Wait()
	for _, node := range nodes {
		node.AwaitRevision(1 + 3*each)
		expect(t, "routes", node.Status().Routes, 1+3*each)
	}

	nodes[0].Replace(harness.Settings(rig.seeding("ignored")))
	nodes[0].AwaitStderr("only seeds an empty fleet")
	expect(t, "a route that is only in the file", nodes[0].Get("/ignored").Status, http.StatusNotFound)
}

func TestNATSFleetWithoutRoutesIsUnreadyUntilAnApplyAlsoWhenEmbedded(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "source: nats\n")
	node.MustRun("check")
	expect(t, "readiness", node.Admin("/readyz").Status, http.StatusServiceUnavailable)
	expectContains(t, "the status", node.Status().Config.Error, "tidegate apply")

	node.MustRun("apply", settingsFile(t, "source: nats\n"+fleetDocument(harness.StartUpstream(t, "app").URL, "first")))
	expect(t, "readiness after the apply", node.Admin("/readyz").Status, http.StatusOK)
	expect(t, "the error after the apply", node.Status().Config.Error, "")
	addFleetRoute(t, node, "second")

	node.Kill()
	must(t, os.RemoveAll(filepath.Join(node.DataDir(), "last-known")))
	node = reviveNode(t, node)
	awaitFleetRoute(t, "second", http.StatusOK, node)
	expect(t, "the history", fmt.Sprint(fleetHistory(t, node)), "[2 1]")
}

func TestNATSFleetNodeThatCannotApplyARevisionSaysWhyAndRecovers(t *testing.T) {
	t.Parallel()
	rig := newFleetRig(t, "max_payload: 8192")
	a, b := harness.StartNode(t, rig.seeding("seed"), "ONLY_ON_A=/x"), harness.StartNode(t, rig.joining())
	awaitBehind := func(saved int, why string) {
		t.Helper()
		awaitFleetMembers(t, a, 1, "say "+why, func(m fleetMember) bool {
			return m.Config.Revision == 1 && m.Config.Saved == saved && strings.Contains(m.Config.Error, why)
		})
		expect(t, "the revision before", b.Get("/seed").Status, http.StatusOK)
	}
	b.AwaitRevision(1)
	document := fleetDocument(rig.app, "seed")
	for i := range 200 {
		document += fmt.Sprintf("  %s: { match: { prefix: \"${ONLY_ON_A}/%d\" }, upstream: app }\n", strings.ToLower(rand.Text()), i)
	}
	a.Write(http.MethodPut, "/config", document)
	awaitBehind(2, "ONLY_ON_A")

	authority, err := os.ReadFile(harness.NewCA(t).File)
	must(t, err)
	give := func(node *harness.Node, name string) {
		must(t, os.WriteFile(filepath.Join(filepath.Dir(node.File), name), authority, 0o600))
	}
	give(a, "one.pem")
	give(a, "two.pem")
	a.Write(http.MethodPut, "/config", "upstreams:\n  app: { endpoints: ["+rig.app+"] }\n"+
		"  one: { endpoints: [https://127.0.0.1:1], tls: { ca: one.pem } }\n  two: { endpoints: [https://127.0.0.1:1], tls: { ca: two.pem } }\n"+
		"routes:\n  new: "+fleetRoute("new")+"\n")
	awaitBehind(3, "one.pem")

	b.Stop()
	b = reviveNode(t, b)
	awaitBehind(3, "one.pem")
	give(b, "one.pem")
	harness.Eventually(t, "only the other file is missed", func() bool { return !strings.Contains(b.Status().Config.Error, "one.pem") })
	awaitBehind(3, "two.pem")
	give(b, "two.pem")
	b.Signal(syscall.SIGHUP)
	awaitFleetMembers(t, a, 2, "serve revision 3", func(m fleetMember) bool { return m.Config.Revision == 3 && m.Config.Error == "" })
	expect(t, "the new route", b.Get("/new").Status, http.StatusOK)
}

func TestNATSFleetStoresNoSecretAndNoKey(t *testing.T) {
	t.Parallel()
	const fromEnv, literal, key = "env0s3cret0env0s3cret0env", "lit0s3cret0lit0s3cret0lit", "key0s3cret0key0s3cret0key"
	rig := newFleetRig(t)
	withHeader := func(value string) string {
		return `{ match: { prefix: /keyed }, upstream: app, auth: api_key, request_headers: { set: { Authorization: "` + value + `" } } }`
	}
	code, _, stderr := runToExit(t, nil, "run", "-c", settingsFile(t, rig.seeding("seed")+"  keyed: "+withHeader(literal)+"\nconsumers: { ann: { keys: "+key+" } }\n"))
	expect(t, "exit status of a seed with a literal secret", code, 1)
	expectContains(t, "its error", stderr, "${NAME}")

	node := harness.StartNode(t, rig.seeding("seed")+"consumers: { ann: { keys: "+key+" } }\n", "UPSTREAM_TOKEN="+fromEnv)
	node.AwaitRevision(1)
	refused := node.Call(http.MethodPut, "/config/routes/keyed", withHeader(literal), "If-Match: *")
	expect(t, "a literal secret", refused.Status, http.StatusUnprocessableEntity)
	expectContains(t, "the refusal", refused.Body, "${NAME}")
	expect(t, "a variable", node.Call(http.MethodPut, "/config/routes/keyed", withHeader("${UPSTREAM_TOKEN}"), "If-Match: *").Status, http.StatusOK)
	expect(t, "a new key", node.Call(http.MethodPut, "/config/consumers/bob", "{ keys: "+key+"2 }", "If-Match: *").Status, http.StatusOK)
	for _, key := range []string{key, key + "2"} {
		expect(t, "what the upstream got", node.Get("/keyed", "X-Api-Key: "+key).Echo(t).Header.Get("Authorization"), fromEnv)
	}
	node.Replace(harness.Settings(rig.joining() + literal + ": 1\n"))
	node.AwaitStderr("config.rejected")
	node.Stop()

	stored := everythingInJetStream(t, rig.bus)
	expectContains(t, "the store", stored, "${UPSTREAM_TOKEN}", "sha256:", "config.rejected")
	expectLacks(t, "the store", stored, "s3cret")
	expectLacks(t, "the store", stored, harness.AdminToken)
}

// everythingInJetStream returns all messages of all streams, unpacked.
func everythingInJetStream(t *testing.T, bus *harness.NATS) string {
	t.Helper()
	var all bytes.Buffer
	js := bus.JetStream()
	for info := range js.ListStreams(t.Context()).Info() {
		stream, err := js.Stream(t.Context(), info.Config.Name)
		must(t, err)
		for sequence := range info.State.LastSeq {
			message, err := stream.GetMsg(t.Context(), sequence+1)
			must(t, err)
			fmt.Fprintln(&all, message.Subject, message.Header)
			if unpacked, err := gzip.NewReader(bytes.NewReader(message.Data)); err == nil {
				_, err = io.Copy(&all, unpacked)
				must(t, err)
			} else {
				all.Write(message.Data)
			}
		}
	}
	return all.String()
}

func TestNATSFleetTakesADocumentLargerThanAMessage(t *testing.T) {
	onlyInFull(t, "the race binary is slow to read so large a document")
	// It runs alone: beside other tests, the race binary does not answer the write in time.
	rig := newFleetRig(t)
	nodes := startFleetAtOnce(t, rig.joining(), rig.joining())
	document, noise := bytes.NewBufferString(fleetDocument(rig.app, "large")), make([]byte, 64)
	for document.Len() < 3<<19 {
		_, _ = rand.Read(noise)
		for i, b := range noise {
			noise[i] = '!' + b%('~'-'!')
		}
		fmt.Fprintf(document, "# %s\n", noise)
	}
	expect(t, "the write", nodes[0].Call(http.MethodPut, "/config", document.String(), "If-Match: *").Status, http.StatusOK)
	awaitFleetRoute(t, "large", http.StatusOK, nodes...)
	written, _ := nodes[0].Config()
	read, _ := nodes[1].Config()
	expect(t, "the other node has the same document", read == written, true)
	stream, err := rig.bus.JetStream().Stream(t.Context(), "tidegate_revisions")
	must(t, err)
	expect(t, "it is over 1 MiB as it is stored", stream.CachedInfo().State.Bytes > 1<<20, true)
}

func TestNATSAndRedisKeepTwoFleetsApart(t *testing.T) {
	t.Parallel()
	rig, redis := newFleetRig(t), harness.StartRedis(t)
	settings := func(fleet string) string {
		return "fleet: " + fleet + "\n" + patientRedis(redis) + rig.seeding(fleet) +
			"  limited: { match: { prefix: /limited }, upstream: app, limits: [once] }\nlimits: { once: { scope: global, key: ip, rate: 1/h } }\n"
	}
	nodes := startFleetAtOnce(t, settings("blue"), settings("green"))
	blue, green := nodes[0], nodes[1]
	for _, node := range nodes {
		node.AwaitRevision(1)
		awaitRedis(t, node, true)
		expect(t, "the global limit", node.Statuses(2, "/limited"), "200 429")
	}
	addFleetRoute(t, blue, "more")
	expect(t, "the other fleet's route", green.Get("/blue").Status, http.StatusNotFound)
	expect(t, "the other fleet's record", green.Call(http.MethodGet, "/requests/"+blue.Get("/more").RequestID(), "").Status, http.StatusNotFound)
	expect(t, "the other fleet's history", fmt.Sprint(fleetHistory(t, green)), "[1]")
	for _, node := range nodes {
		awaitTrafficTotal(t, node, "", 3)
		expect(t, "nodes", len(fleetMembers(t, node)), 1)
	}
	for _, key := range redis.Do("keys", "*").([]any) {
		fleet, _, _ := strings.Cut(key.(string), ":")
		expect(t, fmt.Sprint(key, " is a fleet's"), slices.Contains([]string{"blue", "green"}, fleet), true)
	}
}

func TestTwoNodesOnFilesRefuseWritesUntilOneIsAlone(t *testing.T) {
	t.Parallel()
	rig := newFleetRig(t)
	settings := natsAt(rig.bus) + fleetDocument(rig.app, "seed")
	nodes := startFleetAtOnce(t, settings, settings)
	awaitWholeFleet(t, nodes...)
	var reply harness.Reply
	write := func() string {
		reply = nodes[0].Call(http.MethodPut, "/config/routes/more", fleetRoute("more"), "If-Match: *")
		return reply.Header.Get("X-Tidegate-Reason")
	}
	expect(t, "a write beside another node", write(), "read_only")
	expectContains(t, "the refusal", reply.Body, nodes[1].Status().ID, "source: nats")
	nodes[1].Stop()
	rig.restartNATS(func() { expect(t, "a write without NATS", write(), "unavailable") })
	addFleetRoute(t, nodes[0], "more")
}
