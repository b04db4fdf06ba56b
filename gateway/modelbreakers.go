package gateway

import (
	"strings"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/limits/llm"
	"github.com/tidegate/tidegate/telemetry/events"
)

// modelBreakers is a release's, for the models lately called. They go by the name of the release's own, since a model's
// is the caller's text.
type modelBreakers struct {
	byModel *lru.Cache[string, *breaker.Breaker]
	create  func(model string) *breaker.Breaker
}

func (g *Gateway) bindModelBreakers(s *service, r *release, previous *modelBreakers) *modelBreakers {
	name, tag, settings := s.name, r.name, *s.settings.Breaker
	m := &modelBreakers{create: func(model string) *breaker.Breaker {
		return g.newBreaker(name+"/"+tag, settings, events.BreakerChanged{Upstream: name, Release: tag, Model: model})
	}}
	if previous == nil {
		m.byModel, _ = lru.New[string, *breaker.Breaker](llm.MaxModels) // fails only for a size under 1
		return m
	}
	m.byModel = previous.byModel
	for _, b := range m.byModel.Values() {
		b.Configure(settings)
	}
	return m
}

// breakerFor returns the release's own while an operator holds that, and for a request that names no model.
func (r *release) breakerFor(model string, trial bool) *breaker.Breaker {
	m := r.modelBreakers
	if m == nil || model == "" {
		return r.breaker
	}
	if _, forced := r.breaker.State(); forced {
		return r.breaker
	}
	model = strings.ToLower(model)
	b, found := m.byModel.Get(model)
	if found {
		return b
	}
	if b = m.create(model); !trial {
		if first, found, _ := m.byModel.PeekOrAdd(model, b); found {
			return first
		}
	}
	return b
}

// troubled returns the states of those that are not closed. It accepts nil.
func (m *modelBreakers) troubled() map[string]string {
	if m == nil {
		return nil
	}
	states := map[string]string{}
	for _, model := range m.byModel.Keys() {
		if b, found := m.byModel.Peek(model); found {
			if state, _ := b.State(); state != breaker.Closed {
				states[model] = string(state)
			}
		}
	}
	return states
}
