package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestAFullNodeRefusesLowPrioritiesFirst(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	routes := fmt.Sprintf(`
upstreams: { app: { endpoints: [%s] } }
routes:
  search: { match: { prefix: /search }, upstream: app, priority: low }
  checkout: { match: { prefix: /checkout }, upstream: app, priority: critical }
`, app.URL)
	node := harness.StartNode(t, "protect: { in_flight: 2 }"+routes)
	search := sendAside(t, node, "/search/hold", "")
	app.AwaitRequests(t, 1)
	refused := node.Get("/search")
	expect(t, "a second search", refused.Status, http.StatusServiceUnavailable)
	expectFields(t, "its record", node.Logged(t, refused.RequestID()), map[string]any{"reason": "overloaded", "rule": "protect"})

	checkout := sendAside(t, node, "/checkout/hold", "")
	app.AwaitRequests(t, 2)
	harness.Eventually(t, "the metrics say why it refuses", func() bool {
		expect(t, "a second checkout", node.Get("/checkout").Status, http.StatusServiceUnavailable)
		return node.Metrics()[`tidegate_protect_acting{why="in_flight"}`] == 1
	})
	node.AwaitStderr("protect.changed")
	expect(t, "the admin listener", node.Admin("/healthz").Status, http.StatusOK)

	node.Reload("protect: off" + routes)
	expect(t, "a search once it is off", node.Get("/search").Status, http.StatusOK)
	app.Release()
	expect(t, "the first search", search().Status, http.StatusOK)
	expect(t, "the first checkout", checkout().Status, http.StatusOK)
}

func TestImportPrintsSettingsAndListsWhatItLeftOut(t *testing.T) {
	t.Parallel()
	rules, settings := filepath.Join(t.TempDir(), "flow.json"), filepath.Join(t.TempDir(), "tidegate.yaml")
	must(t, os.WriteFile(rules, []byte(`[{"resource": "GET:/orders", "count": 2}, {"resource": "/search", "count": 5, "limitApp": "shop"}]`), 0o600))
	code, stdout, stderr := runToExit(t, nil, "import", "sentinel", rules, "--upstream", "http://127.0.0.1:9000")
	expect(t, "the exit status", code, 0)
	expectContains(t, "stderr", stderr, `rule 2 ("/search"): it is for the origin "shop"`)
	must(t, os.WriteFile(settings, []byte(stdout), 0o600))
	_, checked, _ := runToExit(t, nil, "check", "-c", settings)
	expectContains(t, "the check", checked, "ok (routes: 2, upstreams: 1, limits: 1)")
}
