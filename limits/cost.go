package limits

import (
	"errors"
	"math"
	"reflect"
	"strings"

	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/units"
)

// Cost is a limit's `cost`.
type Cost struct{ expression.Program }

// UnmarshalText checks the expression's names and types.
func (c *Cost) UnmarshalText(text []byte) error {
	if number := strings.TrimPrefix(string(text), "-"); len(number) < len(text) && strings.Trim(number, "0123456789.") == "" {
		return errors.New("is below zero")
	}
	return c.Compile(text, "a number", reflect.Int, reflect.Float64)
}

// of rounds a fraction up. A cost that is negative, not a number or an error counts as one, and is not valid.
func (c Cost) of(facts *expression.Facts) (cost int64, valid bool) {
	if !c.Given() {
		return 1, true
	}
	number := math.NaN()
	switch value := c.Run(facts).(type) {
	case int:
		number = float64(value)
	case float64:
		number = value
	}
	if !(number >= 0) {
		return 1, false
	}
	return int64(min(math.Ceil(number), 2*units.MaxCount)), true
}
