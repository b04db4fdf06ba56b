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
	// Models is those of the requests that were calls to language models.
	Models []*ModelRow `json:"models,omitempty"`
}

// halves returns two summaries that add up to this one. Each is smaller, if it has more than one row of any kind.
func (s Summary) halves() (first, second Summary) {
	rows, models := len(s.Rows)/2, (len(s.Models)+1)/2
	return Summary{s.Second, s.Rows[:rows], s.Models[:models]}, Summary{s.Second, s.Rows[rows:], s.Models[models:]}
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
	// Refused is the part of Reasons that the gateway did not let through.
	Refused map[record.Reason]int64 `json:"refused,omitempty"`
	Rules   []RuleCount             `json:"rules,omitempty"`
	record.Usage
	// Latency is a DDSketch of the upstream's time to headers, in milliseconds: counts by bin.
	Latency map[int]int64 `json:"latency_bins,omitempty"`
}

// RuleCount is the verdicts of one rule. The gate is empty for a refusal that no gate made, such as a route's.
type RuleCount struct {
	Gate    record.GateKind         `json:"gate,omitempty"`
	Rule    string                  `json:"rule"`
	Passed  int64                   `json:"passed"`
	Refused map[record.Reason]int64 `json:"refused,omitempty"`
}

// LatencyBins gives quantiles within 1%. Changing it would make old and new summaries unmergeable.
var LatencyBins, _ = mapping.NewLogarithmicMapping(0.01)

const shortestLatencyMS = 0.001

// LatencyBin returns the index in LatencyBins.
func LatencyBin(latency record.Millis) int {
	return LatencyBins.Index(max(latency.Seconds()*1000, shortestLatencyMS))
}

type rowKey struct{ route, upstream, release string }

type secondTally struct {
	rows   map[rowKey]*Row
	models ModelTable
}

// Tally counts every request, unsampled and outside any lossy queue. Its keys are configured names, or bounded by a
// ModelTable. The zero value is empty.
type Tally struct {
	mu      sync.Mutex // guards seconds
	seconds map[int64]*secondTally
}

// current must be called under the lock, so that a second which Take has passed gets nothing more.
func (t *Tally) current(now func() time.Time) *secondTally {
	second := now().Unix()
	if t.seconds == nil {
		t.seconds = map[int64]*secondTally{}
	}
	if t.seconds[second] == nil {
		t.seconds[second] = &secondTally{rows: map[rowKey]*Row{}}
	}
	return t.seconds[second]
}

// AddCall counts what a call to a language model used, in the current second.
func (t *Tally) AddCall(row *ModelRow, now func() time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current(now).models.Add(row)
}

// Add counts a request in the current second.
func (t *Tally) Add(rec *record.Record, now func() time.Time) {
	t.mu.Lock()
	defer t.mu.Unlock()
	rows, key := t.current(now).rows, rowKey{rec.Route, rec.Upstream, rec.Release}
	row := rows[key]
	if row == nil {
		row = &Row{
			Route: rec.Route, Upstream: rec.Upstream, Release: rec.Release,
			Statuses: map[int]int64{}, Reasons: map[record.Reason]int64{}, Latency: map[int]int64{},
		}
		rows[key] = row
	}
	row.count(rec)
}

func (row *Row) count(rec *record.Record) {
	row.Requests++
	row.Statuses[rec.Status]++
	row.BytesIn += rec.BytesIn
	row.BytesOut += rec.BytesOut
	if rec.Reason != "" {
		row.Reasons[rec.Reason]++
	}
	if rec.Refused() {
		row.Refused = increment(row.Refused, rec.Reason)
	}
	row.countRules(rec)
	if attempts := rec.OwnAttempts(); len(attempts) > 0 {
		last := attempts[len(attempts)-1]
		if last.Failed() && !rec.Refused() {
			row.Errors++
		}
		if last.Status != 0 {
			row.Latency[LatencyBin(last.Latency)]++
		}
	}
}

// countRules counts a request once for each rule that judged it, by that rule's last verdict.
func (row *Row) countRules(rec *record.Record) {
	explained := !rec.Refused() || rec.Rule == ""
	for i, v := range rec.Verdicts {
		if slices.ContainsFunc(rec.Verdicts[i+1:], func(later record.Verdict) bool { return later.Gate == v.Gate && later.Rule == v.Rule }) {
			continue
		}
		switch v.Outcome {
		case record.Passed, record.WouldRefuse:
			row.rule(v.Gate, v.Rule).Passed++
		case record.Refused:
			rule := row.rule(v.Gate, v.Rule)
			rule.Refused, explained = increment(rule.Refused, rec.Reason), true
		}
	}
	if !explained {
		rule := row.rule("", rec.Rule)
		rule.Refused = increment(rule.Refused, rec.Reason)
	}
}

func (row *Row) rule(gate record.GateKind, name string) *RuleCount {
	for i := range row.Rules {
		if rule := &row.Rules[i]; rule.Gate == gate && rule.Rule == name {
			return rule
		}
	}
	row.Rules = append(row.Rules, RuleCount{Gate: gate, Rule: name})
	return &row.Rules[len(row.Rules)-1]
}

func increment(counts map[record.Reason]int64, reason record.Reason) map[record.Reason]int64 {
	if counts == nil {
		counts = map[record.Reason]int64{}
	}
	counts[reason]++
	return counts
}

// Take removes and returns the summaries of all seconds but the one given, oldest first.
func (t *Tally) Take(current int64) []Summary {
	t.mu.Lock()
	taken := t.seconds
	t.seconds = map[int64]*secondTally{}
	if open := taken[current]; open != nil {
		t.seconds[current] = open
		delete(taken, current)
	}
	t.mu.Unlock()

	var summaries []Summary
	for _, second := range slices.Sorted(maps.Keys(taken)) {
		rows := slices.AppendSeq([]*Row{}, maps.Values(taken[second].rows))
		slices.SortFunc(rows, func(a, b *Row) int {
			return cmp.Or(cmp.Compare(a.Route, b.Route), cmp.Compare(a.Release, b.Release))
		})
		summaries = append(summaries, Summary{Second: time.Unix(second, 0).UTC(), Rows: rows, Models: taken[second].models.Rows})
	}
	return summaries
}
