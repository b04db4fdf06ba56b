package attribution

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

var kinds = []By{ByRelease, ByGroup, ByBoth}

// report returns an upstream's results. The goals of its settings are shown even before anyone reaches them.
func (l *ledger) report(upstream string, goals []string) Upstream {
	b := cmp.Or(l.Books[upstream], &book{})
	u := Upstream{Name: upstream, Health: b.health(), Comparisons: []Comparison{}}
	newestFirst := slices.Clone(b.Comparisons)
	slices.Reverse(newestFirst)
	slices.SortStableFunc(newestFirst, func(a, b *comparison) int { return cmp.Compare(b.Last, a.Last) })
	var earlier []Comparison
	for _, c := range newestFirst {
		report := c.report(goals)
		if report.Current = !slices.ContainsFunc(u.Comparisons, func(later Comparison) bool { return later.By == c.By && later.Experiment == c.Experiment }); report.Current {
			u.Comparisons = append(u.Comparisons, report)
		} else {
			earlier = append(earlier, report)
		}
	}
	slices.SortFunc(u.Comparisons, func(a, b Comparison) int {
		return cmp.Or(slices.Index(kinds, a.By)-slices.Index(kinds, b.By), cmp.Compare(a.Experiment, b.Experiment))
	})
	u.Comparisons = append(u.Comparisons, earlier...)
	return u
}

func instant(millis int64) time.Time { return time.UnixMilli(millis).UTC() }

func (c *comparison) report(goals []string) Comparison {
	r := Comparison{
		ID: fmt.Sprintf("%s-%x", c.ID, c.Opened), By: c.By, Experiment: c.Experiment, Rollout: c.Rollout, Control: c.Control,
		Started: instant(c.First), LastSeen: instant(c.Last), Health: c.health(), Strata: []Stratum{},
	}
	if !c.open() {
		r.Closed, goals = new(instant(c.Closed)), nil
	}
	for _, goal := range slices.Sorted(maps.Keys(c.Values)) {
		if !slices.Contains(goals, goal) {
			goals = append(slices.Clip(goals), goal)
		}
	}
	order := []int{slices.Index(c.Arms, c.Control)}
	for arm := range c.Arms {
		if arm != order[0] {
			order = append(order, arm)
		}
	}
	for _, arm := range order {
		r.Arms = append(r.Arms, c.reportArm(arm, goals, r.Health))
	}
	for _, s := range c.Strata {
		if slices.Max(s.Users) > 0 {
			r.Strata = append(r.Strata, c.reportStratum(s, order, goals))
		}
	}
	slices.SortStableFunc(r.Strata, func(a, b Stratum) int { return a.Started.Compare(b.Started) })
	return r
}

func (s *stratum) sums(goal string, arm int) sums {
	if s.Goals[goal] == nil {
		return sums{}
	}
	return s.Goals[goal][arm]
}

func (c *comparison) reportStratum(s *stratum, order []int, goals []string) Stratum {
	r := Stratum{Started: instant(s.First)}
	for _, arm := range order {
		converted := map[string]int64{}
		for _, goal := range goals {
			converted[goal] = s.sums(goal, arm).Converted
		}
		r.Arms = append(r.Arms, StratumArm{Name: c.Arms[arm], Share: s.Shares[arm], Users: s.Users[arm], Converted: converted})
	}
	return r
}

func per(amount float64, count int64) float64 { return amount / float64(max(count, 1)) }

func (c *comparison) reportArm(arm int, goals []string, health Health) Arm {
	n := &c.Counts[arm]
	r := Arm{
		Name: c.Arms[arm], Requests: n.Requests, Errors: n.Errors, ErrorRate: per(float64(n.Errors), n.Requests),
		P50: n.quantile(0.5), P90: n.quantile(0.9), P99: n.quantile(0.99), Goals: []GoalResult{},
	}
	if r.Release, r.Group, _ = strings.Cut(r.Name, "/"); c.By == ByGroup {
		r.Release, r.Group = "", r.Name
	}
	for _, s := range c.Strata {
		r.Users += s.Users[arm]
	}
	for _, goal := range goals {
		g := GoalResult{Goal: goal}
		for _, s := range c.Strata {
			sums := s.sums(goal, arm)
			g.Converted, g.Conversions, g.Value = g.Converted+sums.Converted, g.Conversions+sums.Conversions, g.Value+sums.Value
		}
		if g.Rate, g.ValuePerUser = per(float64(g.Converted), r.Users), per(g.Value, r.Users); r.Name != c.Control {
			if g.RateEffect = c.effect(arm, goal, conversionRate, health); c.hasValues(goal) {
				g.ValueEffect = c.effect(arm, goal, valuePerUser, health)
			}
		}
		r.Goals = append(r.Goals, g)
	}
	return r
}

func (c *comparison) hasValues(goal string) bool {
	return slices.ContainsFunc(c.Strata, func(s *stratum) bool {
		return slices.ContainsFunc(s.Goals[goal], func(s sums) bool { return s.Squares > 0 })
	})
}
