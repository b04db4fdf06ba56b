package sentinel

import (
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/internal/units"
)

// draft is the settings so far.
type draft struct {
	params params
	// at names the rule that is being added.
	at string

	sources []string
	apps    map[string]bool
	system  system
	limits  []entry
	// carried has the limits so far, since the dashboard lists a rule once for each machine.
	carried map[string]bool
	routes  []*route
	// routeAt has the routes by the requests that they take.
	routeAt                map[place]*route
	limitNames, routeNames names
	leftOut, unrouted      []string
}

func newDraft(params params) *draft {
	return &draft{
		params: params, apps: map[string]bool{}, carried: map[string]bool{}, routeAt: map[place]*route{},
		limitNames: names{}, routeNames: names{restRoute: 1},
	}
}

// leaveOut lists the rule that is being added, unless why is nil.
func (d *draft) leaveOut(why error) {
	if why != nil {
		d.leftOut = append(d.leftOut, printable(d.at+": "+why.Error()))
	}
}

// inPart narrows a reason to one part of a rule.
func inPart(part string, why error) error {
	if why == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", part, why)
}

const (
	largest   = units.MaxCount
	longestMs = 366 * 24 * 3600 * 1000
)

var (
	errNegative   = errors.New("its threshold is negative, so Sentinel ignores it too")
	errRefusesAll = errors.New("its threshold is under 1, which refuses every request; a route with `reply: { status: 429 }` does that")
	errTooLarge   = errors.New("its figures are beyond what the settings take")
	errNoResource = errors.New("it has no resource, so Sentinel ignores it too")
)

func checkCount(count float64) error {
	switch {
	case count < 0:
		return errNegative
	case count < 1:
		return errRefusesAll
	case count > largest:
		return errTooLarge
	}
	return nil
}

// names counts how often each name has been asked for.
type names map[string]int

var notInName = regexp.MustCompile(`[^\p{L}\p{N}_]+`)

// next returns a usable name that is like the resource's, and that it has not returned before.
func (n names) next(resource, suffix string) string {
	const longest = 80
	letters := []rune(strings.Trim(notInName.ReplaceAllString(strings.ToLower(resource), "-"), "-"))
	name := "root" + suffix
	if len(letters) > 0 {
		name = string(letters[:min(len(letters), longest)]) + suffix
	}
	if n[name]++; n[name] > 1 {
		return fmt.Sprintf("%s.%d", name, n[name])
	}
	return name
}
