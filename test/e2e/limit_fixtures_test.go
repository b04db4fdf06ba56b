package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// limitRoutes returns settings with those limits, each given as "NAME: { … }" and alone on the route at /NAME. More
// routes may follow. MONTH stands for a period that does not end within the test.
func limitRoutes(app *harness.Upstream, limits ...string) string {
	routes := "routes:\n"
	for _, limit := range limits {
		name, _, _ := strings.Cut(limit, ":")
		routes += limitRoute(name, name)
	}
	return fmt.Sprintf("limits:\n  %s\nupstreams: { app: { endpoints: [%s] } }\n%s", strings.ReplaceAll(strings.Join(limits, "\n  "), "MONTH", distantMonth()), app.URL, routes)
}

// distantMonth returns the keys of a period that does not end within the test.
func distantMonth() string {
	if hour := time.Now().UTC().Hour(); hour < 3 || hour > 20 {
		return "per: month, zone: Asia/Tokyo"
	}
	return "per: month, zone: UTC"
}

func limitRoute(name, limits string) string {
	return fmt.Sprintf("  %[1]s: { match: { prefix: /%[1]s }, upstream: app, limits: [%[2]s] }\n", name, limits)
}

// limitUsed returns what a key has used, for each of its counters, as in "3" or "3 0".
func limitUsed(t *testing.T, node *harness.Node, limit, key string) string {
	t.Helper()
	reply := node.Call(http.MethodGet, "/limits/"+limit+"/usage?key="+key, "")
	expect(t, "the status of "+reply.Body, reply.Status, http.StatusOK)
	var usage struct{ Counters []struct{ Used int } }
	reply.Decode(t, &usage)
	var used []string
	for _, counter := range usage.Counters {
		used = append(used, fmt.Sprint(counter.Used))
	}
	return strings.Join(used, " ")
}

func awaitLimitUsed(t *testing.T, node *harness.Node, limit, key, want string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("the use of %s by %q is %s", limit, key, want), func() bool { return limitUsed(t, node, limit, key) == want })
}

func awaitLimitStatus(t *testing.T, node *harness.Node, status int, target string, headers ...string) {
	t.Helper()
	harness.Eventually(t, fmt.Sprintf("%s gets %d", target, status), func() bool { return node.Get(target, headers...).Status == status })
}

// refuseRedisWrites begins an outage that loses no keys and needs no timeout, and returns what ends it.
func refuseRedisWrites(redis *harness.Redis) (end func()) {
	redis.Do("CONFIG", "SET", "maxmemory", "1")
	return func() { redis.Do("CONFIG", "SET", "maxmemory", "0") }
}
