package units

import (
	"errors"
	"strings"
)

// Percent is a share from 0 to 1, typed as 0% to 100%.
type Percent float64

// UnmarshalText insists on the percent sign, since 1 could mean 1% or all.
func (p *Percent) UnmarshalText(text []byte) error {
	digits, hasSign := strings.CutSuffix(tidy(text), "%")
	digits = strings.TrimSpace(digits)
	switch {
	case !bareNumber.MatchString(digits):
		return errors.New("is not a percentage; write one like 50% or 0.5%")
	case !hasSign:
		return errors.New("has no unit; write a percentage with its sign, such as 50% for a half")
	case parseNumber(digits) > 100:
		return errors.New("is over 100%")
	}
	*p = Percent(parseNumber(digits) / 100)
	return nil
}
