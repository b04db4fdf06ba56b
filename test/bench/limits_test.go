package bench

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// fleet is three nodes that get 80%, 15% and 5% of the load. They answer by themselves, so only the limit is measured.
type fleet struct {
	nodes   []*harness.Node
	streams []*stream
}

func startFleet(b *testing.B, redis string, r rule) (f fleet) {
	settings := fmt.Sprintf(`access_log: off
protect: off
redis: { %s }
nats: { url: %s }
limits: { all: { scope: global, %s } }
routes: { all: { match: { prefix: / }, reply: {}, limits: [all] } }
`, redis, harness.StartNATS(b).Address, r.settings())
	for _, share := range []float64{0.80, 0.15, 0.05} {
		node := harness.StartNode(b, settings)
		f.nodes, f.streams = append(f.nodes, node), append(f.streams, newStream(node.Address, "/", share))
	}
	return f
}

// sum adds up the nodes' series of one metric.
func (f fleet) sum(metric string) (total float64) {
	for _, node := range f.nodes {
		for series, value := range node.Metrics() {
			if series == metric || strings.HasPrefix(series, metric+"{") {
				total += value
			}
		}
	}
	return total
}

// rule is a limit for each second: a bucket that holds a second's worth, or a sliding window.
type rule struct {
	kind string
	rate int
}

func (r rule) settings() string {
	if r.kind == "bucket" {
		return fmt.Sprintf("rate: %d/s, burst: %[1]d", r.rate)
	}
	return fmt.Sprintf("rate: %d/s", r.rate)
}

// mostInASecond is what the rule allows in any one second.
func (r rule) mostInASecond() int {
	if r.kind == "bucket" {
		return 2 * r.rate
	}
	return r.rate
}

// exact returns how many of the calls one limiter without delay would admit.
func (r rule) exact(all calls) int {
	var admitted []time.Duration
	tokens, last := float64(r.rate), time.Duration(0)
	for _, c := range all {
		tokens, last = min(float64(r.rate), tokens+(c.due-last).Seconds()*float64(r.rate)), c.due
		room := len(admitted) < r.rate || c.due-admitted[len(admitted)-r.rate] >= time.Second
		if r.kind == "bucket" {
			room = tokens >= 1
		}
		if room {
			tokens, admitted = tokens-1, append(admitted, c.due)
		}
	}
	return len(admitted)
}

func fullestSecond(admitted calls) (most int) {
	first := 0
	for i, c := range admitted {
		for c.due-admitted[first].due >= time.Second {
			first++
		}
		most = max(most, i-first+1)
	}
	return most
}

// BenchmarkLimits holds a global limit on three nodes against an exact limiter, and through Redis's failures.
func BenchmarkLimits(b *testing.B) {
	var steady, failing report
	steady.add("KIND", "LIMIT", "OFFERED", "AGAINST EXACT", "FULLEST SECOND ÷ RULE", "REFUSED", "REQUESTS A REDIS CALL", "P99")
	failing.add("KIND", "REDIS", "5XX", "ADMITTED ÷ LIMIT", "P99", "NORMAL AGAIN AFTER")
	for _, kind := range []string{"bucket", "sliding"} {
		for _, offered := range []int{800, 400} {
			b.Run(fmt.Sprint(kind, "/", offered), func(b *testing.B) { steady.add(measureSteady(b, rule{kind, 500}, offered)...) })
		}
		b.Run(kind+"/20000", func(b *testing.B) { steady.add(measureFast(b, rule{kind, 20000})...) })
		for _, failure := range failures {
			b.Run(kind+"/"+failure.name, func(b *testing.B) {
				failing.add(append([]string{kind, failure.name}, measureFailure(b, rule{kind, 500}, failure.start(b))...)...)
			})
		}
	}
	steady.print()
	failing.print()
}

