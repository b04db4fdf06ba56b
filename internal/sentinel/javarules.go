package sentinel

import (
	"errors"
	"fmt"
	"math"
)

// The rules of Sentinel for Java, and of its dashboard. Their defaults are in shapes.

type javaRule struct {
	ID       int64  `json:"id"`
	Resource string `json:"resource"`
	Regex    bool   `json:"regex"`
	LimitApp string `json:"limitApp"`
}

func (r javaRule) forAllCallers() error {
	if r.LimitApp == "" || r.LimitApp == "default" {
		return nil
	}
	return fmt.Errorf("it is for the origin %q, and the gateway does not know Sentinel's origins; write a limit with `when` or `key: consumer`", r.LimitApp)
}

type javaCluster struct {
	ClusterMode   bool `json:"clusterMode"`
	ClusterConfig struct {
		ThresholdType int32 `json:"thresholdType"`
		Fallback      *bool `json:"fallbackToLocalWhenFail"`
		// These are the token server's own business.
		FlowID                  int64 `json:"flowId"`
		Strategy                int32 `json:"strategy"`
		SampleCount             int32 `json:"sampleCount"`
		WindowIntervalMs        int32 `json:"windowIntervalMs"`
		ResourceTimeout         int64 `json:"resourceTimeout"`
		ResourceTimeoutStrategy int32 `json:"resourceTimeoutStrategy"`
		AcquireRefuseStrategy   int32 `json:"acquireRefuseStrategy"`
		ClientOfflineTime       int64 `json:"clientOfflineTime"`
	} `json:"clusterConfig"`
}

func (c javaCluster) apply(l limit) limit {
	if !c.ClusterMode {
		return l
	}
	l.global, l.allowOnFailure = true, c.ClusterConfig.Fallback != nil && !*c.ClusterConfig.Fallback
	if c.ClusterConfig.ThresholdType == 0 {
		l.notes = append(l.notes, "In Sentinel this is for each of the cluster's clients, and here for all together: multiply it by their number.")
	}
	return l
}

const (
	javaThreads, javaQPS                      = 0, 1
	javaWarmUp, javaQueue, javaWarmUpAndQueue = 1, 2, 3
)

type javaFlow struct {
	javaRule
	javaCluster
	Count             *float64 `json:"count"`
	Grade             int32    `json:"grade"`
	Strategy          int32    `json:"strategy"`
	RefResource       string   `json:"refResource"`
	ControlBehavior   int32    `json:"controlBehavior"`
	WarmUpPeriodSec   int32    `json:"warmUpPeriodSec"`
	MaxQueueingTimeMs int32    `json:"maxQueueingTimeMs"`
}

func (r *javaFlow) addTo(d *draft) error {
	const related, chain = 1, 2
	switch behavior := r.ControlBehavior; {
	case r.Count == nil:
		return errors.New("it has no count; if it is an authority rule, write the route's `allow`")
	case r.forAllCallers() != nil:
		return r.forAllCallers()
	case r.Strategy == related:
		return errRelated
	case r.Strategy == chain:
		return fmt.Errorf("it counts only calls that came through %q, inside the service", r.RefResource)
	case r.Strategy != 0:
		return unknownValue("strategy", r.Strategy)
	case r.Grade != javaThreads && r.Grade != javaQPS:
		return unknownValue("grade", r.Grade)
	case behavior < 0 || behavior > javaWarmUpAndQueue:
		return unknownValue("controlBehavior", behavior)
	}
	return d.addLimit(r.apply(limit{
		resource: resource{r.Resource, r.Regex}, concurrent: r.Grade == javaThreads, threshold: *r.Count, intervalMs: 1000,
		paced: r.ControlBehavior == javaQueue || r.ControlBehavior == javaWarmUpAndQueue, waitMs: int64(r.MaxQueueingTimeMs),
		warms: r.ControlBehavior == javaWarmUp || r.ControlBehavior == javaWarmUpAndQueue, warmUpMs: 1000 * int64(r.WarmUpPeriodSec),
	}))
}

