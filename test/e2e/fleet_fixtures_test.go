package e2e

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// fleetRig is a NATS and an upstream for the nodes of a fleet.
type fleetRig struct {
	t          *testing.T
	bus        *harness.NATS
	store, app string
}

func newFleetRig(t *testing.T, serverSettings ...string) *fleetRig {
	t.Helper()
	store := t.TempDir()
	return &fleetRig{t: t, store: store, bus: harness.StartNATS(t, append(serverSettings, harness.JetStream(store))...), app: harness.StartUpstream(t, "app").URL}
}

// joining returns the settings of a node that has no routes of its own.
func (r *fleetRig) joining() string { return "source: nats\n" + natsAt(r.bus) }

// seeding returns the settings of a node whose file has one route.
func (r *fleetRig) seeding(route string) string { return r.joining() + fleetDocument(r.app, route) }

// restartNATS stops the server, lets its store be changed, and starts it again.
func (r *fleetRig) restartNATS(change func()) {
	r.t.Helper()
	r.bus.Kill()
	change()
	r.bus.Start()
}

func (r *fleetRig) emptyStore() { must(r.t, os.RemoveAll(r.store)) }

// fleetDocument has one route, which is at the path of its name, as all routes of these tests are.
func fleetDocument(app, route string) string {
	return fmt.Sprintf("upstreams: { app: { endpoints: [%s] } }\nroutes:\n  %s: %s\n", app, route, fleetRoute(route))
}

func fleetRoute(name string) string { return "{ match: { prefix: /" + name + " }, upstream: app }" }

func startFleetAtOnce(t *testing.T, settings ...string) (nodes []*harness.Node) {
	t.Helper()
	var files []string
	var processes []*harness.Process
	for i, text := range settings {
		files = append(files, settingsFile(t, text))
		processes = append(processes, harness.Spawn(t, harness.Command(t, nil, "run", "-c", files[i])))
	}
	for i, p := range processes {
		nodes = append(nodes, harness.NewNode(harness.Await(t, p, files[i])))
	}
	return nodes
}

// reviveNode kills a node, if it is running, and starts another on its files.
func reviveNode(t *testing.T, node *harness.Node) *harness.Node {
	t.Helper()
	node.Kill()
	return harness.NewNode(harness.StartFile(t, node.File))
}

func putFleetRoute(node *harness.Node, name, ifMatch string) (harness.Reply, error) {
	return node.TryCall(http.MethodPut, "/config/routes/"+name, fleetRoute(name), ifMatch)
}

// addFleetRoute tries again while NATS is not ready.
func addFleetRoute(t *testing.T, node *harness.Node, name string) {
	t.Helper()
	var reply harness.Reply
	harness.Eventually(t, "the route "+name+" is written", func() bool {
		reply = node.Call(http.MethodPut, "/config/routes/"+name, fleetRoute(name), "If-Match: *")
		return reply.Status != http.StatusServiceUnavailable
	})
	if reply.Status != http.StatusOK {
		t.Fatalf("adding the route %s: %d %s", name, reply.Status, reply.Body)
	}
}

func awaitFleetRoute(t *testing.T, name string, status int, nodes ...*harness.Node) {
	t.Helper()
	for i, node := range nodes {
		harness.Eventually(t, fmt.Sprintf("node %d answers /%s with %d", i, name, status), func() bool { return node.Get("/"+name).Status == status })
	}
}

// expectOneOfRivalEditsWins has each node add a route to the same revision, and returns the winner's.
func expectOneOfRivalEditsWins(t *testing.T, prefix string, nodes ...*harness.Node) string {
	t.Helper()
	_, ifMatch := nodes[0].Config()
	statuses := make([]int, len(nodes))
	var editing sync.WaitGroup
	for i, node := range nodes {
		editing.Go(func() {
			reply, _ := putFleetRoute(node, fmt.Sprint(prefix, i), ifMatch)
			statuses[i] = reply.Status
		})
	}
	editing.Wait()
	winner := slices.Index(statuses, http.StatusOK)
	if want := append([]int{http.StatusOK}, slices.Repeat([]int{http.StatusPreconditionFailed}, len(nodes)-1)...); !slices.Equal(slices.Sorted(slices.Values(statuses)), want) {
		t.Fatalf("rival edits got %v", statuses)
	}
	awaitFleetRoute(t, fmt.Sprint(prefix, winner), http.StatusOK, nodes...)
	document, _ := nodes[0].Config()
	expect(t, "rivals in the settings", strings.Count(document, "/"+prefix), 1)
	return fmt.Sprint(prefix, winner)
}

type fleetMember struct {
	ID, Version   string
	Ready, Silent bool
	Problems      []string
	Redis, NATS   struct{ External, Up bool }
	Config        struct {
		Revision, Saved int
		Error           string
	}
}

func fleetMembers(t *testing.T, node *harness.Node) []fleetMember {
	t.Helper()
	var fleet struct{ Nodes []fleetMember }
	node.Call(http.MethodGet, "/nodes", "").Decode(t, &fleet)
	return fleet.Nodes
}

// awaitFleetMembers waits until a node knows of so many that fit.
func awaitFleetMembers(t *testing.T, node *harness.Node, count int, what string, fits func(fleetMember) bool) (members []fleetMember) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%d nodes %s", count, what), func() bool {
		members = slices.DeleteFunc(fleetMembers(t, node), func(m fleetMember) bool { return !fits(m) })
		return len(members) == count
	})
	return members
}

func awaitWholeFleet(t *testing.T, nodes ...*harness.Node) {
	t.Helper()
	for _, node := range nodes {
		awaitFleetMembers(t, node, len(nodes), "are heard", func(m fleetMember) bool { return !m.Silent })
	}
}

// fleetHistory returns the numbers of the revisions that are kept, the latest first.
func fleetHistory(t *testing.T, node *harness.Node) (numbers []int) {
	t.Helper()
	var trail struct{ Changes []struct{ Revision int } }
	harness.Eventually(t, "the history can be read", func() bool {
		reply := node.Call(http.MethodGet, "/history?limit=1000", "")
		reply.Decode(t, &trail)
		return reply.Status == http.StatusOK
	})
	for _, change := range trail.Changes {
		numbers = append(numbers, change.Revision)
	}
	return numbers
}
