package bench

import (
	"crypto/tls"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

var everyProduct = []product{tidegate, nginx, haproxy, traefik, fastTraefik, caddy}

// BenchmarkSpeed measures the CPU for one request and the memory, beside other proxies. `make bench` gives it one
// core and the proxies another.
func BenchmarkSpeed(b *testing.B) {
	if os.Getenv("BENCH_PROXY_CORE") == "" {
		b.Skip("no core is set aside for the proxy; run `make bench`")
	}
	var plain []*contender
	var chain *contender
	b.Run("Plain", func(b *testing.B) { plain = measurePlain(b) })
	b.Run("Chain", func(b *testing.B) { chain = measureChain(b) })
	b.Run("Stages", measureStages)
	b.Run("TLS", measureTLS)
	b.Run("Post", func(b *testing.B) {
		compareWithGoPeers(b, "4 kB POST", duty{upstream: startUpstream(b)}, traffic{body: strings.Repeat("x", upload)})
	})
	b.Run("Large", func(b *testing.B) {
		compareWithGoPeers(b, "1 MB REPLY", duty{upstream: startUpstream(b)}, traffic{path: "/large", replySize: largeReply})
	})
	b.Run("GRPC", func(b *testing.B) {
		compareWithGoPeers(b, "gRPC", duty{upstream: startGRPCUpstream(b), H2C: true}, traffic{
			path: "/bench.Service/Call", body: grpcMessage(64), headers: []string{"content-type: application/grpc", "te: trailers"}, http2: true,
		})
	})
	b.Run("AccessLog", func(b *testing.B) {
		compareWithGoPeers(b, "ACCESS LOG ON", duty{upstream: startUpstream(b), Logging: true}, traffic{})
	})
	b.Run("Refused", measureRefusal)
	b.Run("Routes", measureRoutes)
	b.Run("Keys", measureKeys)
	b.Run("Memory", measureMemory)
	printVersions(b)
	if plain != nil && chain != nil {
		drawChart(b, append(plain, chain))
	}
}

func measurePlain(b *testing.B) []*contender {
	upstream := startUpstream(b)
	all := enter(b, duty{upstream: upstream}, traffic{}, everyProduct...)
	all[0].onTarget = atMost(1.25)
	compare(b, "PLAIN PROXY", headlineRounds, all[1], all...)
	compareLatency(b, upstream, all)
	return all
}

// measureChain sends nginx the same requests, which it only passes on. No limit, and no shedding, is low enough to refuse.
func measureChain(b *testing.B) *contender {
	const key = "bench-0123456789abcdef0123456789abcdef"
	upstream, redis := startUpstream(b), harness.StartRedis(b)
	users := traffic{headers: []string{"X-Api-Key: " + key, "X-User-Id: user-" + varying}, values: 10_000}
	node := startGateway(b, fmt.Sprintf(`access_log: off
redis: { url: %s }
nats: { url: %s }
consumers: { acme: { keys: [%s] } }
limits:
  per-ip: { key: ip, rate: 1000000/s, burst: 1000000 }
  plan: { scope: global, key: consumer, rate: 1000000/s, burst: 1000000 }
upstreams:
  app:
    releases: { stable: { endpoints: [%s] }, next: { endpoints: [%[4]s] } }
    canary: { baseline: stable, weights: { stable: 90, next: 10 }, sticky: "header:X-User-Id" }
    shed: { min: 256 }
    breaker: { failure_ratio: 50%%, min_requests: 20, window: 10s, open_for: 5s }
routes: { all: { match: { prefix: / }, upstream: app, auth: api_key, limits: [per-ip, plan] } }
`, redis.Address, harness.StartNATS(b, harness.JetStream(b.TempDir())).Address, key, upstream))
	chain := &contender{name: "Tidegate, full chain", server: serverOf(node), traffic: users, onTarget: atMost(1.6), redis: redis.Process}
	baseline := enter(b, duty{upstream: upstream}, users, nginx)[0]
	compare(b, "FULL CHAIN", headlineRounds, baseline, chain, baseline)
	return chain
}

func measureStages(b *testing.B) {
	all := enter(b, duty{upstream: startUpstream(b)}, traffic{},
		tidegateWith("both fast paths", ""),
		tidegateWith("only that to upstreams", "fast_paths: { callers: false }"),
		tidegateWith("no fast path", harness.StandardPaths),
		nginx)
	compare(b, "STAGES", lesserRounds, all[len(all)-1], all...)
}

func measureTLS(b *testing.B) {
	ca := harness.NewCA(b)
	certificate := ca.Issue("127.0.0.1")
	compareWithGoPeers(b, "TLS WITH HTTP/2", duty{upstream: startUpstream(b), TLS: &certificate},
		traffic{http2: true, tls: &tls.Config{RootCAs: ca.Pool(), ServerName: "127.0.0.1"}})
}

// compareWithGoPeers marks each peer that takes no more CPU than the gateway.
func compareWithGoPeers(b *testing.B, title string, d duty, t traffic) {
	all := enter(b, d, t, tidegate, traefik, fastTraefik, caddy)
	for _, c := range all[1:] {
		c.onTarget = func(ratio float64) bool { return ratio > 1 }
	}
	compare(b, title, lesserRounds, all[0], all...)
}

func measureRefusal(b *testing.B) {
	gateway := serverOf(startGateway(b, fmt.Sprintf(`access_log: off
limits: { spent: { key: ip, rate: 1/30m } }
upstreams: { app: { endpoints: [%s] } }
routes:
  open: { match: { prefix: /open }, upstream: app }
  limited: { match: { prefix: /limited }, upstream: app, limits: [spent] }
`, startUpstream(b))))
	proxied := &contender{name: "proxied", server: gateway, traffic: traffic{path: "/open"}}
	refused := &contender{name: "refused", server: gateway, traffic: traffic{path: "/limited", refused: true}, onTarget: atMost(0.5)}
	compare(b, "REFUSAL BY A LIMIT", lesserRounds, proxied, refused, proxied)
}

func printVersions(b *testing.B) {
	var r report
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindStringSubmatch(readFile(b, "/proc/cpuinfo")); model != nil {
		r.add("CPU", model[1])
	}
	version := regexp.MustCompile(`\d+\.\d+\.\d+`)
	for _, command := range [][2]string{{"nginx", "-v"}, {"haproxy", "-v"}, {"traefik", "version"}, {"caddy", "version"}, {"redis-server", "-v"}, {"go", "version"}} {
		r.add(command[0], version.FindString(output(b, command[0], command[1])))
	}
	r.print()
}
