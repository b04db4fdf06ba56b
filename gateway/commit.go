package gateway

import (
	"net"
	"slices"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/listen"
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
	for name, rule := range next.rules {
		if rule.Activity = new(limits.Activity); previous.rules[name] != nil {
			rule.Activity = previous.rules[name].Activity
		}
	}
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
	g.reviseCounters(next, previous)
}

// reviseCounters tells the stores of each limit whose arithmetic has changed. Counters need no carrying over,
// since their stores know only names, but one that is idle would expire by the old settings.
func (g *Gateway) reviseCounters(next, previous *snapshot) {
	var edited, global limits.Rules
	for name, rule := range next.rules {
		// A rule that is new to this process may have saved counters, from other settings.
		if old := previous.rules[name]; old == nil || !old.SameArithmetic(rule) {
			if edited = append(edited, rule); old != nil && g.Shared(rule) {
				global = append(global, rule)
			}
		}
	}
	g.Local.Revise(edited)
	g.Global.Revise(global)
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
	r.guards = slices.Concat(gate.Chain{g.protector}, before, identify, after)
	if len(r.rules) > 0 {
		r.gates = gate.Chain{&limits.Gate{Counting: g.Counting, Rules: r.rules.InOrder()}}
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
