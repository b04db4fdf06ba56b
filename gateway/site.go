package gateway

import (
	"net/http"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
)

// site is the gateway as one listener sees it.
type site struct {
	http.Handler
	gateway *Gateway
	index   int
}

// Site returns what the listener at that place in the settings serves. Use it only after the first commit.
func (g *Gateway) Site(index int) listen.Site {
	s := &site{gateway: g, index: index}
	s.Handler = onGin(s.serve)
	return s
}

// serve answers a load balancer's probe and a certificate authority's challenge by itself. They are not
// traffic, so they have no record.
func (s *site) serve(w http.ResponseWriter, r *http.Request) {
	snap := s.gateway.current.Load()
	l := snap.listeners[s.index]
	if l.ReadyPath != "" && r.URL.Path == string(l.ReadyPath) {
		hurry(w, r.ContentLength != 0)
		problem.WriteReadiness(w, s.gateway.Ready())
		return
	}
	for _, other := range snap.listeners {
		if r.TLS == nil && r.ContentLength == 0 && other.managed.Answer(w, r) {
			return
		}
	}
	s.gateway.serve(snap, l, w, r)
}

// Front implements listen.Site.
func (s *site) Front() listen.Front {
	snap := s.gateway.current.Load()
	l := snap.listeners[s.index]
	front := listen.Front{TLS: l.tlsConfig, Lean: snap.fastPaths.ForCallers()}
	if l.ProxyProtocol {
		front.ProxyFrom = snap.trusted
	}
	return front
}

// RefuseConnection implements listen.Site.
func (s *site) RefuseConnection(w http.ResponseWriter, peer string, reason record.Reason) {
	req := s.gateway.begin(s.gateway.current.Load(), w, &http.Request{RemoteAddr: peer})
	req.refuse(&gate.Refusal{Reason: reason, Rule: "connections"})
	req.report()
}
