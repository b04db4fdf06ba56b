package attribution

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/broker/brokertest"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
)

// node is a service that exchanges with the store only when asked for results.
type node struct {
	*Service
	t *testing.T
}

func startNode(t *testing.T, server *brokertest.Server, name string) node {
	t.Helper()
	link := server.Link(name)
	roster, err := fleet.NewRoster(link)
	must(t, err)
	s, err := newService(Options{Link: link, Roster: roster, Now: time.Now, OnError: func(error) {}}, standardBounds)
	must(t, err)
	s.Configure(Settings{}, shopGoals)
	t.Cleanup(func() { s.Close(context.WithoutCancel(t.Context())) })
	return node{s, t}
}

func (n node) serve(first, count int) {
	for user := range count {
		n.Observe(request(first+user, time.Now()))
	}
}

func (n node) convert(body string) error {
	conversions, err := n.Parse([]byte(body))
	must(n.t, err)
	_, err = n.Convert(n.t.Context(), conversions)
	return err
}

func (n node) results() Results {
	n.t.Helper()
	results, err := n.Results(n.t.Context(), "shop")
	must(n.t, err)
	return results
}

func (n node) shop() Comparison { return n.results().Upstreams[0].Comparisons[0] }

func (n node) text() string {
	text, _ := json.Marshal(n.results())
	return string(text)
}

func (n node) mustCheckpoint() {
	n.t.Helper()
	last, err := n.store.manifest(n.t.Context())
	must(n.t, err)
	at, err := n.checkpoint(n.t.Context(), last)
	must(n.t, err)
	expect(n.t, "the checkpoint is a new one", at != last.progress, true)
}

func (n node) stream(name string) jetstream.Stream {
	stream, err := n.Link.JetStream.Stream(n.t.Context(), "test_attribution_"+name)
	must(n.t, err)
	return stream
}

func TestNoStreamIsCreatedUntilThereIsSomethingToStore(t *testing.T) {
	t.Parallel()
	n := startNode(t, brokertest.Start(t), "a")
	n.Observe(&record.Record{Upstream: "plain"})
	expect(t, "comparisons", len(n.results().Upstreams[0].Comparisons), 0)
	account, err := n.Link.JetStream.AccountInfo(t.Context())
	must(t, err)
	expect(t, "streams", account.Streams, 0)
}

func TestUsersWhoGetAnotherReleaseWithoutADrawHaveSeenBoth(t *testing.T) {
	t.Parallel()
	n := startNode(t, brokertest.Start(t), "a")
	n.serve(0, 10)
	for user := range 20 {
		promoted := request(user, time.Now())
		promoted.Release, promoted.Basis, promoted.Split = "next", record.ByWeight, nil
		n.Observe(promoted)
	}
	expect(t, "saw both", n.shop().Health.SawBoth, 5)
	expectArms(t, n.shop(), outcome{users: 5}, outcome{users: 5})
}

func TestARequestsIDKeepsItsUserThroughACallThatLacksTheStickyKey(t *testing.T) {
	t.Parallel()
	n := startNode(t, brokertest.Start(t), "a")
	call := func(user int) {
		n.Observe(&record.Record{RequestID: fmt.Sprint("request-", user), Upstream: "stock", Assignment: record.Assignment{User: record.User{Key: digest{1}}}})
	}
	call(0)
	n.serve(0, 2)
	call(1)
	must(t, n.convert(`[{"goal": "purchase", "request_id": "request-0", "value": 2}, {"goal": "purchase", "request_id": "request-1", "value": 3}]`))
	expectArms(t, n.shop(), outcome{1, 1, 2}, outcome{1, 1, 3})
}

