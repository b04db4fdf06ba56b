package harness

import (
	"net/http"
	"os"
	"path/filepath"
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

// MustRun is Run for a command that must succeed. It returns the standard output.
func (n *Node) MustRun(args ...string) string {
	n.t.Helper()
	code, stdout, stderr := n.Run(args...)
	if code != 0 {
		n.t.Fatalf("tidegate %q: exit status %d: %s", args, code, stderr)
	}
	return stdout
}

// Written is the reply to a write.
type Written struct {
	Revision            int
	ETag, Summary, Diff string
	Changed             bool
	Resets              []struct{ Kind, Name, Why string }
	Kept                []string
}

// Write makes a write that must succeed, over whichever settings are latest.
func (n *Node) Write(method, target, body string, headers ...string) (written Written) {
	n.t.Helper()
	reply := n.Call(method, target, body, append(headers, "If-Match: *")...)
	if reply.Status != http.StatusOK {
		n.t.Fatalf("%s %s: %d %s", method, target, reply.Status, reply.Body)
	}
	reply.Decode(n.t, &written)
	return written
}

// OnDisk returns the content of the settings file.
func (n *Node) OnDisk() string {
	n.t.Helper()
	content, err := os.ReadFile(n.File)
	if err != nil {
		n.t.Fatal(err)
	}
	return string(content)
}

// DataDir returns the node's `data_dir`, if its settings leave that out.
func (n *Node) DataDir() string { return filepath.Join(filepath.Dir(n.File), "tidegate-data") }
