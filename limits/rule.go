package limits

import (
	"cmp"
	"encoding/binary"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
)

// The starts of the names of a rule's variants.
const tierVariant, exceptVariant = "tier:", "except:"

// Rule is a limit, ready to apply.
type Rule struct {
	Settings
	Name   string
	Policy *Policy
	// Activity is set before the rule is used, and carried from one revision to the next.
	Activity *Activity

	// namespace keeps its counters from those of other limits, and from its own in another unit.
	namespace string
	// tallies is set by NewTally.
	tallies bool
	// variants has the policies of tiers and exceptions, with nil for one that is unlimited.
	variants map[string]*Policy
	// keys and networks lead to the variants of exceptions. lengths is those of the networks, longest first.
	keys     map[selector.Key]string
	networks map[netip.Prefix]string
	lengths  []int
}

// NewRule reports what is wrong with the settings and returns their rule.
func NewRule(name string, s Settings, at *check.Field) *Rule {
	kind := s.check(at)
	s.IPv6Prefix = cmp.Or(s.IPv6Prefix, usualIPv6Prefix)
	r := &Rule{
		Settings: s, Name: name, Policy: new(s.policy(s.Amount, at)),
		variants: map[string]*Policy{}, keys: map[selector.Key]string{}, networks: map[netip.Prefix]string{},
	}
	r.Policy.Rule, r.namespace = name, strings.TrimSuffix(name+" "+string(r.Policy.Unit), " ")
	for tier, allowance := range s.Tiers {
		r.addVariant(tierVariant+tier, allowance, kind, at.Key("tiers").Key(tier))
	}
	for _, text := range slices.Sorted(maps.Keys(s.Except)) {
		field := at.Key("except").Key(text)
		if r.addVariant(exceptVariant+text, s.Except[text], kind, field); len(s.Key) > 0 && at.Key("key").Known() {
			r.addException(text, field)
		}
	}
	r.checkCost(at.Key("cost"))
	return r
}

// checkCost reports a plain number that one of the amounts could never admit.
func (r *Rule) checkCost(at *check.Field) {
	cost, err := strconv.ParseFloat(strings.TrimSpace(at.Text()), 64)
	if err != nil {
		return
	}
	least := slices.MinFunc(r.Policies(), func(a, b *Policy) int {
		return cmp.Or(cmp.Compare(a.MaxCost(), b.MaxCost()), cmp.Compare(a.Variant, b.Variant))
	})
	if most := least.MaxCost(); most > 0 && cost*least.Unit.Scale() > float64(most) {
		at.Errorf("%s is more than the %s that %s admits at once, so each request would be refused", at.Word(), least.Unit.Text(float64(most)), cmp.Or(least.Variant, "the limit"))
	}
}

// Builtin returns a rule of the gateway's own, which callers are not told of.
func Builtin(name string, key selector.List, p Policy) *Rule {
	p.Rule = name
	return &Rule{Name: name, namespace: name, Policy: &p, Settings: Settings{Key: key, IPv6Prefix: usualIPv6Prefix, Headers: new(false)}}
}

func (r *Rule) addVariant(name string, a Allowance, kind string, at *check.Field) {
	if r.variants[name] = nil; a.unlimited || !at.Known() {
		return
	}
	if kind == "rate" && at.Key("burst").Present() {
		a.Rate = cmp.Or(a.Rate, r.Rate)
	} else if given := slices.IndexFunc(amountKeys, func(key string) bool { return key != kind && at.Key(key).Present() }); given >= 0 && kind != "" {
		at.Key(amountKeys[given]).KeyErrorf("the limit has a `%s`, so this needs one too, not a `%s`", kind, amountKeys[given])
	} else if kind != "" {
		at.Require(kind, map[string]string{"rate": "100/s", "quota": "5000", "concurrency": "10"}[kind])
	}
	a.check(at, kind, r.Policy.Unit)
	a.Burst = cmp.Or(a.Burst, r.Burst)
	p := r.policy(a.Amount, at)
	p.Rule, p.Variant = r.Name, name
	r.variants[name] = &p
}

