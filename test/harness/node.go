package harness

import (
	"encoding/json"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
)

// Node is a gateway with a client of its own. Its methods fail the test, so all but Try belong on the test's
// goroutine. Headers are given as "Name: value".
type Node struct {
	*Gateway
	client *http.Client
}

// StartNode runs a gateway as Start does.
func StartNode(t testing.TB, settings string, env ...string) *Node {
	t.Helper()
	return NewNode(Start(t, settings, env...))
}

// NewNode gives a running gateway a client.
func NewNode(g *Gateway) *Node {
	n := &Node{Gateway: g, client: &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: 64}, Timeout: Patience}}
	g.t.Cleanup(n.client.CloseIdleConnections)
	return n
}

// Reply is a whole response.
type Reply struct {
	Status int
	Header http.Header
	Body   string
	// Proto is as in "HTTP/2.0".
	Proto string
}

// RequestID returns the id that the gateway gave the request.
func (r Reply) RequestID() string { return r.Header.Get("X-Request-Id") }

// Decode reads the body as JSON.
func (r Reply) Decode(t testing.TB, into any) {
	t.Helper()
	if err := json.Unmarshal([]byte(r.Body), into); err != nil {
		t.Fatalf("reply %d %q: %v", r.Status, r.Body, err)
	}
}

// Try sends a request to the public listener.
func (n *Node) Try(method, target, body string, headers ...string) (Reply, error) {
	return n.send(method, n.Address+target, body, headers)
}

// Send is Try for a request that must get a reply.
func (n *Node) Send(method, target, body string, headers ...string) Reply {
	n.t.Helper()
	return n.must(n.Try(method, target, body, headers...))
}

// Get sends a GET to the public listener.
func (n *Node) Get(target string, headers ...string) Reply {
	n.t.Helper()
	return n.Send(http.MethodGet, target, "", headers...)
}

// Statuses sends a GET so many times, and returns the statuses as in "200 200 429".
func (n *Node) Statuses(times int, target string, headers ...string) string {
	n.t.Helper()
	statuses := make([]string, times)
	for i := range statuses {
		statuses[i] = strconv.Itoa(n.Get(target, headers...).Status)
	}
	return strings.Join(statuses, " ")
}

// Admin sends a GET to the admin listener.
func (n *Node) Admin(target string, headers ...string) Reply {
	n.t.Helper()
	return n.must(n.send(http.MethodGet, n.AdminAddress+target, "", headers))
}

func (n *Node) must(reply Reply, err error) Reply {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
	return reply
}

func (n *Node) send(method, address, body string, headers []string) (Reply, error) {
	return exchange(n.t.Context(), n.client, method, "http://"+address, body, headers)
}

// NodeStatus is the part of /api/v1/status that tests read.
type NodeStatus struct {
	ID, Version, Fleet string
	Ready              bool
	Problems           []string
	Routes             int
	InFlight           int `json:"in_flight"`
	Config             struct {
		File, Error string
		Revision    int
	}
	Redis, NATS struct{ External, Up bool }
	Connections struct{ Open, Max int }
	Dropped     map[string]int
	Upstreams   []struct {
		Name string
		Shed struct {
			Limit      int
			BaselineMS float64 `json:"baseline_ms"`
		}
		Releases []struct {
			Name, Breaker string
			Share         float64
			Endpoints     []string
			Addresses     []struct{ Condition string }
		}
	}
}

// Status returns what the node says about itself.
func (n *Node) Status() (status NodeStatus) {
	n.t.Helper()
	reply := n.Admin("/api/v1/status", "Authorization: Bearer "+AdminToken)
	if reply.Status != http.StatusOK {
		n.t.Fatalf("status: %d %s", reply.Status, reply.Body)
	}
	reply.Decode(n.t, &status)
	return status
}

// AwaitIdle waits until every request has been reported, which is a little after its caller has the reply.
func (n *Node) AwaitIdle() {
	n.t.Helper()
	Eventually(n.t, "no request is in flight", func() bool { return n.Status().InFlight == 0 })
}

// Metrics returns each series' value by its name and labels, as /metrics writes them.
func (n *Node) Metrics() map[string]float64 {
	n.t.Helper()
	values := map[string]float64{}
	for line := range strings.Lines(n.Admin("/metrics").Body) {
		if strings.HasPrefix(line, "#") {
			continue
		}
		gap := strings.LastIndexByte(line, ' ')
		value, err := strconv.ParseFloat(strings.TrimSpace(line[gap+1:]), 64)
		if err != nil {
			n.t.Fatalf("metrics line %q: %v", line, err)
		}
		values[line[:gap]] = value
	}
	return values
}

// AwaitStderr waits until the node has said something.
func (n *Node) AwaitStderr(text string) {
	n.t.Helper()
	Eventually(n.t, "stderr has "+strconv.Quote(text), func() bool { return strings.Contains(n.Stderr.String(), text) })
}

// AwaitStdout waits until the access log has some text.
func (n *Node) AwaitStdout(text string) {
	n.t.Helper()
	Eventually(n.t, "stdout has "+strconv.Quote(text), func() bool { return strings.Contains(n.Stdout.String(), text) })
}

// Replace renames a file with that content over the settings file.
func (n *Node) Replace(content []byte) {
	n.t.Helper()
	if err := os.WriteFile(n.File+".next", content, 0o600); err != nil {
		n.t.Fatal(err)
	}
	if err := os.Rename(n.File+".next", n.File); err != nil {
		n.t.Fatal(err)
	}
}

// Reload replaces the settings with different ones, and waits until they serve.
func (n *Node) Reload(settings string) {
	n.t.Helper()
	before := n.Status().Config.Revision
	n.Replace(Settings(settings))
	n.AwaitRevision(before + 1)
}

// AwaitRevision waits until that revision, or a later one, serves.
func (n *Node) AwaitRevision(revision int) {
	n.t.Helper()
	Eventually(n.t, "revision "+strconv.Itoa(revision)+" serves", func() bool { return n.Status().Config.Revision >= revision })
}

// AwaitApplied waits until the node has applied settings so many times, whether or not they had changed.
func (n *Node) AwaitApplied(times int) {
	n.t.Helper()
	Eventually(n.t, "the settings are applied", func() bool { return strings.Count(n.Stderr.String(), "msg=config.applied") >= times })
}

// HangUp closes the client's idle connections.
func (n *Node) HangUp() { n.client.CloseIdleConnections() }

// Stop sends SIGTERM and expects a clean exit. All that the node had queued has then been delivered.
func (n *Node) Stop() {
	n.t.Helper()
	n.HangUp()
	n.Signal(syscall.SIGTERM)
	if code := n.Wait(); code != 0 {
		n.t.Fatalf("exit status %d after SIGTERM", code)
	}
}
