package admin

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
)

// adjustmentLife is how long a node that was away still makes an adjustment to its own counters.
const adjustmentLife = time.Minute

// TopUp gives a key more room, once.
type TopUp struct {
	KeyParams
	Amount float64 `json:"amount" exclusiveMinimum:"0" maximum:"1000000000000" doc:"In the limit's unit, as in the settings. Taken off what has been used. A quota keeps any excess until its period ends"`
}

// Override changes a limit for one key or, without one, for all.
type Override struct {
	KeyParams
	limits.Override
	For string `json:"for" doc:"How long it lasts, as in 1h"`
}

func (s *site) registerLimitActions() {
	handle(s, operation("reset-usage", "POST /limits/{name}/reset", auth.Admin, "Forget what one key has used"),
		func(ctx context.Context, in *struct {
			LimitParams
			ActParams
			Body KeyParams
		}) (overlay.Item, error) {
			return s.adjust(ctx, in.Name, TopUp{KeyParams: in.Body}, in.ActParams)
		})

	handle(s, operation("top-up", "POST /limits/{name}/top-up", auth.Admin, "Give one key more room, once"),
		func(ctx context.Context, in *struct {
			LimitParams
			ActParams
			Body TopUp
		}) (overlay.Item, error) {
			return s.adjust(ctx, in.Name, in.Body, in.ActParams)
		})

	handle(s, operation("override-limit", "POST /limits/{name}/override", auth.Admin, "Change a limit for a time. It replaces any override of the same key"),
		func(ctx context.Context, in *struct {
			LimitParams
			ActParams
			Body Override
		}) (overlay.Item, error) {
			return s.override(ctx, in.Name, in.Body, in.ActParams)
		})

	handle(s, operation("end-override", "DELETE /limits/{name}/override", auth.Admin, "End an override early"),
		func(ctx context.Context, in *struct {
			LimitParams
			ActParams
			KeyParams
		}) (State, error) {
			order, what, err := s.overrideTarget(in.Name, in.KeyParams, true)
			if err != nil {
				return State{}, err
			}
			return s.clear(ctx, in.ActParams, gateway.OverrideKind, overrideName(order), "ended the override of "+what)
		})
}

func (s *site) adjust(ctx context.Context, name string, in TopUp, p ActParams) (item overlay.Item, err error) {
	key, err := s.limitKey(name, in.KeyParams)
	if err != nil {
		return item, err
	}
	rule := key.rule
	if rule.Policy.Kind == limits.Concurrency {
		return item, invalid(errors.New(name + " counts the requests in flight, which free their own places; use an override"))
	}
	if s.Gateway.Shared(rule) && !s.Node.Status().Redis.Up {
		return item, global.ErrFailing
	}
	order, summary := gateway.OrderFor(rule, key.Subject), "reset "+key.String()
	if in.Amount > 0 {
		if order.TopUp, err = counted(rule, in.Amount); err != nil {
			return item, err
		}
		if err := key.requireLimited(); err != nil {
			return item, err
		}
		if summary = fmt.Sprintf("topped up %s by %s", key, rule.Policy.Unit.Text(float64(order.TopUp))); rule.Policy.Kind != limits.Quota {
			summary += ", or by what was used if that is less"
		}
	}
	// The audit trail comes first, so that no change is missing from it.
	item, err = s.lay(ctx, p, overlay.Item{Kind: gateway.AdjustmentKind, Name: strings.ToLower(rand.Text()[:10]), Summary: summary}, order, adjustmentLife)
	if err != nil {
		return item, err
	}
	if err := s.Gateway.AdjustShared(ctx, order); err != nil {
		return item, newProblem(http.StatusServiceUnavailable, "uncertain", "Redis did not confirm it; look at the key's usage before you try again.")
	}
	return item, nil
}

// counted returns what a limit counts for an amount in its own unit.
func counted(rule *limits.Rule, amount float64) (int64, error) {
	unit := rule.Policy.Unit
	count := math.Round(amount * unit.Scale())
	switch {
	case unit != record.InMoney && count != amount:
		return 0, invalid(fmt.Errorf("%s counts %s, so the amount must be a whole number", rule.Name, cmp.Or(unit, "requests")))
	case count < 1 || count > units.MaxCount:
		return 0, invalid(fmt.Errorf("the amount is out of range: %s takes from %s to %s", rule.Name, unit.Text(1), unit.Text(units.MaxCount)))
	}
	return int64(count), nil
}

// overrideTarget takes a key that is unlimited only if the override is ending.
func (s *site) overrideTarget(name string, p KeyParams, ending bool) (order gateway.LimitOrder, what string, err error) {
	if p == (KeyParams{}) {
		rule, err := s.limit(name)
		if what = name; err == nil && len(rule.Key) > 0 {
			what += " for all keys"
		}
		return gateway.LimitOrder{Limit: name}, what, err
	}
	key, err := s.limitKey(name, p)
	if err == nil && !ending {
		err = key.requireLimited()
	}
	if err != nil {
		return order, "", err
	}
	return gateway.OrderFor(key.rule, key.Subject), key.String(), nil
}

func overrideName(order gateway.LimitOrder) string {
	return strings.TrimSuffix(order.Limit+":"+order.Key, ":")
}

func (s *site) override(ctx context.Context, name string, in Override, p ActParams) (item overlay.Item, err error) {
	var changes []string
	if in.Times > 0 {
		changes = append(changes, fmt.Sprintf("%g times the amount", in.Times))
	}
	if in.To > 0 {
		rule, err := s.limit(name)
		if err != nil {
			return item, err
		}
		to, err := counted(rule, in.To)
		if err != nil {
			return item, err
		}
		changes = append(changes, "an amount of "+rule.Policy.Unit.Text(float64(to)))
	}
	if in.Unlimited {
		changes = append(changes, "unlimited")
	}
	if len(changes) != 1 {
		return item, invalid(errors.New(`give one of "times" and "to", above zero, or "unlimited"`))
	}
	var life units.Duration
	if err := life.UnmarshalText([]byte(in.For)); err != nil {
		return item, invalid(fmt.Errorf(`"for" %w`, err))
	}
	order, what, err := s.overrideTarget(name, in.KeyParams, false)
	if err != nil {
		return item, err
	}
	order.Override = in.Override
	summary := fmt.Sprintf("overrode %s: %s, for %s", what, changes[0], strings.TrimSpace(in.For))
	return s.lay(ctx, p, overlay.Item{Kind: gateway.OverrideKind, Name: overrideName(order), Summary: summary}, order, time.Duration(life))
}

func (s *site) lay(ctx context.Context, p ActParams, item overlay.Item, value any, life time.Duration) (overlay.Item, error) {
	item.Value, _ = json.Marshal(value) // the values' types always encode
	item.Author, item.Since = sessionOf(ctx).Name, s.Gateway.Now().UTC()
	item.Until = item.Since.Add(life)
	_, err := s.act(ctx, p, item.Summary, func(items overlay.Items) (overlay.Items, error) { return items.With(item), nil })
	return item, err
}
