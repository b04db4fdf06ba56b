package e2e

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// everyKindInRedis has each kind of limit. /stacked has two, whose counters lie in different slots of a cluster.
func everyKindInRedis(app *harness.Upstream, idlePeriod string) string {
	return limitRoutes(app,
		`window: { scope: global, key: "query:user", rate: 2/h }`,
		`bucket: { scope: global, key: "query:user", rate: 1/h, burst: 2 }`,
		`quota: { scope: global, key: "query:user", quota: 2, MONTH }`,
		`paced: { scope: global, key: "query:user", rate: 1/h, burst: 2, wait: 1s }`,
		`leased: { scope: global, key: "query:user", rate: 1000/h }`,
		`places: { scope: global, concurrency: 1 }`,
		`total: { scope: global, rate: 20/h }`,
		`idle: { scope: global, key: "query:user", rate: 2/`+idlePeriod+` }`,
	) + limitRoute("stacked", "total, window")
}

func expectEveryKindIsShared(t *testing.T, a, b *harness.Node, user string) {
	t.Helper()
	for _, limit := range []string{"window", "bucket", "quota", "paced"} {
		target := "/" + limit + "?user=" + user
		expect(t, target+" on two nodes", a.Statuses(1, target)+" "+b.Statuses(2, target), "200 200 429")
	}
	a.Statuses(20, "/leased?user="+user)
	awaitLimitUsed(t, b, "leased", user, "20")
	tunnel := openTunnel(t, a, "/places/tunnel")
	expect(t, "a place that the other node holds", b.Get("/places").Status, http.StatusTooManyRequests)
	must(t, tunnel.Close())
	awaitLimitStatus(t, b, http.StatusOK, "/places")
	awaitLimitUsed(t, b, "places", "", "0")
}

// expectIdleKeysAreExtended lengthens a limit from an hour to a day.
func expectIdleKeysAreExtended(t *testing.T, node *harness.Node, settings string, servers ...*harness.Redis) {
	t.Helper()
	const users = 30
	for user := range users {
		node.Get(fmt.Sprint("/idle?user=", user))
	}
	node.Reload(settings)
	harness.Eventually(t, "every counter lasts a day", func() bool {
		extended := 0
		for _, server := range servers {
			for _, key := range server.Client.Keys(t.Context(), "tidegate:limit:*:idle:*").Val() {
				if server.Client.PTTL(t.Context(), key).Val() > 23*time.Hour {
					extended++
				}
			}
		}
		return extended == users
	})
}

// documentedRedisUser returns the server setting for a user with only what the docs ask for in those rows of their table.
func documentedRedisUser(t *testing.T, rows ...string) string {
	t.Helper()
	docs, err := os.ReadFile("../../docs/limits.md")
	must(t, err)
	user := "user gateway on >user-s3cret"
	for _, row := range rows {
		rules := regexp.MustCompile(`(?m)^\| ` + row + " \\| `(.*)` \\|$").FindSubmatch(docs)
		if rules == nil {
			t.Fatalf("the docs have no permissions for %q", row)
		}
		user += " " + strings.NewReplacer("FLEET", "tidegate", `\|`, "|").Replace(string(rules[1]))
	}
	return user
}

// addRedisUser is given a line of a server's settings.
func addRedisUser(server *harness.Redis, line string) {
	command := []any{"ACL", "SETUSER"}
	for _, word := range strings.Fields(line)[1:] {
		command = append(command, word)
	}
	server.Do(command...)
}

func expectRedisDeniedNothing(t *testing.T, servers ...*harness.Redis) {
	t.Helper()
	for _, server := range servers {
		expect(t, "what Redis denied", fmt.Sprint(server.Do("ACL", "LOG")), "[]")
	}
}

// redisClientTLS returns `redis.tls` for a client of servers under that authority, if there is one.
func redisClientTLS(ca *harness.CA) string {
	if ca == nil {
		return ""
	}
	return fmt.Sprintf("tls: { ca: %s, %s }, ", ca.File, pairOf(ca.Issue("gateway")))
}

func TestRedisOverTLSNeedsOnlyTheDocumentedPermissions(t *testing.T) {
	t.Parallel()
	ca, app := harness.NewCA(t), harness.StartUpstream(t, "app")
	redis := harness.RedisAccess{CA: ca, Password: "default-s3cret"}.Start(t, documentedRedisUser(t, "Any server", "A database other than 0"))
	server := fmt.Sprintf("redis: { url: rediss://%s, %susername: gateway, password: user-s3cret, timeout: 20s }\n", redis.Address, redisClientTLS(ca))
	a, b := startOnRedis(t, server+everyKindInRedis(app, "h")), startOnRedis(t, server+everyKindInRedis(app, "h"))
	expectEveryKindIsShared(t, a, b, "ann")
	expectIdleKeysAreExtended(t, a, server+everyKindInRedis(app, "24h"), redis)
	a.Stop()

	apart := startOnRedis(t, strings.Replace(server, redis.Address, redis.Address+"/3", 1)+everyKindInRedis(app, "h"))
	expect(t, "the same caller in another database", apart.Statuses(3, "/window?user=ann"), "200 200 429")
	expectRedisDeniedNothing(t, redis)
}

