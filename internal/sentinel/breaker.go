package sentinel

import (
	"errors"
	"fmt"
	"slices"
)

// measure is what opens a breaker. Both formats number them alike.
type measure int32

const (
	slowRatio measure = iota
	errorRatio
	errorCount
)

const mostProbes = 1000

// breakerRule is one of either format. It opens at its threshold.
type breakerRule struct {
	resource
	measure   measure
	threshold float64
	slowMs    int64
	timing
	notes []string
}

// timing is what the rules of one breaker have to share.
type timing struct{ windowMs, openMs, minRequests, probes int64 }

func (b breakerRule) check() error {
	switch {
	case b.name == "":
		return errNoResource
	case b.measure < slowRatio || b.measure > errorCount:
		return unknownValue("breaker of the kind", int32(b.measure))
	case b.windowMs <= 0 || b.openMs <= 0:
		return errors.New("it has no window or no pause, so Sentinel ignores it too")
	case b.threshold < 0:
		return errNegative
	case b.measure != errorCount && b.threshold > 1:
		return errors.New("its ratio is above 1, so Sentinel ignores it too")
	case percent(b.threshold) == "0%":
		return errors.New("its threshold is 0, and a breaker needs one above that")
	case b.threshold > largest || max(b.openMs, b.slowMs) > longestMs || b.probes > mostProbes:
		return errTooLarge
	}
	return nil
}

// addBreaker merges a rule into its route's one breaker.
func (d *draft) addBreaker(b breakerRule) error {
	if err := b.check(); err != nil {
		return err
	}
	match, err := d.matchOf(b.resource)
	if err != nil {
		return fmt.Errorf("a breaker belongs to a route or an upstream, and %w", err)
	}
	b.minRequests, b.probes = max(1, b.minRequests), max(1, b.probes)
	r := d.route(b.resource, match)
	for _, other := range r.breakers {
		switch {
		case other.windowMs != b.windowMs:
			return fmt.Errorf("a route has one breaker, and an earlier rule gave it a window of %s, not %s", duration(other.windowMs), duration(b.windowMs))
		case other.measure != b.measure:
		case other.threshold == b.threshold && other.slowMs == b.slowMs && other.timing == b.timing:
			return nil
		default:
			return errors.New("a route has one breaker, and an earlier rule gave it a threshold of this kind")
		}
	}
	b.notes = slices.Insert(b.notes, 0, d.at)
	if len(r.breakers) > 0 && r.breakers[0].timing != b.timing {
		b.notes = append(b.notes, fmt.Sprintf("That rule had a pause of %s, a minimum of %d requests and %d probes; the first rule's apply.", duration(b.openMs), b.minRequests, b.probes))
	}
	r.breakers = append(r.breakers, b)
	return nil
}

// mergeBreakers returns the `breaker` for rules that share a window.
func mergeBreakers(rules []breakerRule) (e entry) {
	for _, b := range rules {
		switch e.notes = append(e.notes, b.notes...); b.measure {
		case slowRatio:
			e.set("slow_after", duration(max(1, b.slowMs)))
			e.set("slow_ratio", percent(b.threshold))
			e.note("Slowness is the time to the reply's headers.")
		case errorRatio:
			e.set("failure_ratio", percent(b.threshold))
		case errorCount:
			e.set("failure_count", number(b.threshold))
		}
	}
	if !slices.ContainsFunc(rules, func(b breakerRule) bool { return b.measure == errorRatio }) {
		e.set("failure_ratio", "100%")
		e.note("`failure_ratio` is 50%% unless set, and cannot be off. At 100%%, it opens only if every request in the window fails.")
	}
	first := rules[0]
	e.set("window", duration(first.windowMs))
	e.set("min_requests", fmt.Sprint(first.minRequests))
	e.set("open_for", duration(first.openMs))
	e.set("max_open_for", duration(first.openMs))
	if first.probes > 1 {
		e.set("probes", fmt.Sprint(first.probes))
		e.note("While it probes, Sentinel admits all requests, and Tidegate only the probes.")
	}
	if first.regex {
		e.note("All paths that match share this breaker.")
	}
	return e
}
