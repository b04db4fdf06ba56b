package protect

import (
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

func TestItActsOnlyWhenOutOfCPUWithALongQueue(t *testing.T) {
	const ms = time.Millisecond
	for name, c := range map[string]struct {
		settings Settings
		load     Load
		rate     float64
		lasts    time.Duration
		want     Why
	}{
		"swamped":                                {Settings{}, Load{CPU: 1, Lag: 300 * ms}, 5000, time.Second, CPU},
		"swamped, beside a small neighbour":      {Settings{}, Load{CPU: 0.8, Lag: 300 * ms}, 5000, time.Second, CPU},
		"swamped for a moment":                   {Settings{}, Load{CPU: 1, Lag: 300 * ms}, 5000, 800 * ms, ""},
		"swamped, and off":                       {Settings{off: true}, Load{CPU: 1, Lag: 300 * ms}, 5000, time.Minute, ""},
		"256 connections on a slow machine":      {Settings{}, Load{CPU: 1, Lag: 512 * ms}, 500, time.Minute, ""},
		"2,000 connections on a fast one":        {Settings{}, Load{CPU: 1, Lag: 40 * ms}, 50_000, time.Minute, ""},
		"a machine busy with others":             {Settings{}, Load{CPU: 0.3, Lag: time.Second}, 2000, time.Minute, ""},
		"a quota used up by others":              {Settings{}, Load{CPU: 0.3, Throttled: 1, Lag: time.Second}, 2000, time.Minute, ""},
		"a quota used up mostly by this process": {Settings{}, Load{CPU: 0.7, Throttled: 1, Lag: time.Second}, 2000, time.Second, CPU},
		"over a stated share, with a queue":      {Settings{CPU: 0.5}, Load{CPU: 0.6, Lag: 20 * ms}, 2000, time.Second, CPU},
		"over a stated share, with none":         {Settings{CPU: 0.5}, Load{CPU: 0.9, Lag: ms}, 2000, time.Minute, ""},
	} {
		var s state
		r := reading{Load: c.load, elapsed: readEvery, offered: [priorities]float64{c.rate}}
		for range c.lasts / readEvery {
			s = decide(c.settings, s, r)
		}
		if s.why != c.want || (s.allowance > 0) != (c.want == CPU) {
			t.Errorf("%s: %+v", name, s)
		}
	}
}

func TestOneLongStallIsNotAnOverload(t *testing.T) {
	stall := reading{Load: Load{CPU: 1, Lag: 3 * time.Second}, elapsed: 3 * time.Second, offered: [priorities]float64{5000}}
	if s := decide(Settings{}, state{}, stall); s.why != "" {
		t.Errorf("%+v", s)
	}
}

// processor is a node with one core, behind a queue that is first in, first out.
type processor struct {
	*node
	queue []arrival
	// spare is CPU time that was too little for a request, or that one has overdrawn.
	spare time.Duration
}

type arrival struct {
	priority record.Priority
	at       time.Time
}

const serveCost, refuseCost, slice = 500 * time.Microsecond, 100 * time.Microsecond, 10 * time.Millisecond

// run offers so many requests of each priority in every slice, and returns those served each second and the longest wait.
func (p *processor) run(seconds int, mix map[record.Priority]int) (served map[record.Priority]int, longest time.Duration) {
	served = map[record.Priority]int{}
	for range time.Duration(seconds) * time.Second / readEvery {
		var busy, wait time.Duration
		for range readEvery / slice {
			for priority := record.Low; priority <= record.Critical; priority++ {
				p.queue = append(p.queue, slices.Repeat([]arrival{{priority, p.clock.Now()}}, mix[priority])...)
			}
			for p.spare = min(p.spare, 0) + slice; p.spare > 0 && len(p.queue) > 0; p.queue = p.queue[1:] {
				cost := refuseCost
				if p.offer(1, p.queue[0].priority) == 1 {
					cost = serveCost
					served[p.queue[0].priority]++
				}
				p.spare, busy, wait = p.spare-cost, busy+cost, p.clock.Now().Sub(p.queue[0].at)
			}
			p.clock.Advance(slice)
		}
		p.finish()
		p.Observe(Load{CPU: float64(busy) / float64(readEvery), Lag: wait})
		longest = max(longest, wait)
	}
	for priority := range served {
		served[priority] /= seconds
	}
	return served, longest
}

func TestASwampedNodeServesByPriorityAndStopsAfterwards(t *testing.T) {
	p := processor{node: newNode(Settings{}, record.Low, record.Normal, record.Critical)}
	// Streams and requests at a slow upstream are in flight throughout.
	p.offer(500, record.Normal)
	p.holds = nil
	p.run(2, map[record.Priority]int{record.Low: 10})

	// Of 4,000 a second, 1,500 can be served while the rest are refused.
	flood := map[record.Priority]int{record.Low: 34, record.Normal: 3, record.Critical: 3}
	p.run(6, flood)
	served, longest := p.run(30, flood)
	if served[record.Critical] < 297 || served[record.Normal] < 285 || served[record.Low] < 750 || longest > 400*time.Millisecond {
		t.Errorf("served %v each second, after waits of up to %s", served, longest)
	}

	p.run(5, map[record.Priority]int{record.Low: 15})
	if served, _ := p.run(2, map[record.Priority]int{record.Low: 15}); served[record.Low] != 1500 || !slices.Equal(p.changes, []Why{CPU, ""}) {
		t.Errorf("afterwards served %v, having told %q", served, p.changes)
	}
}

func TestCriticalRequestsAreRefusedOnlyIfTheyAreTheFlood(t *testing.T) {
	p := processor{node: newNode(Settings{}, record.Low, record.Critical)}
	// Even refusing this many takes all of the CPU.
	hopeless := map[record.Priority]int{record.Low: 90, record.Critical: 3}
	p.run(10, hopeless)
	if served, _ := p.run(10, hopeless); served[record.Critical] < 270 || served[record.Low] > 0 {
		t.Errorf("under a flood of low requests, served %v", served)
	}
	p = processor{node: newNode(Settings{}, record.Critical)}
	p.run(6, map[record.Priority]int{record.Critical: 40})
	if served, longest := p.run(10, map[record.Priority]int{record.Critical: 40}); served[record.Critical] < 1300 || longest > 400*time.Millisecond {
		t.Errorf("under a flood of critical requests, served %v after waits of up to %s", served, longest)
	}
}
