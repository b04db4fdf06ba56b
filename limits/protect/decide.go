package protect

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

// Why is what makes the node refuse. It is empty while nothing does.
type Why string

// The reasons, which are also the settings' keys.
const (
	CPU      Why = "cpu"
	Memory   Why = "memory"
	InFlight Why = "in_flight"
	Rate     Why = "rate"
)

var reasons = [...]Why{Memory, CPU, InFlight, Rate}

func (w Why) index() int { return slices.Index(reasons[:], w) }

const priorities = int(record.Critical-record.Low) + 1

// Load is what the process is using.
type Load struct {
	// CPU is the share of Cores that the process itself used, and Throttled the share of its container's
	// periods in which the quota ran out.
	CPU, Cores, Throttled float64
	// Lag is how long a socket that became readable waited to be read.
	Lag time.Duration
	// MemoryLimit is 0 if there is none.
	Memory, MemoryLimit int64
}

// reading is all that is known of one interval.
type reading struct {
	Load
	elapsed time.Duration
	// offered is by priority, lowest first, and refused by reason. Both are for each second.
	offered [priorities]float64
	refused [len(reasons)]float64
}

func (r reading) arriving() float64 { return sum(r.offered[:]) }
func (r reading) admitted() float64 { return max(0, r.arriving()-sum(r.refused[:])) }

// queued is the requests that wait for the CPU, by Little's law. Streams, tunnels and requests that wait for an
// upstream are not among them, as they would be among those in flight.
func (r reading) queued() float64 { return r.arriving() * r.Lag.Seconds() }

func sum(values []float64) (total float64) {
	for _, value := range values {
		total += value
	}
	return total
}

const (
	// defaultCPU allows for the kernel and for small neighbours, which keep even a swamped process from having it all.
	defaultCPU = 0.75
	// A queue is long if the node, at its best rate, would need this long for it.
	defaultPatience, strictPatience = 100 * time.Millisecond, 10 * time.Millisecond
	// Callers who each wait for their reply cannot queue more requests than they have connections, so by default
	// a few hundred of them are never taken for an overload, however slow the machine.
	defaultShortQueue, strictShortQueue = 384, 2

	// sustained is how long the node must be behind before it acts. One stall counts for only longestStep of it.
	sustained, longestStep = time.Second, 500 * time.Millisecond
	// calm is how long nothing must have been refused before the node has stopped acting.
	calm = 2 * time.Second

	bestRateMemory = 30 * time.Second
	// The allowance is cut while the queue is long and not shrinking, and grows while it is short.
	cut, growth = 0.75, 1.08
	// leastShare of the best rate, or leastRate, is always let in, since refusing has its cost too.
	leastShare, leastRate = 0.05, 10
)

// state is what one decision leaves for the next.
type state struct {
	why Why
	// allowance is the requests each second that the CPU is given, or 0 for all that come.
	allowance float64
	// best is the highest recent rate of admitted requests.
	best      float64
	behindFor time.Duration
	lag       time.Duration
	// acting is, by reason, how much longer it counts as in force without another refusal.
	acting [len(reasons)]time.Duration
}

// decide is the control step.
func decide(settings Settings, s state, r reading) state {
	if settings.off {
		return state{}
	}
	s.best = max(r.admitted(), s.best*math.Exp(-r.elapsed.Seconds()/bestRateMemory.Seconds()))
	for i, refused := range r.refused {
		if s.acting[i] = max(0, s.acting[i]-r.elapsed); refused > 0 {
			s.acting[i] = calm
		}
	}
	if behind(settings, s.best, r) {
		s.behindFor += min(r.elapsed, longestStep)
	} else {
		s.behindFor = 0
	}
	if s.behindFor >= sustained {
		s.acting[CPU.index()] = calm
	}
	s.allowance, s.lag, s.why = s.nextAllowance(r), r.Lag, ""
	if i := slices.IndexFunc(s.acting[:], func(left time.Duration) bool { return left > 0 }); i >= 0 {
		s.why = reasons[i]
	}
	return s
}

// behind reports whether the process has used up its CPU, and fails the BBR check: it holds more requests than its
// best rate clears in a short time.
func behind(settings Settings, best float64, r reading) bool {
	// A neighbour in the container can use up the quota too, so throttling counts only if this process took most of it.
	spent := r.CPU >= cmp.Or(float64(settings.CPU), defaultCPU) || r.Throttled >= 0.5 && r.CPU >= 0.5
	room := max(best*defaultPatience.Seconds(), defaultShortQueue)
	if settings.CPU > 0 {
		room = max(best*strictPatience.Seconds(), strictShortQueue)
	}
	return spent && r.queued() > room
}

func (s state) nextAllowance(r reading) float64 {
	least := max(s.best*leastShare, leastRate)
	switch {
	case s.acting[CPU.index()] == 0:
		return 0
	case s.allowance == 0:
		return max(least, r.admitted()*cut)
	case s.behindFor == 0:
		return max(least, min(s.allowance*growth, 2*r.arriving()))
	case r.Lag.Seconds() < 0.9*s.lag.Seconds():
		return s.allowance
	}
	return max(least, min(s.allowance, r.admitted())*cut)
}

// shares divides the allowance, highest priority first. Each gets all that those above it do not ask for.
func (s state) shares(r reading) (shares [priorities]float64) {
	left := s.allowance
	for i := priorities - 1; i >= 0; i-- {
		shares[i], left = left, max(0, left-r.offered[i])
	}
	// While the CPU goes into refusing the others, refusing critical requests would gain nothing.
	if critical := priorities - 1; r.offered[critical] < r.arriving()/2 {
		shares[critical] = max(s.allowance, s.best)
	}
	return shares
}
