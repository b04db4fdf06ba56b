package harness

import (
	"net/http"
	"slices"
	"strings"
)

// TryCall sends a request to the admin API, with AdminToken unless the headers have another. The target follows
// /api/v1.
func (n *Node) TryCall(method, target, body string, headers ...string) (Reply, error) {
	if !slices.ContainsFunc(headers, func(h string) bool { return strings.HasPrefix(h, "Authorization:") }) {
		headers = append(headers, "Authorization: Bearer "+AdminToken)
	}
	return n.send(method, n.AdminAddress+"/api/v1"+target, body, headers)
}

// Call is TryCall for a request that must get a reply.
func (n *Node) Call(method, target, body string, headers ...string) Reply {
	n.t.Helper()
	return n.must(n.TryCall(method, target, body, headers...))
}

// Config returns the settings as the API gives them, and the If-Match header with which to write over them.
func (n *Node) Config() (document, ifMatch string) {
	n.t.Helper()
	reply := n.Call(http.MethodGet, "/config", "")
	if reply.Status != http.StatusOK {
		n.t.Fatalf("config: %d %s", reply.Status, reply.Body)
	}
	return reply.Body, "If-Match: " + reply.Header.Get("ETag")
}

// Run runs a command against the node, as on its machine, and waits for its end.
func (n *Node) Run(args ...string) (code int, stdout, stderr string) {
	n.t.Helper()
	p := Spawn(n.t, Command(n.t, nil, append(args, "-c", n.File)...))
	return p.Wait(), p.Stdout.String(), p.Stderr.String()
}
