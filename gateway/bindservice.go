package gateway

import (
	"cmp"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/limits/shed"
	"github.com/tidegate/tidegate/telemetry/events"
)

// bindService gives an upstream its state. The callbacks live as long as that does, so they hold names and not this
// snapshot.
func (g *Gateway) bindService(s *service, next, previous *snapshot) {
	old := cmp.Or(previous.services[s.name], &service{})
	if old.budget != nil {
		s.budget = old.budget
	}
	if s.witness = old.witness; identityOf(s.rollout) != identityOf(old.rollout) {
		if s.witness = nil; s.rollout != nil {
			s.witness = rollout.NewWitness(s.rollout.Identity)
		}
	}
	g.bindMirror(s, old)
	if s.settings.Shed != nil {
		s.shedder = g.bindShedder(s.shedName(), *s.settings.Shed, next, previous)
	}
	for _, r := range s.releases {
		name, tag := s.name, r.name
		r.pool = upstream.NewPool(r.endpoints, upstream.Options{
			Balancing: s.settings.Balancing, DNS: next.dns, TLS: s.tls, Now: g.Now,
			OnName: func(host string, cause error) {
				g.Reporter.Announce(events.DNSChanged{Name: host, Outcome: events.OutcomeOf(cause)})
			},
			OnAddress: func(a upstream.Address) {
				g.Reporter.Announce(events.EndpointChanged{Upstream: name, Release: tag, Address: a.Address, Condition: string(a.Condition), Cause: a.Cause})
			},
		}, cmp.Or(old.releases[tag], &release{}).pool)
		r.breaker = g.bindBreaker(name+"/"+tag, s.settings.Breaker, events.BreakerChanged{Upstream: name, Release: tag}, next, previous)
		r.gates = attemptGates(s, r.breaker)
	}
}

// shedName is that of the upstream's pool. Upstreams and pools have one set of names, so an upstream can be given a pool
// of its own name and keep what it has learned.
func (s *service) shedName() string { return cmp.Or(s.settings.Shed.Pool, s.name) }

func (g *Gateway) bindShedder(name string, settings shed.Settings, next, previous *snapshot) *shed.Shedder {
	shedder := cmp.Or(next.shedders[name], previous.shedders[name])
	if shedder == nil {
		shedder = shed.New(name, g.Now, func(state shed.Status) {
			g.Reporter.Announce(events.ShedChanged{Upstream: name, Shed: shedStatus(state)})
		})
	}
	shedder.Configure(settings)
	next.shedders[name] = shedder
	return shedder
}

func (snap *snapshot) stopChecks() {
	for _, s := range snap.services {
		for _, r := range s.releases {
			r.pool.Stop()
		}
	}
}

// Learned returns, by name, what the shedders have to tell other nodes.
func (g *Gateway) Learned() map[string]shed.Learned {
	all := map[string]shed.Learned{}
	for name, shedder := range g.current.Load().shedders {
		if learned, worthTelling := shedder.Learned(); worthTelling {
			all[name] = learned
		}
	}
	return all
}

// Hear takes what another node's Learned returned.
func (g *Gateway) Hear(node string, all map[string]shed.Learned) {
	shedders := g.current.Load().shedders
	for name, learned := range all {
		if shedder := shedders[name]; shedder != nil {
			shedder.Hear(node, learned)
		}
	}
}
