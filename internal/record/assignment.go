package record

import (
	"strings"
	"time"
)

// Assignment is the release and the groups chosen for a request.
type Assignment struct {
	Release string `json:"release,omitempty"`
	Basis   Basis  `json:"release_by,omitempty"`
	// ReleaseRule names the rule that chose it.
	ReleaseRule string    `json:"release_rule,omitempty"`
	ABGroups    []ABGroup `json:"ab_groups,omitempty"`
	// Split is nil unless the release was drawn from two or more.
	Split *Split `json:"-"`
	User  User   `json:"-"`
}

// Basis says why a release was chosen. It is empty where there was no choice.
type Basis string

// The ways in which a release is chosen.
const (
	ByTag    Basis = "tag"
	ByLane   Basis = "lane"
	ByRule   Basis = "rule"
	ByWeight Basis = "weight"
)

// Split is the weights by which users are drawn into releases, or into the groups of an experiment. It never changes.
type Split struct {
	// Rollout is the name of the rollout whose step this is, if any.
	Rollout string
	// Control is what the others are compared with: the baseline, or the experiment's control group.
	Control string
	// Shares add up to 1, and none is 0.
	Shares map[string]float64
}

// User is who a request is from, as the upstream's `sticky` tells. It is zero unless there was a draw or there are goals.
type User struct {
	// Key is the same at every upstream. It is a digest without a secret, so it must not be shown or stored as it is.
	Key [16]byte
	// Known is false if the key was made up for this request: there is no stickiness, or the cookie has yet to come back.
	Known bool
	// Lot is the user's draw in the rollout. Those with the lowest get the candidate.
	Lot uint64
}

// ABGroup is a user's group in one experiment.
type ABGroup struct {
	Experiment string `json:"experiment"`
	Group      string `json:"group"`
	Split      *Split `json:"-"`
}

// Conversion is a goal that was reached.
type Conversion struct {
	Goal  string  `json:"goal"`
	Value float64 `json:"value,omitempty"`
}

// RouteBreakerPrefix starts the name of a route's breaker. A release's is UPSTREAM/RELEASE.
const RouteBreakerPrefix = "route:"

// Service is how the release that a request was assigned to dealt with it.
type Service int

// The kinds of service.
const (
	// Untried is a request that was stopped by something that is no release's doing, such as a limit.
	Untried Service = iota
	Served
	// Abandoned is one whose caller left before the headers.
	Abandoned
	// Unserved is one that got a 5xx or no whole reply, or that the shedder or the release's breaker refused.
	Unserved
)

// Service judges the assigned release, whatever stood in for it. The wait is for the headers, over all its attempts. It
// leaves out the opening of connections, which a release with little traffic needs more often through no fault of its own.
func (r *Record) Service() (service Service, wait time.Duration) {
	reason, rule, attempts := r.Reason, r.Rule, r.OwnAttempts()
	if r.Fallback != nil {
		reason, rule = r.Fallback.Reason, r.Fallback.Rule
	}
	for _, a := range attempts {
		wait += time.Duration(a.Latency - a.Opening)
	}
	switch refusedHere := reason == Overloaded || reason == NoEndpoint || reason == BreakerOpen && !strings.HasPrefix(rule, RouteBreakerPrefix); {
	case r.Release == "":
		return Untried, 0
	case refusedHere, len(attempts) > 0 && attempts[len(attempts)-1].Failed():
		return Unserved, wait
	case len(attempts) == 0:
		return Untried, 0
	case attempts[len(attempts)-1].Status != 0:
		return Served, wait
	case reason == ClientLeft:
		return Abandoned, wait
	}
	return Untried, 0
}
