package telemetry

import (
	"maps"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/telemetry/events"
)

// These bound the pairs of a model with a consumer, with a group, and with a route's release.
const maxConsumerPairs, maxGroupPairs, maxRoutePairs = 2000, 1000, 500

// usageDescs is the metrics of one way to divide usage. A consumer can be in several groups, so the two cannot share any.
type usageDescs struct{ tokens, cached, spend *prometheus.Desc }

func describeUsage(prefix, label string) usageDescs {
	return usageDescs{
		tokens: describe(prefix+"tokens_total", "Tokens of input, cached ones included, and of output.", label, "model", "type"),
		cached: describe(prefix+"cached_tokens_total", "Tokens of input that were read from the provider's cache.", label, "model"),
		spend:  describe(prefix+"spend_total", "What the tokens cost, in the currency of the prices.", label, "model"),
	}
}

var (
	consumerUsageDescs = describeUsage("tidegate_llm_", "consumer")
	groupUsageDescs    = describeUsage("tidegate_llm_group_", "group")
	modelCallsDesc     = describe("tidegate_llm_calls_total", "Calls that were sent to a provider, by where their count of tokens came from.",
		slices.Concat(seriesLabels, []string{"provider", "model", "metered_by"})...)

	firstTokenBuckets = []float64{0.05, 0.1, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 5, 10, 20, 40, 80, 160}
	meterings         = [...]record.Metering{record.Reported, record.Estimated, record.Reserved, record.Refunded}
)

// spender is a consumer or a group, with a model.
type spender struct{ name, model string }

type modelSeries struct {
	Series
	provider, model string
}

type modelFigures struct {
	calls [len(meterings)]float64
	// firstToken is nil until a stream has had output.
	firstToken prometheus.Histogram
}

// modelMetrics counts the calls that were sent to language models.
type modelMetrics struct {
	mu                sync.Mutex // guards the fields below
	consumers, groups *roll[spender, events.ModelCounts]
	routes            *roll[modelSeries, modelFigures]
	live              func(Series) bool
}

func newModelMetrics() *modelMetrics {
	return &modelMetrics{
		consumers: newRoll[spender, events.ModelCounts](maxConsumerPairs), groups: newRoll[spender, events.ModelCounts](maxGroupPairs),
		routes: newRoll[modelSeries, modelFigures](maxRoutePairs), live: func(Series) bool { return true },
	}
}

func (m *modelMetrics) count(rec *record.Record, row *events.ModelRow) {
	call, now := rec.LLM, rec.End()
	metering := slices.Index(meterings[:], call.MeteredBy)
	if metering < 0 {
		return
	}
	series := modelSeries{Series{rec.Route, rec.Upstream, rec.Release}, call.Provider, row.Model}
	m.mu.Lock()
	defer m.mu.Unlock()
	if !m.routes.admits(series, now) {
		series.model = events.Other
	}
	f := m.routes.use(series, series, now)
	if f.calls[metering]++; call.FirstToken > 0 {
		if f.firstToken == nil {
			f.firstToken = series.firstTokenHistogram()
		}
		f.firstToken.Observe(call.FirstToken.Seconds())
	}
	if call.Total() == 0 {
		return
	}
	spend := func(pairs *roll[spender, events.ModelCounts], name string) {
		overflow := spender{events.Other, row.Model}
		// Models come and go, so their overflows need a bound too.
		if pairs.entries[overflow] == nil && len(pairs.entries) >= pairs.size+maxModelNames {
			overflow.model = events.Other
		}
		pairs.use(spender{name, row.Model}, overflow, now).Add(row.ModelCounts)
	}
	spend(m.consumers, row.Consumer)
	for _, group := range row.Groups {
		spend(m.groups, group)
	}
}

func (s modelSeries) firstTokenHistogram() prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{
		Name: "tidegate_llm_first_token_seconds", Help: "Time from a request's headers to its stream's first output.", Buckets: firstTokenBuckets,
		ConstLabels: prometheus.Labels{"route": s.Route, "upstream": s.Upstream, "release": s.Release, "provider": s.provider, "model": s.model},
	})
}

func (m *modelMetrics) retain(live func(Series) bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.live = live
	maps.DeleteFunc(m.routes.entries, func(s modelSeries, _ *rollEntry[modelFigures]) bool { return !live(s.Series) })
}

// Describe sends nothing, which tells the registry that the series vary.
func (*modelMetrics) Describe(chan<- *prometheus.Desc) {}

// Collect holds no lock while it sends.
func (m *modelMetrics) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	consumers, groups, routes, live := m.consumers.values(), m.groups.values(), m.routes.values(), m.live
	m.mu.Unlock()
	consumerUsageDescs.collect(consumers, out)
	groupUsageDescs.collect(groups, out)
	for s, f := range routes {
		if !live(s.Series) {
			continue
		}
		// Zeros are sent too, so that the first call that could not be metered shows as an increase.
		for i, by := range meterings {
			out <- prometheus.MustNewConstMetric(modelCallsDesc, prometheus.CounterValue, f.calls[i], s.Route, s.Upstream, s.Release, s.provider, s.model, string(by))
		}
		if f.firstToken != nil {
			out <- f.firstToken
		}
	}
}

func (d usageDescs) collect(usage map[spender]events.ModelCounts, out chan<- prometheus.Metric) {
	for s, used := range usage {
		out <- prometheus.MustNewConstMetric(d.tokens, prometheus.CounterValue, float64(used.Input), s.name, s.model, "input")
		out <- prometheus.MustNewConstMetric(d.tokens, prometheus.CounterValue, float64(used.Output), s.name, s.model, "output")
		out <- prometheus.MustNewConstMetric(d.cached, prometheus.CounterValue, float64(used.Cached), s.name, s.model)
		if used.Unpriced < used.Calls {
			out <- prometheus.MustNewConstMetric(d.spend, prometheus.CounterValue, used.Spend, s.name, s.model)
		}
	}
}
