package gateway

import (
	"net"
	"net/http"
	"slices"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/policy"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/telemetry/events"
)

// Commit puts a plan into service as that revision. State is carried over by name, so no edit closes
// a breaker or forgets a learned limit. The plan's listeners must be those of Options.Addresses.
func (g *Gateway) Commit(plan *Plan, revision uint64) {
	g.committing.Lock()
	defer g.committing.Unlock()
	previous, next := g.current.Load(), plan.snapshot
	next.revision = revision
	previous.stopChecks()
	for _, s := range next.services {
		g.bindService(s, next, previous)
	}
	next.issuers.Bind(previous.issuers, g.Now, func(issuer string, cause error) {
		g.Reporter.Announce(events.IssuerChanged{Issuer: issuer, Outcome: events.OutcomeOf(cause)})
	})
	limits.CarryActivity(next.rules, previous.rules)
	for _, r := range next.routes {
		g.bindRoute(r, next, previous)
	}
	g.bindListeners(next, previous)
	g.bindProtector(next)
	g.force(next)
	g.steer(next)
	g.current.Store(next)

	for i, l := range previous.listeners {
		if l.managed != next.listeners[i].managed {
			l.managed.Stop()
		}
	}
	g.Revise(next.rules, previous.rules)
}

func (g *Gateway) bindRoute(r *route, snap, previous *snapshot) {
	before, after := r.Allow.Gates(r.name)
	var identify gate.Chain
	if len(r.methods) > 0 {
		identify = gate.Chain{&auth.Gate{
			Route: r.name, Methods: r.methods, KeyHeaders: r.keyHeaders, Directory: snap.directory, Issuers: snap.issuers, Now: g.Now,
			Failures: gate.Chain{&limits.Gate{Counting: g.Counting, Rules: limits.Rules{snap.rules[authFailures]}}},
		}}
	}
	if r.policy != nil {
		after = append(after, &policy.Gate{Policy: r.policy, Asker: g.asker, Screen: func(header http.Header) {
			dropClaims(header, false)
			snap.directory.RemoveKeys(header, snap.keyHeaders)
		}})
	}
	r.guards = slices.Concat(gate.Chain{g.protector}, before, identify, after)
	var once limits.Rules
	if once, r.streamRules = r.rules.ByScope(); len(once) > 0 {
		r.gates = gate.Chain{&limits.Gate{Counting: g.Counting, Rules: once}}
	}
	r.breaker = g.bindBreaker(record.RouteBreakerPrefix+r.name, r.Breaker, events.BreakerChanged{Route: r.name, Upstream: r.Upstream}, snap, previous)
	r.verdicts = len(before) + len(identify) + len(after) + len(r.rules)
	for _, judges := range []bool{r.breaker != nil, r.service != nil && r.service.shedder != nil, r.service != nil && r.service.settings.Breaker != nil} {
		if judges {
			r.verdicts++
		}
	}
}

func (g *Gateway) bindListeners(next, previous *snapshot) {
	var cleartext string
	for i, l := range slices.Backward(next.listeners) {
		if l.tls == nil {
			cleartext = g.Addresses[i]
		} else {
			_, next.httpsPort, _ = net.SplitHostPort(g.Addresses[i])
		}
	}
	for i, l := range next.listeners {
		if l.tls == nil {
			continue
		}
		if l.tls.ACME != nil {
			if i < len(previous.listeners) {
				l.managed = previous.listeners[i].managed
			}
			l.managed = l.tls.ACME.Manage(l.managed, g.Certificates, listen.Challenges{TLS: g.Addresses[i], HTTP: cleartext}, func(domain string, cause error) {
				g.Reporter.Announce(events.CertificateChanged{Domain: domain, Outcome: events.OutcomeOf(cause)})
			})
		}
		l.tlsConfig = l.tls.Config(l.managed)
	}
}
