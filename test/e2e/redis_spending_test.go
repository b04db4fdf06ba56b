package e2e

import (
	"net/http"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func TestWhatIsSpentWhileRedisFailsIsChargedOnceEvenAcrossRestarts(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	node := startOnRedis(t, patientRedis(redis)+limitRoutes(harness.StartUpstream(t, "app"),
		`share: { scope: global, quota: 10, MONTH }`,
		`allow: { scope: global, quota: 2, MONTH, on_store_failure: allow }`,
		`deny: { scope: global, quota: 2, MONTH, on_store_failure: deny }`,
	))
	used := func() string {
		return limitUsed(t, node, "share", "") + " " + limitUsed(t, node, "allow", "") + " " + limitUsed(t, node, "deny", "")
	}
	expect(t, "before", node.Statuses(1, "/share"), "200")
	end := refuseRedisWrites(redis)
	expect(t, "share", node.Statuses(2, "/share"), "200 200")
	expect(t, "allow", node.Statuses(3, "/allow"), "200 200 200")
	expectRefusal(t, node.Get("/deny"), http.StatusServiceUnavailable, "limit_unavailable", "deny")
	expect(t, "a reset meanwhile", node.Call(http.MethodPost, "/limits/share/reset", "{}").Status, http.StatusServiceUnavailable)
	end()
	awaitRedis(t, node, true)
	expect(t, "what is used", used(), "3 3 0")
	expect(t, "allow and deny afterwards", node.Statuses(1, "/allow")+" "+node.Statuses(1, "/deny"), "429 200")

	end = refuseRedisWrites(redis)
	expect(t, "in a second outage", node.Statuses(2, "/share"), "200 200")
	node.Stop()
	end()
	node = startAgain(t, node)
	awaitRedis(t, node, true)
	expect(t, "what is used after a restart", used(), "5 3 1")
	node.Stop()
	node = startAgain(t, node)
	awaitRedis(t, node, true)
	expect(t, "what is used after another", used(), "5 3 1")
}

func TestNodeGivesItsLeasesBackToRedisAtExit(t *testing.T) {
	t.Parallel()
	settings := patientRedis(harness.StartRedis(t)) + limitRoutes(harness.StartUpstream(t, "app"), `large: { scope: global, quota: 1000000, MONTH }`)
	leaving, staying := startOnRedis(t, settings), startOnRedis(t, settings)
	sent := 0
	harness.Eventually(t, "the node holds a lease", func() bool {
		leaving.Statuses(10, "/large")
		sent += 10
		return limitUsed(t, staying, "large", "") != strconv.Itoa(sent)
	})
	leaving.Stop()
	expect(t, "what is used", limitUsed(t, staying, "large", ""), strconv.Itoa(sent))
}

func TestRedisKeepsALiveNodesPlacesAndFreesAKilledOnes(t *testing.T) {
	t.Parallel()
	onlyInFull(t, "it is slow")
	settings := patientRedis(harness.StartRedis(t)) + limitRoutes(harness.StartUpstream(t, "app"), `places: { scope: global, concurrency: 2 }`)
	living, killed := startOnRedis(t, settings), startOnRedis(t, settings)
	openTunnel(t, living, "/places/tunnel")
	openTunnel(t, killed, "/places/tunnel")
	expect(t, "while both are held", living.Get("/places").Status, http.StatusTooManyRequests)
	killed.Kill()
	awaitLimitStatus(t, living, http.StatusOK, "/places")
	// The older place would have lapsed first, had it not been renewed.
	awaitLimitUsed(t, startOnRedis(t, settings), "places", "", "1")
}

func TestRedisKeysOfShortLimitsAllExpireSoonUnderConcurrentTraffic(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	node := startOnRedis(t, patientRedis(redis)+limitRoutes(harness.StartUpstream(t, "app"),
		`window: { scope: global, key: path, rate: 2/20ms }`, `bucket: { scope: global, key: path, rate: 50/s, burst: 2 }`,
		`quota: { scope: global, key: path, quota: 50, per: minute }`, `places: { scope: global, key: path, concurrency: 1 }`,
	)+limitRoute("all", "window, bucket, quota, places"))
	var callers sync.WaitGroup
	for caller := range 8 {
		callers.Go(func() {
			for range 25 {
				_, _ = node.Try(http.MethodGet, "/all/"+strconv.Itoa(caller%4), "")
			}
		})
	}
	callers.Wait()
	keys := redis.Client.Keys(t.Context(), "*:limit:*").Val()
	expect(t, "there are counters", len(keys) > 0, true)
	for _, key := range keys {
		life := redis.Client.PTTL(t.Context(), key).Val()
		expect(t, key+" expires soon, in "+life.String(), life != -1 && life < 3*time.Minute, true)
	}
}
