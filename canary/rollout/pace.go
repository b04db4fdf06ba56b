package rollout

import (
	"time"

	"github.com/DataDog/sketches-go/ddsketch"
)

const (
	// leastReplies is how many the baseline must have given before any is called slow.
	leastReplies = 20
	// Past so many, the older replies count half.
	rememberedReplies = 20_000
	// noise keeps jitter on a fast service from counting.
	noise = 5 * time.Millisecond
	// lag is the multiple of the median beyond which a reply lags. Under a long tail, the usual reply can take twice as long
	// and stay below the p95.
	lag = 1.5
)

// pace is the baseline's latency on one route, as this node sees it. Both releases are held to it.
type pace struct {
	sketch *ddsketch.DDSketch
	// The thresholds are zero while they are not known. They are worked out again at nextLook replies.
	slowAbove, lagsAbove time.Duration
	nextLook             float64
}

func newPace() *pace {
	sketch, _ := ddsketch.NewDefaultDDSketch(0.01) // fails only for another accuracy
	return &pace{sketch: sketch, nextLook: leastReplies}
}

func (p *pace) learn(latency time.Duration) {
	// The sketch refuses only numbers far beyond any latency.
	if _ = p.sketch.Add(float64(max(latency, time.Microsecond))); p.sketch.GetCount() < p.nextLook {
		return
	}
	quantiles, _ := p.sketch.GetValuesAtQuantiles([]float64{0.5, 0.95})
	p.slowAbove = max(time.Duration(quantiles[0])+noise, time.Duration(quantiles[1]))
	p.lagsAbove = max(time.Duration(quantiles[0])+noise, time.Duration(lag*quantiles[0]))
	if p.sketch.GetCount() > rememberedReplies {
		_ = p.sketch.Reweight(0.5)
	}
	p.nextLook = p.sketch.GetCount() * 1.05
}
