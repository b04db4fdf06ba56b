package gateway

import (
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits"
)

// maxAllowed bounds the names in the summary of an `allow`.
const maxAllowed = 3

// Outline is a route as it serves. It has no header's value, since that may be a secret.
type Outline struct {
	Name     string          `json:"name"`
	Hosts    []string        `json:"hosts,omitempty"`
	Methods  []string        `json:"methods,omitempty"`
	Models   []string        `json:"models,omitempty"`
	Form     string          `json:"form" enum:"prefix,path,regex"`
	Pattern  string          `json:"pattern"`
	Headers  []string        `json:"headers,omitempty" doc:"The names of those that it matches on"`
	Priority record.Priority `json:"priority,omitempty"`
	Gates    []Link          `json:"gates,omitempty" doc:"In the order in which a request meets them"`
	Answer   string          `json:"answer" enum:"upstream,redirect,reply"`
	Upstream string          `json:"upstream,omitempty"`
}

// Link is a gate of a route, under the names that verdicts and traffic figures give it.
type Link struct {
	Gate    record.GateKind `json:"gate"`
	Rule    string          `json:"rule"`
	Summary string          `json:"summary,omitempty" doc:"Its settings, in a few words"`
	Shadow  bool            `json:"shadow,omitempty" doc:"It is a limit that refuses nobody"`
}

// Outlines returns the routes by name, and the revision that they are from.
func (g *Gateway) Outlines() (outlines []Outline, revision uint64) {
	snap := g.current.Load()
	outlines = make([]Outline, 0, len(snap.routes))
	for _, name := range slices.Sorted(maps.Keys(snap.routes)) {
		outlines = append(outlines, snap.routes[name].outline())
	}
	return outlines, snap.revision
}

func (r *route) outline() Outline {
	o := Outline{
		Name: r.name, Hosts: words(r.Match.Hosts), Methods: words(r.Match.Methods), Models: words(r.Match.Models), Form: "regex", Pattern: r.pattern.String(),
		Headers: slices.Sorted(maps.Keys(r.Match.Headers)), Priority: r.Priority, Gates: slices.Concat(r.guardLinks(), r.policyLinks(), r.limitLinks()), Answer: "redirect",
	}
	if r.Match.IsPrefix() {
		o.Form = "prefix"
	} else if r.Match.Path.String() != "" {
		o.Form = "path"
	}
	if r.service != nil {
		o.Answer, o.Upstream, o.Gates = "upstream", r.service.name, append(o.Gates, r.attemptLinks()...)
	} else if r.fixed != nil {
		o.Answer = "reply"
	}
	return o
}

func (r *route) guardLinks() (links []Link) {
	if len(r.methods) > 0 {
		links = append(links, Link{Gate: record.Auth, Rule: r.name, Summary: strings.Join(words(r.methods), " or ")})
	}
	a := r.Allow
	if a == nil {
		return links
	}
	who := slices.Concat(a.Consumers, a.Groups, slices.Sorted(maps.Keys(a.Claims)))
	// Networks are checked before credentials. With more than networks, the gate's last word comes after them.
	place := min(len(who), len(links))
	for _, network := range a.Networks {
		who = append(who, network.String())
	}
	if len(who) > maxAllowed {
		who = append(who[:maxAllowed], "and "+strconv.Itoa(len(who)-maxAllowed)+" more")
	}
	return slices.Insert(links, place, Link{Gate: record.Allow, Rule: r.name, Summary: strings.Join(who, ", ")})
}

func (r *route) policyLinks() []Link {
	if r.policy == nil {
		return nil
	}
	return []Link{{Gate: record.Policy, Rule: r.name, Summary: r.policy.Style()}}
}

func (r *route) limitLinks() (links []Link) {
	for _, rule := range r.rules.InOrder() {
		link := Link{Gate: record.LocalLimit, Rule: rule.Name, Summary: rule.Policy.String(), Shadow: rule.Enforced() == 0}
		if rule.Scope == limits.Global {
			link.Gate = record.GlobalLimit
		}
		links = append(links, link)
	}
	return links
}

func (r *route) attemptLinks() (links []Link) {
	s := r.service
	if s.shedder != nil {
		links = append(links, Link{Gate: record.Shed, Rule: s.shedName()})
	}
	if r.breaker != nil {
		links = append(links, Link{Gate: record.Breaker, Rule: record.RouteBreakerPrefix + r.name})
	}
	for _, name := range slices.Sorted(maps.Keys(s.releases)) {
		if s.releases[name].breaker != nil {
			links = append(links, Link{Gate: record.Breaker, Rule: s.name + "/" + name})
		}
	}
	return links
}

func words[T ~string](values []T) (texts []string) {
	for _, value := range values {
		texts = append(texts, string(value))
	}
	return texts
}

// Shedders returns the state of each shedder, by the name of its pool or else of its upstream.
func (g *Gateway) Shedders() map[string]status.Shed {
	states := map[string]status.Shed{}
	for name, shedder := range g.current.Load().shedders {
		states[name] = shedStatus(shedder.Status())
	}
	return states
}
