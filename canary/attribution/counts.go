package attribution

import (
	"maps"
	"math"
	"slices"
	"time"

	"github.com/DataDog/sketches-go/ddsketch/mapping"

	"github.com/tidegate/tidegate/internal/record"
)

// latencyBins gives quantiles within 1%. It is that of the summaries, and part of the stored format.
var latencyBins, _ = mapping.NewLogarithmicMapping(0.01)

const shortestLatencyMS = 0.001

// counts is an arm's requests. Those of nodes and of periods add up.
type counts struct {
	Requests  int64         `json:"requests,omitempty"`
	Errors    int64         `json:"errors,omitempty"`
	Anonymous int64         `json:"anonymous,omitempty"`
	Dropped   int64         `json:"dropped,omitempty"`
	Latency   map[int]int64 `json:"latency_bins,omitempty"`
}

func latencyBin(wait time.Duration) int {
	return latencyBins.Index(max(wait.Seconds()*1000, shortestLatencyMS))
}

func (c *counts) count(service record.Service, bin int, known bool) {
	if c.Requests++; !known {
		c.Anonymous++
	}
	switch service {
	case record.Unserved:
		c.Errors++
	case record.Served:
		c.Latency[bin]++
	}
}

func (c *counts) add(other counts) {
	c.Requests, c.Errors, c.Anonymous, c.Dropped = c.Requests+other.Requests, c.Errors+other.Errors, c.Anonymous+other.Anonymous, c.Dropped+other.Dropped
	if c.Latency == nil {
		c.Latency = map[int]int64{}
	}
	for bin, n := range other.Latency {
		c.Latency[bin] += n
	}
}

// quantile returns milliseconds, or 0 if no request was served.
func (c *counts) quantile(q float64) float64 {
	var total, below int64
	for _, n := range c.Latency {
		total += n
	}
	for _, bin := range slices.Sorted(maps.Keys(c.Latency)) {
		if below += c.Latency[bin]; float64(below) >= q*float64(total) {
			return math.Round(latencyBins.Value(bin)*1e4) / 1e4
		}
	}
	return 0
}