func measureSteady(b *testing.B, r rule, offered int) []string {
	f := startFleet(b, "url: "+harness.StartRedis(b).Address, r)
	all := offer(f.streams, phase{rate: float64(offered), length: 20 * time.Second})
	admitted, refused := all.served(), len(all.where(func(c call) bool { return c.status == http.StatusTooManyRequests }))
	if lost := len(all) - len(admitted) - refused; lost > 0 {
		b.Fatalf("%d requests got neither 200 nor 429 in time, so this machine cannot offer that load", lost)
	}
	deviation, fullest := percent(len(admitted), r.exact(all))-100, percent(fullestSecond(admitted), r.mostInASecond())
	perCall := float64(len(all)) / f.sum("tidegate_redis_calls_total")
	return []string{
		r.kind, fmt.Sprint(r.rate, "/s"), fmt.Sprint(offered, "/s"), figure(math.Abs(deviation) <= 1, "%+.2f%%", deviation),
		figure(fullest <= 110, "%.0f%%", fullest), figure(refused == 0 || offered >= r.rate, "%d", refused),
		figure(perCall >= 15 || offered < r.rate, "%.0f", perCall), all.p99().Round(100 * time.Microsecond).String(),
	}
}

// measureFast offers the limit's own rate. That fills two cores, so requests may arrive too late to be compared with an
// exact limiter, and the rate is that of the replies.
func measureFast(b *testing.B, r rule) []string {
	const length, connections = 10 * time.Second, 32
	f := startFleet(b, "url: "+harness.StartRedis(b).Address, r)
	for _, s := range f.streams {
		s.places = make(chan struct{}, connections)
	}
	answered := offer(f.streams, phase{rate: float64(r.rate), length: length}).where(func(c call) bool { return c.status != 0 })
	perCall := float64(len(answered)) / f.sum("tidegate_redis_calls_total")
	return []string{
		r.kind, fmt.Sprint(r.rate, "/s"), fmt.Sprintf("%.0f/s", float64(len(answered))/length.Seconds()), "-", "-",
		fmt.Sprint(len(answered) - len(answered.served())), figure(perCall >= 100, "%.0f", perCall), "-",
	}
}

// outage is how nodes reach a Redis, and how it fails and returns.
type outage struct {
	settings      string
	fail, restore func()
}

var failures = []struct {
	name  string
	start func(b *testing.B) outage
}{
	{"frozen", func(b *testing.B) outage {
		r := harness.StartRedis(b)
		return outage{"url: " + r.Address, func() { r.Signal(syscall.SIGSTOP) }, func() { r.Signal(syscall.SIGCONT) }}
	}},
	{"killed", func(b *testing.B) outage {
		r := harness.StartRedis(b)
		return outage{"url: " + r.Address, func() { r.Kill() }, r.Start}
	}},
	{"failed over", func(b *testing.B) outage {
		w := harness.RedisAccess{}.StartWatched(b, "")
		return outage{fmt.Sprintf("url: %s, sentinel: { master: %s }", w.Sentinel.Address, harness.SentinelMaster), w.Primary.Kill, w.FailOver}
	}},
	{"down at start", func(b *testing.B) outage {
		r := harness.NewRedis(b)
		return outage{settings: "url: " + r.Address, restore: r.Start}
	}},
}

func measureFailure(b *testing.B, r rule, o outage) []string {
	const offered, before, down, after = 800, 6 * time.Second, 8 * time.Second, 7 * time.Second
	f := startFleet(b, o.settings, r)
	var recovery time.Duration
	restore := func() {
		o.restore()
		returned := time.Now()
		harness.Eventually(b, "every node uses Redis again", func() bool { return int(f.sum("tidegate_redis_up")) == len(f.nodes) })
		recovery = time.Since(returned)
	}
	all := offer(f.streams, phase{rate: offered, length: before}, phase{rate: offered, length: down, begin: o.fail}, phase{rate: offered, length: after, begin: restore})
	broken := len(all.where(func(c call) bool { return c.status != http.StatusOK && c.status != http.StatusTooManyRequests }))
	during := all.between(before, before+down)
	admitted := percent(len(during.served()), r.rate*int(down.Seconds()))
	// Nodes that have never reached Redis know nothing of each other's traffic, so they have only to stay under the limit.
	return []string{
		figure(broken == 0, "%d", broken), figure((admitted >= 85 || o.fail == nil) && admitted <= 115, "%.0f%%", admitted),
		figure(during.p99() < 100*time.Millisecond, "%s", during.p99().Round(100*time.Microsecond)),
		figure(recovery <= 5*time.Second, "%s", recovery.Round(10*time.Millisecond)),
	}
}
