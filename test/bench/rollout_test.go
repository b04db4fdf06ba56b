package bench

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// release is an upstream that fails some requests, and takes about 10 ms or a multiple of that.
type release struct {
	errorRate, slower float64
	requests          *atomic.Int64
}

func (r release) ServeHTTP(w http.ResponseWriter, _ *http.Request) {
	r.requests.Add(1)
	time.Sleep(time.Duration(r.slower * (8 + 4*rand.Float64()) * float64(time.Millisecond)))
	if rand.Float64() < r.errorRate {
		w.WriteHeader(http.StatusInternalServerError)
	}
}

// BenchmarkRollout runs rollouts on two nodes, at 1,000 requests a second from 20,000 users. The baseline fails 1%.
func BenchmarkRollout(b *testing.B) {
	const runs = 10
	var r report
	r.add("CANDIDATE", "PROMOTED", "ROLLED BACK", "ON TARGET", "ALL REQUESTS: MEDIAN, MOST", "THE CANDIDATE'S: MEDIAN, MOST")
	for _, c := range []struct {
		name              string
		errorRate, slower float64
		// In at least so many runs, it must end in that phase within so many requests: of all for a promotion, or else the candidate's.
		least  int
		phase  string
		within int64
	}{
		{"the same", 0.01, 1, runs/2 + 1, "promoted", 20_000},
		{"5% errors", 0.05, 1, runs - 1, "rolled_back", 1000},
		{"twice as slow", 0.01, 2, runs - 1, "rolled_back", 1000},
		{"always fails", 1, 1, runs, "rolled_back", 400}, // 2 s of the first step
	} {
		var all, candidates []int64
		phases, onTarget := map[string]int{}, 0
		for run := range runs {
			b.Run(fmt.Sprint(c.name, "/", run), func(b *testing.B) {
				baseline, candidate := release{0.01, 1, new(atomic.Int64)}, release{c.errorRate, c.slower, new(atomic.Int64)}
				ended := roll(b, run, baseline, candidate)
				requests := candidate.requests.Load()
				all, candidates = append(all, baseline.requests.Load()+requests), append(candidates, requests)
				if phases[ended]++; ended == "promoted" {
					requests += baseline.requests.Load()
				}
				if ended == c.phase && requests <= c.within {
					onTarget++
				}
			})
		}
		if len(all) < runs {
			continue
		}
		slices.Sort(all)
		slices.Sort(candidates)
		r.add(c.name, figure(c.phase == "promoted" || phases["promoted"] == 0, "%d", phases["promoted"]), fmt.Sprint(phases["rolled_back"]),
			figure(onTarget >= c.least, "%d of %d", onTarget, runs),
			fmt.Sprintf("%d, %d", all[runs/2], all[runs-1]), fmt.Sprintf("%d, %d", candidates[runs/2], candidates[runs-1]))
	}
	r.print()
}

// roll returns the phase that the rollout is in when it ends, or after a minute.
func roll(b *testing.B, id int, baseline, candidate release) string {
	const users, perSecond = 20_000, 1000
	serve := func(r release) string {
		server := httptest.NewServer(r)
		b.Cleanup(server.Close)
		return server.URL
	}
	settings := fmt.Sprintf(`access_log: off
nats: { url: %s }
upstreams:
  app:
    releases: { v1: { endpoints: [%s] }, v2: { endpoints: [%s] } }
    canary: { baseline: v1, sticky: "query:user", rollout: { candidate: v2, id: run%d, steps: [20%%, 50%%, 100%%], hold: 2s } }
routes: { all: { match: { prefix: / }, upstream: app } }
`, harness.StartNATS(b, harness.JetStream(b.TempDir())).Address, serve(baseline), serve(candidate), id)
	nodes := []*harness.Node{harness.StartNode(b, settings), harness.StartNode(b, settings)}
	phaseOf := func(node *harness.Node) string {
		var view struct{ Rollout struct{ Phase string } }
		node.Call(http.MethodGet, "/releases/app", "").Decode(b, &view)
		return view.Rollout.Phase
	}
	var streams []*stream
	for _, node := range nodes {
		harness.Eventually(b, "the rollout starts", func() bool { return phaseOf(node) == "running" })
		s := newStream(node.Address, "", 0.5)
		s.path = func() string { return fmt.Sprint("/?user=", rand.IntN(users)) }
		streams = append(streams, s)
	}
	var ended atomic.Bool
	offer(streams, phase{rate: perSecond, length: time.Minute, over: ended.Load, begin: func() {
		for deadline := time.Now().Add(time.Minute); !ended.Load(); time.Sleep(50 * time.Millisecond) {
			ended.Store(phaseOf(nodes[1]) != "running" || time.Now().After(deadline))
		}
	}})
	reportMedians(b, nodes[1])
	return phaseOf(nodes[1])
}

// reportMedians shows the latencies as the gateway saw them. A busy machine adds to both, so that twice as slow is not.
func reportMedians(b *testing.B, node *harness.Node) {
	type arm struct {
		Name string
		P50  float64 `json:"p50_ms"`
	}
	var results struct {
		Upstreams []struct{ Comparisons []struct{ Arms []arm } }
	}
	node.Call(http.MethodGet, "/results/app", "").Decode(b, &results)
	for _, comparison := range results.Upstreams[0].Comparisons {
		for _, a := range comparison.Arms {
			b.ReportMetric(a.P50, a.Name+"-p50-ms")
		}
	}
}
