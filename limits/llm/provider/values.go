package provider

import (
	"strconv"
	"strings"
	"time"
)

// largestCount is far above any quota, and exact as a float64.
const largestCount = 1e15

// waitParser reads a time to wait. It returns 0 and false for text that is missing, malformed or absurd.
type waitParser func(text string, now time.Time) (time.Duration, bool)

// parseNumber refuses negative numbers, by which Azure means "unknown".
func parseNumber(text string) (float64, bool) {
	if text == "" {
		return 0, false
	}
	n, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
	if err == nil && n >= 0 && n <= largestCount {
		return n, true
	}
	return 0, false
}

func parseCount(text string) (int64, bool) {
	n, ok := parseNumber(text)
	return int64(n), ok
}

func parseUnits(text string, unit time.Duration) (time.Duration, bool) {
	n, ok := parseNumber(text)
	if !ok || n > float64(month/unit) {
		return 0, false
	}
	return time.Duration(n * float64(unit)), true
}

// parseSpan reads a duration such as "6m0s", or a bare number of seconds.
func parseSpan(text string, _ time.Time) (time.Duration, bool) {
	if wait, ok := parseUnits(text, time.Second); ok || text == "" {
		return wait, ok
	}
	wait, err := time.ParseDuration(text)
	if err != nil || wait < 0 {
		return 0, false
	}
	return plausible(wait)
}

func parseInstant(text string, now time.Time) (time.Duration, bool) {
	instant, err := time.Parse(time.RFC3339, text)
	if err != nil {
		return 0, false
	}
	return plausible(instant.Sub(now))
}

func parseEpochMillis(text string, now time.Time) (time.Duration, bool) {
	millis, ok := parseCount(text)
	if !ok {
		return 0, false
	}
	return plausible(time.UnixMilli(millis).Sub(now))
}

// plausible takes the recent past as now, and refuses what is further off than any quota's period.
func plausible(wait time.Duration) (time.Duration, bool) {
	if wait.Abs() > month {
		return 0, false
	}
	return max(wait, 0), true
}
