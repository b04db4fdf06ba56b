package limits

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/selector"
)

const (
	// A report covers the period of this length that is under way, and the one before.
	reportHalf = 5 * time.Minute
	// keptKeys is how many of the keys refused most are sure to be counted. Up to as many again wait to join them.
	keptKeys = 128
	// maxQueued bounds the requests that wait for one limit.
	maxQueued = 4096
)

// Activity is what a limit has lately done on this node. The zero value has done nothing.
type Activity struct {
	queued atomic.Int64

	mu               sync.Mutex // guards the fields below
	half             int64
	current, earlier tally
}

type tally struct {
	Counts
	keys map[selector.Key]*KeyCounts
}

// Counts is a limit's refusals, and how those of its shadow compare with the route's enforced limits.
type Counts struct {
	Refused  int64 `json:"refused"`
	Stricter int64 `json:"stricter" doc:"As a shadow it would have refused these, which the enforced limits let through"`
	Agreed   int64 `json:"agreed" doc:"As a shadow it would have refused these, which an enforced limit did refuse"`
	Looser   int64 `json:"looser" doc:"As a shadow it had room for these, which an enforced limit refused"`
}

func (c *Counts) add(other Counts) {
	*c = Counts{c.Refused + other.Refused, c.Stricter + other.Stricter, c.Agreed + other.Agreed, c.Looser + other.Looser}
}

func (c Counts) refusals() int64 { return c.Refused + c.Stricter + c.Agreed }

// KeyCounts is the counts of one key. They are too low for a key that rose among very many.
type KeyCounts struct {
	ID    string `json:"id" doc:"Names the key in other calls"`
	Label string `json:"label,omitempty" doc:"The key's values, unless they may be secret"`
	Counts
}

// Report is the activity of one node, or of several.
type Report struct {
	Counts
	Keys []KeyCounts `json:"keys" doc:"Those refused most, the first first"`
}

func (a *Activity) turn(now time.Time) {
	if half := now.UnixNano() / int64(reportHalf); half > a.half {
		if a.earlier = a.current; half > a.half+1 {
			a.earlier = tally{}
		}
		a.half, a.current = half, tally{}
	}
}

// note calls label only for a key that it has not seen lately.
func (a *Activity) note(now time.Time, subject Subject, label func() string, counts Counts) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.turn(now)
	t := &a.current
	if t.add(counts); counts.refusals() == 0 {
		return
	}
	if t.keys[subject.Key] == nil {
		if len(t.keys) >= 2*keptKeys || t.keys == nil {
			t.prune()
		}
		t.keys[subject.Key] = &KeyCounts{ID: subject.ID(), Label: label()}
	}
	t.keys[subject.Key].add(counts)
}

func (t *tally) prune() {
	keys := slices.SortedFunc(maps.Keys(t.keys), func(a, b selector.Key) int { return cmp.Compare(t.keys[b].refusals(), t.keys[a].refusals()) })
	kept := map[selector.Key]*KeyCounts{}
	for _, key := range keys[:min(len(keys), keptKeys)] {
		kept[key] = t.keys[key]
	}
	t.keys = kept
}

// ReportedSince returns the start of what reports cover.
func ReportedSince(now time.Time) time.Time { return now.UTC().Truncate(reportHalf).Add(-reportHalf) }

// Report returns the activity, with so many of the keys.
func (a *Activity) Report(now time.Time, keys int) Report {
	a.mu.Lock()
	a.turn(now)
	halves := []Report{{Counts: a.earlier.Counts}, {Counts: a.current.Counts}}
	for i, t := range []tally{a.earlier, a.current} {
		for _, key := range t.keys {
			halves[i].Keys = append(halves[i].Keys, *key)
		}
	}
	a.mu.Unlock()
	return Merge(halves, keys)
}

// Merge adds reports up, and keeps so many of the keys.
func Merge(reports []Report, keys int) Report {
	merged, byID := Report{Keys: []KeyCounts{}}, map[string]KeyCounts{}
	for _, report := range reports {
		merged.add(report.Counts)
		for _, key := range report.Keys {
			key.add(byID[key.ID].Counts)
			byID[key.ID] = key
		}
	}
	merged.Keys = slices.AppendSeq(merged.Keys, maps.Values(byID))
	slices.SortFunc(merged.Keys, func(a, b KeyCounts) int {
		return cmp.Or(cmp.Compare(b.refusals(), a.refusals()), cmp.Compare(a.ID, b.ID))
	})
	merged.Keys = merged.Keys[:min(len(merged.Keys), keys)]
	return merged
}
