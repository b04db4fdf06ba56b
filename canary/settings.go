package canary

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/selector"
)

// maxRules bounds what is worked out for each request.
const maxRules = 64

// Settings is an upstream's `canary`.
type Settings struct {
	Baseline    string                `yaml:"baseline" doc:"The release that serves a tag which this upstream lacks. Required with releases."`
	Weights     Weights               `yaml:"weights" doc:"Relative shares of users, by release. Default: all to the baseline."`
	Sticky      []Sticky              `yaml:"sticky" doc:"Selectors that identify a user, or none to split request by request. Default: consumer."`
	Rules       []Rule                `yaml:"rules" doc:"Send some callers to a release, whatever the weights. The first that holds wins."`
	Rollout     *rollout.Settings     `yaml:"rollout" doc:"Instead of weights: the gateway moves users to a candidate, on evidence."`
	Mirror      *Mirror               `yaml:"mirror" doc:"Copies a share of requests to a release, and compares its replies with the real ones."`
	Experiments map[string]Experiment `yaml:"experiments" doc:"Experiments by name. Each puts users in groups, which the upstream is told."`
	Goals       []Goal                `yaml:"goals" doc:"Conversions that are credited to the user's release and groups."`
}

// Rule is an entry of `rules`.
type Rule struct {
	Name    string               `yaml:"name" doc:"What records call it. Default: its number in the list."`
	When    expression.Condition `yaml:"when" doc:"An expression that says whom it is for."`
	Release string               `yaml:"release" doc:"The release that they get."`
}

func ruleName(rules []Rule, i int) string { return cmp.Or(rules[i].Name, strconv.Itoa(i+1)) }

// Sticky is a selector, or `none` to split request by request.
type Sticky struct {
	selector.Selector
	none bool
}

// UnmarshalText reads `none` or a selector.
func (s *Sticky) UnmarshalText(text []byte) error {
	if s.none = strings.EqualFold(string(text), "none"); s.none {
		return nil
	}
	return s.Selector.UnmarshalText(text)
}

// Selectors returns the selectors of the sticky key.
func (s Settings) Selectors() selector.List {
	if len(s.Sticky) == 0 {
		return selector.List{{Kind: selector.Consumer}}
	}
	var list selector.List
	for _, sticky := range s.Sticky {
		if !sticky.none {
			list = append(list, sticky.Selector)
		}
	}
	return list
}

// Shares returns those that `weights` gives.
func (s Settings) Shares() map[string]float64 {
	if shares := s.Weights.Shares(); len(shares) > 0 {
		return shares
	}
	return map[string]float64{s.Baseline: 1}
}

func (s Settings) perRequest() bool {
	return slices.ContainsFunc(s.Sticky, func(sticky Sticky) bool { return sticky.none })
}

// releaseKeys are the keys that mean nothing without `releases`.
var releaseKeys = []string{"baseline", "weights", "rules", "rollout", "mirror"}

// Check reports what is wrong with the settings, given the names of the upstream's releases, if it has any.
func (s Settings) Check(at *check.Field, releases []string) {
	if len(releases) > 0 {
		s.checkReleases(at, releases)
	} else if i := slices.IndexFunc(releaseKeys, func(key string) bool { return at.Key(key).Present() }); i >= 0 || at.Known() && len(s.Experiments)+len(s.Goals) == 0 {
		at.KeyErrorf(`"canary" needs ` + "`releases` to choose from, unless it has only `experiments`, `goals` and `sticky`")
	}
	if sticky := at.Key("sticky"); sticky.Present() && len(s.Sticky) == 0 {
		sticky.Errorf("is empty; give a selector or `none`, or remove the key")
	}
	switch {
	case !s.perRequest():
	case len(s.Sticky) > 1:
		at.Key("sticky").Errorf(`"none" cannot be combined with selectors`)
	case len(s.Experiments)+len(s.Goals) > 0:
		at.Key("sticky").Errorf(`"none" leaves no user for experiments and goals; give a selector`)
	}
	if len(s.Experiments) > MaxExperiments {
		at.Key("experiments").Errorf("has more than %d", MaxExperiments)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Experiments)) {
		s.Experiments[name].check(at.Key("experiments").Key(name))
	}
	checkGoals(s.Goals, at.Key("goals"))
}

func (s Settings) checkReleases(at *check.Field, releases []string) {
	if at.Require("baseline", "stable") && !slices.Contains(releases, s.Baseline) {
		at.Key("baseline").NoSuch("release", s.Baseline, slices.Values(releases))
	}
	weights := at.Key("weights")
	for _, name := range slices.Sorted(maps.Keys(s.Weights)) {
		if !slices.Contains(releases, name) {
			weights.Key(name).KeyErrorf("no release is named %s%s", check.Quote(name), at.DidYouMean(name, slices.Values(releases)))
		}
	}
	if _, listed := s.Weights[s.Baseline]; weights.Present() && s.Weights.check(weights, "release") && !listed && slices.Contains(releases, s.Baseline) {
		// `weights: {v2: 5}` reads as 5%, and would send everyone to v2.
		weights.Errorf("the baseline %s has no weight; weights are relative, so give it one, even 0", check.Quote(s.Baseline))
	} else if weights.Present() {
		s.Weights.checkPercentages(weights)
	}
	if s.Rollout != nil {
		if s.Rollout.Check(at.Key("rollout"), s.Baseline, releases); weights.Present() {
			weights.KeyErrorf(`"weights" cannot be used with ` + "`rollout`, which moves them; keep one of the two")
		}
	}
	if s.Mirror != nil {
		s.Mirror.check(at.Key("mirror"), s.Baseline, releases)
	}
	if len(s.Rules) > maxRules {
		at.Key("rules").Errorf("has more than %d", maxRules)
	}
	for i, rule := range s.Rules {
		field := at.Key("rules").Index(i)
		field.Require("when", `'"staff" in groups'`)
		if field.Require("release", releases[len(releases)-1]) && !slices.Contains(releases, rule.Release) {
			field.Key("release").NoSuch("release", rule.Release, slices.Values(releases))
		}
		if err := check.Name(rule.Name); err != nil && field.Key("name").Present() {
			field.Key("name").Errorf("%v", err)
		}
	}
}
