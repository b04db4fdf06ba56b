package attribution

import (
	"slices"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/units"
)

const (
	day                            = 24 * time.Hour
	defaultRetention, minRetention = 90 * day, time.Hour
)

// Settings is the `attribution` section.
type Settings struct {
	Retention units.Duration `yaml:"retention" doc:"How long a comparison runs before its users are forgotten. Default: 90d."`
}

// Check reports what is wrong with the settings.
func (s Settings) Check(at *check.Field) {
	if s.Retention.Or(defaultRetention) < minRetention {
		at.Key("retention").Errorf("%s is too short; give 1h or more", at.Key("retention").Word())
	}
}

// plan is what attribution needs of one revision of the settings. It never changes.
type plan struct {
	retention time.Duration
	// goals has an entry for every upstream.
	goals map[string][]canary.Goal
	// upstreams has, in order, those that list each goal.
	upstreams map[string][]string
}

func newPlan(settings Settings, goals map[string][]canary.Goal) *plan {
	p := &plan{retention: settings.Retention.Or(defaultRetention), goals: goals, upstreams: map[string][]string{}}
	for upstream, list := range goals {
		for _, goal := range list {
			p.upstreams[goal.Name] = append(p.upstreams[goal.Name], upstream)
		}
	}
	for _, names := range p.upstreams {
		slices.Sort(names)
	}
	return p
}

// sharing returns the upstreams that a conversion by one upstream's rule counts for: that one, and those that list the
// goal with no rule of their own.
func (p *plan) sharing(goal, origin string) []string {
	return slices.DeleteFunc(slices.Clone(p.upstreams[goal]), func(upstream string) bool {
		return upstream != origin && slices.ContainsFunc(p.goals[upstream], func(g canary.Goal) bool { return g.Name == goal && g.When.Given() })
	})
}

func (p *plan) goalNames(upstream string) (names []string) {
	for _, goal := range p.goals[upstream] {
		names = append(names, goal.Name)
	}
	return names
}
