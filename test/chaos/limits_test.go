package chaos

import (
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"sort"
	"time"
)

const leasedCount, exactCount = 100, 20

// rule is a rate limit of the settings, on the route of its name.
type rule struct {
	name         string
	count, burst int
	// leased is the most that the nodes together hold of it.
	leased int
}

var rules = []rule{{"window", leasedCount, 0, leasedCount / 10}, {"bucket", leasedCount, leasedCount, leasedCount / 10}, {"exact", exactCount, 0, 0}}

// ideal returns when one limiter without delay would have admitted the calls that it admits.
func (l rule) ideal(calls []call, period time.Duration) (admitted []time.Duration) {
	tokens, last := float64(l.burst), time.Duration(0)
	for _, c := range calls {
		tokens, last = min(float64(l.burst), tokens+float64(l.count)*float64(c.from-last)/float64(period)), c.from
		if l.burst > 0 && tokens >= 1 || l.burst == 0 && (len(admitted) < l.count || c.from-admitted[len(admitted)-l.count] >= period) {
			tokens, admitted = tokens-1, append(admitted, c.from)
		}
	}
	return admitted
}

// sentIn takes calls in order.
func sentIn(calls []call, s span) []call {
	at := func(t time.Duration) int {
		return sort.Search(len(calls), func(i int) bool { return calls[i].from >= t })
	}
	return calls[at(s.from):at(s.to)]
}

func count[T any](items []T, fits func(T) bool) (n int) {
	for _, item := range items {
		if fits(item) {
			n++
		}
	}
	return n
}

var redisChanged = regexp.MustCompile(`time=(\S+) level=\S+ msg=redis\.changed .*\bup=(true|false)`)

// aloneSpans returns when each node did without Redis, by its own log. A starved machine causes that too.
func (r *run) aloneSpans() (spans []span) {
	for _, l := range r.lives {
		open := false
		for _, match := range redisChanged.FindAllStringSubmatch(l.Stderr.String(), -1) {
			at, _ := time.Parse(time.RFC3339Nano, match[1])
			if up := match[2] == "true"; !up && !open {
				spans, open = append(spans, span{at.Sub(r.began), max(l.to, at.Sub(r.began))}), true
			} else if up && open {
				spans[len(spans)-1].to, open = at.Sub(r.began), false
			}
		}
	}
	return spans
}

func (r *run) anyAlone(s span) bool { return slices.ContainsFunc(r.aloneSpans(), s.overlaps) }

// unsettledSpans returns when the nodes did not all count in one place. The margin is for the log's delay, and for the
// life of a lease.
func (r *run) unsettledSpans() []span {
	spans := r.aloneSpans()
	for _, e := range r.episodes {
		if e.forgetful != (span{}) {
			spans = append(spans, e.forgetful)
		}
	}
	for i, s := range spans {
		spans[i] = span{s.from - time.Second, min(s.to, r.now()) + time.Second}
	}
	return spans
}

// checkRates holds the rate limits to docs/limits.md. A call counts toward too many only if it began and ended within
// a window, and toward too few if any of it lies there, so a slow machine cannot break a bound.
func (r *run) checkRates() {
	unsettled := r.unsettledSpans()
	for _, l := range rules {
		calls := r.load.where(func(c call) bool { return c.route == l.name })
		served := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return !c.served() })
		for _, periods := range []int{1, 5} {
			r.checkNotTooMany(l, served, periods, unsettled)
		}
		r.checkNotTooFew(l, calls, unsettled)
		r.checkShares(l, calls)
	}
}

func (r *run) checkNotTooMany(l rule, served []call, periods int, unsettled []span) {
	for next := time.Duration(0); len(served) > 0; served = served[1:] {
		window := span{served[0].from, served[0].from + time.Duration(periods)*r.period - time.Millisecond}
		most := periods*l.count + l.burst + l.leased
		if slices.ContainsFunc(unsettled, window.overlaps) {
			most = 2*most + periods*len(r.members) // Redis gives out the whole limit, and so do the shares, each rounded up
		}
		if got := count(sentIn(served, window), func(c call) bool { return window.contains(c.span) }); got <= most {
			r.limits.expect(true, "")
		} else if window.from >= next {
			r.limits.expect(false, "%s: %s admitted %d in %d periods, and its bound is %d", r.during(window.from), l.name, got, periods, most)
			next = window.to
		}
	}
}

