package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func TestNATSGetsChangesOfStateAsCloudEventsUnderTheFleet(t *testing.T) {
	t.Parallel()
	bus, redis := harness.StartNATS(t, harness.JetStream(t.TempDir())), harness.StartRedis(t)
	events := bus.Subscribe("*.events.>")
	settings := "fleet: blue\n" + natsAt(bus) + patientRedis(redis) + allToEcho(t)
	node := startOnRedis(t, settings)
	source := "/blue/nodes/" + node.Status().ID
	node.Get("/?key=s3cret")
	node.Reload(settings + "  more: { match: { prefix: /more }, upstream: app }\n")
	node.Replace(harness.Settings(settings + "s3cret: 1\n"))
	events.Await(1, "config.rejected")
	redis.Kill()
	awaitRedis(t, node, false)
	node.Stop()

	events.Await(1, "node.stopping")
	events.Await(1, "summary")
	expectFields(t, "node.started", events.Await(1, "node.started")[0].Data, map[string]any{"listen": node.Address, "admin": node.AdminAddress})
	expectFields(t, "config.applied", events.Await(2, "config.applied")[1].Data, map[string]any{"revision": 2, "routes": 2})
	changes := events.Await(1, "redis.changed")
	expectFields(t, "redis.changed", changes[len(changes)-1].Data, map[string]any{"up": false})
	seen := map[string]bool{}
	for _, e := range events.Events("") {
		expect(t, "subject", e.Subject, "blue.events."+strings.TrimPrefix(e.Type, "tidegate."))
		expect(t, "specversion", e.SpecVersion, "1.0")
		expect(t, "source", e.Source, source)
		expect(t, "datacontenttype", e.DataContentType, "application/json")
		expect(t, "Content-Type", e.Header.Get("Content-Type"), "application/cloudevents+json")
		expect(t, "Nats-Msg-Id", e.Header.Get("Nats-Msg-Id"), e.ID)
		expect(t, "the id is new", e.ID != "" && !seen[e.ID], true)
		expect(t, "the time is recent", time.Since(e.Time).Abs() < time.Hour, true)
		expectLacks(t, "an event", string(e.Raw), "s3cret")
		seen[e.ID] = true
	}

	stored := bus.Replay("blue_state_events")
	stored.Await(1, "node.stopping")
	expect(t, "stored changes", len(stored.Events("")), len(seen)-len(events.Events("summary")))
}

// sumSummaries waits until the summaries cover so many requests, and returns their sums by "route/release figure".
func sumSummaries(t *testing.T, events *harness.Subscriber, requests int) (sums map[string]int) {
	t.Helper()
	harness.Eventually(t, "the summaries cover every request", func() bool {
		sums = map[string]int{}
		for _, event := range events.Events("summary") {
			addSummary(t, sums, event)
		}
		return sums["requests"] >= requests
	})
	expect(t, "requests in all summaries", sums["requests"], requests)
	return sums
}

func addSummary(t *testing.T, sums map[string]int, event harness.Event) {
	t.Helper()
	var summary struct {
		Data struct {
			Second time.Time
			Rows   []struct {
				Route, Release    string
				Requests, Errors  int
				BytesIn           int `json:"bytes_in"`
				Statuses, Reasons map[string]int
				Latency           map[string]int `json:"latency_bins"`
			}
		}
	}
	must(t, json.Unmarshal(event.Raw, &summary))
	expect(t, "the second is whole", !summary.Data.Second.IsZero() && summary.Data.Second.Nanosecond() == 0, true)
	for _, row := range summary.Data.Rows {
		name := row.Route + "/" + row.Release + " "
		sums["requests"] += row.Requests
		sums[name+"requests"] += row.Requests
		sums[name+"errors"] += row.Errors
		sums[name+"bytes_in"] += row.BytesIn
		for _, counts := range []map[string]int{row.Statuses, row.Reasons} {
			for figure, count := range counts {
				sums[name+figure] += count
			}
		}
		for _, count := range row.Latency {
			sums[name+"timed"] += count
		}
	}
}

func TestNATSSummariesOfTwoNodesAddUpExactly(t *testing.T) {
	t.Parallel()
	bus := harness.StartNATS(t, harness.JetStream(t.TempDir()))
	events := bus.Subscribe("tidegate.events.>")
	settings := natsAt(bus) + fmt.Sprintf(`
limits: { one: { rate: 1/h } }
upstreams:
  shop:
    releases: { stable: { endpoints: [%[1]s] }, gray: { endpoints: [%[1]s] } }
    canary: { baseline: stable, weights: { stable: 1, gray: 1 } }
routes:
  shop: { match: { prefix: /shop }, upstream: shop }
  scarce: { match: { prefix: /scarce }, upstream: shop, limits: [one] }
`, harness.StartUpstream(t, "shop").URL)
	nodes := []*harness.Node{harness.StartNode(t, settings), harness.StartNode(t, settings)}
	round := func() {
		for _, node := range nodes {
			node.Statuses(5, "/shop", "X-Release-Tag: stable")
			node.Send(http.MethodPost, "/shop/fail", "12345", "X-Release-Tag: gray")
			node.Statuses(3, "/scarce", "X-Release-Tag: stable")
			node.Get("/nowhere")
		}
	}
	round()
	sumSummaries(t, events, 20)
	// The last second of a node is published as it exits.
	round()
	for _, node := range nodes {
		node.Stop()
	}
	expectFields(t, "sums", sumSummaries(t, events, 40), map[string]any{
		"shop/stable requests": 20, "shop/stable 200": 20, "shop/stable timed": 20, "shop/stable errors": 0,
		"shop/gray requests": 4, "shop/gray 500": 4, "shop/gray errors": 4, "shop/gray bytes_in": 20,
		"scarce/stable 200": 2, "scarce/stable 429": 10, "scarce/stable rate_limited": 10, "scarce/stable timed": 2,
		"/ requests": 4, "/ no_route": 4,
	})
}

