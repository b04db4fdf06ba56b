package gateway

import (
	"encoding/json"
	"strings"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry/events"
)

// ForceKind is the kind of operating state that holds a breaker open or closed. The item is named as the breaker is,
// or as an upstream for those of all its releases.
const ForceKind = "breaker"

// ForceOrder is the value of such an item.
type ForceOrder struct {
	State breaker.State `json:"state" enum:"open,closed"`
}

// bindBreaker returns nil without settings. owner says whose it is in events.
func (g *Gateway) bindBreaker(name string, settings *breaker.Settings, owner events.BreakerChanged, next, previous *snapshot) *breaker.Breaker {
	if settings == nil {
		return nil
	}
	b := previous.breakers[name]
	if b != nil {
		b.Configure(*settings)
	} else {
		b = breaker.New(name, *settings, func(c breaker.Change) {
			event := owner
			event.From, event.To, event.Why, event.PauseMS = string(c.From), string(c.To), string(c.Why), c.Pause.Milliseconds()
			event.Requests, event.Failures, event.Slow = c.Requests, c.Failures, c.Slow
			g.Reporter.Announce(event)
		})
	}
	next.breakers[name] = b
	return b
}

// attemptGates looks at the breakers before any queue, and takes their probes last. Any of the arguments may be nil.
func attemptGates(s *service, breakers ...*breaker.Breaker) (chain gate.Chain) {
	var last gate.Chain
	for _, b := range breakers {
		if b != nil {
			chain, last = append(chain, b.Lookout()), append(last, b)
		}
	}
	if s.shedder != nil {
		return append(append(chain, s.shedder), last...)
	}
	if len(last) < 2 {
		return last
	}
	return append(chain, last...)
}

func (g *Gateway) layForces(items overlay.Items) {
	g.committing.Lock()
	defer g.committing.Unlock()
	g.forces = map[string]breaker.Force{}
	for _, item := range items {
		var order ForceOrder
		if item.Kind == ForceKind && json.Unmarshal(item.Value, &order) == nil && (order.State == breaker.Open || order.State == breaker.Closed) {
			g.forces[item.Name] = breaker.Force{State: order.State, Until: item.Until}
		}
	}
	g.force(g.current.Load())
}

// force gives each breaker its own order or, once that has ended, its upstream's.
func (g *Gateway) force(snap *snapshot) {
	for name, b := range snap.breakers {
		upstream, _, _ := strings.Cut(name, "/")
		b.Force(g.forces[name], g.forces[upstream])
	}
}

// Breakers returns the names by which breakers can be forced: each one's own, and its upstream's.
func (g *Gateway) Breakers() map[string]bool {
	names := map[string]bool{}
	for name := range g.current.Load().breakers {
		upstream, _, _ := strings.Cut(name, "/")
		names[name], names[upstream] = true, true
	}
	return names
}

// wantsBreaker reports whether the settings have a breaker of that name.
func (snap *snapshot) wantsBreaker(name string) bool {
	if route, ofRoute := strings.CutPrefix(name, record.RouteBreakerPrefix); ofRoute {
		return snap.routes[route] != nil && snap.routes[route].Breaker != nil
	}
	upstream, release, _ := strings.Cut(name, "/")
	s := snap.services[upstream]
	return s != nil && s.settings.Breaker != nil && s.releases[release] != nil
}
