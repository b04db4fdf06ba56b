package limits

import (
	"errors"
	"math"
	"reflect"
	"strings"

	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
)

// Cost is a limit's `cost`.
type Cost struct {
	expression.Program
	readsSpend bool
}

// UnmarshalText checks the expression's names and types.
func (c *Cost) UnmarshalText(text []byte) error {
	if number := strings.TrimPrefix(string(text), "-"); len(number) < len(text) && strings.Trim(number, "0123456789.") == "" {
		return errors.New("is below zero")
	}
	if err := c.Compile(text, "a number", reflect.Int, reflect.Float64); err != nil {
		return err
	}
	c.readsSpend = c.Reads("spend")
	return nil
}

// of rounds a fraction up. A cost that is negative, not a number or an error counts as one, and is not valid.
func (c Cost) of(facts *expression.Facts) (cost int64, valid bool) {
	switch {
	case c.Given():
		return whole(c.Run(facts), 1)
	case facts.Request.Cost != nil:
		return whole(*facts.Request.Cost, 1)
	}
	return 1, true
}

// ofCall returns what a call of those tokens costs a budget. A cost that is not valid gives way to the unit's own. known
// is false if it depends on a price that the model does not have.
func (c Cost) ofCall(facts *expression.Facts, tokens record.Tokens, unit record.Unit) (cost int64, valid, known bool) {
	if c.readsSpend && tokens.Spend == nil {
		return 0, true, false
	}
	if c.Given() {
		if cost, valid = whole(c.RunWith(facts, tokens), unit.Scale()); valid {
			return cost, true, true
		}
	}
	switch {
	case unit == record.InTokens:
		cost = tokens.Total()
	case tokens.Spend == nil:
		return 0, !c.Given(), false
	default:
		cost, _ = whole(*tokens.Spend, unit.Scale())
	}
	return min(cost, 2*units.MaxCount), !c.Given(), true
}

// whole rounds an expression's value up, though not for the error of a float.
func whole(result any, scale float64) (cost int64, valid bool) {
	number := math.NaN()
	switch value := result.(type) {
	case int:
		number = float64(value)
	case float64:
		number = value
	}
	if !(number >= 0) {
		return 1, false
	}
	return int64(min(math.Ceil(number*scale*(1-1e-15)), 2*units.MaxCount)), true
}
