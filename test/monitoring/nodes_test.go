//go:build monitoring

package monitoring

import (
	"fmt"
	"net/http"
	"regexp"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// startDemo returns the address of its admin listener.
func startDemo(t *testing.T) string {
	t.Helper()
	demo := harness.Spawn(t, harness.Command(t, []string{"TMPDIR=" + t.TempDir()}, "demo"))
	announced := regexp.MustCompile(`admin +http://(\S+)\n`)
	harness.Eventually(t, "the demo gives its addresses", func() bool { return announced.MatchString(demo.Stdout.String()) })
	return announced.FindStringSubmatch(demo.Stdout.String())[1]
}

// startTroubledNode has what the demo lacks, or comes to only late in its story, and all of it goes wrong.
func startTroubledNode(t *testing.T) *harness.Node {
	t.Helper()
	provider, certificate := harness.StartProvider(t), harness.NewCA(t).Issue("shop.test")
	provider.Follow("sk-revoked", harness.Script{Status: http.StatusUnauthorized, Body: `{"error":{"code":"invalid_api_key"}}`})
	provider.Follow("sk-spent", harness.Script{Status: http.StatusTooManyRequests, Body: `{"error":{"code":"insufficient_quota"}}`})
	node := harness.StartNode(t, fmt.Sprintf(`
listen:
  - { address: 127.0.0.1:0, redirect_to_https: false }
  - { address: 127.0.0.1:0, tls: { cert: %[1]q, key: %[2]q } }
admin: { listen: 127.0.0.1:0, token: %[3]s }
access_log: off
redis: { url: "redis://%[4]s" }
tracing: { endpoint: "http://%[4]s" }
consumers: { ann: { keys: [the-key-of-ann-for-tests] } }
limits:
  scarce: { rate: 1/h }
  shared: { scope: global, rate: 1000/s }
  trial: { rate: 1/h, mode: shadow }
upstreams:
  app:
    releases: { stable: { endpoints: [%[5]s] }, v2: { endpoints: [%[5]s] } }
    canary: { baseline: stable, rollout: { candidate: v2 }, mirror: { release: v2, share: 100%% } }
  busy: { endpoints: [%[5]s], shed: { max: 1 } }
  tripped: { endpoints: [%[5]s], breaker: { failure_count: 1, open_for: 10m } }
  half: { endpoints: [%[5]s, "http://%[4]s"], eject: { for: 10m } }
  dead: { endpoints: ["http://%[4]s"] }
  models: { endpoints: [%[6]s], llm: { provider: openai, api_key: [sk-revoked, sk-spent] } }
routes:
  app: { match: { prefix: /app }, upstream: app, limits: [shared, trial], breaker: {} }
  private: { match: { prefix: /private }, upstream: app, auth: api_key }
  scarce: { match: { prefix: /scarce }, upstream: app, limits: [scarce], fallback: { on: limited, reply: { status: 200 } } }
  busy: { match: { prefix: /busy }, upstream: busy }
  busy-spared: { match: { prefix: /spared/busy }, upstream: busy, fallback: { reply: { status: 200 } } }
  tripped: { match: { prefix: /tripped }, upstream: tripped }
  tripped-spared: { match: { prefix: /spared/tripped }, upstream: tripped, fallback: { reply: { status: 200 } } }
  half: { match: { prefix: /half }, upstream: half }
  dead: { match: { prefix: /dead }, upstream: dead }
  dead-spared: { match: { prefix: /spared/dead }, upstream: dead, fallback: { reply: { status: 200 } } }
  models: { match: { prefix: /v1 }, upstream: models, auth: none }
`, certificate.CertFile, certificate.KeyFile, harness.AdminToken, harness.ReserveAddress(t), harness.StartUpstream(t, "app").URL, provider.URL),
		"OTEL_BSP_MAX_QUEUE_SIZE=8", "OTEL_BSP_SCHEDULE_DELAY=100", "OTEL_BSP_EXPORT_TIMEOUT=200")
	harness.Eventually(t, "the rollout is aborted", func() bool {
		status, _, _ := node.Run("rollout", "abort", "app", "--admin", node.AdminAddress, "--token", harness.AdminToken)
		return status == 0
	})
	// Of those that ask for /hold, one takes the upstream's only place.
	keepSending(t, node, "", "/app", "/private", "/scarce", "/busy/hold", "/busy/hold", "/busy/hold", "/spared/busy", "/tripped/fail", "/spared/tripped", "/half", "/dead", "/spared/dead")
	keepSending(t, node, `{"model":"small","messages":[]}`, "/v1/chat/completions")
	return node
}

// strandedNode has no NATS, and refuses requests for its own sake.
type strandedNode struct {
	*harness.Node
	settings string
}

func startStrandedNode(t *testing.T) strandedNode {
	t.Helper()
	settings := fmt.Sprintf(`
access_log: off
nats: { url: "nats://%s" }
protect: { rate: 1/h }
routes:
  all: { match: { prefix: / }, reply: { status: 200 } }
`, harness.ReserveAddress(t))
	node := harness.StartNode(t, settings)
	keepSending(t, node, "", "/")
	return strandedNode{node, settings}
}

// editWellThenBadly makes a revision, and then leaves settings that are rejected.
func (n strandedNode) editWellThenBadly() {
	n.Reload(n.settings + "  more: { match: { prefix: /more }, reply: { status: 200 } }\n")
	n.Replace([]byte("routes: ["))
}

// keepSending asks for each target up to ten times a second, until the test ends. With a body the method is POST.
func keepSending(t *testing.T, node *harness.Node, body string, targets ...string) {
	method := http.MethodGet
	if body != "" {
		method = http.MethodPost
	}
	var senders sync.WaitGroup
	t.Cleanup(senders.Wait)
	for _, target := range targets {
		senders.Go(func() {
			for t.Context().Err() == nil {
				_, _ = node.Try(method, target, body, "Content-Type: application/json") // only the node's count of it matters
				time.Sleep(100 * time.Millisecond)
			}
		})
	}
}
