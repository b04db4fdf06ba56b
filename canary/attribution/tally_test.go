package attribution

import (
	"encoding/binary"
	"math"
	"strconv"
	"testing"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/record"
)

var (
	releases = &record.Split{Control: "stable", Shares: map[string]float64{"stable": 0.5, "next": 0.5}}
	groups   = &record.Split{Control: "control", Shares: map[string]float64{"control": 0.5, "red": 0.5}}
)

// request is one of a user's, served in 20 ms. Odd users get the release next.
func request(user int, now time.Time) *record.Record {
	name := strconv.Itoa(user)
	return &record.Record{
		Start: now, RequestID: "request-" + name, Upstream: "shop", Attempts: []record.Attempt{{Status: 200, Latency: record.Millis(20 * time.Millisecond)}},
		Assignment: record.Assignment{Release: []string{"stable", "next"}[user%2], Split: releases, User: record.User{Key: canary.UserKey(name), Known: true}},
	}
}

func exposuresIn(h harvest) (n int) {
	for _, s := range h.sightings {
		n += len(s.users)
	}
	return n
}

func TestEveryRequestIsCountedAndOnlyNewUsersAreQueued(t *testing.T) {
	failed, limited, anonymous := request(0, epoch), request(2, epoch), request(4, epoch)
	failed.Attempts[0].Status, limited.Attempts, anonymous.User.Known = 500, nil, false
	tally := newTally()
	for _, rec := range []*record.Record{request(0, epoch), failed, limited, anonymous} {
		tally.count(rec)
	}
	taken := tally.take(true)
	n := taken.traffic[0].counts
	expect(t, "requests, errors and anonymous", [3]int64{n.Requests, n.Errors, n.Anonymous}, [3]int64{3, 1, 1})
	expect(t, "the median is within 1%", math.Abs(n.quantile(0.5)-20) <= 0.2, true)
	expect(t, "exposures", exposuresIn(taken), 1)

	moved := request(0, epoch)
	moved.Release = "next"
	tally.count(request(0, epoch))
	tally.count(moved)
	expect(t, "exposures after a move", exposuresIn(tally.take(true)), 1)
}

func TestAFullQueueDropsCountsAndMakesUpLater(t *testing.T) {
	tally := newTally()
	tally.exposures = maxQueuedExposures
	tally.count(request(0, epoch))
	tally.conversions = make([]Conversion, maxQueuedConversions)
	tally.convert(Conversion{upstreams: []string{"shop"}})
	expect(t, "dropped", tally.dropped.Load(), 2)
	health := ledgerOf(facts{Traffic: tally.take(true).traffic}).shop().Comparisons[0].Health
	expect(t, "dropped, in the results", health.Dropped, 2)

	tally.count(request(0, epoch))
	expect(t, "exposures on the user's return", exposuresIn(tally.take(true)), 1)
}

func BenchmarkObserve(b *testing.B) {
	for name, shape := range map[string]func(*record.Record) map[string][]canary.Goal{
		"no split": func(rec *record.Record) map[string][]canary.Goal {
			rec.Assignment = record.Assignment{}
			return nil
		},
		"releases": func(*record.Record) map[string][]canary.Goal { return nil },
		"releases, an experiment and goals": func(rec *record.Record) map[string][]canary.Goal {
			rec.ABGroups = []record.ABGroup{{Experiment: "button", Group: "red", Split: groups}}
			return shopGoals
		},
	} {
		b.Run(name, func(b *testing.B) {
			rec, s := request(0, epoch), &Service{tally: newTally()}
			s.plan.Store(newPlan(Settings{}, shape(rec)))
			ids := make([]string, 1<<20)
			for i := range ids {
				ids[i] = strconv.Itoa(i)
			}
			for i := 0; b.Loop(); i++ {
				if rec.RequestID = ids[i%len(ids)]; rec.Split != nil {
					binary.LittleEndian.PutUint64(rec.User.Key[:], uint64(i%100_000)*0x9e3779b97f4a7c15)
				}
				s.Observe(rec)
			}
		})
	}
}
