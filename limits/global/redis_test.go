package global

import (
	"context"
	"crypto/tls"
	"encoding/hex"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/limits"
)

func startRedis(t *testing.T) (Settings, *redis.Client) {
	t.Helper()
	// A test's own folder has too long a name for a socket.
	dir, err := os.MkdirTemp("", "redis") //nolint:usetesting
	if err != nil {
		t.Fatal(err)
	}
	socket := filepath.Join(dir, "s")
	server := exec.Command("redis-server", "--port", "0", "--unixsocket", socket, "--save", "", "--dir", dir)
	if err := server.Start(); err != nil {
		t.Fatalf("%v; `make test` installs it", err)
	}
	client := redis.NewClient(&redis.Options{Network: "unix", Addr: socket})
	t.Cleanup(func() {
		client.Close()
		_ = server.Process.Kill()
		_ = server.Wait()
		_ = os.RemoveAll(dir)
	})
	testkit.Eventually(t, "redis-server starts", func() bool { return client.Ping(t.Context()).Err() == nil })
	return Settings{URL: URL("unix://" + socket), Timeout: units.Duration(30 * time.Second)}, client
}

func options(node string, now func() time.Time) Options {
	return Options{
		Fleet: "f", Node: node, Alone: limits.NewTable(limits.DefaultMaxKeys, now), Owed: limits.NewTable(limits.DefaultMaxKeys, now),
		TLS: func() *tls.Config { return nil }, Nodes: func() int { return 1 }, Now: now, OnChange: func(error) {}, OnError: func(error) {},
	}
}

