package gateway

import (
	"cmp"
	"slices"
)

// Reset is state that an edit does not carry over.
type Reset struct {
	Kind string `json:"kind" enum:"limit,breaker,shed"`
	Name string `json:"name"`
	Why  string `json:"why"`
}

// Resets returns what committing a plan would lose.
func (g *Gateway) Resets(plan *Plan) []Reset {
	const removed = "it is removed or renamed"
	current, next, resets := g.current.Load(), plan.snapshot, []Reset{}
	for name, rule := range current.rules {
		switch edited := next.rules[name]; {
		case edited == nil:
			resets = append(resets, Reset{"limit", name, removed})
		case !slices.Equal(edited.Key, rule.Key):
			// A counter is named by the key's value, whatever that was read from.
			resets = append(resets, Reset{"limit", name, "its key changes, so only a value that both keys give keeps its count"})
		case !edited.SameCounters(rule):
			resets = append(resets, Reset{"limit", name, "its kind, its unit or its IPv6 prefix changes"})
		case g.Shared(edited) != g.Shared(rule):
			resets = append(resets, Reset{"limit", name, "its scope changes"})
		}
	}
	for name := range current.shedders {
		if _, kept := plan.pools[name]; !kept {
			resets = append(resets, Reset{"shed", name, removed})
		}
	}
	for name := range current.breakers {
		if !next.wantsBreaker(name) {
			resets = append(resets, Reset{"breaker", name, removed})
		}
	}
	slices.SortFunc(resets, func(a, b Reset) int { return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name)) })
	return resets
}