type javaHotspot struct {
	javaRule
	javaCluster
	ParamIdx          *int    `json:"paramIdx"`
	Grade             int32   `json:"grade"`
	Count             float64 `json:"count"`
	DurationInSec     int32   `json:"durationInSec"`
	BurstCount        uint32  `json:"burstCount"`
	ControlBehavior   int32   `json:"controlBehavior"`
	MaxQueueingTimeMs int32   `json:"maxQueueingTimeMs"`
	Items             []struct {
		Object string `json:"object"`
		// ClassType does not matter, since a request's values are all text.
		ClassType string  `json:"classType"`
		Count     float64 `json:"count"`
	} `json:"paramFlowItemList"`
}

func (r *javaHotspot) addTo(d *draft) error {
	switch {
	case r.ParamIdx == nil:
		return errors.New("it has no paramIdx")
	case r.forAllCallers() != nil:
		return r.forAllCallers()
	case r.Grade != javaThreads && r.Grade != javaQPS:
		return unknownValue("grade", r.Grade)
	case r.ControlBehavior != 0 && r.ControlBehavior != javaQueue:
		return unknownValue("hotspot rule of controlBehavior", r.ControlBehavior)
	}
	l := limit{
		resource: resource{r.Resource, r.Regex}, concurrent: r.Grade == javaThreads, threshold: r.Count, intervalMs: 1000 * int64(r.DurationInSec),
		paced: r.ControlBehavior == javaQueue, waitMs: int64(r.MaxQueueingTimeMs), hotspot: &hotspot{index: *r.ParamIdx, extra: float64(r.BurstCount)},
	}
	for _, item := range r.Items {
		l.hotspot.items = append(l.hotspot.items, specificItem{item.Object, item.Count})
	}
	return d.addLimit(r.apply(l))
}

type javaBreaker struct {
	javaRule
	Grade              int32   `json:"grade"`
	Count              float64 `json:"count"`
	TimeWindow         int32   `json:"timeWindow"`
	SlowRatioThreshold float64 `json:"slowRatioThreshold"`
	MinRequestAmount   int32   `json:"minRequestAmount"`
	StatIntervalMs     int32   `json:"statIntervalMs"`
}

// addTo allows for Java's breakers opening above a threshold, where Tidegate's open at it.
func (r *javaBreaker) addTo(d *draft) error {
	b := breakerRule{
		resource: resource{r.Resource, r.Regex}, measure: measure(r.Grade), threshold: r.Count,
		timing: timing{windowMs: int64(r.StatIntervalMs), openMs: 1000 * int64(r.TimeWindow), minRequests: int64(r.MinRequestAmount)},
	}
	switch {
	case r.forAllCallers() != nil:
		return r.forAllCallers()
	case r.Count < 0:
		return errNegative
	case b.measure == slowRatio:
		b.threshold, b.slowMs = r.SlowRatioThreshold, int64(math.Round(min(r.Count, largest)))
	case b.measure == errorCount:
		b.threshold = math.Floor(r.Count) + 1
	case b.measure == errorRatio && r.Count == 0:
		b.measure, b.threshold = errorCount, 1
	case b.measure == errorRatio && r.Count == 1:
		return errors.New("it never opens, since no ratio of errors is above 1")
	case b.measure == errorRatio:
		b.notes = []string{"Sentinel opens above `failure_ratio`, and Tidegate at it."}
	}
	return d.addBreaker(b)
}

type javaSystem struct {
	javaRule
	Load      float64 `json:"highestSystemLoad"`
	CPU       float64 `json:"highestCpuUsage"`
	QPS       float64 `json:"qps"`
	AvgRt     float64 `json:"avgRt"`
	MaxThread float64 `json:"maxThread"`
}

// addTo takes each threshold by itself. A negative one is off.
func (r *javaSystem) addTo(d *draft) error {
	if max(r.Load, r.CPU, r.QPS, r.AvgRt, r.MaxThread) < 0 {
		return errors.New("all of its thresholds are off")
	}
	if r.Load >= 0 {
		d.leaveOut(inPart("highestSystemLoad", errLoad))
	}
	if r.AvgRt >= 0 {
		d.leaveOut(inPart("avgRt", errAverageRT))
	}
	if r.CPU >= 0 {
		d.leaveOut(inPart("highestCpuUsage", d.system.boundCPU(r.CPU, false)))
	}
	if r.QPS >= 0 {
		d.leaveOut(inPart("qps", d.system.boundRate(math.Floor(r.QPS))))
	}
	if r.MaxThread >= 0 {
		d.leaveOut(inPart("maxThread", d.system.boundInFlight(math.Floor(r.MaxThread))))
	}
	return nil
}
