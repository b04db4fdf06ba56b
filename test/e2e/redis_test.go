package e2e

import (
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// twoAnHour returns settings that give each X-User two requests across the fleet.
func twoAnHour(t *testing.T) string {
	return fmt.Sprintf(`
limits:
  plan: { scope: global, key: "header:X-User", rate: 2/h }
  bucket: { scope: global, key: "query:key", rate: 1/h, burst: 20 }
upstreams: { app: { endpoints: [%s] } }
routes:
  all: { match: { prefix: / }, upstream: app, limits: [plan] }
  bucket: { match: { prefix: /bucket }, upstream: app, limits: [bucket] }
`, harness.StartUpstream(t, "app").URL)
}

func expectCountsAlone(t *testing.T, node *harness.Node) {
	t.Helper()
	expect(t, "a new caller while Redis fails", node.Statuses(3, "/", "X-User: during"), "200 200 429")
	awaitRedis(t, node, false)
	expectContains(t, "the verdicts", fmt.Sprint(node.Logged(t, node.Get("/").RequestID())["verdicts"]), "alone:true")
	expect(t, "/readyz", node.Admin("/readyz").Status, http.StatusOK)
	expectFields(t, "metrics", node.Metrics(), map[string]any{"tidegate_redis_up": 0})
	node.AwaitStderr("level=WARN msg=redis.changed")
}

func expectCountsInRedis(t *testing.T, node *harness.Node, redis *harness.Redis) {
	t.Helper()
	awaitRedis(t, node, true)
	node.AwaitStderr("msg=redis.changed up=true")
	redis.Do("FLUSHALL")
	expect(t, "a new caller once Redis is back", node.Statuses(3, "/", "X-User: after"), "200 200 429")
	expect(t, "that caller's counters in Redis", len(redis.Do("KEYS", "tidegate:limit:*:plan:*").([]any)), 1)
}

func TestNodeCountsAloneWhileRedisFailsAndRecoversByItself(t *testing.T) {
	t.Parallel()
	for name, fault := range map[string]struct {
		begin, end func(*testing.T, *harness.Redis)
	}{
		"frozen": {
			func(_ *testing.T, r *harness.Redis) { r.Signal(syscall.SIGSTOP) },
			func(_ *testing.T, r *harness.Redis) { r.Signal(syscall.SIGCONT) },
		},
		"killed and restarted": {
			func(_ *testing.T, r *harness.Redis) { r.Kill() },
			func(_ *testing.T, r *harness.Redis) { r.Start() },
		},
		"read-only": {
			func(t *testing.T, r *harness.Redis) {
				host, port, _ := net.SplitHostPort(harness.ReserveAddress(t))
				r.Do("REPLICAOF", host, port)
			},
			func(_ *testing.T, r *harness.Redis) { r.Do("REPLICAOF", "NO", "ONE") },
		},
		"out of memory": {
			func(_ *testing.T, r *harness.Redis) { r.Do("CONFIG", "SET", "maxmemory", "1") },
			func(_ *testing.T, r *harness.Redis) { r.Do("CONFIG", "SET", "maxmemory", "0") },
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			redis := harness.StartRedis(t)
			node := startOnRedis(t, fmt.Sprintf("redis: { url: %s, timeout: 2s }", redis.Address)+twoAnHour(t))
			expect(t, "a caller before the fault", node.Statuses(1, "/", "X-User: before"), "200")
			fault.begin(t, redis)
			expect(t, "what that caller has left", node.Statuses(2, "/", "X-User: before"), "200 429")
			expectCountsAlone(t, node)
			fault.end(t, redis)
			expectCountsInRedis(t, node, redis)
		})
	}
}

func TestNodeStartsWhileRedisIsDown(t *testing.T) {
	t.Parallel()
	redis := harness.NewRedis(t)
	node := harness.StartNode(t, patientRedis(redis)+twoAnHour(t))
	expectCountsAlone(t, node)
	redis.Start()
	expectCountsInRedis(t, node, redis)
}

func TestConcurrentCallersAreChargedOnceThoughRedisFlushesItsScripts(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	settings := patientRedis(redis) + twoAnHour(t)
	nodes := []*harness.Node{startOnRedis(t, settings), startOnRedis(t, settings)}
	var passed, refused atomic.Int64
	for range 4 {
		redis.Do("SCRIPT", "FLUSH")
		var callers sync.WaitGroup
		for i := range 8 {
			callers.Go(func() {
				switch reply, _ := nodes[i%2].Try(http.MethodGet, "/bucket?key=one", ""); reply.Status {
				case http.StatusOK:
					passed.Add(1)
				case http.StatusTooManyRequests:
					refused.Add(1)
				}
			})
		}
		callers.Wait()
	}
	expect(t, "passed", passed.Load(), 20)
	expect(t, "refused", refused.Load(), 12)
}

func TestRedisKeysExpireCarryTheFleetAndHoldNoCallersKey(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	node := startOnRedis(t, "fleet: blue\n"+patientRedis(redis)+twoAnHour(t))
	node.Get("/", "X-User: s3cret")
	node.Get("/bucket?key=s3cret")
	var counters int
	for _, key := range redis.Client.Keys(t.Context(), "*").Val() {
		expect(t, key+" starts with the fleet", strings.HasPrefix(key, "blue:"), true)
		if !strings.HasPrefix(key, "blue:limit:") {
			expect(t, key+" expires", redis.Client.PTTL(t.Context(), key).Val() != -1, true)
			continue
		}
		counters++
		content := fmt.Sprintf("%s %s", key, redis.Do("HGETALL", key))
		expectLacks(t, "a counter", content, "s3cret")
		expectLacks(t, "a counter", content, fmt.Sprintf("%x", "s3cret"))
		life := redis.Client.PTTL(t.Context(), key).Val()
		expect(t, fmt.Sprintf("a life of %v is about the limit's period", life), life > 30*time.Minute && life < 2*time.Hour, true)
	}
	expect(t, "counters", counters, 2)
}

func TestWrongRedisPasswordIsReportedWithoutBeingShown(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	redis.Do("CONFIG", "SET", "requirepass", "right")
	node := harness.StartNode(t, fmt.Sprintf(`redis: { url: "redis://:s3cret@%s" }`, redis.Address)+twoAnHour(t))
	expectCountsAlone(t, node)
	node.Stop()
	expectLacks(t, "stderr", node.Stderr.String(), "s3cret")
}
