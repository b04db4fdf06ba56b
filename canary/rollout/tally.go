package rollout

import (
	"encoding/binary"
	"maps"
	"math/bits"
)

// maxUsers bounds a tally.
const maxUsers = 200_000

// counts is what one user has had in a step, or all users of one release.
type counts struct {
	Requests int64 `json:"requests"`
	Failed   int64 `json:"failed"`
	// Timed is the requests that could be called slow or not.
	Timed   int64 `json:"timed"`
	Slow    int64 `json:"slow"`
	Lagging int64 `json:"lagging"`
}

func (c counts) plus(o counts) counts {
	return counts{c.Requests + o.Requests, c.Failed + o.Failed, c.Timed + o.Timed, c.Slow + o.Slow, c.Lagging + o.Lagging}
}

// rates sums up users' own rates of one kind of failure.
type rates struct {
	// users have had a request that could fail so, and hit have had one that did.
	users, hit   int
	sum, squares float64
}

// add takes a user in, or out if sign is -1.
func (r *rates) add(bad, of int64, sign int) {
	if of == 0 {
		return
	}
	rate := float64(bad) / float64(of)
	r.users, r.sum, r.squares = r.users+sign, r.sum+float64(sign)*rate, r.squares+float64(sign)*rate*rate
	if bad > 0 {
		r.hit += sign
	}
}

// The two sides of a comparison.
const (
	baseline = iota
	candidate
)

func sideOf(lot uint64, share float64) int {
	if GetsCandidate(lot, share) {
		return candidate
	}
	return baseline
}

// tally counts a step's requests by user. When it is full it follows half as many users, chosen by their lots, so the
// choice is the same on every node and has nothing to do with how they fare.
type tally struct {
	share float64
	users map[uint64]counts
	// halvings is how many of a lot's lowest bits must be 0.
	halvings int
	// totals are of all users, followed or not.
	totals                [2]counts
	errors, slow, lagging [2]rates
}

func newTally(share float64) *tally { return &tally{share: share, users: map[uint64]counts{}} }

func (t *tally) follows(lot uint64) bool { return bits.TrailingZeros64(lot) >= t.halvings }

func (t *tally) addUser(lot uint64, more counts) {
	if !t.follows(lot) {
		return
	}
	before := t.users[lot]
	t.users[lot] = before.plus(more)
	t.weigh(lot, before, -1)
	t.weigh(lot, before.plus(more), 1)
	if len(t.users) > maxUsers {
		t.thin(t.halvings + 1)
	}
}

func (t *tally) weigh(lot uint64, c counts, sign int) {
	side := sideOf(lot, t.share)
	t.errors[side].add(c.Failed, c.Requests, sign)
	t.slow[side].add(c.Slow, c.Timed, sign)
	t.lagging[side].add(c.Lagging, c.Timed, sign)
}

func (t *tally) thin(halvings int) {
	if halvings <= t.halvings {
		return
	}
	t.halvings = halvings
	maps.DeleteFunc(t.users, func(lot uint64, c counts) bool {
		if !t.follows(lot) {
			t.weigh(lot, c, -1)
		}
		return !t.follows(lot)
	})
}

// packed is some users' counts, as varints.
type packed struct {
	// Users has five numbers for each user.
	Users []byte `json:"users"`
	// Lags has one more for each. It is apart so that a node of a version without it can read the rest.
	Lags []byte `json:"lags"`
}

// pack returns the users in parts of about that many bytes. There is always one part.
func (t *tally) pack(size int) []packed {
	parts := []packed{{}}
	for lot, c := range t.users {
		if last := parts[len(parts)-1]; len(last.Users)+len(last.Lags) >= size {
			parts = append(parts, packed{})
		}
		part := &parts[len(parts)-1]
		for _, number := range [...]uint64{lot, uint64(c.Requests), uint64(c.Failed), uint64(c.Timed), uint64(c.Slow)} {
			part.Users = binary.AppendUvarint(part.Users, number)
		}
		part.Lags = binary.AppendUvarint(part.Lags, uint64(c.Lagging))
	}
	return parts
}

// unpack adds the users of a part, as far as it is whole.
func (t *tally) unpack(part packed) {
	for {
		var numbers [5]uint64
		for i := range numbers {
			number, length := binary.Uvarint(part.Users)
			if length <= 0 {
				return
			}
			numbers[i], part.Users = number, part.Users[length:]
		}
		lagging, length := binary.Uvarint(part.Lags)
		part.Lags = part.Lags[max(length, 0):]
		t.addUser(numbers[0], counts{int64(numbers[1]), int64(numbers[2]), int64(numbers[3]), int64(numbers[4]), int64(lagging)})
	}
}
