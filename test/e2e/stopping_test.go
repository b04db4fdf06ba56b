package e2e

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func beginStopping(node *harness.Node) {
	node.Signal(syscall.SIGTERM)
	node.AwaitStderr("node.stopping")
}

func awaitPortClosed(t *testing.T, address string) {
	t.Helper()
	harness.Eventually(t, "the port closes", func() bool {
		conn, err := harness.Link{Address: address}.Dial(t.Context())
		if err == nil {
			_ = conn.Close()
		}
		return errors.Is(err, syscall.ECONNREFUSED)
	})
}

func TestStoppingNodeIsUnreadyAndServesThroughTheDelay(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, listenOn(listenerWith("ready_path: /ready"))+"drain: { delay: 1h }\n"+allToEcho(t))
	link := harness.Link{Address: node.Address}
	old := link.Open(t)
	expect(t, "ready_path before", old.Get("/ready").Status, http.StatusOK)

	beginStopping(node)
	expect(t, "ready_path", node.Get("/ready").Status, http.StatusServiceUnavailable)
	expect(t, "/readyz", node.Admin("/readyz").Status, http.StatusServiceUnavailable)
	for _, wire := range []*harness.Wire{old, link.Open(t)} {
		reply := wire.Get("/")
		expect(t, "status and Connection", [2]any{reply.Status, reply.Header.Get("Connection")}, [2]any{http.StatusOK, "close"})
	}
	tunnel := link.Open(t)
	expectFields(t, "a new tunnel's handshake", tunnel.Upgrade().Header, map[string]any{"Connection": "[Upgrade]"})
	tunnel.ExpectEcho()
}

func TestDrainFinishesAllThatWasAccepted(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := startOnEveryLink(t, "connections: { header_timeout: 1h }\ndrain: { deadline: 1h }\n"+allTo(app.URL))
	var streams []io.Reader
	for _, link := range node.all() {
		streams = append(streams, link.Client(t).Begin("/stream"))
	}
	const post = "POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\norder"
	unsent := map[*harness.Wire]string{}
	var tunnels []*harness.Wire
	for _, link := range node.onlyHTTP1() {
		for _, sent := range []int{0, 20, len(post) - 2} {
			unsent[link.Open(t).Send(post[:sent])] = post[sent:]
		}
		tunnel := link.Open(t)
		tunnel.Upgrade()
		tunnels = append(tunnels, tunnel)
	}
	idle := node.http1.Open(t)
	idle.Get("/")

	beginStopping(node.Node)
	awaitPortClosed(t, node.Addresses[0])
	awaitPortClosed(t, node.Addresses[1])
	for wire, rest := range unsent {
		expect(t, "the body", wire.Send(rest).Reply().Echo(t).Body, "order")
	}
	expect(t, "what an idle connection is told", idle.Rest(), "")
	app.Release()
	for _, stream := range streams {
		expectBothEvents(t, stream)
	}
	for _, tunnel := range tunnels {
		tunnel.ExpectEcho()
		must(t, tunnel.Close())
	}
	expect(t, "exit status", node.Wait(), 0)
	expectLacks(t, "the access log", node.Stdout.String(), "shutting_down")
}

func TestDrainWaitsForANewConnectionsFirstRequest(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "connections: { header_timeout: 1h }\ndrain: { deadline: 1h }\n"+allToEcho(t))
	late := harness.Link{Address: node.Address}.Open(t)
	beginStopping(node)
	awaitPortClosed(t, node.Address)
	// There is nothing to wait for: this is how late the request is.
	time.Sleep(time.Second)
	expect(t, "status", late.Get("/").Status, http.StatusOK)
	expect(t, "exit status", node.Wait(), 0)
}

func TestCallersWhoKeepSendingLoseNoAcceptedRequest(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := startOnEveryLink(t, "drain: { delay: 300ms }\n"+allTo(app.URL))
	var answered atomic.Int64
	var callers sync.WaitGroup
	for name, link := range node.all() {
		for _, connection := range []string{"keep-alive", "close"} {
			client := link.Client(t)
			callers.Go(func() {
				reply, err := client.Try(http.MethodPost, "/", "order")
				for ; err == nil; reply, err = client.Try(http.MethodPost, "/", "order", "Connection: "+connection) {
					expect(t, "status over "+name, reply.Status, http.StatusOK)
					answered.Add(1)
				}
				// A connection that the system completes just as the port closes is reset, and was never accepted.
				if _, again := link.Dial(t.Context()); !errors.Is(again, syscall.ECONNREFUSED) {
					t.Errorf("over %s, with the port open: %v", name, err)
				}
			})
		}
	}
	app.AwaitRequests(t, 50)
	node.Signal(syscall.SIGTERM)
	callers.Wait()
	expect(t, "exit status", node.Wait(), 0)
	expect(t, "requests that reached the upstream", app.Requests.Load(), answered.Load())
	expect(t, "requests logged", int64(strings.Count(node.Stdout.String(), "\n")), answered.Load())
}

