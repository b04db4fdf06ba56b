package e2e

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const adminBearer = "Authorization: Bearer " + harness.AdminToken

func TestProbesAndMetricsAreOpenAndTheAPIIsNot(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, allToEcho(t))
	for _, target := range []string{"/healthz", "/readyz", "/metrics"} {
		expect(t, target, node.Admin(target).Status, http.StatusOK)
		expect(t, target+" on the public listener", node.Get(target).Echo(t).Target, target)
	}
	for _, target := range []string{"/api/v1/status", "/api/v1/openapi.json", "/api/v1/unknown", "/%61pi/v1/status"} {
		for _, header := range []string{"Accept: */*", "Authorization: Bearer ", adminBearer + "x", "Authorization: Basic " + harness.AdminToken} {
			reply := node.Admin(target, header)
			expectRefusal(t, reply, http.StatusUnauthorized, "unauthenticated", "admin.token")
			expectContains(t, "WWW-Authenticate", reply.Header.Get("WWW-Authenticate"), "Bearer")
		}
	}
	expectRefusal(t, node.Admin("/api/v1/unknown", adminBearer), http.StatusNotFound, "no_route", "")
}

func TestStatusDescribesTheNodeAndOpenAPIDescribesStatus(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := harness.StartNode(t, allTo(app.URL))
	status := node.Status()
	if len(status.Upstreams) != 1 || len(status.Upstreams[0].Releases) != 1 {
		t.Fatalf("upstreams: %+v, want one with one release", status.Upstreams)
	}
	expect(t, "the node", [5]any{status.Ready, status.Fleet, status.Routes, status.Config.Revision, status.Config.File}, [5]any{true, "tidegate", 1, 1, node.File})
	expect(t, "the endpoints", strings.Join(status.Upstreams[0].Releases[0].Endpoints, " "), app.URL)
	expectFields(t, "dropped", status.Dropped, map[string]any{"access_log": 0, "events": 0, "spans": 0, "node_log": 0})

	var document struct {
		OpenAPI    string
		Paths      map[string]any
		Components struct {
			Schemas map[string]struct{ Properties map[string]any }
		}
	}
	node.Admin("/api/v1/openapi.json", adminBearer).Decode(t, &document)
	expect(t, "it is OpenAPI 3 and has /status", strings.HasPrefix(document.OpenAPI, "3.") && document.Paths["/status"] != nil, true)
	var fields map[string]any
	reply := node.Admin("/api/v1/status", adminBearer)
	reply.Decode(t, &fields)
	for name := range fields {
		expect(t, name+" is documented", document.Components.Schemas["StatusNode"].Properties[name] != nil, true)
	}
	expectLacks(t, "the status", reply.Body, harness.AdminToken)
}

func TestAdminTokenFollowsTheFileAndTheEnvironment(t *testing.T) {
	t.Parallel()
	routes := allToEcho(t)
	node := harness.StartNode(t, routes, "NEXT_TOKEN=s3cret\n")
	node.Replace([]byte("listen: 127.0.0.1:0\nadmin: { listen: 127.0.0.1:0, token: \"${NEXT_TOKEN}\" }\n" + routes))
	node.AwaitStderr("msg=config.applied author=file revision=2")
	expect(t, "the new token", node.Admin("/api/v1/status", "Authorization: bearer s3cret").Status, http.StatusOK)
	expect(t, "the old token", node.Admin("/api/v1/status", adminBearer).Status, http.StatusUnauthorized)
	expectLacks(t, "stderr", node.Stderr.String(), "s3cret")
}

func TestGeneratedAdminTokenIsPrivateAndKept(t *testing.T) {
	t.Parallel()
	file := settingsFile(t, "listen: 127.0.0.1:0\nadmin: { listen: 127.0.0.1:0 }\ndata_dir: state\n"+allToEcho(t))
	node := harness.NewNode(harness.StartFile(t, file))
	tokenFile := filepath.Join(filepath.Dir(file), "state", "admin-token")
	info, err := os.Stat(tokenFile)
	must(t, err)
	expect(t, "the file's mode", info.Mode().Perm(), 0o600)
	stored, err := os.ReadFile(tokenFile)
	must(t, err)
	token := strings.TrimSpace(string(stored))
	expect(t, "the token is long", len(token) >= 26, true)
	expect(t, "no token", node.Admin("/api/v1/status", "Authorization: Bearer ").Status, http.StatusUnauthorized)
	node.Stop()
	expectContains(t, "stderr", node.Stderr.String(), tokenFile)
	expectLacks(t, "stderr", node.Stderr.String(), token)

	node = harness.NewNode(harness.StartFile(t, file))
	expect(t, "the token after a restart", node.Admin("/api/v1/status", "Authorization: Bearer "+token).Status, http.StatusOK)
}
