package telemetry

import (
	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/internal/status"
)

func describe(name, help string, labels ...string) *prometheus.Desc {
	return prometheus.NewDesc(name, help, labels, nil)
}

var (
	buildDesc        = describe("tidegate_build_info", "Always 1.", "version")
	revisionDesc     = describe("tidegate_config_revision", "The revision that is serving.")
	rejectedDesc     = describe("tidegate_config_rejected", "1 while the saved settings are not the ones serving.")
	readyDesc        = describe("tidegate_ready", "1 while /readyz says that the node is ready.")
	problemsDesc     = describe("tidegate_store_problems", "Things that the node cannot store or follow, other than for an outage of NATS.")
	inFlightDesc     = describe("tidegate_requests_in_flight", "Requests that have not ended, streams and tunnels included.")
	openDesc         = describe("tidegate_connections_open", "Callers' connections.")
	maxOpenDesc      = describe("tidegate_connections_max", "The most connections that the node takes.")
	expiryDesc       = describe("tidegate_certificate_expiry_timestamp_seconds", "When the certificate files for a name expire.", "name")
	redisDesc        = describe("tidegate_redis_up", "0 while the node counts global limits alone.")
	natsDesc         = describe("tidegate_nats_up", "0 while NATS is unreachable.")
	redisCallsDesc   = describe("tidegate_redis_calls_total", "Scripts sent to Redis.")
	keysDesc         = describe("tidegate_limit_keys", "Limit counters in this process.")
	overflowDesc     = describe("tidegate_limit_overflow_total", "Requests that shared a counter because the table was full.")
	droppedDesc      = describe("tidegate_dropped_total", "Log lines, spans and events that were not delivered.", "queue")
	protectingDesc   = describe("tidegate_protect_acting", "1 for the reason for which the node refuses requests to save itself.", "why")
	cpuDesc          = describe("tidegate_protect_cpu_ratio", "The share of its cores that the process uses.")
	throttledDesc    = describe("tidegate_protect_throttled_ratio", "The share of periods in which the container's CPU quota ran out.")
	lagDesc          = describe("tidegate_protect_lag_seconds", "How long a readable socket waits to be read.")
	cpuQueueDesc     = describe("tidegate_protect_queued", "An estimate of the requests that wait for the CPU.")
	allowanceDesc    = describe("tidegate_protect_allowance", "Requests let in each second while the node is out of CPU, and otherwise 0.")
	memoryDesc       = describe("tidegate_protect_memory_bytes", "The memory that counts toward the limit.")
	memoryLimitDesc  = describe("tidegate_protect_memory_limit_bytes", "GOMEMLIMIT or the container's limit, or 0.")
	rolloutDesc      = describe("tidegate_rollout_phase", "1 for the phase that a rollout is in.", "upstream", "release", "phase")
	copiesDesc       = describe("tidegate_mirror_copies_total", "Copies that ended as the real request did, or differently.", "upstream", "release", "result")
	uncopiedDesc     = describe("tidegate_mirror_skipped_total", "Requests that a mirror drew and did not copy.", "upstream", "release", "cause")
	copyFlightDesc   = describe("tidegate_mirror_in_flight", "Copies that have not ended.", "upstream", "release")
	sheddingDesc     = describe("tidegate_shed_active", "1 while the upstream is overloaded and held to a learned limit.", "upstream")
	shedLimitDesc    = describe("tidegate_shed_limit", "The concurrency limit, learned or set, or 0 while there is none.", "upstream")
	shedFlightDesc   = describe("tidegate_shed_in_flight", "Requests waiting for the upstream's headers.", "upstream")
	shedQueueDesc    = describe("tidegate_shed_queued", "Requests waiting for a place.", "upstream")
	addressesDesc    = describe("tidegate_upstream_addresses", "A release's addresses in each condition.", "upstream", "release", "condition")
	routeBreakerDesc = describe("tidegate_route_breaker_state", "1 for the state that a route's own breaker is in.", "route", "state")
	shareDesc        = describe("tidegate_release_share", "The part of users that the weights send to a release.", "upstream", "release")
	breakerDesc      = describe("tidegate_breaker_state", "1 for the state that a breaker is in.", "upstream", "release", "state")
	forcedDesc       = describe("tidegate_breaker_forced", "1 while an operator holds a breaker in its state.", "upstream", "release")
	routeForcedDesc  = describe("tidegate_route_breaker_forced", "1 while an operator holds a route's own breaker in its state.", "route")
)

type gaugeFunc func(desc *prometheus.Desc, value float64, labels ...string)

// gauges shows the node's status as metrics.
type gauges struct {
	node   func() status.Node
	models *modelNames
}

func (gauges) Describe(chan<- *prometheus.Desc) {}

