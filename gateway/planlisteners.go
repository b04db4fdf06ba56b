package gateway

import (
	"maps"
	"net/http"
	"slices"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/routes"
)

// listeners gives each listener its routes: those that it names or, if it names none, those that no listener
// names. So a route put on an internal listener is never also public by default.
func (p *planner) listeners(all []*route) {
	at := p.At.Key("listen")
	anyTLS := slices.ContainsFunc(p.Listen, func(l listen.Settings) bool { return l.TLS != nil })
	claimed := map[string]bool{}
	for i, settings := range p.Listen {
		settings.Check(at.Index(i), anyTLS, len(p.TrustedProxies) > 0 || !p.At.Key("trusted_proxies").Known())
		for j, name := range settings.Routes {
			if claimed[name] = true; p.snapshot.routes[name] == nil && readable(p.At.Key("routes"), len(p.Routes)) {
				at.Index(i).Key("routes").Index(j).NoSuch("route", name, maps.Keys(p.Routes))
			}
		}
	}
	served, asksForCertificate := map[*route]bool{}, map[*route]bool{}
	for i, settings := range p.Listen {
		l := &listener{Settings: settings, redirects: settings.TLS != nil || settings.Redirects(anyTLS)}
		own := routesOf(settings, all, claimed)
		for _, r := range own {
			served[r] = served[r] || !settings.Redirects(anyTLS)
			asksForCertificate[r] = asksForCertificate[r] || settings.TLS != nil && at.Index(i).Key("tls").Key("client_ca").Present()
		}
		p.furnish(l, own, at.Index(i))
		p.snapshot.listeners = append(p.snapshot.listeners, l)
	}
	if !at.Known() {
		return
	}
	for _, r := range all {
		switch field := p.At.Key("routes").Key(r.name); {
		case !served[r]:
			field.KeyErrorf("no listener serves %s; add it to the `routes` of one", check.Quote(r.name))
		case slices.Contains(r.methods, auth.MTLS) && !asksForCertificate[r]:
			field.Key("auth").Errorf(`"mtls" needs ` + "`tls.client_ca` on a listener that serves the route")
		}
	}
}

func routesOf(l listen.Settings, all []*route, claimed map[string]bool) []*route {
	named := map[string]bool{}
	for _, name := range l.Routes {
		named[name] = true
	}
	return slices.DeleteFunc(slices.Clone(all), func(r *route) bool { return !named[r.name] && (len(named) > 0 || claimed[r.name]) })
}

func (p *planner) furnish(l *listener, own []*route, at *check.Field) {
	matches := make([]routes.Route, len(own))
	var hosts []string
	l.guardHeaders, l.serves = map[string]string{}, map[string]bool{}
	for i, r := range own {
		l.serves[r.name], l.routesByModel = true, l.routesByModel || len(r.Match.Models) > 0
		matches[i] = routes.Route{
			Name: r.name, Match: r.Match, Guarded: len(r.methods) > 0 || r.Allow != nil || r.policy != nil, CORS: r.cors != nil,
			At: p.At.Key("routes").Key(r.name).Key("match"),
		}
		if (&route{}).lacksGuardOf(r) {
			l.guarded = true
			for name := range r.Match.Headers {
				l.guardHeaders[http.CanonicalHeaderKey(selector.Dashed(name))] = http.CanonicalHeaderKey(name)
			}
		}
		for _, host := range r.Match.Hosts {
			hosts = append(hosts, string(host))
		}
	}
	l.table = routes.NewTable(matches)
	if l.TLS != nil {
		l.tls = l.TLS.Load(at.Key("tls"), p.Files, hosts)
	}
}
