package traffic

import (
	"fmt"
	"math"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/broker/brokertest"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry/events"
)

// BenchmarkAFullDay queries full streams from 3 nodes with 10 routes, each at 100 requests a second.
func BenchmarkAFullDay(b *testing.B) {
	a, stored := NewArchive(brokertest.Start(b).Link("reader"), time.Now), 0
	for _, to := range []*shelf{&a.minutes, &a.seconds} {
		s := busySlice(100 * int64(to.step/time.Second))
		for ago := to.span; ago > 0; ago -= to.step {
			for _, s.Node = range []string{"a", "b", "c"} {
				s.Start = time.Now().Add(-ago).Truncate(to.step).Unix()
				message := s.encode(1 << 20)[0]
				if _, err := to.Put(b.Context(), to.subject, message); err != nil {
					b.Fatal(err)
				}
				stored += len(message)
			}
		}
	}
	for b.Loop() {
		if history, err := a.History(b.Context(), Query{View: View{Top: 100}, Step: time.Minute, Last: minutesSpan, Series: 5}); err != nil || len(history.Groups) != 10 {
			b.Fatal(len(history.Groups), err)
		}
	}
	b.ReportMetric(float64(stored)/(1<<20), "MiB-stored")
}

func busySlice(requests int64) slice {
	var summary events.Summary
	for route := range 10 {
		refused := map[record.Reason]int64{"rate_limited": requests / 50}
		r := &events.Row{
			Route: fmt.Sprint("route-", route), Upstream: "shop", Release: "stable", Requests: requests, Refused: refused, Latency: map[int]int64{},
			Rules: []events.RuleCount{{Gate: "limit", Rule: "per-ip", Passed: requests - requests/50, Refused: refused}},
		}
		for range requests {
			r.Latency[events.LatencyBins.Index(20*math.Exp(rand.NormFloat64()*0.8))]++
		}
		summary.Rows = append(summary.Rows, r)
	}
	return sliceOf("", summary)
}
