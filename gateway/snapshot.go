package gateway

import (
	"cmp"
	"time"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/shed"
	"github.com/tidegate/tidegate/routes"
	"github.com/tidegate/tidegate/telemetry"
	"github.com/tidegate/tidegate/telemetry/events"
)

// snapshot is one revision of the settings, ready to serve. It never changes once committed. In each type
// here, Prepare fills the first group of fields and Commit the second.
type snapshot struct {
	table    *routes.Table
	routes   map[string]*route
	services map[string]*service
	trusted  units.Networks

	revision uint64
}

type route struct {
	name                 string
	pattern              routes.Pattern
	stripPrefix          bool
	timeout, idleTimeout time.Duration
	service              *service
	local, global        limits.Rules

	// gates are passed once for each request.
	gates gate.Chain
}

// service is an entry under `upstreams`.
type service struct {
	name     string
	settings config.Upstream
	splitter *canary.Splitter
	releases map[string]*release

	shedder *shed.Shedder
}

type release struct {
	name string
	// tagged is false for the one release of an upstream that names none.
	tagged    bool
	endpoints []upstream.Endpoint

	rotation *upstream.Rotation
	breaker  *breaker.Breaker
	// gates are passed for each attempt.
	gates gate.Chain
}

func emptySnapshot() *snapshot {
	return &snapshot{table: routes.NewTable(nil), routes: map[string]*route{}, services: map[string]*service{}}
}

// Commit puts a plan into service and returns its revision. State is carried over by name, so no edit closes
// a breaker or forgets a learned limit. Limit counters need no carrying: their stores know only names.
func (g *Gateway) Commit(plan *Plan) uint64 {
	g.committing.Lock()
	defer g.committing.Unlock()
	previous, next := g.current.Load(), plan.snapshot
	next.revision = previous.revision + 1
	for name, s := range next.services {
		g.bindService(s, cmp.Or(previous.services[name], &service{}))
	}
	for _, r := range next.routes {
		if len(r.local) > 0 {
			r.gates = append(r.gates, &limits.Gate{Rules: r.local, Store: g.Local})
		}
		if len(r.global) > 0 {
			r.gates = append(r.gates, &limits.Gate{Rules: r.global, Store: g.Global})
		}
	}
	g.current.Store(next)
	return next.revision
}

func (g *Gateway) bindService(s, previous *service) {
	// The callbacks live as long as the state does, so they hold names and not this snapshot.
	name := s.name
	if s.settings.Shed != nil {
		if s.shedder = previous.shedder; s.shedder == nil {
			s.shedder = shed.New(name, g.Now, func(state shed.Status) {
				g.Reporter.Announce(events.ShedChanged{Upstream: name, Shed: shedStatus(state)})
			})
		}
	}
	for _, r := range s.releases {
		g.bindRelease(s, r, cmp.Or(previous.releases[r.name], &release{rotation: &upstream.Rotation{}}))
	}
}

func (g *Gateway) bindRelease(s *service, r, previous *release) {
	r.rotation = previous.rotation
	upstreamName, releaseName := s.name, r.name
	switch settings := s.settings.Breaker; {
	case settings == nil:
	case previous.breaker != nil:
		r.breaker = previous.breaker
		r.breaker.Configure(*settings)
	default:
		r.breaker = breaker.New(upstreamName+"/"+releaseName, *settings, func(c breaker.Change) {
			g.Reporter.Announce(events.BreakerChanged{
				Upstream: upstreamName, Release: releaseName,
				From: string(c.From), To: string(c.To), Requests: c.Requests, Failures: c.Failures,
			})
		})
	}
	if s.shedder != nil && r.breaker != nil {
		r.gates = append(r.gates, r.breaker.Lookout())
	}
	if s.shedder != nil {
		r.gates = append(r.gates, s.shedder)
	}
	if r.breaker != nil {
		r.gates = append(r.gates, r.breaker)
	}
}

// Has reports whether the plan can still produce a series of metrics.
func (p *Plan) Has(series telemetry.Series) bool {
	r := p.snapshot.routes[series.Route]
	return r != nil && r.service.name == series.Upstream && r.service.releases[series.Release] != nil
}
