package chaos

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"
)

// ledger is what the writers have been told, to be held against what the fleet has.
type ledger struct {
	// steering is held by whoever starts and aborts the rollout.
	steering sync.Mutex

	mu     sync.Mutex // guards the fields below
	serial int
	// revisions and aborts are by the note that each was sent with.
	revisions map[string]outcome
	aborts    map[string]time.Duration
	// marks has, by member, the last mark that it acknowledged.
	marks map[string]int
	// conversions and value are the totals of those that were acknowledged.
	conversions, value int
	// waits are from a writer's first try until its acknowledgement. succeeded is when each writer's last good try began.
	waits     []span
	succeeded map[string]time.Duration
}

// outcome is what became of a revision, as far as its writer knows.
type outcome struct {
	at time.Duration
	// number is 0 unless it was acknowledged. refused is set if it was said not to be stored.
	number  int
	refused bool
}

func (l *ledger) with(use func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.revisions == nil {
		l.revisions, l.aborts, l.marks, l.succeeded = map[string]outcome{}, map[string]time.Duration{}, map[string]int{}, map[string]time.Duration{}
	}
	use()
}

func (l *ledger) next() (serial int) {
	l.with(func() {
		l.serial++
		serial = l.serial
	})
	return serial
}

// insist makes one writer's write until it is acknowledged, and notes how long that took.
func (r *run) insist(writer string, write func() error) error {
	first := r.now()
	return persist(r.t.Context(), func() error {
		began := r.now()
		err := write()
		if err == nil {
			r.ledger.with(func() {
				r.ledger.waits, r.ledger.succeeded[writer] = append(r.ledger.waits, span{first, r.now()}), began
			})
		}
		return err
	})
}

// writing returns an error until each writer of revisions and conversions has made a write since that time.
func (l *ledger) writing(since time.Duration) (err error) {
	l.with(func() {
		for writer, at := range l.succeeded {
			err = errors.Join(err, unless(at >= since, "no %s has been acknowledged", writer))
		}
	})
	return err
}

func hasStatus(err error, status int) bool {
	refused, _ := errors.AsType[refusal](err)
	return refused.Status == status
}

// trail is the history, as far as it is kept.
type trail struct {
	// numbers has, by note, the revisions that have it. actions counts the operators' actions that do.
	numbers map[string][]int
	actions map[string]int
	// revisions are the latest first.
	revisions []int
}

func readTrail(m *member) (trail, error) {
	const pageSize = 1000
	t := trail{numbers: map[string][]int{}, actions: map[string]int{}}
	for offset, total := 0, 1; offset < total; offset += pageSize {
		var page struct {
			Changes []struct {
				Revision int
				Note     string
			}
			Total      int
			Incomplete string
		}
		err := m.call(http.MethodGet, fmt.Sprintf("/history?limit=%d&offset=%d", pageSize, offset), "", &page)
		if err != nil || page.Incomplete != "" || offset > 0 && page.Total != total {
			return t, fmt.Errorf("the history is not whole, or has changed: %v %s", err, page.Incomplete) //nolint:errorlint // it may be nil
		}
		total = page.Total
		for _, change := range page.Changes {
			if change.Revision == 0 {
				t.actions[change.Note]++
			} else {
				t.numbers[change.Note], t.revisions = append(t.numbers[change.Note], change.Revision), append(t.revisions, change.Revision)
			}
		}
	}
	return t, nil
}

// checkHistory needs the writers stopped. It goes through all writes so far, since a fault could lose an earlier one.
func (r *run) checkHistory() {
	// The history drops its oldest after 10,000 entries, or 20,000 messages with those of writes that lost a race. An
	// action takes far longer than a revision to come, so all since the oldest revision are kept.
	const surelyKept = 5000
	var t trail
	r.await("the history can be read", func() (err error) {
		t, err = readTrail(r.members[len(r.audits)%len(r.members)])
		return err
	})
	latest, oldest, keptSince := t.revisions[0], t.revisions[len(t.revisions)-1], time.Duration(0)
	for i, number := range t.revisions[1:] {
		r.writes.expect(number == t.revisions[i]-1, "the history has revision %d right after %d", t.revisions[i], number)
	}
	r.writes.expect(oldest == 1 || latest-oldest >= surelyKept, "the history has only revisions %d to %d", oldest, latest)
	for note, o := range r.ledger.revisions {
		switch found := t.numbers[note]; {
		case o.number > 0 && o.number < oldest:
			keptSince = max(keptSince, o.at)
		case o.number > 0:
			r.writes.expect(len(found) == 1 && found[0] == o.number, "%s: %s was acknowledged as revision %d, and the history has it as %v", r.during(o.at), note, o.number, found)
		default:
			r.writes.expect(len(found) == 0 || len(found) == 1 && !o.refused, "%s: %s was not acknowledged (refused: %t), and the history has it as %v", r.during(o.at), note, o.refused, found)
		}
	}
	for note, at := range r.ledger.aborts {
		if at >= keptSince {
			r.writes.expect(t.actions[note] == 1, "%s: %s was acknowledged, and is in the history %d times", r.during(at), note, t.actions[note])
		}
	}
	r.checkMarks()
}

func (l *ledger) acknowledgedRevisions() int {
	return count(slices.Collect(maps.Values(l.revisions)), func(o outcome) bool { return o.number > 0 })
}
