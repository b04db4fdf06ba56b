package e2e

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// The bounds are for the race detector's build, whose pools drop a quarter of what they are given. It runs alone, so that what
// the node does each second adds little.
func TestARequestAllocatesLittleWithRedisAndNATS(t *testing.T) {
	const key, requests = "allocations-0123456789abcdef0123456789abcdef", 1500
	node := harness.StartNode(t, fmt.Sprintf(`access_log: off
protect: off
redis: { url: %s }
nats: { url: %s }
consumers: { acme: { keys: [%s] } }
limits:
  local: { key: ip, rate: 1000000/s }
  global: { scope: global, key: consumer, rate: 1000000/s }
  spent: { key: ip, rate: 1/30m }
upstreams:
  plain: { endpoints: [%s] }
  split:
    releases: { stable: { endpoints: [%[4]s] }, next: { endpoints: [%[4]s] } }
    canary: { baseline: stable, weights: { stable: 90, next: 10 }, sticky: consumer }
    shed: adaptive
    breaker: {}
routes:
  plain: { match: { prefix: /plain }, upstream: plain }
  chain: { match: { prefix: /chain }, upstream: split, auth: api_key, limits: [local, global] }
  refused: { match: { prefix: /refused }, upstream: plain, limits: [spent] }
`, harness.StartRedis(t).Address, harness.StartNATS(t, harness.JetStream(t.TempDir())).Address, key, harness.StartUpstream(t, "app").URL))
	allocations := func() float64 { return node.Metrics()["go_memstats_mallocs_total"] }
	for _, c := range []struct {
		path   string
		status int
		most   float64
	}{{"/plain", http.StatusOK, 32}, {"/chain", http.StatusOK, 50}, {"/refused", http.StatusTooManyRequests, 31}} {
		wire := harness.Link{Address: node.Address}.Open(t)
		send := func() int { return wire.Get(c.path, "X-Api-Key: "+key).Status }
		send()
		// Work in the background only adds, so the least of a few counts is the truest.
		least := float64(requests)
		for round := 0; round < 5 && least > c.most; round++ {
			before := allocations()
			for range requests {
				if status := send(); status != c.status {
					t.Fatalf("%s: status %d", c.path, status)
				}
			}
			least = min(least, (allocations()-before)/requests)
		}
		if t.Logf("%s: %.1f allocations", c.path, least); least < 1 || least > c.most {
			t.Errorf("%s: want from 1 to %v", c.path, c.most)
		}
	}
}