func TestANodeThatIsNewOrFarBehindStartsFromTheCheckpoint(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	a, behind := startNode(t, server, "a"), startNode(t, server, "behind")
	a.serve(0, 10)
	expect(t, "the other node's results", a.text(), behind.text())
	for round := range 3 {
		a.serve(10*round, 20)
		must(t, a.convert(fmt.Sprintf(`{"goal": "purchase", "user": %d, "value": 2}`, round)))
		a.results()
		a.mustCheckpoint()
	}
	must(t, a.stream("events").Purge(t.Context()))
	expect(t, "the secret, a claim, a part and its manifest", a.stream("state").CachedInfo().State.Msgs, 4)

	for user := range 2 * 16 { // enough to be read through a consumer
		must(t, a.convert(fmt.Sprintf(`{"goal": "purchase", "user": %d, "value": 2}`, user)))
	}
	expectArms(t, a.shop(), outcome{20, 16, 32}, outcome{20, 16, 32})
	expect(t, "the results of the node that was behind", behind.text(), a.text())
	expect(t, "a new node's", startNode(t, server, "new").text(), a.text())
	expect(t, "dropped", a.results().Health.Dropped, 0)
}

// backUp returns what puts the events' stream back as it is now.
func (n node) backUp() (restore func()) {
	const name, patience = "test_attribution_events", time.Minute
	conn := n.Link.JetStream.Conn()
	ask := func(subject string, body []byte) []byte {
		reply, err := conn.Request(subject, body, patience)
		must(n.t, err)
		return reply.Data
	}
	inbox, err := conn.SubscribeSync(conn.NewInbox())
	must(n.t, err)
	var description struct {
		Config json.RawMessage `json:"config"`
		State  json.RawMessage `json:"state"`
	}
	must(n.t, json.Unmarshal(ask("$JS.API.STREAM.SNAPSHOT."+name, fmt.Appendf(nil, `{"deliver_subject": %q, "no_consumers": true}`, inbox.Subject)), &description))
	var chunks [][]byte
	for len(chunks) == 0 || len(chunks[len(chunks)-1]) > 0 {
		chunk, err := inbox.NextMsg(patience)
		must(n.t, err)
		chunks, _ = append(chunks, chunk.Data), chunk.Respond(nil)
	}
	return func() {
		must(n.t, n.Link.JetStream.DeleteStream(n.t.Context(), name))
		request, _ := json.Marshal(description)
		var opened struct {
			Subject string `json:"deliver_subject"`
		}
		must(n.t, json.Unmarshal(ask("$JS.API.STREAM.RESTORE."+name, request), &opened))
		for _, chunk := range chunks {
			ask(opened.Subject, chunk)
		}
	}
}

func TestEventsThatAreRestoredCountOnceWheneverTheirBackupWasMade(t *testing.T) {
	t.Parallel()
	for name, backUpAfter := range map[string]int{"before the checkpoint": 1, "at it": 2, "after it": 3, "never": 0} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			server := brokertest.Start(t)
			a := startNode(t, server, "a")
			a.serve(0, 10)
			restore := func() { must(t, a.Link.JetStream.DeleteStream(t.Context(), "test_attribution_events")) }
			for user := 1; user <= 3; user++ {
				must(t, a.convert(fmt.Sprintf(`{"goal": "purchase", "user": %d}`, user)))
				if a.results(); user == 2 {
					a.mustCheckpoint()
				}
				if user == backUpAfter {
					restore = a.backUp()
				}
			}
			restore()
			fresh := startNode(t, server, "fresh")
			for user := 4; user <= 6; user++ {
				must(t, fresh.convert(fmt.Sprintf(`{"goal": "purchase", "user": %d}`, user)))
			}
			expect(t, "conversions", int(fresh.results().Upstreams[0].Health.Received), max(backUpAfter, 2)+3)
			expect(t, "dropped", fresh.results().Health.Dropped, 0)
			expect(t, "the results of a node that went on running", a.text(), fresh.text())
		})
	}
}

func TestOneNodeWritesACheckpointAndAnotherTakesOver(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	dying, other := startNode(t, server, "dying"), startNode(t, server, "other")
	dying.serve(0, 2)
	dying.results()
	_, err := dying.store.claim(t.Context(), manifest{})
	must(t, err)
	at, err := other.checkpoint(t.Context(), manifest{})
	must(t, err)
	expect(t, "the checkpoint while another has the claim", at, progress{})

	other.store.now = func() time.Time { return time.Now().Add(claimLasts) }
	other.mustCheckpoint()
}