// checkNotTooFew has each refusal follow the use of the limit, less what was leased. A refusal is remembered for half a
// second, and a lease is booked a second ahead.
func (r *run) checkNotTooFew(l rule, calls []call, unsettled []span) {
	passed, slowest := slices.DeleteFunc(slices.Clone(calls), call.refused), time.Duration(0)
	for _, c := range passed {
		slowest = max(slowest, c.length())
	}
	next := time.Duration(0)
	for _, c := range calls {
		window := span{c.from - r.period - 1500*time.Millisecond, c.to + 100*time.Millisecond}
		if !c.refused() || c.from < next || slices.ContainsFunc(unsettled, window.overlaps) {
			continue
		}
		got := count(sentIn(passed, span{window.from - slowest, window.to}), func(other call) bool { return other.overlaps(window) })
		if got >= l.count-2*l.leased {
			r.limits.expect(true, "")
		} else {
			r.limits.expect(false, "%s: %s refused a request after only %d of its %d", r.during(c.from), l.name, got, l.count)
			next = c.from + r.period
		}
	}
}

// checkShares has the nodes' shares add up to the limit while all of them do without Redis. Shares are set by the
// traffic before, so that must have been steady, and the calls on time.
func (r *run) checkShares(l rule, calls []call) {
	const tolerance, steadyFor, onTime = 0.15, 3 * time.Second, 500 * time.Millisecond
	alone := r.aloneSpans()
	for _, e := range r.episodes {
		outage := span{e.from + onTime, e.healed}
		periods := int(outage.length() / r.period)
		outage.to = outage.from + time.Duration(periods)*r.period
		around := span{e.from - steadyFor, outage.to}
		if periods < 3 || count(alone, func(s span) bool { return s.contains(outage) }) != len(r.members) || count(alone, around.overlaps) != len(r.members) ||
			slices.ContainsFunc(sentIn(calls, around), func(c call) bool { return c.to-c.due > onTime }) {
			continue
		}
		got, want := count(sentIn(calls, outage), call.served), periods*l.count
		slack := int(tolerance*float64(want)) + periods*len(r.members)
		r.limits.expect(got >= want-slack && got <= want+slack+l.burst, "%s: the shares of %s admitted %d in %d periods, against a limit of %d",
			r.during(outage.from), l.name, got, periods, want)
	}
}

// checkPlaces goes by what the upstream had at once.
func (r *run) checkPlaces() {
	if r.app == nil {
		return
	}
	unsettled, present := r.unsettledSpans(), []span{}
	slices.SortFunc(r.app.stays, func(a, b span) int { return int(a.from - b.from) })
	for _, stay := range r.app.stays {
		present = append(slices.DeleteFunc(present, func(s span) bool { return s.to <= stay.from }), stay)
		most := places
		// The place was taken at some time before the request came.
		if slices.ContainsFunc(unsettled, span{present[0].from - r.period, stay.from}.overlaps) {
			most = 2*places + len(r.members)
		}
		r.limits.expect(len(present) <= most, "%s: the upstream had %d requests at once, and the bound is %d", r.during(stay.from), len(present), most)
	}
}

// used returns a key's count in Redis.
func (r *run) used(limit, key string) (int, error) {
	var usage struct{ Counters []struct{ Used int } }
	err := firstOf(r.well, func() error { return r.members[0].call(http.MethodGet, "/limits/"+limit+"/usage?key="+key, "", &usage) })
	if err != nil || len(usage.Counters) == 0 {
		return 0, err
	}
	return usage.Counters[0].Used, nil
}

func (r *run) checkPlacesAreFree() {
	err := persist(r.t.Context(), func() error {
		used, err := r.used("places", "")
		return unless(err == nil && used == 0, "%d places are taken with no request in flight (%v)", used, err)
	})
	r.limits.expect(err == nil, "%v", err)
}

// checkQuotas needs the load stopped. Each episode's key must have been charged exactly once for each request served,
// also for those served without Redis. It waits for leases to be given back.
func (r *run) checkQuotas() {
	calls := r.load.where(func(c call) bool { return c.route == "metered" })
	deadline := r.now() + patience/4
	for i, e := range r.episodes {
		if e.quotaChecked {
			continue
		}
		e.quotaChecked = true
		own := slices.DeleteFunc(slices.Clone(calls), func(c call) bool { return c.turn != i+1 })
		served, slack := count(own, call.served), count(own, call.failed)
		if e.forgetful != (span{}) {
			// A node saves what it owes every two seconds, and leases less than that.
			slack += count(own, func(c call) bool { return c.overlaps(span{e.forgetful.from - 2*time.Second, e.forgetful.to}) })
		}
		for _, limit := range []string{"exact-quota", "leased-quota"} {
			var off int
			r.await("a quota can be read", func() error {
				used, err := r.used(limit, fmt.Sprint(i+1))
				off = used - served
				return unless(err == nil && (abs(off) <= slack || r.now() > deadline), "%d are used (%v)", used, err)
			})
			r.limits.expect(abs(off) <= slack, "%s: %s counted %d for %d requests served, and may be off by %d", r.during(e.from), limit, served+off, served, slack)
			if abs(off) > abs(e.quotaOff) {
				e.quotaOff = off
			}
		}
	}
}

func abs(n int) int { return max(n, -n) }
