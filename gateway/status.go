package gateway

import (
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits/shed"
)

// Status returns the state of the chain.
func (g *Gateway) Status() status.Traffic {
	snap := g.current.Load()
	traffic := status.Traffic{
		Routes: len(snap.routes), InFlight: g.InFlight(), Upstreams: []status.Upstream{},
		Counters: status.Counters{Keys: g.Local.Len(), Overflowed: g.Local.Overflowed()},
	}
	for _, name := range slices.Sorted(maps.Keys(snap.services)) {
		traffic.Upstreams = append(traffic.Upstreams, snap.services[name].status())
	}
	traffic.Certificates = map[string]time.Time{}
	for _, l := range snap.listeners {
		if l.tls != nil {
			l.tls.AddExpiries(traffic.Certificates)
		}
	}
	return traffic
}

func (s *service) status() status.Upstream {
	state := status.Upstream{Name: s.name}
	if s.shedder != nil {
		state.Shed = new(shedStatus(s.shedder.Status()))
	}
	for _, name := range slices.Sorted(maps.Keys(s.releases)) {
		r := s.releases[name]
		release := status.Release{Name: name, Share: s.splitter.Share(name)}
		for _, endpoint := range r.endpoints {
			release.Endpoints = append(release.Endpoints, endpoint.String())
		}
		if r.breaker != nil {
			release.Breaker = string(r.breaker.State())
		}
		state.Releases = append(state.Releases, release)
	}
	return state
}

func shedStatus(s shed.Status) status.Shed {
	return status.Shed{
		Limit: s.Limit, InFlight: s.InFlight, Why: string(s.Why),
		BaselineMS: float64(s.Baseline.Microseconds()) / 1000, LatencyMS: float64(s.Latency.Microseconds()) / 1000,
	}
}