func TestNodeSaysWhyItCannotUseRedis(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	secure := harness.RedisAccess{CA: ca, Password: "default-s3cret"}.Start(t, "user idle on >s3cret ~* +ping").Address
	cluster, plain := harness.RedisAccess{}.JoinCluster(t, nil).Address, harness.StartRedis(t).Address
	sentinel := harness.RedisAccess{}.StartWatched(t, "").Sentinel.Address
	for _, c := range []struct{ settings, cause string }{
		{"url: " + secure + ", " + redisClientTLS(harness.NewCA(t)), "unknown authority"},
		{"url: " + secure + ", " + strings.Replace(redisClientTLS(ca), "{", "{ server_name: other.test,", 1), "not other.test"},
		{"url: " + secure + ", " + redisClientTLS(ca), "NOAUTH"},
		{"url: " + secure + ", username: idle, password: s3cret, " + redisClientTLS(ca), "NOPERM"},
		{"url: " + secure + ", ", "rediss://"},
		{"url: " + cluster + ", ", "set redis.cluster"},
		{"url: " + plain + ", cluster: true, ", "cluster support disabled"},
		{"url: " + sentinel + ", ", "set redis.sentinel.master"},
		{"url: " + sentinel + ", sentinel: { master: other }, ", "redis.sentinel.master"},
	} {
		node := harness.StartNode(t, "redis: { "+c.settings+"timeout: 20s }\n"+pingRoute("up"))
		node.AwaitStderr("msg=redis.changed")
		expectContains(t, "the log", node.Stderr.String(), c.cause)
		expectLacks(t, "the log", node.Stderr.String(), "s3cret")
		node.Kill()
	}
}

func TestLimitsFollowARedisSentinelFailover(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"killed with passwords and TLS", "demoted in the clear"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			access, login, sentinelLogin := harness.RedisAccess{}, "", ""
			killed := strings.HasPrefix(name, "killed")
			if killed {
				access = harness.RedisAccess{CA: harness.NewCA(t), Password: "default-s3cret"}
				login, sentinelLogin = "password: default-s3cret, ", ", username: gateway, password: user-s3cret"
			} else {
				onlyInFull(t, "it is slow")
			}
			servers := access.StartWatched(t, strings.Replace(access.Password, "default", "sentinel", 1))
			addRedisUser(servers.Sentinel, documentedRedisUser(t, "A sentinel"))
			// The first sentinel is down.
			settings := fmt.Sprintf("redis: { url: %s, addresses: [%s], sentinel: { master: %s%s }, %s%stimeout: 20s }\n", harness.ReserveAddress(t),
				servers.Sentinel.Address, harness.SentinelMaster, sentinelLogin, login, redisClientTLS(access.CA)) + everyKindInRedis(harness.StartUpstream(t, "app"), "h")
			a, b := startOnRedis(t, settings), startOnRedis(t, settings)
			expect(t, "a caller before", a.Statuses(1, "/quota?user=ann"), "200")
			servers.Replica.AwaitCopy(servers.Primary)
			if killed {
				servers.Primary.Kill()
				expect(t, "a caller meanwhile", a.Statuses(1, "/quota?user=bob"), "200")
			}
			servers.FailOver()
			servers.Replica.Do("DEL", "tidegate:nodes:{tidegate:format}")
			servers.Replica.Await("2", "HLEN", "tidegate:nodes:{tidegate:format}")
			awaitRedis(t, a, true)
			awaitRedis(t, b, true)
			expect(t, "what the first caller has left", b.Statuses(2, "/quota?user=ann"), "200 429")
			if killed {
				awaitLimitUsed(t, b, "quota", "bob", "1")
			}
			expectEveryKindIsShared(t, a, b, "cy")
			expectRedisDeniedNothing(t, servers.Sentinel)
			for line := range strings.Lines(a.Stderr.String()) {
				expectContains(t, "a line of the log", line, "level=")
			}
		})
	}
}

// startRedisCluster also returns the `redis` section, which names two of the masters.
func startRedisCluster(t *testing.T, access harness.RedisAccess) ([]*harness.Redis, string) {
	t.Helper()
	masters := access.StartCluster(t)
	for _, master := range masters {
		addRedisUser(master, documentedRedisUser(t, "Any server", "A cluster"))
	}
	return masters, fmt.Sprintf("redis: { url: %s, addresses: [%s], cluster: true, %susername: gateway, password: user-s3cret, timeout: 20s }\n",
		masters[0].Address, masters[1].Address, redisClientTLS(access.CA))
}

