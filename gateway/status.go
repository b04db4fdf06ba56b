package gateway

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits/shed"
)

// Status returns the state of the chain.
func (g *Gateway) Status() status.Traffic {
	snap := g.current.Load()
	traffic := status.Traffic{
		Routes: len(snap.routes), InFlight: g.InFlight(), Protect: loadStatus(g.protector.Status()), Protection: g.Protection(),
		Counters: status.Counters{Keys: g.Local.Len(), Overflowed: g.Local.Overflowed()}, Certificates: map[string]time.Time{},
	}
	for _, l := range snap.listeners {
		if l.tls != nil {
			l.tls.AddExpiries(traffic.Certificates)
		}
	}
	return traffic
}

// Protection returns the state of the upstreams, and of the routes' breakers.
func (g *Gateway) Protection() status.Protection {
	snap, protection := g.current.Load(), status.Protection{Upstreams: []status.Upstream{}}
	for _, name := range slices.Sorted(maps.Keys(snap.services)) {
		state := snap.services[name].status()
		if c := g.Canaries()[name]; c != nil && c.State != nil {
			state.Rollout = &status.Rollout{Candidate: c.State.Candidate, Phase: string(c.State.Phase), Decision: c.State.Summary()}
		}
		protection.Upstreams = append(protection.Upstreams, state)
	}
	for _, name := range slices.Sorted(maps.Keys(snap.breakers)) {
		if route, ofRoute := strings.CutPrefix(name, record.RouteBreakerPrefix); ofRoute {
			state, forced := snap.breakers[name].State()
			protection.RouteBreakers = append(protection.RouteBreakers, status.RouteBreaker{Route: route, State: string(state), Forced: forced})
		}
	}
	return protection
}

func (s *service) status() status.Upstream {
	state := status.Upstream{Name: s.name, Mirror: s.mirrored.status()}
	if s.shedder != nil {
		state.Shed = new(shedStatus(s.shedder.Status()))
		state.Shed.Pool = s.settings.Shed.Pool
	}
	for _, name := range slices.Sorted(maps.Keys(s.releases)) {
		r := s.releases[name]
		release := status.Release{Name: name, Share: s.splitter.Share(name), Endpoints: r.endpointNames(), Addresses: []status.Address{}}
		for _, a := range r.pool.Addresses() {
			release.Addresses = append(release.Addresses, status.Address{Address: a.Address, Condition: string(a.Condition), Cause: a.Cause, InFlight: a.InFlight, Weight: a.Weight})
		}
		if r.breaker != nil {
			breakerState, forced := r.breaker.State()
			release.Breaker, release.Forced = string(breakerState), forced
		}
		state.Releases = append(state.Releases, release)
	}
	return state
}

func (r *release) endpointNames() (names []string) {
	for _, member := range r.endpoints {
		names = append(names, member.Endpoint.String())
	}
	return names
}

func shedStatus(s shed.Status) status.Shed {
	return status.Shed{
		Shedding: s.Shedding, Limit: s.Limit, InFlight: s.InFlight, Queued: s.Queued, Why: string(s.Why),
		BaselineMS: float64(s.Baseline.Microseconds()) / 1000, LatencyMS: float64(s.Latency.Microseconds()) / 1000,
	}
}
