package gateway

import (
	"context"
	"math"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits/protect"
	"github.com/tidegate/tidegate/telemetry/events"
)

// WatchLoad lets the gateway protect itself on CPU and memory, until ctx is done.
func (g *Gateway) WatchLoad(ctx context.Context) {
	if err := g.protector.Watch(ctx); err != nil {
		g.Log.Error("the node cannot measure its load, so it does not protect its CPU and memory", "cause", err)
	}
}

func (g *Gateway) announceLoad(s protect.Status) {
	g.Reporter.Announce(events.ProtectChanged{Load: loadStatus(s)})
}

func (g *Gateway) bindProtector(snap *snapshot) {
	inUse := map[record.Priority]bool{}
	for _, r := range snap.routes {
		inUse[r.Priority] = true
	}
	g.protector.Configure(snap.protect, inUse)
}

func loadStatus(s protect.Status) status.Load {
	thousandths := func(share float64) float64 { return math.Round(share*1000) / 1000 }
	return status.Load{
		Acting: s.Why != "", Why: string(s.Why), CPU: thousandths(s.CPU), Cores: s.Cores, Throttled: thousandths(s.Throttled),
		LagMS: float64(s.Lag.Microseconds()) / 1000, Queued: int64(s.Queued), Rate: int64(s.Rate), Allowance: int64(s.Allowance),
		MemoryBytes: s.Memory, MemoryLimitBytes: s.MemoryLimit,
	}
}
