package attribution

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"

	"github.com/cespare/xxhash/v2"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/selector"
)

// The topics, which follow "FLEET.events." in the subject and "tidegate." in the type.
const (
	exposuresTopic   = "attribution.exposures"
	movesTopic       = "attribution.moves"
	conversionsTopic = "attribution.conversions"
	requestsTopic    = "attribution.requests"
	trafficTopic     = "attribution.traffic"
)

// facts is what events tell the ledger. Each has one of the lists.
type facts struct {
	// Retention is in seconds. It travels with the facts so that every node forgets at the same point.
	Retention   int64        `json:"retention_s"`
	Exposures   []exposures  `json:"exposures,omitempty"`
	Moves       []moves      `json:"moves,omitempty"`
	Conversions []conversion `json:"conversions,omitempty"`
	Requests    []resolution `json:"requests,omitempty"`
	Traffic     []traffic    `json:"traffic,omitempty"`
}

// draw is where a split sent a user.
type draw struct {
	Name    string             `json:"name"`
	Control string             `json:"control"`
	Shares  map[string]float64 `json:"shares"`
}

// place is one arm of one comparison, under one set of weights. It has a release, a group or both.
type place struct {
	Upstream   string `json:"upstream,omitempty"`
	Rollout    string `json:"rollout,omitempty"`
	Experiment string `json:"experiment,omitempty"`
	Release    *draw  `json:"release,omitempty"`
	Group      *draw  `json:"group,omitempty"`
}

// exposures is users who had an arm that the ledger did not yet know them to have had.
type exposures struct {
	place
	Users []exposure `json:"users"`
}

type exposure struct {
	User hash `json:"user"`
	// Time is in milliseconds since 1970, as are all times below an event's own.
	Time int64 `json:"time"`
}

// conversion has a user or a request.
type conversion struct {
	Goal      string   `json:"goal"`
	Upstreams []string `json:"upstreams"`
	User      hash     `json:"user,omitempty"`
	Request   hash     `json:"request,omitempty"`
	// Key is the same for duplicates.
	Key   hash    `json:"key"`
	Value float64 `json:"value,omitempty"`
	Time  int64   `json:"time"`
}

// resolution says whose a request was, from the node that served it.
type resolution struct {
	Request hash `json:"request"`
	User    hash `json:"user"`
}

// traffic is what a node has counted at a place since it last said. Without an arm, it is what was lost for an
// upstream, or for any.
type traffic struct {
	place
	counts
	First    int64 `json:"first,omitempty"`
	Last     int64 `json:"last,omitempty"`
	Rejected int64 `json:"rejected,omitempty"`
}

func (p place) by() By {
	switch {
	case p.Group == nil:
		return ByRelease
	case p.Release == nil:
		return ByGroup
	}
	return ByBoth
}

// armName joins a release and a group with a character that neither can have.
func armName(release, group string) string {
	if release == "" || group == "" {
		return release + group
	}
	return release + "/" + group
}

// draw returns the two draws as one. They are independent, so their shares multiply.
func (p place) draw() draw {
	switch p.by() {
	case ByRelease:
		return *p.Release
	case ByGroup:
		return *p.Group
	}
	both := draw{Name: armName(p.Release.Name, p.Group.Name), Control: armName(p.Release.Control, p.Group.Control), Shares: map[string]float64{}}
	for release, a := range p.Release.Shares {
		for group, b := range p.Group.Shares {
			both.Shares[armName(release, group)] = a * b
		}
	}
	return both
}

// valid is false for a place without an arm, and for what only a foreign publisher would send.
func (p place) valid() bool {
	if p.Release == nil && p.Group == nil {
		return false
	}
	d := p.draw()
	return d.Shares[d.Name] > 0 && len(d.Shares) <= maxArms && slices.Min(slices.Collect(maps.Values(d.Shares))) > 0
}

// comparisonID leaves out the weights, which only start a stratum.
func (p place) comparisonID() string {
	d := p.draw()
	key := selector.NewKey("comparison", append([]string{p.Upstream, string(p.by()), p.Rollout, p.Experiment, d.Control}, slices.Sorted(maps.Keys(d.Shares))...)...)
	return strconv.FormatUint(xxhash.Sum64(key[:]), 16)
}

// fingerprint differs for each arm of each comparison.
func (p place) fingerprint() uint64 { return xxhash.Sum64String(p.comparisonID() + p.draw().Name) }

func decodeEvent(body []byte) (e broker.Event[facts], err error) {
	err = json.Unmarshal(body, &e)
	return e, err
}
