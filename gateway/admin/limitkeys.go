package admin

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/limits"
)

// LimitParams names a limit of the settings, or a rule of the rate limit service.
type LimitParams struct {
	Name string `path:"name" maxLength:"8192"`
}

// KeyParams names one of a limit's counters.
type KeyParams struct {
	Key  string `json:"key,omitempty" query:"key" maxLength:"4096" doc:"The key's values, separated by commas, or an id. Left out for a limit without a key"`
	Tier string `json:"tier,omitempty" query:"tier" maxLength:"256" doc:"The caller's tier, if the settings do not say"`
}

// limitKey is a counter that an operator has named.
type limitKey struct {
	rule *limits.Rule
	limits.Subject
	// caveat says why it may not be the one that was meant. Any key is valid, so a slip would otherwise go unnoticed.
	caveat string
}

// String names the counter in a summary.
func (k limitKey) String() string {
	text := k.rule.Name
	if len(k.rule.Key) > 0 {
		text += " for " + cmp.Or(k.Label, k.ID())
	}
	if k.caveat != "" {
		text += " (" + k.caveat + ")"
	}
	return text
}

// requireLimited refuses a key that the settings leave unlimited, for which more or less room would change nothing.
func (k limitKey) requireLimited() error {
	if policy, _ := new(limits.Overrides).PolicyOf(k.rule, k.Subject, nil); policy == nil {
		return invalid(fmt.Errorf("%s is unlimited in the settings, so this would change nothing", k))
	}
	return nil
}

func (s *site) limitKey(name string, p KeyParams) (key limitKey, err error) {
	if key.rule, err = s.limit(name); err != nil {
		return key, err
	}
	rule, consumers := key.rule, s.Gateway.Directory()
	tiers := strings.Join(slices.Sorted(maps.Keys(rule.Tiers)), ", ")
	if p.Key == "" && len(rule.Key) > 0 {
		return key, invalid(fmt.Errorf("the key of %s is %s; say which", name, rule.Key))
	}
	if _, listed := rule.Tiers[p.Tier]; p.Tier != "" && !listed {
		return key, invalid(fmt.Errorf("%s has no tier %s; it has %s", name, check.Quote(p.Tier), cmp.Or(tiers, "none")))
	}
	var consumer string
	key.Subject, err = rule.Subject(p.Key, func(named string) string {
		consumer = named
		return cmp.Or(p.Tier, consumers.TierOf(named))
	})
	if err != nil {
		return key, invalid(err)
	}
	if owner := consumers.OwnerOf(consumer); consumer != "" && owner != "" {
		return key, invalid(fmt.Errorf("that is an API key; %s goes by the consumer's name, which is %s", name, owner))
	}
	// Labels go in the history, which viewers read.
	if slices.ContainsFunc(strings.Split(key.Label, ","), func(value string) bool { return consumers.OwnerOf(value) != "" }) {
		key.Label = ""
	}
	switch tierHasOwnCounter := tiers != "" && !rule.Key.Has(selector.Consumer); {
	case consumer != "" && consumers.Omits(consumer):
		key.caveat = "not a consumer in the settings"
	case rule.Key.Has(selector.Group) && consumers.Knows(p.Key) && !consumers.HasGroup(p.Key):
		key.caveat = "a consumer, but the limit goes by group"
	case tierHasOwnCounter && p.Tier != "":
		key.caveat = "in the tier " + p.Tier
	case tierHasOwnCounter && key.Variant == "" && p.Key != key.ID():
		key.caveat = "outside the tiers " + tiers
	}
	return key, nil
}
