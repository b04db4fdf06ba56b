// Package callers counts what each consumer has lately asked for. Traffic figures cannot, since they are kept for a
// day and a token can name any number of consumers.
package callers

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	// A report covers the period of this length that is under way, and the one before.
	half = 5 * time.Minute
	// maxConsumers bounds those that are counted in one period, and maxRoutes the routes of each.
	maxConsumers, maxRoutes = 10_000, 16
)

// Counts is some requests.
type Counts struct {
	Requests int64 `json:"requests"`
	Refused  int64 `json:"refused"`
	Errors   int64 `json:"errors" doc:"Those passed that got a 5xx, or no whole reply"`
}

func (c Counts) plus(other Counts) Counts {
	return Counts{c.Requests + other.Requests, c.Refused + other.Refused, c.Errors + other.Errors}
}

// Use is one consumer's requests.
type Use struct {
	Counts
	LastSeen time.Time         `json:"last_seen"`
	Routes   map[string]Counts `json:"routes,omitempty" doc:"By route, for the first 16 that it called"`
}

// Report is the use of some consumers, on one node or several.
type Report struct {
	Uses map[string]Use `json:"uses" doc:"By consumer"`
	// Partial tells a consumer who is missing from one who was idle.
	Partial bool `json:"partial,omitempty" doc:"There were more consumers than are counted or listed"`
}

// Add merges another report into this one, and shares nothing with it.
func (r *Report) Add(other Report) {
	if r.Partial = r.Partial || other.Partial; r.Uses == nil {
		r.Uses = map[string]Use{}
	}
	for name, more := range other.Uses {
		use := r.Uses[name]
		if use.Counts = use.plus(more.Counts); more.LastSeen.After(use.LastSeen) {
			use.LastSeen = more.LastSeen
		}
		for route, counts := range more.Routes {
			if use.Routes == nil {
				use.Routes = map[string]Counts{}
			}
			use.Routes[route] = use.Routes[route].plus(counts)
		}
		r.Uses[name] = use
	}
}

// Tally counts a node's requests by consumer. The zero value is empty.
type Tally struct {
	mu               sync.Mutex // guards the fields below
	period           int64
	current, earlier Report
}

// Since returns the start of what reports cover.
func Since(now time.Time) time.Time { return now.UTC().Truncate(half).Add(-half) }

func (t *Tally) turn(now time.Time) {
	if period := now.UnixNano() / int64(half); period > t.period {
		if t.earlier = t.current; period > t.period+1 {
			t.earlier = Report{}
		}
		t.period, t.current = period, Report{Uses: map[string]Use{}}
	}
}

// Add counts a request, if it has a consumer.
func (t *Tally) Add(rec *record.Record) {
	if rec.Consumer == "" {
		return
	}
	counts := Counts{Requests: 1}
	if rec.Refused() {
		counts.Refused = 1
	} else if rec.Failed() {
		counts.Errors = 1
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.turn(rec.End())
	use, known := t.current.Uses[rec.Consumer]
	if !known {
		if len(t.current.Uses) >= maxConsumers {
			t.current.Partial = true
			return
		}
		use.Routes = map[string]Counts{}
	}
	use.Counts, use.LastSeen = use.plus(counts), rec.End().UTC()
	if before, listed := use.Routes[rec.Route]; listed || len(use.Routes) < maxRoutes {
		use.Routes[rec.Route] = before.plus(counts)
	}
	t.current.Uses[rec.Consumer] = use
}

// Of reports on one consumer, with its routes.
func (t *Tally) Of(name string, now time.Time) (report Report) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.turn(now)
	for _, period := range []Report{t.earlier, t.current} {
		if use, known := period.Uses[name]; known {
			report.Add(Report{Uses: map[string]Use{name: use}})
		} else {
			report.Add(Report{Partial: period.Partial})
		}
	}
	return report
}

// Busiest reports on up to so many consumers, without their routes.
func (t *Tally) Busiest(most int, now time.Time) (report Report) {
	t.mu.Lock()
	t.turn(now)
	periods := []Report{t.earlier, t.current}
	for i := range periods {
		periods[i].Uses = maps.Clone(periods[i].Uses)
	}
	t.mu.Unlock()
	for _, period := range periods {
		for name, use := range period.Uses {
			period.Uses[name] = Use{Counts: use.Counts, LastSeen: use.LastSeen}
		}
		report.Add(period)
	}
	names := slices.SortedFunc(maps.Keys(report.Uses), func(a, b string) int { return cmp.Compare(report.Uses[b].Requests, report.Uses[a].Requests) })
	for _, name := range names[min(most, len(names)):] {
		delete(report.Uses, name)
		report.Partial = true
	}
	return report
}
