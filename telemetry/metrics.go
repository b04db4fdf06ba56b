package telemetry

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
)

// Series names the traffic of one route to one release. All three are configured names, or empty, so no
// caller can add a series.
type Series struct{ Route, Upstream, Release string }

var (
	seriesLabels = []string{"route", "upstream", "release"}
	// latencyBuckets are OpenTelemetry's for HTTP, with both ends extended.
	latencyBuckets = []float64{0.001, 0.005, 0.01, 0.025, 0.05, 0.075, 0.1, 0.25, 0.5, 0.75, 1, 2.5, 5, 7.5, 10, 30, 60}

	requestsDesc = prometheus.NewDesc("tidegate_requests_total",
		"Requests by the status recorded for them.", slices.Concat(seriesLabels, []string{"code"}), nil)
	reasonsDesc = prometheus.NewDesc("tidegate_request_reasons_total",
		"Requests that did not get the upstream's whole reply, by reason and rule.", slices.Concat(seriesLabels, []string{"reason", "rule"}), nil)
	shadowDesc = prometheus.NewDesc("tidegate_limit_shadow_total",
		"Requests that a shadow limit judged, by its verdict and that of the enforced limits.", slices.Concat(seriesLabels, []string{"rule", "shadow", "enforced"}), nil)
	fallbacksDesc = prometheus.NewDesc("tidegate_fallbacks_total",
		"Requests that were given to a fallback, by reason and rule.", slices.Concat(seriesLabels, []string{"reason", "rule"}), nil)
	attemptsDesc = prometheus.NewDesc("tidegate_upstream_attempts_total",
		"Tries at an endpoint: ok, failed or abandoned.", slices.Concat(seriesLabels, []string{"outcome"}), nil)
)

// metrics keeps the figures of each series together, so that a reload drops those of removed routes in one
// pass however many there are.
type metrics struct {
	registry *prometheus.Registry
	models   *modelMetrics
	mu       sync.RWMutex // guards series and removed
	series   map[Series]*figures
	// removed also hides a series that a request brought back by outliving its route.
	removed func(Series, *figures) bool
}

type reasonAndRule struct {
	reason record.Reason
	rule   string
}

type shadowVerdict struct {
	rule             string
	shadow, enforced record.Outcome
}

type figures struct {
	duration, latency prometheus.Histogram

	mu        sync.Mutex // guards the maps
	statuses  map[int]float64
	reasons   map[reasonAndRule]float64
	attempts  map[string]float64
	fallbacks map[reasonAndRule]float64
	shadows   map[shadowVerdict]float64
}

func newMetrics(node func() status.Node, names *modelNames) *metrics {
	m := &metrics{registry: prometheus.NewRegistry(), models: newModelMetrics(), series: map[Series]*figures{}}
	m.retain(func(Series) bool { return true })
	m.registry.MustRegister(m, m.models, gauges{node, names}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

func (m *metrics) handler() http.Handler {
	return promhttp.HandlerFor(m.registry, promhttp.HandlerOpts{})
}

func (m *metrics) count(rec *record.Record) {
	f := m.figures(Series{rec.Route, rec.Upstream, rec.Release})
	f.duration.Observe(rec.Duration.Seconds())
	f.mu.Lock()
	defer f.mu.Unlock()
	f.statuses[rec.Status]++
	if rec.Reason != "" {
		f.reasons[reasonAndRule{rec.Reason, rec.Rule}]++
	}
	if rec.Fallback != nil {
		f.fallbacks[reasonAndRule{rec.Fallback.Reason, rec.Fallback.Rule}]++
	}
	for _, v := range rec.Verdicts {
		if v.Shadow && v.Outcome != record.Skipped {
			f.shadows[shadowVerdict{v.Rule, v.Outcome, limitsVerdict(rec)}]++
		}
	}
	for _, attempt := range rec.OwnAttempts() {
		if attempt.Status != 0 {
			f.latency.Observe(attempt.Latency.Seconds())
		}
		switch {
		case attempt.Failed():
			f.attempts["failed"]++
		case attempt.Reason != "":
			f.attempts["abandoned"]++
		default:
			f.attempts["ok"]++
		}
	}
}

func limitsVerdict(rec *record.Record) record.Outcome {
	if slices.ContainsFunc(rec.Verdicts, func(v record.Verdict) bool {
		return v.Outcome == record.Refused && (v.Gate == record.LocalLimit || v.Gate == record.GlobalLimit)
	}) {
		return record.Refused
	}
	return record.Passed
}

func (m *metrics) figures(s Series) *figures {
	m.mu.RLock()
	f := m.series[s]
	m.mu.RUnlock()
	if f != nil {
		return f
	}
	histogram := func(name, help string) prometheus.Histogram {
		return prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: name, Help: help, Buckets: latencyBuckets,
			ConstLabels: prometheus.Labels{"route": s.Route, "upstream": s.Upstream, "release": s.Release},
		})
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.series[s] == nil {
		m.series[s] = &figures{
			duration: histogram("tidegate_request_duration_seconds", "Time from a request's headers to its end."),
			latency:  histogram("tidegate_upstream_latency_seconds", "Time that the upstream took to send headers."),
			statuses: map[int]float64{}, reasons: map[reasonAndRule]float64{}, attempts: map[string]float64{},
			fallbacks: map[reasonAndRule]float64{}, shadows: map[shadowVerdict]float64{},
		}
		if s.Upstream != "" {
			// Zeros are sent too, so that the first failure shows as an increase.
			m.series[s].attempts = map[string]float64{"ok": 0, "failed": 0, "abandoned": 0}
		}
	}
	return m.series[s]
}

func (m *metrics) retain(live func(Series) bool) {
	m.models.retain(live)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.removed = func(s Series, _ *figures) bool { return s != Series{} && !live(s) }
	maps.DeleteFunc(m.series, m.removed)
}

// Describe sends nothing, which tells the registry that the series vary.
func (m *metrics) Describe(chan<- *prometheus.Desc) {}

// Collect holds no lock while it sends, so a slow scrape delays no request.
func (m *metrics) Collect(out chan<- prometheus.Metric) {
	m.mu.RLock()
	all, removed := maps.Clone(m.series), m.removed
	m.mu.RUnlock()
	maps.DeleteFunc(all, removed)
	for s, f := range all {
		counter := func(desc *prometheus.Desc, value float64, labels ...string) {
			out <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, value, append([]string{s.Route, s.Upstream, s.Release}, labels...)...)
		}
		f.mu.Lock()
		statuses, reasons, attempts, shadows := maps.Clone(f.statuses), maps.Clone(f.reasons), maps.Clone(f.attempts), maps.Clone(f.shadows)
		fallbacks := maps.Clone(f.fallbacks)
		f.mu.Unlock()
		for code, value := range statuses {
			counter(requestsDesc, value, strconv.Itoa(code))
		}
		for key, value := range reasons {
			counter(reasonsDesc, value, string(key.reason), key.rule)
		}
		for key, value := range shadows {
			counter(shadowDesc, value, key.rule, string(key.shadow), string(key.enforced))
		}
		for key, value := range fallbacks {
			counter(fallbacksDesc, value, string(key.reason), key.rule)
		}
		for outcome, value := range attempts {
			counter(attemptsDesc, value, outcome)
		}
		out <- f.duration
		out <- f.latency
	}
}
