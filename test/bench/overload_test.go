package bench

import (
	"fmt"
	"math"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	warmUp, overload = 4 * time.Second, 14 * time.Second
	// settling is the part of an overload that is not measured.
	settling = 4 * time.Second
)

// service has fixed workers and an unbounded queue, and goes on working for callers who have left.
type service struct {
	workers int
	work    time.Duration

	mu     sync.Mutex // guards freeAt and random
	freeAt []time.Time
	random *rand.Rand
}

func (s *service) capacity() float64 { return float64(s.workers) / s.work.Seconds() }

// ServeHTTP books a worker's time and waits for its end, so that a late timer costs no capacity.
func (s *service) ServeHTTP(_ http.ResponseWriter, r *http.Request) {
	const spread = 0.25
	s.mu.Lock()
	worker := slices.Index(s.freeAt, slices.MinFunc(s.freeAt, time.Time.Compare))
	done := slices.MaxFunc([]time.Time{time.Now(), s.freeAt[worker]}, time.Time.Compare).
		Add(time.Duration(float64(s.work) * math.Exp(spread*s.random.NormFloat64()-spread*spread/2)))
	s.freeAt[worker] = done
	s.mu.Unlock()
	select {
	case <-time.After(time.Until(done)):
	case <-r.Context().Done():
	}
}

func startService(b *testing.B, workers int, work time.Duration) (*service, string) {
	s := &service{workers: workers, work: work, freeAt: make([]time.Time, workers), random: rand.New(rand.NewPCG(2, 2))}
	server := httptest.NewServer(s)
	b.Cleanup(server.Close)
	return s, server.Listener.Addr().String()
}

// proxies start in front of a service, and return the addresses that share the load.
var proxies = []struct {
	name  string
	start func(b *testing.B, s *service, upstream string) []string
}{
	{"Tidegate", func(b *testing.B, _ *service, upstream string) []string { return startTidegate(b, upstream, 1) }},
	{"Tidegate, 3 nodes", func(b *testing.B, _ *service, upstream string) []string { return startTidegate(b, upstream, 3) }},
	{"HAProxy, told the capacity", startHAProxy},
	{"nginx", startNginx},
}

func startTidegate(b *testing.B, upstream string, nodes int) (addresses []string) {
	settings := fmt.Sprintf(`access_log: off
upstreams: { app: { endpoints: [%s], shed: adaptive } }
routes:
  all: { match: { prefix: / }, upstream: app }
  checkout: { match: { prefix: /checkout }, upstream: app, priority: critical }
`, upstream)
	if nodes > 1 {
		settings += fmt.Sprintf("nats: { url: %s }\n", harness.StartNATS(b).Address)
	}
	for range nodes {
		addresses = append(addresses, harness.Start(b, settings).Address)
	}
	return addresses
}

// startHAProxy keeps the service's workers busy, serves checkout first, and refuses what would wait long.
func startHAProxy(b *testing.B, s *service, upstream string) []string {
	address := harness.ReserveAddress(b)
	startRival(b, address, haproxyCommand(b, fmt.Sprintf(`global
  maxconn 8000
defaults
  mode http
  timeout connect 1s
  timeout client 60s
  timeout server 60s
  timeout queue %dms
  option abortonclose
listen app
  bind %s
  http-reuse always
  http-request set-priority-class int(-1) if { path_beg /checkout }
  server app %s maxconn %d
`, 2*s.work.Milliseconds(), address, upstream, s.workers*5/4)))
	return []string{address}
}

func startNginx(b *testing.B, _ *service, upstream string) []string {
	return []string{nginx.start(b, duty{upstream: upstream}).address}
}

// BenchmarkOverload offers a service of 8 workers at 20 ms several times its capacity, of which checkout is 30% of
// that capacity. Two cores could not offer ten times the capacity of a faster one.
func BenchmarkOverload(b *testing.B) {
	var r report
	r.add("LOAD", "START", "PROXY", "GOODPUT", "P99 ÷ UNLOADED", "CHECKOUT SERVED")
	var unloaded time.Duration
	b.Run("unloaded", func(b *testing.B) {
		s, upstream := startService(b, 8, 20*time.Millisecond)
		unloaded = offer([]*stream{newStream(upstream, "/", 1)}, phase{rate: s.capacity() / 4, length: 2 * warmUp}).p99()
	})
	for _, load := range []struct {
		times float64
		start string
	}{{3, "warm"}, {10, "warm"}, {3, "cold"}, {10, "cold"}} {
		for _, proxy := range proxies {
			b.Run(fmt.Sprintf("%gx/%s/%s", load.times, load.start, proxy.name), func(b *testing.B) {
				s, upstream := startService(b, 8, 20*time.Millisecond)
				addresses := proxy.start(b, s, upstream)
				var streams []*stream
				critical := map[*stream]bool{}
				for _, address := range addresses {
					each, checkout := 1/float64(len(addresses)), 0.3/load.times
					streams = append(streams, newStream(address, "/checkout", each*checkout), newStream(address, "/search", each*(1-checkout)))
					critical[streams[len(streams)-2]] = true
				}
				before := phase{rate: s.capacity() / 2}
				if load.start == "warm" {
					before.length = warmUp
				}
				all := offer(streams, before, phase{rate: load.times * s.capacity(), length: overload}).between(before.length+settling, before.length+overload)
				goodput := percent(len(all.served()), int(s.capacity()*(overload-settling).Seconds()))
				admitted := all.where(func(c call) bool { return c.status != http.StatusServiceUnavailable })
				checkouts := all.where(func(c call) bool { return critical[c.stream] })
				slowdown, served := float64(admitted.p99())/float64(unloaded), percent(len(checkouts.served()), len(checkouts))
				// Only the gateway has targets. Those of three nodes are for a warm start, and leave out the p99.
				one, three := proxy.name == proxies[0].name, proxy.name == proxies[1].name && load.start == "warm"
				r.add(fmt.Sprintf("%g×", load.times), load.start, proxy.name, figure(goodput >= 90 || !one && !three, "%.0f%%", goodput),
					figure(slowdown <= 5 || !one, "%.1f", slowdown), figure(served >= 99 || !one && (!three || served >= 95), "%.1f%%", served))
			})
		}
	}
	r.print()
}
