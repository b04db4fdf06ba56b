package breaker

import (
	"cmp"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/units"
)

// Settings is the `breaker` of an upstream or a route. Each field has a default.
type Settings struct {
	FailureRatio units.Percent  `yaml:"failure_ratio" doc:"The share of failures that opens the breaker. Default: 50%."`
	FailureCount int64          `yaml:"failure_count" doc:"The number of failures in the window that opens it. Default: none."`
	SlowAfter    units.Duration `yaml:"slow_after" doc:"The time to headers past which a request is slow. Default: none is."`
	SlowRatio    units.Percent  `yaml:"slow_ratio" doc:"The share of slow requests that opens it. Default: 50%."`
	MinRequests  int64          `yaml:"min_requests" doc:"The fewest requests in the window on which it opens. Default: 20 for the ratios."`
	Window       units.Duration `yaml:"window" doc:"The rolling window. Default: 10s."`
	OpenFor      units.Duration `yaml:"open_for" doc:"The pause before a probe. It doubles with each repeated trip. Default: 5s."`
	MaxOpenFor   units.Duration `yaml:"max_open_for" doc:"The longest pause. Default: eight times open_for."`
	Probes       int64          `yaml:"probes" doc:"How many requests must succeed to close it. Default: 1."`
}

const (
	maxProbes      = 1000
	defaultOpenFor = 5 * time.Second
	// shortestWindow leaves each of its buckets a length.
	shortestWindow = 10 * time.Millisecond
)

// Check reports what is wrong with the settings.
func (s Settings) Check(at *check.Field) {
	for key, ratio := range map[string]units.Percent{"failure_ratio": s.FailureRatio, "slow_ratio": s.SlowRatio} {
		if field := at.Key(key); field.Present() && ratio == 0 {
			field.Errorf("%s would open the breaker on any request; give a ratio above 0%%", field.Word())
		}
	}
	for key, count := range map[string]int64{"min_requests": s.MinRequests, "failure_count": s.FailureCount, "probes": s.Probes} {
		if field := at.Key(key); field.Present() && count < 1 {
			field.Errorf("%s is too small; give 1 or more", field.Word())
		}
	}
	if field := at.Key("probes"); s.Probes > maxProbes {
		field.Errorf("%s is too many; give up to %d", field.Word(), maxProbes)
	}
	if at.Key("slow_ratio").Present() {
		at.Require("slow_after", "1s")
	}
	if field := at.Key("max_open_for"); s.MaxOpenFor > 0 && time.Duration(s.MaxOpenFor) < s.OpenFor.Or(defaultOpenFor) {
		field.Errorf("%s is shorter than `open_for`", field.Word())
	}
}

type policy struct {
	failureRatio, slowRatio                 float64
	failureCount, minForRatios, minForCount int64
	slowAfter, window, openFor, maxOpenFor  time.Duration
	probes                                  int
}

func (s Settings) policy() policy {
	openFor := s.OpenFor.Or(defaultOpenFor)
	return policy{
		failureRatio: cmp.Or(float64(s.FailureRatio), 0.5), slowRatio: cmp.Or(float64(s.SlowRatio), 0.5),
		failureCount: s.FailureCount, minForRatios: cmp.Or(s.MinRequests, 20), minForCount: s.MinRequests,
		slowAfter: time.Duration(s.SlowAfter), window: max(s.Window.Or(10*time.Second), shortestWindow),
		openFor: openFor, maxOpenFor: s.MaxOpenFor.Or(8 * openFor), probes: int(cmp.Or(s.Probes, 1)),
	}
}

// Why is the reason for a change of state.
type Why string

// The reasons.
const (
	FailureRatio Why = "failure_ratio"
	FailureCount Why = "failure_count"
	SlowRatio    Why = "slow_ratio"
	PauseOver    Why = "pause_over"
	ProbeFailed  Why = "probe_failed"
	ProbesPassed Why = "probes_passed"
	Forced       Why = "forced"
	ForceEnded   Why = "force_ended"
)

// Evidence is the counts of a window.
type Evidence struct{ Requests, Failures, Slow uint32 }

// trips returns why a window opens the breaker, or "".
func (p policy) trips(e Evidence) Why {
	requests := int64(e.Requests)
	switch {
	case p.failureCount > 0 && int64(e.Failures) >= p.failureCount && requests >= p.minForCount:
		return FailureCount
	case requests < p.minForRatios:
	case float64(e.Failures)/float64(requests) >= p.failureRatio:
		return FailureRatio
	case float64(e.Slow)/float64(requests) >= p.slowRatio:
		return SlowRatio
	}
	return ""
}

// pause returns the length of the one after so many earlier trips in a row.
func (p policy) pause(repeats int) time.Duration {
	pause := p.openFor
	for ; repeats > 0 && pause < p.maxOpenFor; repeats-- {
		pause *= 2
	}
	return min(pause, p.maxOpenFor)
}
