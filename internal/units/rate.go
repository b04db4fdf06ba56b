package units

import (
	"errors"
	"regexp"
	"time"
)

// MaxCount is the largest count in a rate or a burst. Sums of counts stay exact in a float64, which is the
// only number that Redis scripts have.
const MaxCount = 1e12

// Rate is a count for each period.
type Rate struct {
	Count  float64
	Period time.Duration
}

var (
	rateForm = regexp.MustCompile(`^(` + number + `) ?(?i:r|reqs?|requests?)? ?(?:/|(?i:per) ) ?(.+)$`)
	// "1.000" is a thousand in much of the world, and nobody writes a rate of one that way.
	dottedThousands = regexp.MustCompile(`^[1-9]\d{0,2}\.\d00$`)
	errSeparator    = errors.New("is ambiguous; write a number without separators, as in 1000/m or 0.5/s")
	commaInNumber   = regexp.MustCompile(`\d,\d`)
)

// UnmarshalText reads forms such as 5/m, "5 / minute", "5 per minute", 2/3s and 0.1/s.
func (r *Rate) UnmarshalText(raw []byte) error {
	text := tidy(raw)
	parts := rateForm.FindStringSubmatch(text)
	switch {
	case bareNumber.MatchString(text):
		return errors.New("has no unit; add /s, /m, /h or /d")
	case commaInNumber.MatchString(text), parts != nil && dottedThousands.MatchString(parts[1]):
		return errSeparator
	case parts == nil:
		return errors.New("is not a rate; write one like 50/s, 600/m or 2/3s")
	}
	count, span := parseNumber(parts[1]), parts[2]
	if span[0] > '9' {
		span = "1" + span
	}
	period, err := parseDuration(span)
	switch {
	case errors.Is(err, errNotDuration):
		return errors.New("has no period that can be read; write a rate like 50/s, 600/m or 2/3s")
	case err != nil:
		return err
	case count == 0:
		return errors.New("would refuse every request; a rate is above 0")
	case count > MaxCount || float64(period)/count > float64(maxDuration):
		return errors.New("is out of range: a rate is from one a year to 1000000000000 for each period")
	}
	*r = Rate{Count: count, Period: period}
	return nil
}
