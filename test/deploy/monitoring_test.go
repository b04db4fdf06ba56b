package deploy

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const oneRoute = "routes: { all: { match: { prefix: / }, reply: { body: ok } } }\n"

func TestTheMonitoringListenerHasProbesAndMetricsAlone(t *testing.T) {
	address, certificate := harness.ReserveAddress(t), harness.NewCA(t).Issue("127.0.0.1")
	node := harness.StartNode(t, fmt.Sprintf(`
listen: 127.0.0.1:0
drain: { delay: 1h }
admin: { listen: 127.0.0.1:0, monitoring: %q, token: %s, hosts: [edge.example.com], tls: { cert: %q, key: %q } }
`, address, harness.AdminToken, certificate.CertFile, certificate.KeyFile)+oneRoute)
	monitor := harness.Link{Address: address}.Client(t)
	monitor.URL = "http://" + address
	for _, c := range []struct {
		path, host string
		want       int
	}{
		{"/healthz", "other.example.com", http.StatusOK},
		{"/readyz", "other.example.com", http.StatusOK},
		{"/metrics", address, http.StatusOK},
		{"/metrics", "edge.example.com", http.StatusOK},
		{"/metrics", "tidegate.edge.svc", http.StatusOK},
		{"/metrics", "other.example.com", http.StatusForbidden},
		{"/api/v1/status", address, http.StatusNotFound},
		{"/api/v1/openapi.json", address, http.StatusNotFound},
		{"/", address, http.StatusNotFound},
	} {
		if got := monitor.Get(c.path, "Host: "+c.host, "Authorization: Bearer "+harness.AdminToken); got.Status != c.want {
			t.Errorf("%s as %s: %d %s", c.path, c.host, got.Status, got.Body)
		}
	}

	node.Signal(syscall.SIGTERM)
	harness.Eventually(t, "the node is unready", func() bool { return monitor.Get("/readyz").Status == http.StatusServiceUnavailable })
	if got := node.Get("/"); got.Body != "ok" || monitor.Get("/healthz").Status != http.StatusOK {
		t.Errorf("a draining node should be alive and serving, and gave %v", got)
	}
	harness.Eventually(t, "that request is in the metrics", func() bool { return strings.Contains(monitor.Get("/metrics").Body, "tidegate_requests_total") })
}

func TestTheMonitoringListenerNeedsAPortOfItsOwn(t *testing.T) {
	taken := harness.Start(t, oneRoute).Address
	const shared = "another listener also uses"
	for _, c := range []struct{ verb, settings, want string }{
		{"check", "admin: { monitoring: ':8080' }", shared},
		{"check", "admin: { monitoring: ':9901' }", shared},
		{"check", "admin: { monitoring: ':8081' }\nrls: {}", shared},
		{"run", "listen: 127.0.0.1:0\nadmin: { listen: 127.0.0.1:0, monitoring: '" + taken + "' }", "admin.monitoring: listen tcp"},
	} {
		file := save(t, filepath.Join(t.TempDir(), "tidegate.yaml"), c.settings+"\n"+oneRoute)
		p := harness.Spawn(t, harness.Command(t, nil, c.verb, "-c", file))
		if code := p.Wait(); code != 1 || !strings.Contains(p.Stderr.String(), c.want) {
			t.Errorf("%s gave status %d: %s", c.settings, code, &p.Stderr)
		}
	}
}
