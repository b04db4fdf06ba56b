// Package recent keeps a node's latest records in memory, so that an operator can ask what happened to a request.
package recent

import (
	"cmp"
	"hash/maphash"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	// The requests that went well have their own room, so they never push out one that did not.
	ordinaryBytes, troubledBytes = 4 << 20, 16 << 20
	// callerGroups is how many lines the callers that one rule refuses are spread over.
	callerGroups = 16
	// surveyEvery is how many records are dropped between looks for the longest line.
	surveyEvery = 64
	// lineBytes is what a line takes besides its records.
	lineBytes = 320
	// MaxPage bounds what one node returns at once.
	MaxPage = 500
)

// Store is bounded in bytes. Refusals and errors wait in lines, by their cause and their caller, and the longest
// line gives way. So a flood from one caller or one rule leaves the rare ones in place.
type Store struct {
	seed maphash.Seed

	mu                 sync.Mutex // guards the fields below
	latest             uint64
	ordinary, troubled room
}

type room struct {
	capacity, size int
	lines          map[cause]*line
	longest        *line
	dropped        int
}

// cause has only configured names and fixed words, and a line goes when it is empty.
type cause struct {
	route, rule string
	reason      record.Reason
	callers     uint64
}

type line struct {
	cause cause
	size  int
	kept  []kept
	// vacated counts the places before kept that its array may still have.
	vacated int
}

type kept struct {
	number uint64
	rec    *record.Record
	size   int
}

// NewStore returns an empty store.
func NewStore() *Store {
	return &Store{
		seed:     maphash.MakeSeed(),
		ordinary: room{capacity: ordinaryBytes, lines: map[cause]*line{}},
		troubled: room{capacity: troubledBytes, lines: map[cause]*line{}},
	}
}

// Add keeps a finished record, having dropped from it what is never shown. It must not change afterwards.
func (s *Store) Add(rec *record.Record) {
	detach(rec)
	size := sizeOf(rec)
	room, why := &s.ordinary, cause{}
	if rec.Reason != "" || rec.Failed() || rec.Fallback != nil {
		caller := maphash.Comparable(s.seed, rec.Client)
		if rec.Consumer != "" {
			caller = maphash.String(s.seed, rec.Consumer)
		}
		room, why = &s.troubled, cause{route: rec.Route, rule: rec.Rule, reason: rec.Reason, callers: caller % callerGroups}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.latest++
	room.add(why, kept{s.latest, rec, size})
}

func (r *room) add(why cause, k kept) {
	l := r.lines[why]
	if l == nil {
		l = &line{cause: why}
		r.lines[why], r.size = l, r.size+lineBytes
	}
	l.kept, l.size, r.size = append(l.kept, k), l.size+k.size, r.size+k.size
	if r.longest == nil || l.size > r.longest.size {
		r.longest = l
	}
	for r.size > r.capacity {
		r.dropOne()
	}
}

func (r *room) dropOne() {
	if r.dropped++; r.dropped%surveyEvery == 0 || len(r.longest.kept) == 0 {
		for _, l := range r.lines {
			if l.size > r.longest.size {
				r.longest = l
			}
		}
	}
	l := r.longest
	size := l.kept[0].size
	l.kept[0] = kept{}
	l.kept, l.size, r.size = l.kept[1:], l.size-size, r.size-size
	if l.vacated++; l.vacated > len(l.kept) {
		l.kept, l.vacated = slices.Clone(l.kept), 0
	}
	if len(l.kept) == 0 {
		delete(r.lines, l.cause)
		r.size -= lineBytes
	}
}

// Query asks for the latest records that pass a filter.
type Query struct {
	Filter
	Limit int `json:"limit"`
	// After has, by node, the cursor of an earlier page. A node that it lacks returns what ended since Since.
	After map[string]uint64 `json:"after,omitempty"`
	Since time.Time         `json:"since,omitzero"`
}

// Page is one node's answer.
type Page struct {
	// Records is oldest first.
	Records []*record.Record `json:"records"`
	// Omitted counts the older ones that the limit left out.
	Omitted int    `json:"omitted"`
	Cursor  uint64 `json:"cursor"`
}

// Find answers a query on the node of that id.
func (s *Store) Find(node string, query Query) Page {
	after, resumed := query.After[node]
	var page Page
	var found []kept
	s.mu.Lock()
	page.Cursor = s.latest
	for _, r := range []*room{&s.ordinary, &s.troubled} {
		for _, l := range r.lines {
			first, _ := slices.BinarySearchFunc(l.kept, after+1, func(k kept, number uint64) int { return cmp.Compare(k.number, number) })
			found = append(found, l.kept[first:]...)
		}
	}
	s.mu.Unlock()

	matches := query.matcher()
	found = slices.DeleteFunc(found, func(k kept) bool { return !matches(k.rec) || !resumed && k.rec.End().Before(query.Since) })
	slices.SortFunc(found, func(a, b kept) int { return cmp.Compare(a.number, b.number) })
	page.Omitted = max(0, len(found)-min(max(query.Limit, 0), MaxPage))
	for _, k := range found[page.Omitted:] {
		page.Records = append(page.Records, k.rec)
	}
	return page
}
