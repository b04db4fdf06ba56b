package auth

import (
	"context"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
)

// Allow is a route's `allow`. Consumers and Groups together say who, and a caller need be in only one of
// them. That, each claim and Networks must all hold, where they are given.
type Allow struct {
	Consumers []string            `yaml:"consumers" doc:"Consumers who may call, besides those in groups. Default: anyone."`
	Groups    []string            `yaml:"groups" doc:"Groups whose consumers may call. Default: anyone."`
	Claims    map[string][]string `yaml:"claims" doc:"For each claim, values of which the token must have one."`
	Networks  units.Networks      `yaml:"networks" doc:"Networks of which one must hold the client's address. Default: anywhere."`
}

// Check reports what is wrong with the settings, on a route with those methods. directory is nil if it is
// not known to be complete.
func (a *Allow) Check(at *check.Field, methods []Method, directory *Directory) {
	given := 0
	for key, count := range map[string]int{"consumers": len(a.Consumers), "groups": len(a.Groups), "claims": len(a.Claims), "networks": len(a.Networks)} {
		field := at.Key(key)
		if !field.Present() {
			continue
		}
		switch given++; {
		case count == 0:
			field.Errorf("is empty; list who may call, or remove the key")
		case key == "claims" && !slices.Contains(methods, JWT):
			field.Errorf("needs `auth: jwt` on the route")
		case key != "networks" && len(methods) == 0:
			field.Errorf("needs `auth` on the route, to know who is calling")
		}
	}
	if given == 0 {
		at.Errorf("is empty; give consumers, groups, claims or networks")
	}
	for name, values := range a.Claims {
		if len(values) == 0 {
			at.Key("claims").Key(name).Errorf("is empty; list the values that may call")
		}
	}
	if directory != nil {
		for i, name := range a.Consumers {
			directory.CheckConsumer(name, at.Key("consumers").Index(i))
		}
		for i, name := range a.Groups {
			if !directory.HasGroup(name) {
				at.Key("groups").Index(i).NoSuch("group", name, maps.Keys(directory.groups))
			}
		}
	}
}

// CheckConsumer reports a reference to a consumer that is not listed.
func (d *Directory) CheckConsumer(name string, at *check.Field) {
	if d.byName[name] == nil {
		at.NoSuch("consumer", name, maps.Keys(d.byName))
	}
}

// Implies reports whether every caller whom a lets in is also let in by other. A nil Allow lets in everyone.
func (a *Allow) Implies(other *Allow) bool {
	if other == nil || a == nil {
		return other == nil
	}
	if len(other.Consumers)+len(other.Groups) > 0 &&
		(len(a.Consumers)+len(a.Groups) == 0 || !subset(a.Consumers, other.Consumers) || !subset(a.Groups, other.Groups)) {
		return false
	}
	for name, values := range other.Claims {
		if len(a.Claims[name]) == 0 || !subset(a.Claims[name], values) {
			return false
		}
	}
	return len(other.Networks) == 0 || len(a.Networks) > 0 && subset(a.Networks, other.Networks)
}

func subset[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}

func overlap(a, b []string) bool {
	return slices.ContainsFunc(a, func(item string) bool { return slices.Contains(b, item) })
}

// Gates returns the gates that go before and after authentication. Networks come first, so that a caller
// from elsewhere cannot try credentials.
func (a *Allow) Gates(route string) (before, after gate.Chain) {
	if a == nil {
		return nil, nil
	}
	if len(a.Networks) > 0 {
		before = gate.Chain{allowGate{route, a.network}}
	}
	if len(a.Consumers)+len(a.Groups)+len(a.Claims) > 0 {
		after = gate.Chain{allowGate{route, a.identity}}
	}
	return before, after
}

func (a *Allow) network(req *gate.Request) failure {
	if !a.Networks.Contains(req.Record.Client) {
		return "the address is in no allowed network"
	}
	return ""
}

func (a *Allow) identity(req *gate.Request) failure {
	who := req.Record.Identity
	if len(a.Consumers)+len(a.Groups) > 0 && !slices.Contains(a.Consumers, who.Consumer) && !overlap(who.Groups, a.Groups) {
		return "not an allowed consumer or group"
	}
	for name, values := range a.Claims {
		if !overlap(req.Claims.Values(name), values) {
			return "a claim has no allowed value"
		}
	}
	return ""
}

type allowGate struct {
	route string
	test  func(*gate.Request) failure
}

func (g allowGate) Admit(_ context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	if cause := g.test(req); cause != "" {
		req.Note(record.Verdict{Gate: record.Allow, Rule: g.route, Outcome: record.Refused, Cause: string(cause)})
		return nil, &gate.Refusal{Reason: record.Forbidden, Rule: g.route}
	}
	req.Note(record.Verdict{Gate: record.Allow, Rule: g.route, Outcome: record.Passed})
	return nil, nil
}
