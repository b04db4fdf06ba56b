// Package traffic merges the nodes' summaries into the fleet's numbers, live and as history.
package traffic

import (
	"maps"
	"slices"
	"strconv"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry/events"
)

// slice is one node's traffic in a second or a minute, as it is stored.
type slice struct {
	Node string
	// Start is in Unix seconds.
	Start int64
	// Serial counts the node's slices, so that two messages are alike only if one is a copy.
	Serial int64
	Rows   []row
	Models []*events.ModelRow
}

type row struct {
	Route, Upstream, Release string
	Counts                   counts
	Rules                    []ruleCounts
}

type ruleCounts struct {
	Gate, Rule string
	Counts     counts
}

type counts struct {
	Requests, Errors int64
	Refused          map[record.Reason]int64
	// Latency is the bins of a sketch, from FirstBin on.
	Latency  []int64
	FirstBin int
}

func sliceOf(node string, summary events.Summary) slice {
	s := slice{Node: node, Start: summary.Second.Unix(), Models: summary.Models}
	for _, from := range summary.Rows {
		r := row{Route: from.Route, Upstream: from.Upstream, Release: from.Release, Counts: counts{Requests: from.Requests, Errors: from.Errors, Refused: from.Refused}}
		r.Counts.setLatency(from.Latency)
		for _, rule := range from.Rules {
			r.Rules = append(r.Rules, ruleCounts{Gate: string(rule.Gate), Rule: rule.Rule, Counts: counts{Requests: rule.Passed + total(rule.Refused), Refused: rule.Refused}})
		}
		s.Rows = append(s.Rows, r)
	}
	return s
}

// A sketch's bins lie between these, which span from under a microsecond to centuries.
const lowestBin, highestBin = -512, 1535

// setLatency passes over a sketch with impossible bins.
func (c *counts) setLatency(sketch map[int]int64) {
	if bins := slices.Sorted(maps.Keys(sketch)); len(bins) > 0 && bins[0] >= lowestBin && bins[len(bins)-1] <= highestBin {
		c.FirstBin, c.Latency = bins[0], make([]int64, bins[len(bins)-1]-bins[0]+1)
		for bin, count := range sketch {
			c.Latency[bin-bins[0]] = count
		}
	}
}

func total(counts map[record.Reason]int64) (sum int64) {
	for _, count := range counts {
		sum += count
	}
	return sum
}

// add shares nothing with other, which other goroutines may be reading.
func (c *counts) add(other counts) {
	c.Requests, c.Errors = c.Requests+other.Requests, c.Errors+other.Errors
	for reason, count := range other.Refused {
		if c.Refused == nil {
			c.Refused = map[record.Reason]int64{}
		}
		c.Refused[reason] += count
	}
	if len(other.Latency) == 0 {
		return
	}
	if len(c.Latency) == 0 {
		c.FirstBin = other.FirstBin
	}
	first, end := min(c.FirstBin, other.FirstBin), max(c.FirstBin+len(c.Latency), other.FirstBin+len(other.Latency))
	if end-first > len(c.Latency) {
		wider := make([]int64, end-first)
		copy(wider[c.FirstBin-first:], c.Latency)
		c.Latency, c.FirstBin = wider, first
	}
	for i, count := range other.Latency {
		c.Latency[other.FirstBin-c.FirstBin+i] += count
	}
}

// quantile returns the latency, in milliseconds, that so large a part of the requests did not exceed.
func (c *counts) quantile(q float64) float64 {
	var all, seen int64
	for _, count := range c.Latency {
		all += count
	}
	for i, count := range c.Latency {
		if seen += count; count > 0 && float64(seen) >= q*float64(all) {
			// Rounding to decimal places instead would cost the shortest latencies their accuracy.
			value, _ := strconv.ParseFloat(strconv.FormatFloat(events.LatencyBins.Value(c.FirstBin+i), 'g', 6, 64), 64)
			return value
		}
	}
	return 0
}

// minute adds up a node's seconds.
type minute struct {
	slice
	places map[[3]string]int
	models events.ModelTable
}

func (m *minute) add(second slice) {
	for _, from := range second.Models {
		m.models.Add(from)
	}
	m.Models = m.models.Rows
	for _, from := range second.Rows {
		key := [3]string{from.Route, from.Upstream, from.Release}
		place, known := m.places[key]
		if !known {
			place, m.places[key] = len(m.Rows), len(m.Rows)
			m.Rows = append(m.Rows, row{Route: from.Route, Upstream: from.Upstream, Release: from.Release})
		}
		to := &m.Rows[place]
		to.Counts.add(from.Counts)
		for _, rule := range from.Rules {
			i := slices.IndexFunc(to.Rules, func(r ruleCounts) bool { return r.Gate == rule.Gate && r.Rule == rule.Rule })
			if i < 0 {
				i, to.Rules = len(to.Rules), append(to.Rules, ruleCounts{Gate: rule.Gate, Rule: rule.Rule})
			}
			to.Rules[i].Counts.add(rule.Counts)
		}
	}
}