func TestRedisClusterChargesAllOrNothingAcrossItsSlots(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	masters, cluster := startRedisCluster(t, harness.RedisAccess{CA: harness.NewCA(t), Password: "default-s3cret"})
	a, b := startOnRedis(t, cluster+everyKindInRedis(app, "h")), startOnRedis(t, cluster+everyKindInRedis(app, "h"))
	expectEveryKindIsShared(t, a, b, "ann")
	for user := range 10 {
		masters[user%3].Do("SCRIPT", "FLUSH")
		target := fmt.Sprint("/stacked?user=", user)
		expect(t, target, a.Statuses(1, target)+" "+b.Statuses(3, target), "200 200 429 429")
	}
	expectRefusal(t, a.Get("/stacked?user=late"), http.StatusTooManyRequests, "rate_limited", "total")
	expect(t, "what the refused caller has used", limitUsed(t, b, "window", "late"), "0")
	for _, master := range masters {
		expect(t, "a master has counters", len(master.Client.Keys(t.Context(), "tidegate:limit:*").Val()) > 0, true)
	}
	expectIdleKeysAreExtended(t, a, cluster+everyKindInRedis(app, "24h"), masters...)
	expectLacks(t, "the log", a.Stderr.String()+b.Stderr.String(), "up=false")
	expectRedisDeniedNothing(t, masters...)

	astray := harness.StartNode(t, strings.Replace(cluster, "addresses: ["+masters[1].Address+"], cluster: true, ", "", 1)+everyKindInRedis(app, "h"))
	astray.AwaitStderr("set redis.cluster")
}

func TestRedisClusterCountsOnWhenAReplicaTakesOverALostMaster(t *testing.T) {
	t.Parallel()
	onlyInFull(t, "it is slow")
	masters, cluster := startRedisCluster(t, harness.RedisAccess{})
	replica := harness.RedisAccess{}.JoinCluster(t, masters)
	addRedisUser(replica, documentedRedisUser(t, "Any server", "A cluster"))
	replica.Await("OK", "CLUSTER", "REPLICATE", masters[0].Do("CLUSTER", "MYID"))
	replica.Await("master_link_status:up", "INFO", "replication")
	replica.Await("cluster_state:ok", "CLUSTER", "INFO")
	node := startOnRedis(t, cluster+limitRoutes(harness.StartUpstream(t, "app"), `quota: { scope: global, key: "query:user", quota: 3, MONTH }`))
	forAllUsers := func(what string, times int, want string) {
		t.Helper()
		for user := range 12 {
			expect(t, what, node.Statuses(times, fmt.Sprint("/quota?user=", user)), want)
		}
	}
	forAllUsers("before", 1, "200")
	harness.Eventually(t, "the replica has the counters", func() bool {
		return len(replica.Client.Keys(t.Context(), "tidegate:limit:*").Val()) == len(masters[0].Client.Keys(t.Context(), "tidegate:limit:*").Val())
	})
	masters[0].Kill()
	forAllUsers("meanwhile", 1, "200")
	awaitRedis(t, node, false)
	replica.Do("CLUSTER", "FAILOVER", "TAKEOVER")
	awaitRedis(t, node, true)
	for user := range 12 {
		awaitLimitUsed(t, node, "quota", fmt.Sprint(user), "2")
	}
	forAllUsers("afterwards", 2, "200 429")
}

func TestRedisClusterKeepsACountWhileItsSlotMoves(t *testing.T) {
	t.Parallel()
	onlyInFull(t, "it is slow")
	masters, cluster := startRedisCluster(t, harness.RedisAccess{})
	node := startOnRedis(t, cluster+limitRoutes(harness.StartUpstream(t, "app"), `quota: { scope: global, quota: 4, MONTH }`))
	expect(t, "before", node.Statuses(1, "/quota"), "200")
	for i, from := range masters {
		counters := from.Client.Keys(t.Context(), "tidegate:limit:*").Val()
		if len(counters) == 0 {
			continue
		}
		to, slot := masters[(i+1)%len(masters)], from.Do("CLUSTER", "KEYSLOT", counters[0])
		to.Do("CLUSTER", "SETSLOT", slot, "IMPORTING", from.Do("CLUSTER", "MYID"))
		from.Do("CLUSTER", "SETSLOT", slot, "MIGRATING", to.Do("CLUSTER", "MYID"))
		host, port := to.HostPort()
		from.Do(append([]any{"MIGRATE", host, port, "", 0, harness.Patience.Milliseconds(), "KEYS"}, from.Do("CLUSTER", "GETKEYSINSLOT", slot, 100).([]any)...)...)
		expect(t, "meanwhile", node.Statuses(1, "/quota"), "200")
		for _, master := range []*harness.Redis{to, from} {
			master.Do("CLUSTER", "SETSLOT", slot, "NODE", to.Do("CLUSTER", "MYID"))
		}
		break
	}
	expect(t, "afterwards", node.Statuses(3, "/quota"), "200 200 429")
	expectLacks(t, "the log", node.Stderr.String(), "up=false")
	expectRedisDeniedNothing(t, masters...)
}
