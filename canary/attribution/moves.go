package attribution

import (
	"encoding/binary"
	"slices"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	// maxQueuedMoves loses nothing for good: a user for whom there is no room is queued on their next request.
	maxQueuedMoves = 1 << 16
	// lookAgainAfter is how often a user who keeps coming is looked up, in case they have entered a comparison since.
	lookAgainAfter = time.Minute
)

// destination is a release that was served without a draw: by a tag or a rule, or because it has all the weight.
type destination struct {
	Upstream string `json:"upstream"`
	Release  string `json:"release"`
}

// moves is users who got to a destination after their first exposure was to another release. That enters nobody in a
// comparison, but they have seen both.
type moves struct {
	destination
	Users []exposure `json:"users"`
}

// noteUndrawn queues the user of such a request, if the upstream's releases are being compared.
func (t *tally) noteUndrawn(rec *record.Record) {
	if service, _ := rec.Service(); service == record.Untried {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if !t.compared[rec.Upstream] || t.queuedUndrawn >= maxQueuedMoves {
		return
	}
	to, now := destination{rec.Upstream, rec.Release}, rec.Start.UnixMilli()
	mark := binary.LittleEndian.Uint64(rec.User.Key[:]) + 3*xxhash.Sum64String(to.Upstream) + xxhash.Sum64String(to.Release) + uint64(now/lookAgainAfter.Milliseconds())
	if !t.seen.has(mark) {
		t.seen.add(mark)
		t.undrawn[to] = append(t.undrawn[to], sighting{rec.User.Key, now})
		t.queuedUndrawn++
	}
}

// takeUndrawn also takes the upstreams whose releases the ledger compares.
func (t *tally) takeUndrawn(compared map[string]bool) (taken map[destination][]sighting) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for key := range t.cells {
		compared[key.upstream] = compared[key.upstream] || key.releases != nil
	}
	taken, t.undrawn, t.queuedUndrawn, t.compared = t.undrawn, map[destination][]sighting{}, 0, compared
	return taken
}

func (l *ledger) comparingReleases() map[string]bool {
	upstreams := map[string]bool{}
	for upstream, b := range l.Books {
		upstreams[upstream] = slices.ContainsFunc(b.Comparisons, func(c *comparison) bool { return c.open() && c.By == ByRelease })
	}
	return upstreams
}

// moved reports whether an exposure to a release is the first sign that its user has had another than their first.
func (c *comparison) moved(e exposure, release string) bool {
	first, found := c.Users[e.User]
	if !found || c.By == ByGroup || first&sawBoth != 0 || e.Time < first.time() {
		return false
	}
	had, _, _ := strings.Cut(c.Arms[first.arm()], "/")
	return had != release
}

// moves returns those of the sightings that would change the ledger.
func (l *ledger) moves(undrawn map[destination][]sighting, hashed hasher) (items []moves) {
	for to, seen := range undrawn {
		var users []exposure
		comparisons := l.opened(to.Upstream)
		for _, s := range seen {
			if e := (exposure{hashed(s.user), s.time}); slices.ContainsFunc(comparisons, func(c *comparison) bool { return c.moved(e, to.Release) }) {
				users = append(users, e)
			}
		}
		for some := range slices.Chunk(users, usersPerItem) {
			items = append(items, moves{to, some})
		}
	}
	return items
}

func (l *ledger) move(m moves) {
	for _, c := range l.opened(m.Upstream) {
		for _, e := range m.Users {
			if c.moved(e, m.Release) {
				c.Users[e.User] |= sawBoth
				c.SawBoth++
			}
		}
	}
}
