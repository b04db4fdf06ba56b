package gateway

import (
	"slices"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/llm"
	"github.com/tidegate/tidegate/limits/llm/provider"
)

// provider checks what an upstream says of language models.
func (p *planner) provider(s *service, at *check.Field) {
	settings := s.settings.LLM
	for _, r := range s.releases {
		endpoints := at.Key("endpoints")
		if r.tagged {
			endpoints = at.Key("releases").Key(r.name).Key("endpoints")
		}
		for i, member := range r.endpoints {
			if field := endpoints.Index(i).Key("api_key"); field.Present() && !at.Key("llm").Present() {
				field.KeyErrorf(`"api_key" needs ` + "`llm` on the upstream, which says how to send it")
			} else {
				llm.CheckKeys(member.Keys, field)
			}
		}
	}
	if settings == nil {
		return
	}
	s.provider = provider.Of(settings.Provider)
	settings.Check(at.Key("llm"))
	if settings.BreakerPerModel && !at.Key("breaker").Present() {
		at.Key("llm").Key("breaker_per_model").KeyErrorf(`"breaker_per_model" needs ` + "`breaker` on the upstream; `breaker: {}` takes the defaults")
	}
	if field := at.Key("canary").Key("mirror"); field.Present() {
		field.KeyErrorf(`"mirror" cannot be used with ` + "`llm`, since no budget would count the copies")
	}
}

func (p *planner) checkPrices(rule *limits.Rule, at *check.Field) {
	if rule.Policy.Unit == record.InMoney && len(p.LLM.Prices) == 0 && p.At.Key("llm").Known() && (!rule.Cost.Given() || rule.Cost.Reads("spend")) {
		at.Key("unit").Errorf("%s needs the top-level `llm.prices`, which says what each model costs", at.Key("unit").Word())
	}
}

// models checks what a route says of language models.
func (p *planner) models(r *route, at *check.Field) {
	if i := slices.IndexFunc(r.rules, func(rule *limits.Rule) bool { return rule.IsBudget() && rule.Enforced() > 0 }); i >= 0 {
		r.budget = r.rules[i].Name
	}
	if !r.callsModels() {
		if r.service != nil && !p.At.Key("upstreams").Key(r.Upstream).Key("llm").Present() || !at.Key("upstream").Present() {
			p.checkWithoutModels(r, at)
		}
		return
	}
	llm.CheckModel(r.Model, at.Key("model"))
	spends := r.service.holdsKeys()
	for _, f := range r.fallbacks {
		spends = spends || f.service != nil && f.service.holdsKeys()
	}
	if spends && !at.Key("auth").Present() {
		at.KeyErrorf("%s lets anyone spend the provider's key; add `auth: api_key`, or `auth: none` if that is meant", check.Quote(r.name))
	}
	// That is where the provider's own clients put the key that they are given.
	if header := r.service.provider.KeyHeader; header != "" {
		p.takeKeysIn(header, r)
	}
}

func (p *planner) checkWithoutModels(r *route, at *check.Field) {
	for _, key := range []string{"model", "free"} {
		if field := at.Key(key); field.Present() && r.service != nil {
			field.KeyErrorf("%q needs `llm` on the upstream %s", key, check.Quote(r.Upstream))
		}
	}
	for i, name := range r.Limits {
		switch field, rule := at.Key("limits").Index(i), p.snapshot.rules[name]; {
		case rule == nil:
		case rule.IsBudget():
			field.Errorf("%s counts %s, so the route needs an upstream with `llm`", field.Word(), rule.Policy.Unit)
		case rule.Key.Has(selector.Model) && len(r.Match.Models) == 0:
			field.Errorf("%s counts by model, so the route needs an upstream with `llm`", field.Word())
		}
	}
}

func (s *service) holdsKeys() bool {
	for _, r := range s.releases {
		if slices.ContainsFunc(r.endpoints, func(m upstream.Member) bool { return len(m.Keys) > 0 }) {
			return true
		}
	}
	return s.provider != nil && len(s.settings.LLM.Keys) > 0
}
