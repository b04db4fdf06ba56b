package chaos

import (
	"fmt"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	usualSample = 5
	drainDelay  = time.Second
	places      = 4
)

// settings returns a node's file. The fleet's part of it is the seed of their first revision.
func (r *run) settings(m *member, samplePercent int) []byte {
	text := fmt.Appendf(nil, `listen: %s
admin: { listen: %s, token: %s }
data_dir: %s
access_log: %s
drain: { delay: %s }
source: nats
nats: { url: %q }
redis: { url: %s, sentinel: { master: %s } }
tracing: { endpoint: %s, sample: %d%% }
`, m.listen, m.admin, harness.AdminToken, m.disk.path, m.log.path, drainDelay, r.cluster.URL(),
		r.redis.Sentinel.Address, harness.SentinelMaster, r.collector.url(), samplePercent)
	return fmt.Appendf(text, `limits:
  window: { scope: global, rate: %[1]d/%[3]s }
  bucket: { scope: global, rate: %[1]d/%[3]s, burst: %[1]d }
  exact: { scope: global, rate: %[2]d/%[3]s }
  places: { scope: global, concurrency: %[4]d }
  ample: { scope: global, key: "header:X-User", rate: 10000/s }
  leased-quota: { scope: global, key: "header:X-Turn", quota: 100000000, per: month, zone: %[5]s }
  exact-quota: { scope: global, key: "header:X-Turn", quota: 100000000, per: month, zone: %[5]s, exact: true }
upstreams:
  app: { endpoints: [%[6]s] }
  fragile: { endpoints: [%[7]s, %[8]s], eject: { for: 1s } }
  shop:
    releases: { v1: { endpoints: [%[6]s] }, v2: { endpoints: [%[6]s] } }
    canary: { baseline: v1, weights: { v1: 1, v2: 1 }, sticky: "header:X-User", goals: [purchase] }
  checkout:
    releases: { v1: { endpoints: [%[6]s] }, v2: { endpoints: [%[6]s] } }
    canary:
      baseline: v1
      sticky: header:X-User
      rollout: { candidate: v2, start: manual, steps: [40%%, 50%%], hold: 2s, margins: { errors: 25%%, slow: 60%% } }
routes:
  window: { match: { prefix: /window }, upstream: app, limits: [window] }
  bucket: { match: { prefix: /bucket }, upstream: app, limits: [bucket] }
  exact: { match: { prefix: /exact }, upstream: app, limits: [exact] }
  places: { match: { prefix: /places }, upstream: app, limits: [places] }
  metered: { match: { prefix: /metered }, upstream: app, limits: [leased-quota, exact-quota] }
  shop: { match: { prefix: /shop }, upstream: shop, limits: [ample] }
  checkout: { match: { prefix: /checkout }, upstream: checkout }
  fragile: { match: { prefix: /fragile }, upstream: fragile, retries: { count: 1, timeout: 1s } }
  flood: { match: { prefix: /flood }, reply: { status: 200 } }
`, leasedCount, exactCount, r.period, places, zoneAfterMidnight(r.began), r.app.url(), r.shaky.url(), r.sound.url())
}

// zoneAfterMidnight returns one in which no month ends for nearly a day.
func zoneAfterMidnight(now time.Time) string {
	return fmt.Sprintf("Etc/GMT%+d", (now.UTC().Hour()+12)%24-12)
}
