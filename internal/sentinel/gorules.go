package sentinel

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"strconv"
)

// The rules of sentinel-golang. A field that is left out is zero.

type goRule struct {
	ID       string `json:"id"`
	Resource string `json:"resource"`
}

func unknownValue(field string, value int32) error {
	return fmt.Errorf("there is no %s %d in Sentinel", field, value)
}

var errRelated = errors.New("it is judged by another resource's traffic, and a limit counts only its own")

const goThrottle = 1

type goFlow struct {
	goRule
	Regex             bool    `json:"regex"`
	Threshold         float64 `json:"threshold"`
	StatIntervalInMs  uint32  `json:"statIntervalInMs"`
	Strategy          int32   `json:"tokenCalculateStrategy"`
	ControlBehavior   int32   `json:"controlBehavior"`
	MaxQueueingTimeMs uint32  `json:"maxQueueingTimeMs"`
	WarmUpPeriodSec   uint32  `json:"warmUpPeriodSec"`
	WarmUpColdFactor  uint32  `json:"warmUpColdFactor"`
	RelationStrategy  int32   `json:"relationStrategy"`
	// These belong to strategies that are not carried over.
	RefResource           string `json:"refResource"`
	LowMemUsageThreshold  int64  `json:"lowMemUsageThreshold"`
	HighMemUsageThreshold int64  `json:"highMemUsageThreshold"`
	MemLowWaterMarkBytes  int64  `json:"memLowWaterMarkBytes"`
	MemHighWaterMarkBytes int64  `json:"memHighWaterMarkBytes"`
}

func (r *goFlow) addTo(d *draft) error {
	const warmUp, memoryAdaptive, associated = 1, 2, 1
	switch {
	case r.Strategy == memoryAdaptive:
		return errors.New("its threshold follows the service's memory, which the gateway cannot see")
	case r.Strategy != 0 && r.Strategy != warmUp:
		return unknownValue("tokenCalculateStrategy", r.Strategy)
	case r.ControlBehavior != 0 && r.ControlBehavior != goThrottle:
		return unknownValue("controlBehavior", r.ControlBehavior)
	case r.RelationStrategy == associated:
		return errRelated
	case r.RelationStrategy != 0:
		return unknownValue("relationStrategy", r.RelationStrategy)
	case r.Strategy == warmUp && cmp.Or(r.WarmUpColdFactor, coldFactor) != coldFactor:
		return fmt.Errorf("its cold factor is %d, and `warm_up` has only %d", r.WarmUpColdFactor, coldFactor)
	case r.Threshold >= 0 && r.Threshold < 1:
		return errRefusesAll
	}
	return d.addLimit(limit{
		resource: resource{r.Resource, r.Regex}, threshold: r.Threshold, intervalMs: int64(cmp.Or(r.StatIntervalInMs, 1000)),
		paced: r.ControlBehavior == goThrottle, waitMs: int64(r.MaxQueueingTimeMs), warms: r.Strategy == warmUp, warmUpMs: 1000 * int64(r.WarmUpPeriodSec),
	})
}

type goIsolation struct {
	goRule
	Regex      bool    `json:"regex"`
	MetricType int32   `json:"metricType"`
	Threshold  float64 `json:"threshold"`
}

func (r *goIsolation) addTo(d *draft) error {
	if r.MetricType != 0 {
		return unknownValue("isolation rule of metricType", r.MetricType)
	}
	return d.addLimit(limit{resource: resource{r.Resource, r.Regex}, concurrent: true, threshold: r.Threshold})
}

type goHotspot struct {
	goRule
	MetricType        int32   `json:"metricType"`
	ControlBehavior   int32   `json:"controlBehavior"`
	ParamIndex        int     `json:"paramIndex"`
	ParamKey          string  `json:"paramKey"`
	Threshold         float64 `json:"threshold"`
	DurationInSec     int32   `json:"durationInSec"`
	BurstCount        uint32  `json:"burstCount"`
	MaxQueueingTimeMs uint32  `json:"maxQueueingTimeMs"`
	// ParamsMaxCapacity has no like: a node's counters share one table.
	ParamsMaxCapacity int64 `json:"paramsMaxCapacity"`
	SpecificItems     []struct {
		// ValKind does not matter, since a request's values are all text.
		ValKind   int32   `json:"valKind"`
		ValStr    string  `json:"valStr"`
		Threshold float64 `json:"threshold"`
	} `json:"specificItems"`
}

func (r *goHotspot) addTo(d *draft) error {
	const qps = 1
	switch {
	case r.MetricType != 0 && r.MetricType != qps:
		return unknownValue("hotspot rule of metricType", r.MetricType)
	case r.ControlBehavior != 0 && r.ControlBehavior != goThrottle:
		return unknownValue("controlBehavior", r.ControlBehavior)
	}
	l := limit{
		resource: resource{name: r.Resource}, concurrent: r.MetricType != qps, threshold: r.Threshold, intervalMs: 1000 * int64(r.DurationInSec),
		paced: r.ControlBehavior == goThrottle, waitMs: int64(r.MaxQueueingTimeMs), hotspot: &hotspot{index: r.ParamIndex, extra: float64(r.BurstCount)},
	}
	if r.ParamKey != "" {
		l.notes = []string{fmt.Sprintf("Sentinel drops the paramKey %s when it loads JSON, so this goes by argument %d.", strconv.Quote(r.ParamKey), r.ParamIndex)}
	}
	for _, item := range r.SpecificItems {
		l.hotspot.items = append(l.hotspot.items, specificItem{item.ValStr, item.Threshold})
	}
	return d.addLimit(l)
}

type goBreaker struct {
	goRule
	Strategy         int32   `json:"strategy"`
	Threshold        float64 `json:"threshold"`
	RetryTimeoutMs   uint32  `json:"retryTimeoutMs"`
	MinRequestAmount uint32  `json:"minRequestAmount"`
	StatIntervalMs   uint32  `json:"statIntervalMs"`
	// Buckets has no like: a breaker's window always rolls.
	Buckets        uint32 `json:"statSlidingWindowBucketCount"`
	MaxAllowedRtMs uint32 `json:"maxAllowedRtMs"`
	ProbeNum       uint32 `json:"probeNum"`
}

func (r *goBreaker) addTo(d *draft) error {
	b := breakerRule{
		resource: resource{name: r.Resource}, measure: measure(r.Strategy), threshold: r.Threshold, slowMs: int64(r.MaxAllowedRtMs),
		timing: timing{windowMs: int64(r.StatIntervalMs), openMs: int64(r.RetryTimeoutMs), minRequests: int64(r.MinRequestAmount), probes: int64(r.ProbeNum)},
	}
	if b.measure == errorCount {
		b.threshold = math.Ceil(b.threshold)
	}
	return d.addBreaker(b)
}

type goSystem struct {
	ID           string  `json:"id"`
	MetricType   int32   `json:"metricType"`
	TriggerCount float64 `json:"triggerCount"`
	Strategy     int32   `json:"strategy"`
}

func (r *goSystem) addTo(d *draft) error {
	const load, averageRT, concurrency, inboundQPS, cpu, bbr = 0, 1, 2, 3, 4, 1
	switch r.MetricType {
	case load:
		return errLoad
	case averageRT:
		return errAverageRT
	case concurrency:
		return d.system.boundInFlight(math.Ceil(r.TriggerCount))
	case inboundQPS:
		return d.system.boundRate(math.Ceil(r.TriggerCount))
	case cpu:
		return d.system.boundCPU(r.TriggerCount, r.Strategy == bbr)
	}
	return unknownValue("system rule of metricType", r.MetricType)
}
