// Package retry says when a failed attempt is made again.
package retry

import (
	"errors"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/units"
)

const (
	maxCount = 10
	// withNames is the default for a request that could not connect to a name's address. Half of those may be of a
	// family that this machine cannot reach.
	withNames                 = 3
	firstBackoff, mostBackoff = 20 * time.Millisecond, 250 * time.Millisecond
)

var usualStatuses = []int{http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}

// Settings is a route's `retries`. Its methods take nil for the default, which is one retry of a failed connection.
type Settings struct {
	Count    int            `yaml:"count" doc:"How many times a request may be tried again, from 0 to 10."`
	Statuses []int          `yaml:"statuses" doc:"The upstream's statuses that are retried. Default: 502, 503 and 504."`
	Timeout  units.Duration `yaml:"timeout" doc:"How long each try but the last may wait for headers. Default: all of the route's timeout."`
	// bare is set for a count alone, which may be 0.
	bare bool
}

// UnmarshalShorthand reads a count alone.
func (s *Settings) UnmarshalShorthand(word string) (err error) {
	s.bare = true
	if s.Count, err = strconv.Atoi(word); err != nil || s.Count < 0 || s.Count > maxCount {
		return errors.New("is not a number of retries from 0 to 10")
	}
	return nil
}

// Check reports what is wrong with the settings.
func (s *Settings) Check(at *check.Field, timeout time.Duration) {
	if s == nil || s.bare {
		return
	}
	if field := at.Key("count"); at.Require("count", "2") && (s.Count < 1 || s.Count > maxCount) {
		field.Errorf("%s is out of range: give from 1 to %d, or write `retries: 0`", field.Word(), maxCount)
	}
	for i, status := range s.Statuses {
		if field := at.Key("statuses").Index(i); status < http.StatusBadRequest || status > 599 {
			field.Errorf("%s is not a status from 400 to 599", field.Word())
		}
	}
	if field := at.Key("timeout"); time.Duration(s.Timeout) >= timeout {
		field.Errorf("%s leaves no time for a retry; it must be under the route's `timeout`", field.Word())
	}
}

// Most returns how many retries a request may have.
func (s *Settings) Most(unsentToNames bool) int {
	switch {
	case s != nil:
		return s.Count
	case unsentToNames:
		return withNames
	}
	return 1
}

// Covers reports whether a reply of that status is retried.
func (s *Settings) Covers(status int) bool {
	return s != nil && (slices.Contains(s.Statuses, status) || s.Statuses == nil && slices.Contains(usualStatuses, status))
}

// TryTimeout returns how long a try that may be followed by another can take, or 0 for as long as there is.
func (s *Settings) TryTimeout() time.Duration {
	if s == nil {
		return 0
	}
	return time.Duration(s.Timeout)
}

// Idempotent reports whether a request may be made twice, by RFC 9110 §9.2.2.
func Idempotent(method string) bool {
	return slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions, http.MethodTrace, http.MethodPut, http.MethodDelete}, method)
}

// Backoff returns a random pause before a retry, counted from 0, so that those of many requests do not come together.
func Backoff(retry int) time.Duration { return rand.N(min(firstBackoff<<retry, mostBackoff)) }
