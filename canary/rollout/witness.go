package rollout

import (
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

// partBytes keeps a report within the smallest message that NATS is presumed to take.
const partBytes = 32 << 10

// Report is what one node has seen of a step since its last report. Reports add up, in any order but for the streak.
// One that is lost takes as much from both releases.
type Report struct {
	Rollout string `json:"rollout"`
	// Step is when the step began.
	Step     time.Time `json:"step"`
	Totals   [2]counts `json:"totals"`
	Halvings int       `json:"halvings,omitempty"`
	packed
	// Served is set if the candidate served a request, after which Streak began anew.
	Served bool   `json:"served,omitempty"`
	Streak streak `json:"streak,omitzero"`
}

// Witness gathers the evidence of one rollout's current step. It is safe for concurrent use.
type Witness struct {
	id   Identity
	name string

	// own is what requests touch. Whoever takes both locks takes fleet's first.
	own struct {
		sync.Mutex
		// fresh is nil while there is no step.
		fresh *tally
		// served and streak are since the last report; failing is whether the candidate's last request failed.
		served, failing bool
		streak          streak
		// paces are by route.
		paces map[string]*pace
	}
	fleet struct {
		sync.Mutex
		step   time.Time
		all    *tally
		streak streak
		growth growth
	}
}

// NewWitness returns one that gathers nothing until Follow.
func NewWitness(id Identity) *Witness {
	w := &Witness{id: id, name: id.Name()}
	w.own.paces = map[string]*pace{}
	return w
}

// Name returns the rollout's.
func (w *Witness) Name() string { return w.name }

// Follow starts afresh if the rollout has come to another step. Users move between releases then, so the evidence of
// two steps cannot be added up.
func (w *Witness) Follow(state State) {
	w.fleet.Lock()
	defer w.fleet.Unlock()
	if state.Since.Equal(w.fleet.step) {
		return
	}
	w.own.Lock()
	defer w.own.Unlock()
	w.fleet.step, w.fleet.all, w.fleet.streak, w.fleet.growth = state.Since, nil, streak{}, growth{}
	w.own.fresh, w.own.served, w.own.failing, w.own.streak = nil, false, false, streak{}
	if state.Phase.Live() {
		w.fleet.all, w.own.fresh = newTally(state.Share), newTally(state.Share)
	}
}

// Add counts a request that the rollout's draw assigned. One that began in an earlier step counts too if its user still
// has that release, or a timeout longer than the hold would never be seen.
func (w *Witness) Add(rec *record.Record) {
	service, wait := rec.Service()
	if service == record.Untried || rec.Split == nil || rec.Split.Rollout != w.name {
		return
	}
	w.own.Lock()
	defer w.own.Unlock()
	fresh, lot := w.own.fresh, rec.User.Lot
	if fresh == nil || GetsCandidate(lot, fresh.share) != (rec.Release == w.id.Candidate) {
		return
	}
	side := sideOf(lot, fresh.share)
	one := w.grade(rec.Route, side, service, wait)
	if one == (counts{}) {
		return
	}
	fresh.totals[side] = fresh.totals[side].plus(one)
	fresh.addUser(lot, one)
	if one.Requests > 0 {
		w.noteStreak(side, lot, one.Failed > 0)
	}
}

func (w *Witness) grade(route string, side int, service record.Service, wait time.Duration) (one counts) {
	if service == record.Unserved {
		return counts{Requests: 1, Failed: 1}
	}
	p := w.own.paces[route]
	if p == nil {
		p = newPace()
		w.own.paces[route] = p
	}
	if p.slowAbove > 0 && wait > p.slowAbove {
		one.Timed, one.Slow = 1, 1
	}
	// A caller who left says only that the reply would have been slow, and only if they waited that long.
	if service == record.Served {
		if one.Requests = 1; p.slowAbove > 0 {
			one.Timed = 1
		}
		if side == baseline {
			p.learn(wait)
		}
	}
	if wait > p.lagsAbove {
		one.Lagging = one.Timed
	}
	return one
}

func (w *Witness) noteStreak(side int, lot uint64, failed bool) {
	switch own := &w.own; {
	case side == candidate && failed:
		own.failing = true
		own.streak.extend(streak{Failures: 1, Users: []uint64{lot}})
	case side == candidate:
		own.served, own.failing, own.streak = true, false, streak{}
	case own.failing && failed:
		own.streak.BaselineFailed++
	case own.failing:
		own.streak.BaselineServed++
	}
}

// Take adds what this node has seen since the last call to the evidence, and returns it for the other nodes to Hear.
func (w *Witness) Take() (reports []Report) {
	w.fleet.Lock()
	defer w.fleet.Unlock()
	w.own.Lock()
	fresh, last := w.own.fresh, Report{Served: w.own.served, Streak: w.own.streak}
	if fresh == nil || fresh.totals == [2]counts{} {
		w.own.Unlock()
		return nil
	}
	w.own.fresh, w.own.served, w.own.streak = newTally(fresh.share), false, streak{}
	w.own.Unlock()

	parts := fresh.pack(partBytes)
	last.Totals = fresh.totals
	reports = append(make([]Report, len(parts)-1, len(parts)), last)
	for i, part := range parts {
		r := &reports[i]
		r.Rollout, r.Step, r.Halvings, r.packed = w.name, w.fleet.step, fresh.halvings, part
		w.merge(*r)
	}
	return reports
}

// Hear adds another node's report to the evidence, if it is of the current step.
func (w *Witness) Hear(r Report) {
	w.fleet.Lock()
	defer w.fleet.Unlock()
	if w.fleet.all != nil && r.Step.Equal(w.fleet.step) {
		w.merge(r)
	}
}

func (w *Witness) merge(r Report) {
	all := w.fleet.all
	all.thin(r.Halvings)
	all.unpack(r.packed)
	for side, more := range r.Totals {
		all.totals[side] = all.totals[side].plus(more)
	}
	if r.Served {
		w.fleet.streak = streak{}
	}
	w.fleet.streak.extend(r.Streak)
}

// Evidence returns what the fleet has seen of the state's step, or nil if the witness is following none, or another.
func (w *Witness) Evidence(plan *Plan, state State, now time.Time) *Evidence {
	w.fleet.Lock()
	defer w.fleet.Unlock()
	if w.fleet.all == nil || !state.Since.Equal(w.fleet.step) {
		return nil
	}
	e := plan.weigh(w.fleet.all)
	if w.fleet.streak.fatal(e.Candidate.Users) {
		e.FailingStreak = w.fleet.streak.Failures
	}
	e.NewUsersPerMinute = w.fleet.growth.perMinute(e.Candidate.Users, now)
	return &e
}

// growth follows how fast the candidate gains users, over about the later half of the time that it has been watched.
type growth struct{ first, older, newer mark }

type mark struct {
	at    time.Time
	users int
}

func (g *growth) perMinute(users int, now time.Time) float64 {
	switch current := (mark{now, users}); {
	case g.first.at.IsZero():
		*g = growth{current, current, current}
	case now.Sub(g.newer.at) > now.Sub(g.first.at)/3:
		g.older, g.newer = g.newer, current
	}
	return float64(max(users-g.older.users, 0)) / max(now.Sub(g.older.at), time.Millisecond).Minutes()
}