func (r *Rule) addException(text string, at *check.Field) {
	variant, other := exceptVariant+text, ""
	if network, err := units.ParseNetwork(text); err == nil && r.keyedByIP() {
		if network.Addr().Is6() && network.Bits() > r.IPv6Prefix {
			// All of its subscriber's addresses share one counter, which can have only one policy.
			network = netip.PrefixFrom(network.Addr(), r.IPv6Prefix).Masked()
		}
		other, r.networks[network] = r.networks[network], variant
		if !slices.Contains(r.lengths, network.Bits()) {
			r.lengths = append(r.lengths, network.Bits())
			slices.SortFunc(r.lengths, func(a, b int) int { return b - a })
		}
	} else if subject, err := r.parseSubject(text); err != nil {
		at.KeyErrorf("%v", err)
	} else if subject.Label == "" && !strings.HasPrefix(text, idPrefix) {
		at.KeyErrorf("this key looks like a secret, which the settings must not show; write it as %s%x", idPrefix, subject.Key)
	} else {
		other, r.keys[subject.Key] = r.keys[subject.Key], variant
	}
	if other != "" {
		at.KeyErrorf("%s is the same key as %s", check.Quote(text), check.Quote(strings.TrimPrefix(other, exceptVariant)))
	}
}

// IsBudget reports whether the rule counts what calls to language models use.
func (r *Rule) IsBudget() bool {
	return r.Policy.Unit == record.InTokens || r.Policy.Unit == record.InMoney
}

// HasOneCounter reports whether all callers are counted together, so that there is no key to name.
func (r *Rule) HasOneCounter() bool { return len(r.Key) == 0 && len(r.Tiers) == 0 }

func (r *Rule) keyedByIP() bool { return len(r.Key) == 1 && r.Key[0].Kind == selector.IP }

// variant returns the policy of that name, which is nil if it is unlimited. One that is gone gives the rule's own.
func (r *Rule) variant(name string) *Policy {
	if p, found := r.variants[name]; found {
		return p
	}
	return r.Policy
}

// SameArithmetic reports whether every counter is judged as it is by another rule.
func (r *Rule) SameArithmetic(other *Rule) bool {
	same := func(a, b *Policy) bool { return a == b || a != nil && b != nil && *a == *b }
	return same(r.Policy, other.Policy) && maps.EqualFunc(r.variants, other.variants, same)
}

// SameCounters reports whether each request finds the counter that another rule charged it to.
func (r *Rule) SameCounters(other *Rule) bool {
	return slices.Equal(r.Key, other.Key) && r.IPv6Prefix == other.IPv6Prefix && r.Policy.Unit == other.Policy.Unit && (r.Policy.Kind == Concurrency) == (other.Policy.Kind == Concurrency)
}

// Policies returns the rule's own, and those of its variants that are limited.
func (r *Rule) Policies() []*Policy {
	return slices.DeleteFunc(append(slices.Collect(maps.Values(r.variants)), r.Policy), func(p *Policy) bool { return p == nil })
}

// Enforced returns the share of keys for which the rule refuses.
func (r *Rule) Enforced() float64 {
	switch {
	case r.Mode == Shadow:
		return 0
	case r.Enforce != nil:
		return float64(*r.Enforce)
	}
	return 1
}

// enforces reports whether the rule refuses a key. Raising the share never lets a key off.
func (r *Rule) enforces(key selector.Key) bool {
	return float64(binary.BigEndian.Uint32(key[4:]))/(1<<32) < r.Enforced()
}

func (r *Rule) gate() record.GateKind {
	if r.Scope == Global {
		return record.GlobalLimit
	}
	return record.LocalLimit
}

// Rules is several limits.
type Rules []*Rule

// InOrder returns the rules in the order in which a request is charged. A charge is taken back if a later one fails,
// and meanwhile keeps others out. So the local ones come before those in Redis, a caller's own before those that all
// share, and those that forget soonest first.
func (rs Rules) InOrder() Rules {
	rank := func(r *Rule) (rank int) {
		if r.Scope == Global {
			rank += 2
		}
		if len(r.Key) == 0 {
			rank++
		}
		return rank
	}
	return slices.SortedStableFunc(slices.Values(rs), func(a, b *Rule) int {
		return cmp.Or(cmp.Compare(rank(a), rank(b)), cmp.Compare(a.Policy.Memory(), b.Policy.Memory()))
	})
}