func (g gauges) Collect(out chan<- prometheus.Metric) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		out <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
	}
	node := g.node()
	gauge(buildDesc, 1, node.Version)
	gauge(revisionDesc, float64(node.Config.Revision))
	gauge(rejectedDesc, oneIf(node.Config.Error != ""))
	gauge(readyDesc, oneIf(node.Ready))
	gauge(problemsDesc, float64(len(node.Problems)))
	gauge(inFlightDesc, float64(node.InFlight))
	gauge(openDesc, float64(node.Connections.Open))
	gauge(maxOpenDesc, float64(node.Connections.Max))
	gauge(natsDesc, oneIf(node.NATS.Up))
	if node.Redis.External {
		gauge(redisDesc, oneIf(node.Redis.Up))
		out <- prometheus.MustNewConstMetric(redisCallsDesc, prometheus.CounterValue, float64(node.Counters.RedisCalls))
	}
	gauge(keysDesc, float64(node.Counters.Keys))
	out <- prometheus.MustNewConstMetric(overflowDesc, prometheus.CounterValue, float64(node.Counters.Overflowed))
	for queue, count := range node.Dropped {
		out <- prometheus.MustNewConstMetric(droppedDesc, prometheus.CounterValue, float64(count), queue)
	}
	for name, expiry := range node.Certificates {
		gauge(expiryDesc, float64(expiry.Unix()), name)
	}
	gauge(callMemoryDesc, float64(node.CallBytes))
	showLoad(node.Protect, gauge)
	for _, upstream := range node.Upstreams {
		showUpstream(upstream, gauge)
		showProvider(upstream, g.models.has, gauge)
		if upstream.Mirror != nil {
			showMirror(upstream.Name, upstream.Mirror, out)
		}
	}
	for _, b := range node.RouteBreakers {
		gauge(routeForcedDesc, oneIf(b.Forced), b.Route)
		for _, state := range breakerStates {
			gauge(routeBreakerDesc, oneIf(b.State == state), b.Route, state)
		}
	}
}

func showLoad(load status.Load, gauge gaugeFunc) {
	for _, why := range []string{"cpu", "memory", "in_flight", "rate"} {
		gauge(protectingDesc, oneIf(load.Why == why), why)
	}
	gauge(cpuDesc, load.CPU)
	gauge(throttledDesc, load.Throttled)
	gauge(lagDesc, load.LagMS/1000)
	gauge(cpuQueueDesc, float64(load.Queued))
	gauge(allowanceDesc, float64(load.Allowance))
	gauge(memoryDesc, float64(load.MemoryBytes))
	gauge(memoryLimitDesc, float64(load.MemoryLimitBytes))
}

var (
	breakerStates = []string{"closed", "open", "half_open"}
	rolloutPhases = []string{"waiting", "running", "paused", "promoted", "rolled_back"}
)

func showUpstream(upstream status.Upstream, gauge gaugeFunc) {
	if upstream.Shed != nil {
		gauge(sheddingDesc, oneIf(upstream.Shed.Shedding), upstream.Name)
		gauge(shedLimitDesc, float64(upstream.Shed.Limit), upstream.Name)
		gauge(shedFlightDesc, float64(upstream.Shed.InFlight), upstream.Name)
		gauge(shedQueueDesc, float64(upstream.Shed.Queued), upstream.Name)
	}
	if r := upstream.Rollout; r != nil {
		for _, phase := range rolloutPhases {
			gauge(rolloutDesc, oneIf(r.Phase == phase), upstream.Name, r.Candidate, phase)
		}
	}
	for _, release := range upstream.Releases {
		gauge(shareDesc, release.Share, upstream.Name, release.Name)
		conditions := map[string]float64{"up": 0, "down": 0, "ejected": 0}
		for _, address := range release.Addresses {
			conditions[address.Condition]++
		}
		for condition, count := range conditions {
			gauge(addressesDesc, count, upstream.Name, release.Name, condition)
		}
		if release.Breaker != "" {
			gauge(forcedDesc, oneIf(release.Forced), upstream.Name, release.Name)
			for _, state := range breakerStates {
				gauge(breakerDesc, oneIf(release.Breaker == state), upstream.Name, release.Name, state)
			}
		}
	}
}

func showMirror(upstream string, m *status.Mirror, out chan<- prometheus.Metric) {
	out <- prometheus.MustNewConstMetric(copyFlightDesc, prometheus.GaugeValue, float64(m.InFlight), upstream, m.Release)
	out <- prometheus.MustNewConstMetric(copiesDesc, prometheus.CounterValue, float64(m.Same), upstream, m.Release, "same")
	out <- prometheus.MustNewConstMetric(copiesDesc, prometheus.CounterValue, float64(m.Different), upstream, m.Release, "different")
	for cause, count := range m.Skipped {
		out <- prometheus.MustNewConstMetric(uncopiedDesc, prometheus.CounterValue, float64(count), upstream, m.Release, cause)
	}
}

func oneIf(condition bool) float64 {
	if condition {
		return 1
	}
	return 0
}