func TestNATSSummaryOverMaxPayloadIsSplit(t *testing.T) {
	t.Parallel()
	const routes = 60
	bus := harness.StartNATS(t, "max_payload: 1024")
	events := bus.Subscribe("tidegate.events.summary")
	settings := natsAt(bus) + allToEcho(t)
	for i := range routes {
		settings += fmt.Sprintf("  r%[1]d: { match: { prefix: /r%[1]d }, upstream: app }\n", i)
	}
	node := harness.StartNode(t, settings)
	want := map[string]any{}
	for i := range routes {
		node.Get(fmt.Sprintf("/r%d", i))
		want[fmt.Sprintf("r%d/default requests", i)] = 1
	}
	expectFields(t, "sums", sumSummaries(t, events, routes), want)
	seconds, ids := map[any]bool{}, map[string]bool{}
	for _, e := range events.Events("") {
		seconds[e.Data["second"]], ids[e.ID] = true, true
	}
	expect(t, "some second came in several events", len(ids) > len(seconds), true)
	expect(t, "dropped events", node.Status().Dropped["events"], 0)
}

func TestNATSWithoutJetStreamStillGetsEvents(t *testing.T) {
	t.Parallel()
	bus := harness.StartNATS(t)
	events := bus.Subscribe("tidegate.events.>")
	node := harness.StartNode(t, natsAt(bus)+allToEcho(t))
	node.Get("/")
	events.Await(1, "node.started")
	sumSummaries(t, events, 1)
	node.AwaitStderr("published but not stored")
}

// expectServesWithoutNATS returns once a summary has been dropped and counted.
func expectServesWithoutNATS(t *testing.T, node *harness.Node) {
	t.Helper()
	harness.Eventually(t, "NATS is seen to be down", func() bool { return !node.Status().NATS.Up })
	dropped := node.Status().Dropped["events"]
	expect(t, "traffic", node.Statuses(3, "/"), "200 200 200")
	expect(t, "/readyz", node.Admin("/readyz").Status, http.StatusOK)
	expectFields(t, "metrics", node.Metrics(), map[string]any{"tidegate_nats_up": 0})
	harness.Eventually(t, "the drop is counted", func() bool { return node.Status().Dropped["events"] > dropped })
}

func TestNATSDownAtStartAndLaterLosesOnlySummaries(t *testing.T) {
	t.Parallel()
	bus := harness.NewNATS(t, harness.JetStream(t.TempDir()))
	settings := natsAt(bus) + allToEcho(t)
	node := harness.StartNode(t, settings)
	expectServesWithoutNATS(t, node)
	bus.Start()
	bus.Replay("tidegate_state_events").Await(1, "node.started")

	bus.Kill()
	expectServesWithoutNATS(t, node)
	node.Reload(settings + "# edited during the outage\n")
	bus.Start()
	events := bus.Subscribe("tidegate.events.summary")
	harness.Eventually(t, "summaries resume", func() bool {
		node.Get("/")
		return len(events.Events("")) > 0
	})
	stored := bus.Replay("tidegate_state_events")
	harness.Eventually(t, "the edit made during the outage is stored", func() bool {
		applied := stored.Events("config.applied")
		return len(applied) > 0 && applied[len(applied)-1].Data["revision"] == 2.0
	})
	expect(t, "nats.up", node.Status().NATS.Up, true)
}

func TestNATSThatRefusesThePasswordIsReportedWithoutShowingIt(t *testing.T) {
	t.Parallel()
	bus := harness.StartNATS(t, "authorization { user: gate, password: right }")
	node := harness.StartNode(t, fmt.Sprintf("nats: { url: \"nats://gate:s3cret@%s\" }\n", bus.Address)+allToEcho(t))
	harness.Eventually(t, "stderr gives the cause", func() bool {
		return strings.Contains(strings.ToLower(node.Stderr.String()), "authorization violation")
	})
	expect(t, "traffic", node.Get("/").Status, http.StatusOK)
	node.Stop()
	expectLacks(t, "stderr", node.Stderr.String(), "s3cret")
}

func TestEmbeddedNATSKeepsItsEventsOverARestart(t *testing.T) {
	t.Parallel()
	file := settingsFile(t, allToEcho(t))
	for range 2 {
		node := harness.NewNode(harness.StartFile(t, file))
		expect(t, "the state of NATS", node.Status().NATS, struct{ External, Up bool }{Up: true})
		node.Stop()
	}
	// The embedded server has no port, so another one reads its store.
	reader := harness.StartNATS(t, harness.JetStream(filepath.Join(filepath.Dir(file), "tidegate-data", "nats")))
	stored := reader.Replay("tidegate_state_events")
	starts := stored.Await(2, "node.started")
	expect(t, "each run is a source of its own", starts[0].Source != starts[1].Source, true)
	stored.Await(2, "node.stopping")
}

func TestEmbeddedNATSStoreTakesOneProcessAtATime(t *testing.T) {
	t.Parallel()
	first := harness.StartNode(t, allToEcho(t))
	code, _, stderr := runToExit(t, nil, "run", "-c", first.File)
	expect(t, "exit status of the second process", code, 1)
	expectContains(t, "its stderr", stderr, "data_dir", "in use")
	expect(t, "the first process", first.Get("/").Status, http.StatusOK)

	first.Kill()
	expect(t, "a process after a crash", harness.NewNode(harness.StartFile(t, first.File)).Get("/").Status, http.StatusOK)
}