// beginEndlessUpload sends a POST whose body never comes, and returns a function that waits for the reply.
func beginEndlessUpload(t *testing.T, client *harness.Client) func() harness.Reply {
	body, _ := io.Pipe()
	var reply harness.Reply
	done := make(chan error, 1)
	go func() {
		var err error
		reply, err = harness.ReadReply(client.HTTP.Post(client.URL, "text/plain", body)) //nolint:bodyclose // ReadReply does
		done <- err
	}()
	return func() harness.Reply {
		t.Helper()
		must(t, <-done)
		return reply
	}
}

func TestDeadlineCutsOffTheRestAndThenSpansAndNATSEventsAreFlushed(t *testing.T) {
	t.Parallel()
	app, collector, server := harness.StartUpstream(t, "app"), harness.StartCollector(t), harness.StartNATS(t)
	events := server.Subscribe("tidegate.events.>")
	settings := "drain: { deadline: 300ms }\n" + natsAt(server) + tracingTo(collector.URL) + allTo(app.URL)
	node := startOnEveryLink(t, settings, "OTEL_BSP_SCHEDULE_DELAY=3600000", "OTEL_TRACES_SAMPLER=always_on")
	events.Await(1, "node.started")
	var streams []io.Reader
	for _, link := range node.all() {
		streams = append(streams, link.Client(t).Begin("/stream"))
	}
	var tunnels, waiting []*harness.Wire
	for _, link := range node.onlyHTTP1() {
		tunnel := link.Open(t)
		tunnel.Upgrade()
		tunnels = append(tunnels, tunnel)
		waiting = append(waiting,
			link.Open(t).Send("GET /hold HTTP/1.1\r\nHost: a\r\n\r\n"),
			link.Open(t).Send("POST / HTTP/1.1\r\nHost: a\r\nContent-Length: 5\r\n\r\nor"))
	}
	var uploads []func() harness.Reply
	for _, link := range []harness.Link{node.h2c, node.h2} {
		uploads = append(uploads, beginEndlessUpload(t, link.Client(t)))
	}
	open := len(streams) + len(tunnels) + len(waiting) + len(uploads)
	harness.Eventually(t, "all are in flight", func() bool { return node.Status().InFlight == open })

	node.Signal(syscall.SIGTERM)
	for _, wire := range waiting {
		expectRefusal(t, wire.Reply(), http.StatusServiceUnavailable, "shutting_down", "all")
	}
	for _, reply := range uploads {
		expectRefusal(t, reply(), http.StatusServiceUnavailable, "shutting_down", "all")
	}
	for _, tunnel := range tunnels {
		expect(t, "the end of a tunnel", tunnel.Rest(), "")
	}
	for _, stream := range streams {
		_, err := io.ReadAll(stream)
		expect(t, "a cut stream looks cut", err != nil, true)
	}
	expect(t, "exit status", node.Wait(), 0)
	expect(t, "requests logged as cut off", strings.Count(node.Stdout.String(), `"reason":"shutting_down","rule":"all"`), open)
	var served int
	for _, span := range collector.Spans() {
		if span.Kind == "SERVER" {
			served++
		}
	}
	expect(t, "spans of requests", served, open)
	events.Await(1, "node.stopping")
}

func TestCallerWhoStoppedReadingIsCutOffAndLogged(t *testing.T) {
	t.Parallel()
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = io.Copy(w, endlessBytes{}) }))
	t.Cleanup(source.Close)
	node := startOnEveryLink(t, "drain: { deadline: 1s }\n"+allTo(source.URL))
	for _, link := range node.all() {
		link.Client(t).Begin("/")
	}
	node.Stop()
	expect(t, "requests logged", strings.Count(node.Stdout.String(), `"rule":"all"`), len(node.all()))
	expectLacks(t, "the access log", node.Stdout.String(), "client_left")
}

func TestAccessLogFileIsReopenedOnSIGUSR1(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "access_log: access.log\n"+allToEcho(t))
	file, before := filepath.Join(filepath.Dir(node.File), "access.log"), node.Get("/")
	awaitLoggedIn(t, file, before)
	must(t, os.Rename(file, file+".1"))
	node.Signal(syscall.SIGUSR1)
	harness.Eventually(t, "requests are logged in a new file", func() bool {
		node.Get("/")
		content, _ := os.ReadFile(file)
		return len(content) > 0
	})
	awaitLoggedIn(t, file+".1", before)
	expect(t, "the revision", node.Status().Config.Revision, 1)
}
