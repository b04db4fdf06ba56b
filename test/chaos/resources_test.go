package chaos

import (
	"fmt"
	"strings"
	"time"
)

const mib = 1 << 20

// holdings is what a node has while at rest.
type holdings struct {
	goroutines, descriptors int
	// heap is what was live at the last collection.
	heap, resident float64
	// kept is the most that the docs say it keeps of the traffic so far, in stores that are bounded and still filling.
	kept float64
}

// audit is a node's holdings, beside those of its first.
type audit struct {
	node       string
	age        time.Duration
	faults     int
	first, now holdings
}

// drainPools has the services close each connection after its next reply, so that the load uses up the nodes' idle
// ones. They would otherwise stay for most of a minute.
func (r *run) drainPools() {
	for _, s := range []*service{r.app, r.shaky, r.sound, r.collector} {
		s.closing.Store(true)
	}
	time.Sleep(r.hold / 3)
}

func (r *run) holdingsOf(l *life) holdings {
	l.HangUp()
	l.member.client.CloseIdleConnections()
	metrics := l.Metrics()
	var good, bad, drawn float64
	for series, value := range metrics {
		if !strings.HasPrefix(series, "tidegate_requests_total{") {
			continue
		}
		if strings.Contains(series, `code="200"`) {
			good += value
		} else {
			bad += value
		}
		if strings.Contains(series, `route="shop"`) || strings.Contains(series, `route="checkout"`) {
			drawn += value
		}
	}
	// The first three are from docs/operating.md and docs/attribution.md. A conversion is kept for a day.
	kept := 4*mib*min(1, good/4000) + 16*mib*min(1, bad/20000) + 37*mib*min(1, drawn/440000) + 400*float64(r.ledger.conversions)
	return holdings{
		goroutines: int(metrics["go_goroutines"]), descriptors: int(metrics["process_open_fds"]), kept: kept,
		heap: metrics["go_memstats_next_gc_bytes"] / (1 + metrics["go_gc_gogc_percent"]/100), resident: metrics["process_resident_memory_bytes"],
	}
}

// collect has a node collect its garbage twice, which also empties its pools, by asking for what makes garbage.
func (r *run) collect(l *life) {
	const collections = "go_gc_duration_seconds_count"
	for before, deadline := l.Metrics()[collections], r.now()+patience; l.Metrics()[collections] < before+2; {
		r.must(unless(r.now() < deadline, "node %s collects no garbage", l.member.name))
	}
}

// excess returns what a node holds beyond what it first did. The slack is for a connection to a second sentinel or
// the collector, and for maps and buffers that have grown. A leak with each request, reload or retry is far above it.
func (h holdings) excess(first holdings) error {
	const goroutines, descriptors, heap = 4, 2, 4 * mib
	allowed := first.heap + h.kept - first.kept + heap
	return unless(h.goroutines <= first.goroutines+goroutines && h.descriptors <= first.descriptors+descriptors && h.heap <= allowed,
		"goroutines went from %d to %d, descriptors from %d to %d, and the live heap from %.1f to %.1f MiB, where %.1f is allowed",
		first.goroutines, h.goroutines, first.descriptors, h.descriptors, first.heap/mib, h.heap/mib, allowed/mib)
}

// checkResources needs the load stopped. A node's first audit sets what it must return to.
func (r *run) checkResources() {
	deadline := r.now() + patience
	for _, m := range r.members {
		l := m.life.Load()
		now := r.leastHoldings(l)
		if l.first == nil {
			l.first, l.faultsBefore = &now, len(r.episodes)
			continue
		}
		for now.excess(*l.first) != nil && r.now() < deadline {
			time.Sleep(time.Second)
			now = r.leastHoldings(l)
		}
		err := now.excess(*l.first)
		r.resources.expect(err == nil, "%s: on node %s, %v", r.during(r.now()), m.name, err)
		r.audits = append(r.audits, audit{m.name, r.now() - l.from, len(r.episodes) - l.faultsBefore, *l.first, now})
	}
	for _, s := range []*service{r.app, r.shaky, r.sound, r.collector} {
		s.closing.Store(false)
	}
}

// leastHoldings takes several looks, since one may meet a chore that is under way.
func (r *run) leastHoldings(l *life) holdings {
	r.collect(l)
	least := r.holdingsOf(l)
	for range 4 {
		time.Sleep(30 * time.Millisecond)
		h := r.holdingsOf(l)
		least.goroutines, least.descriptors = min(least.goroutines, h.goroutines), min(least.descriptors, h.descriptors)
	}
	return least
}

func (r *run) printResources() {
	rows := [][]string{{"NODE", "AGE", "FAULTS LIVED", "GOROUTINES", "DESCRIPTORS", "LIVE HEAP, MiB", "STORES MAY ADD", "RESIDENT, MiB"}}
	for _, a := range r.audits {
		rows = append(rows, []string{
			a.node, a.age.Round(time.Second).String(), fmt.Sprint(a.faults),
			fmt.Sprintf("%d to %d", a.first.goroutines, a.now.goroutines), fmt.Sprintf("%d to %d", a.first.descriptors, a.now.descriptors),
			fmt.Sprintf("%.1f to %.1f", a.first.heap/mib, a.now.heap/mib), fmt.Sprintf("%.1f", (a.now.kept-a.first.kept)/mib),
			fmt.Sprintf("%.0f to %.0f", a.first.resident/mib, a.now.resident/mib),
		})
	}
	printTable(rows)
}
