package sentinel

import (
	"errors"
	"fmt"
	"math"
	"slices"

	"github.com/tidegate/tidegate/internal/units"
)

const (
	coldFactor                      = 3
	longestWaitMs, shortestWarmUpMs = 60_000, 2000
)

// limit is a flow, isolation or hotspot rule of either format.
type limit struct {
	resource
	threshold float64
	// concurrent is set if the threshold is on requests at once, to which no timing applies.
	concurrent                   bool
	paced, warms                 bool
	intervalMs, waitMs, warmUpMs int64
	global, allowOnFailure       bool
	hotspot                      *hotspot
	notes                        []string
}

func (d *draft) addLimit(l limit) error {
	if l.name == "" {
		return errNoResource
	}
	e := entry{notes: l.notes}
	amount, err := l.amount(l.threshold)
	if err != nil {
		return err
	}
	if e.fields = amount; !l.concurrent {
		if err := l.addTiming(&e); err != nil {
			return err
		}
	}
	if l.global {
		e.set("scope", "global")
	}
	if l.allowOnFailure {
		e.set("on_store_failure", "allow")
	}
	match, unroutable := d.matchOf(l.resource)
	if err := d.addKey(l, match, &e); err != nil {
		return err
	}
	identity := fmt.Sprintf("%#v %q %#v", l.resource, e.fields, l.hotspot)
	if d.carried[identity] {
		return nil
	}
	d.carried[identity] = true
	e.name, e.notes = d.limitNames.next(l.name, l.suffix()), slices.Insert(e.notes, 0, d.at)
	d.addExceptions(l, &e)
	if unroutable != nil {
		e.note("No route has this limit: %v. Add it to the `limits` of the routes that do this work.", unroutable)
		d.unrouted = append(d.unrouted, printable(fmt.Sprintf("%s: %v; add the limit %s to a route", d.at, unroutable, e.name)))
	} else {
		r := d.route(l.resource, match)
		r.limits = append(r.limits, e.name)
	}
	d.limits = append(d.limits, e)
	return nil
}

func (l limit) suffix() string {
	switch {
	case l.hotspot != nil:
		return "-hotspot"
	case l.concurrent:
		return "-concurrency"
	}
	return "-rate"
}

// amount returns the fields for a threshold, the limit's own or a specific item's. Sentinel admits a request only
// if a whole one fits, so a fraction counts for nothing unless it sets the pace.
func (l limit) amount(threshold float64) ([]field, error) {
	if l.concurrent || !l.paced || threshold <= 0 {
		if threshold = math.Floor(threshold); checkCount(threshold) != nil {
			return nil, checkCount(threshold)
		}
	}
	if l.concurrent {
		return []field{{"concurrency", number(threshold)}}, nil
	}
	if l.intervalMs <= 0 {
		return nil, errors.New("it has no duration, so Sentinel ignores it too")
	}
	rate := number(threshold) + "/" + period(l.intervalMs)
	if new(units.Rate).UnmarshalText([]byte(rate)) != nil {
		return nil, errTooLarge
	}
	if l.hotspot != nil && !l.paced {
		return []field{{"rate", rate}, {"burst", number(min(threshold+l.hotspot.extra, largest))}}, nil
	}
	return []field{{"rate", rate}}, nil
}

func (l limit) addTiming(e *entry) error {
	switch {
	case !l.paced:
	case l.waitMs <= 0:
		e.set("burst", "1")
	default:
		if e.set("wait", duration(min(l.waitMs, longestWaitMs))); l.waitMs > longestWaitMs {
			e.note("Sentinel queues for up to %s, and Tidegate for a minute at most.", duration(l.waitMs))
		}
	}
	switch {
	case !l.warms:
	case l.warmUpMs <= 0:
		return errors.New("it has no warm-up period, so Sentinel ignores it too")
	case l.warmUpMs > longestMs:
		return errTooLarge
	case math.Floor(l.threshold)*1000 < coldFactor*float64(l.intervalMs):
		return errors.New("a warm-up starts at a third of the rate, so it needs 3 a second or more")
	default:
		if e.set("warm_up", duration(max(l.warmUpMs, shortestWarmUpMs))); l.warmUpMs < shortestWarmUpMs {
			e.note("Sentinel warms up in 1s, and Tidegate in 2s at least.")
		}
	}
	return nil
}
