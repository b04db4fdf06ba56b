package admin

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry/events"
)

// Mirrors is those of all upstreams.
type Mirrors struct {
	Mirrors []MirrorReport `json:"mirrors"`
	fleet.Coverage
}

// MirrorReport is how an upstream's copies have differed from the real requests, on all nodes.
type MirrorReport struct {
	Upstream string `json:"upstream"`
	status.Mirror
	Share   float64              `json:"share" doc:"The part of requests that are drawn, from 0 to 1"`
	Since   time.Time            `json:"since" doc:"When the first node began to count. A node that restarts begins again"`
	Sent    int64                `json:"sent" doc:"The copies that have ended"`
	Pairs   []gateway.MirrorPair `json:"pairs" doc:"The most frequent first"`
	Latency *MirrorLatency       `json:"latency,omitempty"`
}

// MirrorLatency is the time to the reply's headers, on both sides of the same requests.
type MirrorLatency struct {
	Requests int64             `json:"requests" doc:"Those for which each side sent headers or timed out"`
	Real     MirrorPercentiles `json:"real"`
	Copy     MirrorPercentiles `json:"copy"`
}

// MirrorPercentiles are within 1%.
type MirrorPercentiles struct {
	P50 float64 `json:"p50_ms"`
	P90 float64 `json:"p90_ms"`
	P99 float64 `json:"p99_ms"`
}

func (s *site) registerMirrors() {
	handle(s, operation("list-mirrors", "GET /mirrors", auth.Viewer, "How each mirror's statuses and latencies differ from the real ones, on all nodes"),
		func(ctx context.Context, _ *struct{}) (Mirrors, error) {
			answers, coverage := s.Questions.mirrors.Ask(ctx, struct{}{})
			self := s.Node.Status().ID
			own, all := answers[self], Mirrors{Mirrors: []MirrorReport{}, Coverage: coverage}
			for _, upstream := range slices.Sorted(maps.Keys(own)) {
				sum := own[upstream]
				for node, answer := range answers {
					// A node on other settings may be copying to another release.
					if node != self && answer[upstream].Release == sum.Release {
						sum.Add(answer[upstream])
					}
				}
				all.Mirrors = append(all.Mirrors, mirrorReport(upstream, sum))
			}
			return all, nil
		})
}

func mirrorReport(upstream string, c gateway.MirrorCounts) MirrorReport {
	slices.SortFunc(c.Pairs, func(a, b gateway.MirrorPair) int {
		return cmp.Or(cmp.Compare(b.Count, a.Count), cmp.Compare(a.Real, b.Real), cmp.Compare(a.Copy, b.Copy))
	})
	report := MirrorReport{Upstream: upstream, Mirror: c.Mirror, Share: c.Share, Since: c.Since, Sent: c.Same + c.Different, Pairs: c.Pairs}
	var timed int64
	for _, count := range c.RealLatency {
		timed += count
	}
	if timed > 0 {
		report.Latency = &MirrorLatency{timed, mirrorPercentiles(c.RealLatency, timed), mirrorPercentiles(c.CopyLatency, timed)}
	}
	return report
}

func mirrorPercentiles(bins map[int]int64, total int64) MirrorPercentiles {
	ascending := slices.Sorted(maps.Keys(bins))
	at := func(percent int64) float64 {
		var seen int64
		for _, bin := range ascending {
			if seen += bins[bin]; 100*seen >= percent*total {
				return math.Round(events.LatencyBins.Value(bin)*1000) / 1000
			}
		}
		return 0
	}
	return MirrorPercentiles{at(50), at(90), at(99)}
}
