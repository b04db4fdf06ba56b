package units

import (
	"errors"
	"regexp"
	"strconv"
)

// Number is an amount that may have a fraction.
type Number float64

var decimal = regexp.MustCompile(`^[+-]?\d+(\.\d+)?$`)

// UnmarshalText reads 5000 or 49.99.
func (n *Number) UnmarshalText(raw []byte) error {
	text := tidy(raw)
	if commaInNumber.MatchString(text) || dottedThousands.MatchString(text) {
		return errors.New("is ambiguous; write a number without separators, as in 5000 or 2.5")
	}
	if !decimal.MatchString(text) {
		return errors.New("is not a number; write one like 5000, in digits alone")
	}
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return errors.New("is out of range")
	}
	*n = Number(value)
	return nil
}
