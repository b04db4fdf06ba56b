package gateway

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/limits"
)

// The kinds of operating state that the gateway acts on.
const (
	// OverrideKind is a limits.Override, for as long as its item lasts.
	OverrideKind = "override"
	// AdjustmentKind is a change to a counter, which each node makes once.
	AdjustmentKind = "adjustment"
)

// LimitOrder is the value of an item of either kind.
type LimitOrder struct {
	Limit string `json:"limit"`
	// Key is a digest in hexadecimal. An override without one is for all keys.
	Key     string `json:"key,omitempty"`
	Variant string `json:"variant,omitempty"`
	limits.Override
	// TopUp is the amount of an adjustment, as the limit counts it. Without one it is a reset.
	TopUp int64 `json:"top_up,omitempty"`
}

// OrderFor returns an order on one counter.
func OrderFor(rule *limits.Rule, subject limits.Subject) LimitOrder {
	return LimitOrder{Limit: rule.Name, Key: hex.EncodeToString(subject.Key[:]), Variant: subject.Variant}
}

// Subject returns the counter that the order is for.
func (o LimitOrder) Subject() limits.Subject {
	var key selector.Key
	digest, _ := hex.DecodeString(o.Key) // one that is malformed names no counter
	copy(key[:], digest)
	return limits.Subject{Key: key, Variant: o.Variant}
}

// ErrNoLimit is the error of a name that no limit has.
var ErrNoLimit = errors.New("no limit is named")

// Limits returns the rules of the settings, by name.
func (g *Gateway) Limits() limits.Rules {
	rules := g.current.Load().rules
	var listed limits.Rules
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		if name != authFailures {
			listed = append(listed, rules[name])
		}
	}
	return listed
}

// Limit returns a rule.
func (g *Gateway) Limit(name string) (*limits.Rule, error) {
	if rule := g.current.Load().rules[name]; rule != nil && name != authFailures {
		return rule, nil
	}
	return nil, fmt.Errorf("%w %s; `tidegate limits` lists them", ErrNoLimit, check.Quote(name))
}

// Directory returns the consumers in the settings.
func (g *Gateway) Directory() *auth.Directory { return g.current.Load().directory }

// Lay puts the operating state into effect. Calls must not overlap. The first is given what the node had when it last
// stopped, whose adjustments it has already made.
func (g *Gateway) Lay(items overlay.Items) {
	overrides, adjusted := map[limits.Target]limits.Timed{}, map[string]bool{}
	for _, item := range items {
		var order LimitOrder
		switch {
		case json.Unmarshal(item.Value, &order) != nil:
		case item.Kind == OverrideKind:
			overrides[limits.Target{Rule: order.Limit, Key: order.Subject().Key}] = limits.Timed{Override: order.Override, Until: item.Until}
		case item.Kind == AdjustmentKind:
			if adjusted[item.Name] = true; g.adjusted != nil && !g.adjusted[item.Name] {
				g.adjustOwn(order)
			}
		}
	}
	g.Overrides.Set(overrides)
	g.adjusted = adjusted
	g.layForces(items)
	g.laySteering(items)
}

// adjustment returns what an order does, and false if its limit is gone or has no counter for the key.
func (g *Gateway) adjustment(order LimitOrder) (rule *limits.Rule, claim limits.Claim, verb limits.Verb, ok bool) {
	rule, err := g.Limit(order.Limit)
	if err != nil {
		return nil, claim, verb, false
	}
	claim, _ = g.Claim(rule, order.Subject())
	if claim.Policy == nil {
		// A key that is unlimited for now may still have a count from before.
		claim.Policy = rule.Policy
	}
	if verb = limits.Clear; order.TopUp > 0 {
		verb, claim.Cost = limits.Credit, order.TopUp
	}
	return rule, claim, verb, claim.Policy.Kind != limits.Concurrency
}

func (g *Gateway) adjustOwn(order LimitOrder) {
	if rule, claim, verb, ok := g.adjustment(order); ok {
		g.StoreOf(rule).Adjusted(claim, verb)
	}
}

// AdjustShared makes an adjustment in Redis, which one node does for all.
func (g *Gateway) AdjustShared(ctx context.Context, order LimitOrder) (err error) {
	if rule, claim, verb, ok := g.adjustment(order); ok && g.Shared(rule) {
		_, err = g.Global.Do(ctx, claim, verb)
	}
	return err
}
