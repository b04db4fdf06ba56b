package bench

import (
	"fmt"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	roundLength, warmUpLength    = 2 * time.Second, time.Second
	headlineRounds, lesserRounds = 5, 3
)

// contender is a proxy, and the traffic that it is measured under.
type contender struct {
	name string
	server
	traffic traffic
	// onTarget, if set, judges its ratio to the baseline.
	onTarget func(ratio float64) bool
	// redis, if set, has its CPU reported too.
	redis *harness.Process

	// Each of these has a value for every round that counted.
	ratio, micros, perSecond, redisMicros series
}

func atMost(most float64) func(float64) bool {
	return func(ratio float64) bool { return ratio <= most }
}

// enter starts products on one duty, to get the same traffic.
func enter(b *testing.B, d duty, t traffic, products ...product) (all []*contender) {
	for _, p := range products {
		all = append(all, &contender{name: p.name, server: p.start(b, d), traffic: t})
	}
	return all
}

type series []float64

func (s series) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

// turn is one contender's part of a round.
type turn struct {
	ended, failed       int
	micros, redisMicros float64
}

func (c *contender) takeTurn(b *testing.B) (t turn) {
	used := func() (own, redis time.Duration) {
		if c.redis != nil {
			redis = cpuTime(b, c.redis)
		}
		return cpuTime(b, c.Process), redis
	}
	ownBefore, redisBefore := used()
	t.ended, t.failed = c.traffic.send(b, c.address, roundLength)
	own, redis := used()
	t.micros = float64((own - ownBefore).Microseconds()) / float64(t.ended)
	t.redisMicros = float64((redis - redisBefore).Microseconds()) / float64(t.ended)
	return t
}

// alternate gives each of so many contenders a turn in every round, and a different one goes first each time.
// A round in which a turn returns a complaint is void. After any other, count is called.
func alternate(b *testing.B, rounds, contenders int, take func(contender int) (complaint string), count func()) {
	if most := os.Getenv("BENCH_ROUNDS"); most != "" {
		rounds = min(rounds, number(b, most))
	}
	for round := range rounds {
		void := false
		for i := range contenders {
			if complaint := take((round + i) % contenders); complaint != "" {
				fmt.Printf("Round %d of %s is VOID: %s\n", round+1, b.Name(), complaint)
				void = true
			}
		}
		if !void {
			count()
		}
	}
}

func complaintAbout(name string, ended, failed int) string {
	if failed == 0 && ended > 0 {
		return ""
	}
	return fmt.Sprintf("%s had %d failures, and %d requests ended", name, failed, ended)
}

// compare measures the CPU for one request, and prints it against the baseline's in the same round, which cancels
// most of a machine's drift. The baseline is one of all.
func compare(b *testing.B, title string, rounds int, baseline *contender, all ...*contender) {
	for _, c := range all {
		c.traffic.await(b, c.address)
		c.traffic.send(b, c.address, warmUpLength)
	}
	turns := map[*contender]turn{}
	alternate(b, rounds, len(all), func(i int) string {
		t := all[i].takeTurn(b)
		turns[all[i]] = t
		return complaintAbout(all[i].name, t.ended, t.failed)
	}, func() {
		for c, t := range turns {
			c.ratio, c.micros = append(c.ratio, t.micros/turns[baseline].micros), append(c.micros, t.micros)
			c.perSecond, c.redisMicros = append(c.perSecond, float64(t.ended)/roundLength.Seconds()), append(c.redisMicros, t.redisMicros)
		}
	})
	if len(baseline.ratio) == 0 {
		b.Error("no round counted")
		return
	}
	var r report
	r.add(title, "CPU ÷ "+baseline.name, fmt.Sprintf("SPREAD OF %d", len(baseline.ratio)), "CPU, µs", "REQUESTS A SECOND", "RESIDENT")
	for _, c := range all {
		r.add(c.cells(b)...)
	}
	r.print()
}

func (c *contender) cells(b *testing.B) []string {
	ratio, micros := c.ratio.median(), fmt.Sprintf("%.1f", c.micros.median())
	if c.redis != nil {
		micros += fmt.Sprintf(", and Redis %.1f", c.redisMicros.median())
	}
	return []string{
		c.name, figure(c.onTarget == nil || c.onTarget(ratio), "%.2f", ratio), fmt.Sprintf("%.2f to %.2f", slices.Min(c.ratio), slices.Max(c.ratio)),
		micros, fmt.Sprintf("%.0f", c.perSecond.median()), fmt.Sprintf("%.0f MB", residentMB(b, c.Process)),
	}
}

// compareLatency offers each a rate that all can bear. The upstream alone shows how much of a figure is the load's own.
func compareLatency(b *testing.B, upstream string, all []*contender) {
	const rate = 2000
	all = append(slices.Clone(all), &contender{name: "no proxy", server: server{address: upstream}})
	turns, counted := make([]calls, len(all)), make([]calls, len(all))
	alternate(b, lesserRounds, len(all), func(i int) string {
		s := newStream(all[i].address, "/", 1)
		s.places = make(chan struct{}, connections)
		turns[i] = offer([]*stream{s}, phase{rate: rate, length: time.Second})
		return complaintAbout(all[i].name+", at a fixed rate,", len(turns[i]), len(turns[i])-len(turns[i].served()))
	}, func() {
		for i := range all {
			counted[i] = append(counted[i], turns[i]...)
		}
	})
	if len(counted[0]) == 0 {
		b.Error("no round at a fixed rate counted")
		return
	}
	var r report
	r.add(fmt.Sprintf("AT %d A SECOND", rate), "P50", "P99")
	for i, c := range all {
		r.add(c.name, counted[i].percentile(50).Round(10*time.Microsecond).String(), counted[i].p99().Round(10*time.Microsecond).String())
	}
	r.print()
}
