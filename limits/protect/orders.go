package protect

import (
	"math"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	// For each priority above its own, a request leaves this share of `in_flight` and `rate` free, and of memory.
	countReserve, memoryReserve = 0.1, 0.03
	// rationBurst is the seconds of its share that a priority may use at once.
	rationBurst = 0.2
)

// orders is what the gate does until the next reading or edit. It never changes.
type orders struct {
	off        bool
	byPriority [priorities]order
}

// order has a nil bound for each thing that need not be looked at.
type order struct {
	memory, inFlight *bound
	cpu, rate        *pacedBound
}

// bound is a reason to refuse, with the figures for its verdict.
type bound struct {
	why         Why
	limit, used int64
}

type pacedBound struct {
	bound
	pace
}

var causes = map[Why]string{
	CPU:      "the node is out of CPU; the figures are requests a second",
	Memory:   "the node is short of memory; the figures are MiB",
	InFlight: "the node has too many requests in flight",
	Rate:     "the node is over its rate",
}

func (b *bound) verdict() record.Verdict {
	return record.Verdict{Gate: record.Protect, Rule: rule, Outcome: record.Refused, Limit: b.limit, Used: b.used, Cause: causes[b.why]}
}

func newOrders(settings Settings, ranks [priorities]int64, s state, r reading) *orders {
	all, shares := &orders{off: settings.off}, s.shares(r)
	for i, rank := range ranks {
		o := &all.byPriority[i]
		if ceiling := settings.memoryCeiling(r.MemoryLimit, rank); ceiling > 0 && r.Memory >= ceiling {
			o.memory = &bound{Memory, ceiling >> 20, r.Memory >> 20}
		}
		if s.allowance > 0 {
			o.cpu = &pacedBound{bound{CPU, int64(s.allowance), int64(r.arriving())}, newPace(shares[i], max(2, shares[i]*rationBurst))}
		}
		if settings.InFlight > 0 {
			most := lessReserve(settings.InFlight, rank)
			o.inFlight = &bound{InFlight, most, most}
		}
		if rate := settings.Rate; rate.Count > 0 {
			most := lessReserve(int64(rate.Count), rank)
			o.rate = &pacedBound{bound{Rate, most, most}, newPace(rate.Count/rate.Period.Seconds(), float64(most))}
		}
	}
	return all
}

func lessReserve(whole, rank int64) int64 {
	return max(1, whole-rank*int64(math.Ceil(float64(whole)*countReserve)))
}
