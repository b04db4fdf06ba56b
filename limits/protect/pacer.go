package protect

import (
	"math"
	"sync/atomic"
	"time"
)

// pace is a token bucket's shape. The zero value lets nothing through.
type pace struct {
	// gap is the time that one token takes to come back, and depth the time that all do.
	gap, depth time.Duration
}

func newPace(perSecond, burst float64) pace {
	if perSecond <= 0 {
		return pace{}
	}
	const longest = math.MaxInt64 / 4
	gap := math.Ceil(min(float64(time.Second)/perSecond, longest))
	return pace{gap: time.Duration(gap), depth: time.Duration(min(gap*burst, longest))}
}

// pacer is a token bucket's content, kept as the time at which it is full again so that it needs no lock.
type pacer struct{ fullAt atomic.Int64 }

// take reports whether there is a token, and spends it unless this is a trial.
func (p *pacer) take(shape pace, now time.Duration, trial bool) bool {
	for shape.gap > 0 {
		fullAt := p.fullAt.Load()
		next := max(time.Duration(fullAt), now) + shape.gap
		if next-now > shape.depth {
			break
		}
		if trial || p.fullAt.CompareAndSwap(fullAt, int64(next)) {
			return true
		}
	}
	return false
}

// forgive drops any debt beyond an empty bucket, which one that has been made faster would otherwise keep.
func (p *pacer) forgive(shape pace, now time.Duration) {
	if empty := int64(now + shape.depth); p.fullAt.Load() > empty {
		p.fullAt.Store(empty)
	}
}

func (p *pacer) reset() { p.fullAt.Store(0) }
