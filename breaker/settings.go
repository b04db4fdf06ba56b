package breaker

import (
	"cmp"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/units"
)

// Settings is an upstream's `breaker`. Each field has a default.
type Settings struct {
	FailureRatio units.Percent  `yaml:"failure_ratio" doc:"The share of failures that opens the breaker. Default: 50%."`
	MinRequests  int64          `yaml:"min_requests" doc:"The fewest requests in the window on which it opens. Default: 20."`
	Window       units.Duration `yaml:"window" doc:"The rolling window. Default: 10s."`
	OpenFor      units.Duration `yaml:"open_for" doc:"The pause before one request is let through as a probe. Default: 5s."`
}

// Check reports what is wrong with the settings.
func (s Settings) Check(at *check.Field) {
	if field := at.Key("failure_ratio"); field.Present() && s.FailureRatio == 0 {
		field.Errorf("%s would open the breaker on any failure; give a ratio above 0%%", field.Word())
	}
	if field := at.Key("min_requests"); field.Present() && s.MinRequests < 1 {
		field.Errorf("%s is too small; give 1 or more", field.Word())
	}
}

type policy struct {
	failureRatio    float64
	minRequests     int64
	window, openFor time.Duration
}

func (s Settings) policy() policy {
	return policy{
		failureRatio: cmp.Or(float64(s.FailureRatio), 0.5),
		minRequests:  cmp.Or(s.MinRequests, 20),
		window:       s.Window.Or(10 * time.Second),
		openFor:      s.OpenFor.Or(5 * time.Second),
	}
}

func (p policy) trips(requests, failures uint32) bool {
	return int64(requests) >= p.minRequests && float64(failures)/float64(requests) >= p.failureRatio
}
