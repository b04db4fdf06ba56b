// Package units reads the quantities that operators type: durations, rates, percentages and networks.
//
// An error completes a sentence that starts with the word as typed, and never repeats the word, which may
// have come from a secret.
package units

import (
	"errors"
	"regexp"
	"strconv"
	"strings"
	"time"
)

const (
	day         = 24 * time.Hour
	maxDuration = 366 * day
	// number has no sign, exponent or separator: "1,000" means different things in different countries.
	number = `(?:\d+(?:\.\d+)?|\.\d+)`
)

var (
	bareNumber   = regexp.MustCompile(`^` + number + `$`)
	durationTerm = regexp.MustCompile(`^(` + number + `)\s*([A-Za-z]+)\s*`)

	timeUnits = map[string]time.Duration{
		"ms": time.Millisecond, "msec": time.Millisecond, "millisecond": time.Millisecond,
		"s": time.Second, "sec": time.Second, "second": time.Second,
		"m": time.Minute, "min": time.Minute, "minute": time.Minute,
		"h": time.Hour, "hr": time.Hour, "hour": time.Hour,
		"d": day, "day": day,
		"w": 7 * day, "week": 7 * day,
	}

	errNotDuration = errors.New("is not a duration; write one like 500ms, 5s, 1m30s or 2h")
)

// Duration is a span of time from 1ms to 366 days. The zero value means that it was left out.
type Duration time.Duration

// Or returns the duration, or fallback if it was left out.
func (d Duration) Or(fallback time.Duration) time.Duration {
	if d == 0 {
		return fallback
	}
	return time.Duration(d)
}

// UnmarshalText reads forms such as 500ms, 1m30s and "5 seconds".
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := parseDuration(tidy(text))
	*d = Duration(parsed)
	return err
}

// Pause is a Duration that may also be zero.
type Pause time.Duration

var zeroDuration = regexp.MustCompile(`^0+ ?(ms|s|m|h)?$`)

// UnmarshalText reads a duration or 0s.
func (p *Pause) UnmarshalText(text []byte) error {
	if zeroDuration.MatchString(tidy(text)) {
		*p = 0
		return nil
	}
	return (*Duration)(p).UnmarshalText(text)
}

func parseDuration(text string) (time.Duration, error) {
	if bareNumber.MatchString(text) {
		return 0, errors.New("has no unit; add ms, s, m or h")
	}
	var total float64
	for {
		term := durationTerm.FindStringSubmatch(text)
		if term == nil {
			return 0, errNotDuration
		}
		unit, err := timeUnit(term[2])
		if err != nil {
			return 0, err
		}
		total += parseNumber(term[1]) * float64(unit)
		if text = text[len(term[0]):]; text == "" {
			break
		}
	}
	if total < float64(time.Millisecond) || total > float64(maxDuration) {
		return 0, errors.New("is out of range: a duration is from 1ms to 366d")
	}
	return time.Duration(total + 0.5), nil
}

func timeUnit(word string) (time.Duration, error) {
	if word == "M" {
		return 0, errors.New("is ambiguous: write m for minutes, or 30d for a month")
	}
	word = strings.ToLower(word)
	if len(word) > len("ms") {
		word = strings.TrimSuffix(word, "s")
	}
	if unit, ok := timeUnits[word]; ok {
		return unit, nil
	}
	return 0, errors.New("has an unknown unit; use ms, s, m, h, d or w")
}

// parseNumber reads text that matched number. One too large to hold is +Inf, which range checks refuse.
func parseNumber(text string) float64 {
	value, _ := strconv.ParseFloat(text, 64)
	return value
}

// tidy turns every run of white space, such as a pasted no-break space, into one plain space.
func tidy(text []byte) string {
	return strings.Join(strings.Fields(string(text)), " ")
}
