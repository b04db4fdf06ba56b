package attribution

import (
	"maps"
	"slices"
)

const (
	// An entry has room for maxArms × maxStrata cells.
	maxArms, maxStrata = 256, 128
	// maxGoals allows for goals that are renamed while a comparison runs.
	maxGoals = 64
)

// comparison is the ledger's account of one. Its times are in milliseconds.
type comparison struct {
	ID                           string
	By                           By
	Rollout, Experiment, Control string
	Arms                         []string
	// Opened and Closed are by the stream's clock, and First and Last by the nodes'.
	Opened, Closed, First, Last int64

	Counts []counts // by arm
	Strata []*stratum
	// Users and the maps in Values are emptied on closing.
	Users map[hash]entry
	// Values has, for each goal, the total of each user who reached it.
	Values map[string]map[hash]total

	SawBoth, TurnedAway, Dropped int64
}

// stratum is the users who entered under one set of weights. Its slices are by arm.
type stratum struct {
	First  int64
	Shares []float64
	Users  []int64
	Goals  map[string][]sums
}

// total is one user's conversions for one goal.
type total struct {
	Count int64
	Value float64
}

// sums is over the users of one arm in one stratum.
type sums struct {
	Converted, Conversions int64
	Value, Squares         float64
}

// add counts a user's total in, or with a sign of -1, out.
func (s *sums) add(t total, sign int64) {
	if t.Count > 0 {
		s.Converted, s.Conversions = s.Converted+sign, s.Conversions+sign*t.Count
		// The conversions round each product, so that processors which fuse operations get the same sums.
		s.Value, s.Squares = s.Value+float64(float64(sign)*t.Value), s.Squares+float64(float64(sign)*t.Value*t.Value)
	}
}

// entry is a user's first exposure, packed since there are millions: its time, 15 bits for the stratum and the arm, and
// one for having had another arm.
type entry int64

const sawBoth entry = 1

func newEntry(time int64, stratum, arm int) entry {
	return entry(time<<16 | int64(stratum*maxArms+arm)<<1)
}

func (e entry) time() int64  { return int64(e >> 16) }
func (e entry) stratum() int { return int(uint16(e)>>1) / maxArms }
func (e entry) arm() int     { return int(uint16(e)>>1) % maxArms }

func newComparison(p place, now int64) *comparison {
	d := p.draw()
	c := &comparison{
		ID: p.comparisonID(), By: p.by(), Rollout: p.Rollout, Experiment: p.Experiment, Control: d.Control, Arms: slices.Sorted(maps.Keys(d.Shares)),
		Opened: now, Counts: make([]counts, len(d.Shares)), Users: map[hash]entry{}, Values: map[string]map[hash]total{},
	}
	if d.Shares[d.Control] == 0 {
		c.Control = c.Arms[0] // the control has no weight, and the others still need one
	}
	return c
}

func (c *comparison) open() bool { return c.Closed == 0 }

func (c *comparison) arm(p place) int { return slices.Index(c.Arms, p.draw().Name) }

func (c *comparison) touch(first, last int64) {
	if c.Last = max(c.Last, last); c.First == 0 || first < c.First {
		c.First = first
	}
}

// stratum returns the index of the one with a place's weights, or -1 if there is no room for it.
func (c *comparison) stratum(p place) int {
	shares, byName := make([]float64, len(c.Arms)), p.draw().Shares
	for i, arm := range c.Arms {
		shares[i] = byName[arm]
	}
	i := slices.IndexFunc(c.Strata, func(s *stratum) bool { return slices.Equal(s.Shares, shares) })
	if i < 0 && len(c.Strata) < maxStrata {
		i, c.Strata = len(c.Strata), append(c.Strata, &stratum{Shares: shares, Users: make([]int64, len(shares)), Goals: map[string][]sums{}})
	}
	return i
}

// knows reports whether an exposure would change nothing.
func (c *comparison) knows(user hash, arm int, time int64) bool {
	first, found := c.Users[user]
	return found && first.time() <= time && (first.arm() == arm || first&sawBoth != 0)
}

// expose keeps the earliest exposure, whichever node's reaches the stream first. It returns whether this is that one.
func (c *comparison) expose(user hash, e entry) (earliest bool) {
	if s := c.Strata[e.stratum()]; s.First == 0 || e.time() < s.First {
		s.First = e.time()
	}
	first, found := c.Users[user]
	both := first & sawBoth
	if found && both == 0 && first.arm() != e.arm() {
		both = sawBoth
		c.SawBoth++
	}
	if found && first.time() <= e.time() {
		c.Users[user] = first | both
		return false
	}
	if found {
		c.enter(user, first, -1)
	}
	c.Users[user] = e | both
	c.enter(user, e, 1)
	return true
}

// enter counts a user and all their conversions into a cell, or out of it.
func (c *comparison) enter(user hash, e entry, sign int64) {
	c.Strata[e.stratum()].Users[e.arm()] += sign
	for goal, totals := range c.Values {
		if t, found := totals[user]; found {
			c.sums(goal, e).add(t, sign)
		}
	}
}

func (c *comparison) sums(goal string, e entry) *sums {
	s := c.Strata[e.stratum()]
	if s.Goals[goal] == nil {
		s.Goals[goal] = make([]sums, len(c.Arms))
	}
	return &s.Goals[goal][e.arm()]
}

// credit adds a conversion of one of the comparison's users. It returns how many entries that took.
func (c *comparison) credit(user hash, goal string, value float64, room bool) (entries int) {
	before, found := c.Values[goal][user]
	if !found && (!room || c.Values[goal] == nil && len(c.Values) >= maxGoals) {
		c.Dropped++
		return 0
	}
	if c.Values[goal] == nil {
		c.Values[goal] = map[hash]total{}
	}
	after, sums := total{before.Count + 1, before.Value + value}, c.sums(goal, c.Users[user])
	sums.add(before, -1)
	sums.add(after, 1)
	if c.Values[goal][user] = after; found {
		return 0
	}
	return 1
}

// close forgets the users and keeps the figures. It returns how many entries that freed.
func (c *comparison) close(now int64) (entries int) {
	entries = len(c.Users)
	for goal, totals := range c.Values {
		entries += len(totals)
		c.Values[goal] = map[hash]total{}
	}
	c.Users, c.Closed = map[hash]entry{}, now
	return entries
}