func TestEventsThatNoCheckpointHasAreReportedLost(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	a := startNode(t, server, "a")
	a.serve(0, 2)
	a.results()
	must(t, a.stream("events").Purge(t.Context()))
	expect(t, "dropped", startNode(t, server, "new").results().Health.Dropped, 2)
}

func TestAnOutageLosesNothingAndAcknowledgesNothing(t *testing.T) {
	t.Parallel()
	server := brokertest.Start(t)
	n := startNode(t, server, "a")
	outage := func(during func()) {
		server.Stop()
		testkit.Eventually(t, "NATS is missed", func() bool { return !n.Link.Up() })
		during()
		server.Start()
		testkit.Eventually(t, "NATS is back", n.Link.Up)
	}
	n.serve(0, 2)
	n.results()
	outage(func() {
		ordered := request(3, time.Now())
		ordered.Conversions = []record.Conversion{{Goal: "purchase", Value: 5}}
		n.Observe(ordered)
		expect(t, "a conversion is refused", errors.Is(n.convert(`{"goal": "purchase", "user": 0}`), broker.ErrDown), true)
		_, err := n.Results(t.Context(), "")
		expect(t, "results are refused", errors.Is(err, broker.ErrDown), true)
	})
	expectArms(t, n.shop(), outcome{users: 1}, outcome{2, 1, 5})

	outage(func() { server.Dir = t.TempDir() })
	expect(t, "comparisons once NATS has lost its store", len(n.results().Upstreams[0].Comparisons), 0)
	n.serve(0, 2)
	expectArms(t, n.shop(), outcome{users: 1}, outcome{users: 1})
}

func heapMiB() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // pools take two
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

func diskMiB(t *testing.T, dir string) (size float64) {
	must(t, filepath.WalkDir(dir, func(_ string, entry fs.DirEntry, err error) error {
		if info, err := entry.Info(); err == nil {
			size += float64(info.Size()) / (1 << 20)
		}
		return err
	}))
	return size
}

// A tenth of the users convert. With an experiment, each user is in three comparisons.
func TestAMillionUsersFitTheStatedBounds(t *testing.T) {
	if testkit.Effort(0, 1) == 0 {
		t.Skip("set TIDEGATE_TEST_FULL")
	}
	const users, perSecond = 1_000_000, 20_000
	for _, c := range []struct {
		name   string
		groups []string
		memory float64
	}{{"releases", nil, 80}, {"releases and an experiment", []string{"control", "red"}, 160}} {
		t.Run(c.name, func(t *testing.T) {
			server := brokertest.Start(t)
			n, known := startNode(t, server, "a"), progress{}
			for user := range users {
				rec := request(user, time.Now())
				if c.groups != nil {
					rec.ABGroups = []record.ABGroup{{Experiment: "button", Group: c.groups[user/2%2], Split: groups}}
				}
				if user/4%10 == 0 {
					rec.Conversions = []record.Conversion{{Goal: "purchase", Value: 19.99}}
				}
				if n.Observe(rec); user%perSecond == perSecond-1 {
					n.results()
					var err error
					known, err = n.checkpointIfDue(t.Context(), known)
					must(t, err)
				}
			}
			disk, began := diskMiB(t, server.Dir), time.Now()
			fresh := startNode(t, server, "new")
			expect(t, "users", fresh.shop().Arms[0].Users, users/2)
			start := time.Since(began)
			expect(t, "a new node's results", fresh.text(), n.text())
			last, err := n.store.manifest(t.Context())
			must(t, err)
			server.Stop()
			held := heapMiB()
			n.publisher.ledger = nil
			rest := heapMiB()
			n.tally.forgetUsers()
			clear(n.requests[:])
			t.Logf("ledger %.0f MiB; seen users and request ids %.0f MiB; disk %.0f MiB, of which the checkpoint is %d MiB; a new node has the results in %v",
				held-rest, rest-heapMiB(), disk, last.Size>>20, start.Round(10*time.Millisecond))
			expect(t, "within the bounds", held-rest <= c.memory && disk <= (eventsBytes+stateBytes)>>20, true)
		})
	}
}
