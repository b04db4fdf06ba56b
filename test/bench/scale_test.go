package bench

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// compareSizes holds a gateway to the CPU of one with a tenth as much to look things up in.
func compareSizes(b *testing.B, title string, large, small *contender) {
	large.onTarget = atMost(1.15)
	compare(b, title, lesserRounds, small, large, small)
}

func measureRoutes(b *testing.B) {
	const many = 10_000
	upstream := startUpstream(b)
	settings := func(routes int) string {
		var text strings.Builder
		fmt.Fprintf(&text, "access_log: off\nupstreams: { app: { endpoints: [%s] } }\nroutes:\n", upstream)
		for n := range routes {
			fmt.Fprintf(&text, "  r%d: { match: { prefix: /api/service%[1]d }, upstream: app }\n", n)
		}
		return text.String()
	}
	over := func(node *harness.Node, routes int) *contender {
		return &contender{name: fmt.Sprint(routes, " routes"), server: serverOf(node), traffic: traffic{path: "/api/service" + varying + "/items", values: routes}}
	}
	large := startGateway(b, settings(many))
	compareSizes(b, "ROUTES", over(large, many), over(startGateway(b, settings(many/10)), many/10))

	// The time runs from the writing of the file until the node says that it serves it.
	var seconds series
	var took time.Duration
	routes := many
	alternate(b, lesserRounds, 1, func(int) string {
		routes++
		next, start := settings(routes), time.Now()
		large.Reload(next)
		took = time.Since(start)
		return ""
	}, func() { seconds = append(seconds, took.Seconds()) })
	var r report
	r.add(fmt.Sprintf("RELOAD OF %d ROUTES", many), figure(seconds.median() < 2, "%.2f s", seconds.median()))
	r.print()
}

func measureKeys(b *testing.B) {
	const many = 1_000_000
	// The window outlasts the run, so no counter is dropped, and is under the hour from which counters are saved.
	settings := fmt.Sprintf(`access_log: off
limits: { per-user: { key: "header:X-User-Id", rate: 100/30m } }
upstreams: { app: { endpoints: [%s] } }
routes:
  all: { match: { prefix: / }, upstream: app, limits: [per-user] }
  fill: { match: { path: /fill }, reply: {}, limits: [per-user] }
`, startUpstream(b))
	filled := func(keys int) *contender {
		c := &contender{
			name: fmt.Sprint(keys, " keys"), server: serverOf(startGateway(b, settings)),
			traffic: traffic{headers: []string{"X-User-Id: user-" + varying}, values: keys},
		}
		fill(b, c.address, c.traffic)
		return c
	}
	compareSizes(b, "LIMIT KEYS", filled(many), filled(many/10))
}

// fill sends a request with each of the traffic's values. To be quick they are pipelined, and not proxied.
func fill(b *testing.B, address string, t traffic) {
	const batch = 200
	t.path = "/fill"
	request, wire := t.text(), harness.Link{Address: address}.Open(b)
	for first := 0; first < t.values; first += batch {
		var requests strings.Builder
		for n := range batch {
			requests.WriteString(strings.Replace(request, varying, strconv.Itoa(first+n), 1))
		}
		wire.Send(requests.String())
		for range batch {
			if reply := wire.Reply(); reply.Status != http.StatusOK {
				b.Fatalf("after %d keys: %d %s", first, reply.Status, reply.Body)
			}
		}
	}
}