func openOn(t *testing.T, settings Settings, options Options) *Store {
	t.Helper()
	store, err := Open(settings, options)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

func claimOn(p limits.Policy) limits.Claim {
	p.Rule = "l"
	return limits.Claim{Policy: &p, Key: selector.NewKey("l"), Cost: 1}
}

func per(count float64, period time.Duration) units.Rate {
	return units.Rate{Count: count, Period: period}
}

func monthly(quota int64) limits.Policy {
	return limits.Policy{Kind: limits.Quota, Capacity: quota, Calendar: limits.NewCalendar("month", "")}
}

func admitted(store *Store, claim limits.Claim, requests int) (count int) {
	for range requests {
		if store.Take(context.Background(), claim).Undo != nil {
			count++
		}
	}
	return count
}

func randomPolicy(r *rand.Rand) limits.Policy {
	rate := per(float64(7+r.IntN(30))/2, time.Second)
	if r.IntN(3) == 0 {
		rate = per(rate.Count*40, time.Duration(1+r.IntN(3))*time.Second)
	}
	p := []limits.Policy{
		limits.NewWindow(rate), limits.NewBucket(rate, 1+r.Int64N(20)),
		{Kind: limits.Quota, Capacity: int64(rate.Count) * 3, Calendar: limits.NewCalendar("minute", "Asia/Kathmandu")},
	}[r.IntN(3)]
	if p.IsRate() && r.IntN(3) == 0 {
		p.WarmUp = (2 + r.Int64N(4)) * 1e6
	}
	return p
}

// onClock returns a server whose script reads the test's clock, and keeps its keys for as long as the test runs.
func onClock(t *testing.T, client *redis.Client, clock *testkit.Clock) (*server, func()) {
	source := strings.NewReplacer("redis.call('TIME')", "redis.call('HMGET', 'clock', 's', 'us')", "math.ceil(time / 1000) + 1", "1e9").Replace(counterSource)
	return &server{client: client, fleet: "f", node: "n", script: redis.NewScript(source), now: clock.Now}, func() {
		client.HSet(t.Context(), "clock", "s", clock.Now().Unix(), "us", clock.Now().Nanosecond()/1000)
	}
}

func TestTheScriptAndTheTableGiveTheSameAnswers(t *testing.T) {
	_, client := startRedis(t)
	for seed, r := range testkit.Random(12, 300) {
		var clock testkit.Clock
		client.FlushAll(t.Context())
		s, tell := onClock(t, client, &clock)
		table, claim := limits.NewTable(limits.DefaultMaxKeys, clock.Now), claimOn(randomPolicy(r))
		var taken []limits.Portion
		for step := range 200 {
			clock.Advance(time.Duration(r.ExpFloat64() * float64(r.IntN(3)*r.IntN(3)) * float64(100*time.Millisecond)).Round(time.Microsecond))
			if tell(); r.IntN(60) == 0 {
				claim = claimOn(randomPolicy(r))
			}
			c := &call{number: uint64(step + 1)}
			for range 1 + r.IntN(3) {
				c.jobs = append(c.jobs, &job{claim: claim, op: randomOp(r, claim.Policy, &taken)})
			}
			if err := s.run(t.Context(), []*call{c}); err != nil || c.err != nil {
				t.Fatalf("seed %d, step %d: %v, %v", seed, step, err, c.err)
			}
			for _, j := range c.jobs {
				want, _ := table.Apply(claim, j.op)
				if taken = append(taken, want.Portions...); !nearly(j.result, want) {
					t.Fatalf("seed %d, step %d: %+v under %+v gave\n%+v in Redis, and\n%+v in the table", seed, step, j.op, *claim.Policy, j.result, want)
				}
			}
			// A call that changes anything also keeps the reckoning of its other ops, as a table does after a Give.
			table.Apply(claim, limits.Op{Verb: limits.Give})
			settle := &call{number: uint64(step + 1), jobs: []*job{{claim: claim, op: limits.Op{Verb: limits.Give}}}}
			s.node = "other"
			if err := s.run(t.Context(), []*call{settle}); err != nil {
				t.Fatal(err)
			}
			s.node = "n"
		}
	}
}

func randomOp(r *rand.Rand, p *limits.Policy, taken *[]limits.Portion) limits.Op {
	op := limits.Op{Verb: limits.Take, Count: min(1+r.Int64N(1+p.Capacity/10), p.Capacity)}
	switch n := r.IntN(40); {
	case n < 6 && len(*taken) > 0:
		portion := (*taken)[len(*taken)-1-r.IntN(min(len(*taken), 8))]
		op = limits.Op{Verb: limits.Give, Count: portion.Count, Stamp: portion.Stamp}
	case n < 14:
		op.Most, op.Within = op.Count+r.Int64N(1+p.Capacity/4), r.Int64N(1e6)
	case n < 18:
		op.Verb = []limits.Verb{limits.Look, limits.Force, limits.Credit, limits.Clear}[n-14]
	}
	return op
}

// nearly allows for Go's fusing of a multiplication and an addition, which Lua never does.
func nearly(a, b limits.Result) bool {
	round := func(r limits.Result) (numbers []int64) {
		numbers = []int64{r.Limit, r.Used, r.Wait.Microseconds(), r.Frees.Microseconds(), r.Empties.Microseconds()}
		for _, p := range r.Portions {
			numbers = append(numbers, p.Count*10, p.Stamp, p.After.Microseconds())
		}
		return numbers
	}
	x, y := round(a), round(b)
	for i := 2; i < min(len(x), len(y)); i++ {
		if x[i]-y[i] == 1 || y[i]-x[i] == 1 {
			x[i] = y[i]
		}
	}
	return reflect.DeepEqual(x, y)
}

func TestACallThatIsMadeAgainChargesOnce(t *testing.T) {
	_, client := startRedis(t)
	s := &server{client: client, fleet: "f", node: "n", script: counterScript, now: time.Now}
	take := func(number uint64) int64 {
		c := &call{number: number, jobs: []*job{{claim: claimOn(monthly(10)), op: limits.Op{Verb: limits.Take, Count: 1}}}}
		if err := s.run(t.Context(), []*call{c}); err != nil {
			t.Fatal(err)
		}
		return c.jobs[0].result.Used
	}
	got := []int64{take(1), take(1), take(2), take(1)}
	client.ScriptFlush(t.Context())
	if got = append(got, take(2), take(3)); !reflect.DeepEqual(got, []int64{1, 1, 2, 2, 2, 3}) {
		t.Errorf("used %v", got)
	}
}

func TestAKilledNodesPlacesLapse(t *testing.T) {
	_, client := startRedis(t)
	var clock testkit.Clock
	s, tell := onClock(t, client, &clock)
	take := func(node string, number uint64, places int64) bool {
		c := &call{number: number, places: places, jobs: []*job{{claim: claimOn(limits.Policy{Kind: limits.Concurrency, Capacity: 2}), op: limits.Op{Verb: limits.Take, Count: 1}}}}
		s.node = node
		if tell(); s.run(t.Context(), []*call{c}) != nil {
			t.Fatal("the call failed")
		}
		return len(c.jobs[0].result.Portions) > 0
	}
	got := []bool{take("a", 1, 0), take("a", 2, 1), take("a", 3, 2), take("b", 1, 0)}
	clock.Advance(placeLife - time.Millisecond)
	got = append(got, take("b", 2, 0))
	clock.Advance(time.Millisecond)
	if got = append(got, take("b", 3, 0)); !reflect.DeepEqual(got, []bool{true, true, false, false, false, true}) {
		t.Errorf("admitted %v", got)
	}
}

func TestCountersOfTheFirstLayoutGoOnCounting(t *testing.T) {
	settings, client := startRedis(t)
	store, claim := openOn(t, settings, options("n", time.Now)), claimOn(limits.NewWindow(per(5, time.Hour)))
	at := time.Now().Add(-time.Minute).UnixMicro()
	client.HSet(t.Context(), "f:limit:v1:l:"+hex.EncodeToString(claim.Key[:]), "used", 3, "at", at, "first", 4, "last", 4, 4, strconv.FormatInt(at, 10)+" 3")
	if got := admitted(store, claim, 9); got != 2 {
		t.Errorf("admitted %d", got)
	}
}

func TestNodesShareALimitWhateverTheirClocksSayAndFleetsDoNot(t *testing.T) {
	settings, client := startRedis(t)
	other := options("c", time.Now)
	other.Fleet = "g"
	skewed := func(by time.Duration) func() time.Time { return func() time.Time { return time.Now().Add(by) } }
	nodes := []*Store{openOn(t, settings, options("a", skewed(-time.Hour))), openOn(t, settings, options("b", skewed(time.Hour)))}
	stranger := openOn(t, settings, other)
	for i, p := range []limits.Policy{limits.NewWindow(per(20, time.Hour)), limits.NewBucket(per(1, time.Hour), 20), monthly(20), {Kind: limits.Concurrency, Capacity: 20}} {
		claim := claimOn(p)
		claim.Key[0] += byte(i)
		var total atomic.Int64
		var callers sync.WaitGroup
		for caller := range 16 {
			callers.Go(func() { total.Add(int64(admitted(nodes[caller%2], claim, 5))) })
		}
		if callers.Wait(); total.Load() != 20 || admitted(stranger, claim, 30) != 20 {
			t.Errorf("%v admitted %d", claim.Policy, total.Load())
		}
	}
	for _, key := range client.Keys(t.Context(), "*").Val() {
		if life := client.PTTL(t.Context(), key).Val(); life == -1 || life > 32*24*time.Hour {
			t.Errorf("%s lives for %v", key, life)
		}
	}
}

func TestAQuotaKeepsItsPeriodsOnANodeWhoseClockIsFarOff(t *testing.T) {
	_, client := startRedis(t)
	claim := claimOn(limits.Policy{Kind: limits.Quota, Capacity: 2, Calendar: limits.NewCalendar("minute", "")})
	for _, skew := range []time.Duration{-5 * time.Minute, 5 * time.Minute} {
		var clock testkit.Clock
		client.FlushAll(t.Context())
		s, tell := onClock(t, client, &clock)
		s.now = func() time.Time { return clock.Now().Add(skew) }
		passed := 0
		for step := range 12 {
			c := &call{number: uint64(step + 1), jobs: []*job{{claim: claim, op: limits.Op{Verb: limits.Take, Count: 1}}}}
			if tell(); s.run(t.Context(), []*call{c}) != nil {
				t.Fatal("the call failed")
			}
			passed += len(c.jobs[0].result.Portions)
			clock.Advance(10 * time.Second)
		}
		if passed != 4 {
			t.Errorf("a clock %v off admitted %d in two minutes", skew, passed)
		}
	}
}

func TestALengthenedLimitExtendsTheLifeOfIdleKeys(t *testing.T) {
	settings, client := startRedis(t)
	store, claim := openOn(t, settings, options("n", time.Now)), claimOn(limits.NewWindow(per(2, time.Minute)))
	admitted(store, claim, 1)
	store.Revise(limits.Rules{limits.Builtin("l", nil, limits.NewWindow(per(2, time.Hour)))})
	testkit.Eventually(t, "the key lives longer", func() bool {
		return client.PTTL(t.Context(), "f:limit:v1:l:"+hex.EncodeToString(claim.Key[:])).Val() > 50*time.Minute
	})
}

func TestOneUnusableKeyDoesNotTakeRedisDown(t *testing.T) {
	settings, client := startRedis(t)
	store, claim := openOn(t, settings, options("n", time.Now)), claimOn(monthly(3))
	client.Set(t.Context(), "f:limit:v1:l:"+hex.EncodeToString(claim.Key[:]), "junk", 0)
	if got := admitted(store, claim, 9); got != 3 || !store.Healthy() {
		t.Errorf("admitted %d; healthy: %v", got, store.Healthy())
	}
}
