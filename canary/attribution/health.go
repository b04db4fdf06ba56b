package attribution

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/fleet"
)

// The statuses of a comparison's health.
const sound, warning, alarm = "ok", "warning", "alarm"

// tolerableLoss is the dropped events for each user, beyond which verdicts are withheld.
const tolerableLoss = 0.01

func (c *comparison) health() Health {
	h := Health{Status: sound, Warnings: []string{}, SampleRatio: testRatio(c.Strata), Dropped: c.Dropped, TurnedAway: c.TurnedAway, SawBoth: c.SawBoth}
	for _, n := range c.Counts {
		h.Dropped, h.Anonymous = h.Dropped+n.Dropped, h.Anonymous+n.Anonymous
	}
	var users int64
	for _, s := range c.Strata {
		for _, n := range s.Users {
			users += n
		}
	}
	for _, finding := range []struct {
		holds bool
		text  string
	}{
		{h.SampleRatio.Alarm, fmt.Sprintf("Users are not split as the weights say (p = %.2g). Something loses one arm's users, such as a cookie that it breaks.", h.SampleRatio.P)},
		{h.Dropped > 0, fmt.Sprintf("Exposures or conversions dropped: %d, against %d users.", h.Dropped, users)},
		{h.TurnedAway > 0, fmt.Sprintf("Exposures turned away for lack of room: %d. The results hold for the users who are in.", h.TurnedAway)},
		{h.SawBoth > 0, fmt.Sprintf("Users who later had another arm: %d of %d. They count in their first, so a true lift looks smaller.", h.SawBoth, users)},
		{users == 0 && h.Anonymous > 0, "No request had a sticky key or a returning cookie, so there are no users."},
	} {
		if finding.holds {
			h.Status, h.Warnings = warning, append(h.Warnings, finding.text)
		}
	}
	if h.SampleRatio.Alarm || float64(h.Dropped) > tolerableLoss*float64(users) {
		h.Status = alarm
	}
	return h
}

func (b *book) health() ConversionHealth {
	h := ConversionHealth{Warnings: []string{}, Received: b.Received, Credited: b.Credited, Duplicates: b.Duplicates, Unmatched: b.Received - b.Credited - b.Duplicates}
	if h.Unmatched > h.Credited && len(b.Comparisons) > 0 {
		h.Warnings = append(h.Warnings, fmt.Sprintf("Most conversions match no exposure: %d of %d. Is their user the value of `sticky`?", h.Unmatched, h.Unmatched+h.Credited))
	}
	return h
}

// health takes each node's reason for not having stored what it has counted, or "".
func (l *ledger) health(unsent map[string]string, coverage fleet.Coverage) FleetHealth {
	h := FleetHealth{Warnings: []string{}, Dropped: l.Dropped, Rejected: l.Rejected, Entries: l.Entries, Capacity: l.bounds.Entries, Coverage: coverage}
	warn := func(holds bool, format string, values ...any) {
		if holds {
			h.Warnings = append(h.Warnings, fmt.Sprintf(format, values...))
		}
	}
	for _, node := range slices.Sorted(maps.Keys(unsent)) {
		warn(unsent[node] != "", "The node %s has counts that are not stored yet: %s.", node, unsent[node])
	}
	warn(len(coverage.Missing) > 0, "The latest counts of these nodes may be missing: %s.", strings.Join(coverage.Missing, ", "))
	warn(l.Dropped > 0, "Events lost that belong to no known comparison: %d.", l.Dropped)
	warn(l.Rejected > 0, "Messages on the conversions subject that were not valid: %d. The nodes' logs say why.", l.Rejected)
	warn(l.FullSince != 0, "There has been no room for new users since %s.", instant(l.FullSince).Format("2006-01-02 15:04 MST"))
	return h
}
