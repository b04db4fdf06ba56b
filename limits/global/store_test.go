package global

import (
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
	for deadline := time.Now().Add(30 * time.Second); client.Ping(t.Context()).Err() != nil; {
		if time.Now().After(deadline) {
			t.Fatal("redis-server did not start")
		}
	}
	return Settings{URL: URL("unix://" + socket), Timeout: units.Duration(30 * time.Second)}, client
}

func open(t *testing.T, settings Settings, fleet string, clock *testkit.Clock) *Store {
	t.Helper()
	store, err := Open(settings, Options{
		Fleet: fleet, Alone: limits.NewTable(limits.DefaultMaxKeys, clock.Now), Now: clock.Now, OnChange: func(error) {},
	})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(store.Close)
	return store
}

func claim(name string, policy limits.Policy) limits.Claim {
	return limits.Claim{Rule: &limits.Rule{Name: name, Policy: policy}, Key: selector.NewKey(name)}
}

func hourly(count float64) units.Rate { return units.Rate{Count: count, Period: time.Hour} }

func charged(t *testing.T, store *Store, claims ...limits.Claim) bool {
	answer, _ := store.Charge(t.Context(), claims)
	return answer.Charged
}

func randomPolicy(r *rand.Rand) limits.Policy {
	rate := units.Rate{Count: float64(1+r.IntN(30)) / 2, Period: time.Duration(1+r.IntN(3)) * time.Second}
	switch r.IntN(3) {
	case 0:
		return limits.Bucket(rate, 1+r.Int64N(10))
	case 1:
		rate.Count += 130
	}
	return limits.Window(rate)
}

// The script runs as it ships, except that it reads the test's clock and its keys do not expire by Redis's.
func TestTheScriptAndTheTableGiveTheSameAnswers(t *testing.T) {
	_, client := startRedis(t)
	script := redis.NewScript(strings.NewReplacer(
		`redis.call('TIME')`, `{0, tonumber(redis.call('GET', 'now'))}`, `'PEXPIRE'`, `'EXISTS'`).Replace(counterSource))
	for seed, r := range testkit.Random(8, 200) {
		var clock testkit.Clock
		table, remote := limits.NewTable(limits.DefaultMaxKeys, clock.Now), &counters{client, strconv.Itoa(seed), script}
		// Times as large as real ones are the ones that Lua rounds.
		start := clock.Now()
		clock.Advance(50 * 365 * 24 * time.Hour)
		claims := []limits.Claim{claim("a", randomPolicy(r)), claim("b", randomPolicy(r))}[:1+seed%2]
		var charges []int64
		for step := range 600 {
			clock.Advance(time.Duration(r.ExpFloat64()*[]float64{0, 2e3, 2e4}[r.IntN(3)]) * time.Microsecond)
			client.Set(t.Context(), "now", clock.Now().Sub(start).Microseconds(), 0)
			switch dice := r.IntN(100); {
			case dice == 0:
				claims[0].Rule.Policy = randomPolicy(r)
			case dice < 10 && len(charges) > 0:
				at := charges[max(0, len(charges)-1-r.IntN(5))]
				table.Refund(claims, at)
				if _, err := remote.run(t.Context(), claims, at); err != nil {
					t.Fatal(seed, err)
				}
			}
			want := table.Take(claims)
			if got, err := remote.run(t.Context(), claims, 0); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("seed %d, step %d: got %+v, %v; want %+v", seed, step, got, err, want)
			}
			if want.Charged {
				charges = append(charges, want.At)
			}
		}
	}
}

func TestNodesShareALimitWhateverTheirClocksSayAndFleetsDoNot(t *testing.T) {
	settings, client := startRedis(t)
	var ahead testkit.Clock
	ahead.Advance(24 * time.Hour)
	nodes := []*Store{open(t, settings, "one", new(testkit.Clock)), open(t, settings, "one", &ahead)}
	for _, c := range []limits.Claim{claim("w", limits.Window(hourly(25))), claim("b", limits.Bucket(hourly(1), 25))} {
		var total atomic.Int64
		var callers sync.WaitGroup
		for i := range 100 {
			callers.Go(func() {
				if charged(t, nodes[i%2], c) {
					total.Add(1)
				}
			})
		}
		callers.Wait()
		if total.Load() != 25 || !charged(t, open(t, settings, "other", &ahead), c) {
			t.Errorf("%s: admitted %d of 25, or another fleet was refused", c.Rule.Name, total.Load())
		}
	}
	keys := client.Keys(t.Context(), "*:limit:v1:[wb]:*").Val()
	for _, key := range keys {
		if ttl := client.PTTL(t.Context(), key).Val(); ttl <= 0 || ttl > 25*time.Hour+time.Second {
			t.Errorf("%s lives for %v", key, ttl)
		}
	}
	if len(keys) != 4 {
		t.Errorf("got keys %q", keys)
	}
}

func TestARefusalIsRememberedForASecondOrUntilTheLimitIsEdited(t *testing.T) {
	settings, client := startRedis(t)
	var clock testkit.Clock
	store, c := open(t, settings, "f", &clock), claim("l", limits.Window(hourly(1)))
	if !charged(t, store, c) || store.Wait(c) < 59*time.Minute || charged(t, store, c) {
		t.Fatal("the limit did not fill, or its wait is not known")
	}
	client.FlushAll(t.Context())
	if charged(t, store, c) {
		t.Error("a refused caller reached Redis again at once")
	}
	if clock.Advance(time.Second); !charged(t, store, c) || charged(t, store, c) {
		t.Error("Redis was not asked again after a second")
	}
	if !charged(t, store, claim("l", limits.Window(hourly(2)))) {
		t.Error("a raised limit was judged from memory")
	}
}

func TestARefundReachesRedis(t *testing.T) {
	settings, _ := startRedis(t)
	first, second := open(t, settings, "f", new(testkit.Clock)), open(t, settings, "f", new(testkit.Clock))
	c := claim("l", limits.Window(hourly(1)))
	_, refund := first.Charge(t.Context(), []limits.Claim{c})
	if refund(); !charged(t, second, c) {
		t.Error("another node does not see the refund")
	}
}

func TestAnOutageStartsFromWhatTheNodeHasAdmitted(t *testing.T) {
	settings, client := startRedis(t)
	store, c := open(t, settings, "f", new(testkit.Clock)), claim("l", limits.Window(hourly(3)))
	charged(t, store, c)
	charged(t, store, c)
	client.ConfigSet(t.Context(), "maxmemory", "1")
	answer, _ := store.Charge(t.Context(), []limits.Claim{c})
	if !answer.Charged || !answer.Alone || charged(t, store, c) || store.Healthy() {
		t.Errorf("got %+v, and then room for more; healthy is %v", answer, store.Healthy())
	}
}

func TestALengthenedLimitExtendsTheLifeOfIdleKeys(t *testing.T) {
	settings, client := startRedis(t)
	store := open(t, settings, "f", new(testkit.Clock))
	charged(t, store, claim("l", limits.Window(hourly(1))))
	key := client.Keys(t.Context(), "f:limit:v1:l:*").Val()[0]
	store.Revise(limits.Rules{claim("l", limits.Window(units.Rate{Count: 1, Period: 24 * time.Hour})).Rule})
	for deadline := time.Now().Add(30 * time.Second); client.PTTL(t.Context(), key).Val() < 23*time.Hour; {
		if time.Now().After(deadline) {
			t.Fatal("the key still expires by the old period")
		}
	}
	if used := client.HGet(t.Context(), key, "used").Val(); used != "1" {
		t.Errorf("the key has used %s", used)
	}
}
