package events

import (
	"cmp"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/DataDog/sketches-go/ddsketch/mapping"

	"github.com/tidegate/tidegate/internal/record"
)

// Summary is one node's traffic in one second. Every figure is a count or a sum, so summaries merge across
// nodes and seconds by adding.
type Summary struct {
	// Second is the start of the second in which the requests ended.
	Second time.Time `json:"second"`
	Rows   []*Row    `json:"rows"`
}

// Row is the traffic of one route to one release. Requests that matched no route have empty names.
type Row struct {
	Route    string `json:"route"`
	Upstream string `json:"upstream"`
	Release  string `json:"release"`
	Requests int64  `json:"requests"`
	// Errors counts the upstream's own 5xx replies and its failures to reply whole.
	Errors   int64                   `json:"errors"`
	Statuses map[int]int64           `json:"statuses"`
	Reasons  map[record.Reason]int64 `json:"reasons,omitempty"`
	record.Usage
	// Latency is a DDSketch of the upstream's time to headers, in milliseconds: counts by bin.
	Latency map[int]int64 `json:"latency_bins,omitempty"`
}

// latencyBins gives quantiles within 1%. Changing it would make old and new summaries unmergeable.
var latencyBins, _ = mapping.NewLogarithmicMapping(0.01)

const shortestLatencyMS = 0.001

type rowKey struct{ route, upstream, release string }

// tally counts every request, unsampled and outside any lossy queue. Its keys are configured names.
type tally struct {
	mu      sync.Mutex // guards seconds
	seconds map[int64]map[rowKey]*Row
}

func (t *tally) add(rec *record.Record, now func() time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	// Reading the clock under the lock means that a second which take has passed gets nothing more.
	second, key := now().Unix(), rowKey{rec.Route, rec.Upstream, rec.Release}
	if t.seconds[second] == nil {
		t.seconds[second] = map[rowKey]*Row{}
	}
	row := t.seconds[second][key]
	if row == nil {
		row = &Row{
			Route: rec.Route, Upstream: rec.Upstream, Release: rec.Release,
			Statuses: map[int]int64{}, Reasons: map[record.Reason]int64{}, Latency: map[int]int64{},
		}
		t.seconds[second][key] = row
	}
	row.Requests++
	row.Statuses[rec.Status]++
	row.BytesIn += rec.BytesIn
	row.BytesOut += rec.BytesOut
	if rec.Reason != "" {
		row.Reasons[rec.Reason]++
	}
	if n := len(rec.Attempts); n > 0 {
		last := rec.Attempts[n-1]
		if last.Failed() {
			row.Errors++
		}
		if last.Status != 0 {
			row.Latency[latencyBins.Index(max(last.Latency.Seconds()*1000, shortestLatencyMS))]++
		}
	}
}

// take removes and returns the summaries of all seconds but the one given, oldest first.
func (t *tally) take(current int64) []Summary {
	t.mu.Lock()
	taken := t.seconds
	t.seconds = map[int64]map[rowKey]*Row{}
	if rows := taken[current]; rows != nil {
		t.seconds[current] = rows
		delete(taken, current)
	}
	t.mu.Unlock()

	var summaries []Summary
	for _, second := range slices.Sorted(maps.Keys(taken)) {
		rows := slices.SortedFunc(maps.Values(taken[second]), func(a, b *Row) int {
			return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Release, b.Release))
		})
		summaries = append(summaries, Summary{Second: time.Unix(second, 0).UTC(), Rows: rows})
	}
	return summaries
}
