package limits

import (
	"cmp"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
)

// Kind is a way of counting. The values are stored, and are those of the Redis script.
type Kind uint8

// The kinds.
const (
	Window Kind = iota
	Bucket
	Quota
	Concurrency
)

func (k Kind) String() string { return [...]string{"window", "bucket", "quota", "concurrency"}[k] }

// Policy is the arithmetic of a limit for some of its callers. It never changes. Times are in microseconds.
type Policy struct {
	// Rule is the limit's name, and Variant the tier or exception that the policy is for, if any.
	Rule, Variant string
	Kind          Kind
	Unit          record.Unit
	// Capacity is a bucket's burst, and otherwise the most that is admitted.
	Capacity int64
	// Count and Period are the rate of a bucket or a window.
	Count  float64
	Period int64
	// Calendar is a quota's.
	Calendar *Calendar
	// Wait is the longest that a request is queued.
	Wait, WarmUp int64
	// Paced is set for a bucket that only spaces requests out, so that its capacity says nothing about their cost.
	Paced bool
	// Scale is the factor of an override or of a share, and zero for a policy as the settings have it.
	Scale float64
}

const second = int64(time.Second / time.Microsecond)

func micros(n int64) time.Duration { return time.Duration(n) * time.Microsecond }

// NewBucket returns the policy of a token bucket.
func NewBucket(rate units.Rate, burst int64) Policy {
	return Policy{Kind: Bucket, Capacity: burst, Count: rate.Count, Period: rate.Period.Microseconds()}
}

// NewWindow returns the policy of a sliding window. A fractional count is rounded down, to no less than one, and
// the period scaled to keep the rate: 0.1/s is one request in any ten seconds.
func NewWindow(rate units.Rate) Policy {
	p := Policy{Kind: Window, Count: rate.Count, Period: rate.Period.Microseconds()}
	p.roundWindow()
	return p
}

func (p *Policy) roundWindow() {
	whole := max(1, math.Floor(p.Count+slack))
	p.Capacity, p.Count, p.Period = int64(whole), whole, int64(min(math.Round(float64(p.Period)*whole/p.Count), longestLife))
}

// Times returns the policy with so many times the allowance.
func (p Policy) Times(factor float64) Policy {
	p.Count, p.Scale = min(p.Count*factor, units.MaxCount), cmp.Or(p.Scale, 1)*factor
	if p.Kind == Window {
		p.roundWindow()
	} else if !p.Paced {
		p.Capacity = int64(min(max(1, math.Round(float64(p.Capacity)*factor)), units.MaxCount))
	}
	return p
}

// resizes reports whether a counter that was kept under an old policy, if any, now has another capacity.
func (p *Policy) resizes(old *Policy) bool {
	return old != nil && (old.Capacity != p.Capacity || old.Kind != p.Kind)
}

// Allowance returns the number in the setting: the count of a rate, a quota, or the requests at once.
func (p *Policy) Allowance() float64 {
	if p.IsRate() {
		return p.Count
	}
	return float64(p.Capacity)
}

// IsRate reports whether room comes back at times that can be told in advance, and so be booked.
func (p *Policy) IsRate() bool { return p.Kind == Window || p.Kind == Bucket }

// Refill returns a rate for each microsecond.
func (p *Policy) Refill() float64 {
	if !p.IsRate() {
		return 0
	}
	return p.Count / float64(p.Period)
}

// MaxCost returns the cost of the dearest request that can ever be admitted.
func (p *Policy) MaxCost() int64 {
	if p.Paced {
		return int64(math.Ceil(p.Count))
	}
	return p.Capacity
}

// Memory returns how long what is used now can go on counting.
func (p *Policy) Memory() time.Duration {
	switch p.Kind {
	case Window:
		return micros(p.Period + p.Wait + p.WarmUp)
	case Bucket:
		return micros(max(p.Period, int64(min(float64(p.Capacity)/p.Refill(), longestLife))) + p.Wait + p.WarmUp)
	case Quota:
		return p.Calendar.Longest()
	}
	return 0
}

// Lasting reports whether a counter must outlast the process.
func (p *Policy) Lasting() bool {
	return p.Kind == Quota && p.Calendar.Per != PerSecond || p.Memory() >= time.Hour
}

const (
	// maxSlots bounds a window's memory. A larger window merges the requests of each 1/maxSlots of its period
	// and dates them by the latest, so it never admits too many and holds a place at most that much too long.
	maxSlots = 128
	// slack absorbs rounding.
	slack = 1e-9
	// longestLife, about a century, keeps the life of a huge and slow bucket within an int64.
	longestLife = 3e15
)

// Cell returns the time within which a window's requests share a slot.
func (p *Policy) Cell() int64 {
	if p.Capacity <= maxSlots {
		return 1
	}
	return p.Period/maxSlots + 1
}

func (p *Policy) String() string {
	count := p.Unit.Text(p.Allowance())
	switch {
	case p.Kind == Quota:
		return fmt.Sprintf("%s a %s", count, p.Calendar)
	case p.Kind == Concurrency:
		return count + " at once"
	case p.Paced:
		return fmt.Sprintf("%s/%s, paced", count, periodText(p.Period))
	case p.Kind == Bucket:
		return fmt.Sprintf("%s/%s, burst %s", count, periodText(p.Period), p.Unit.Text(float64(p.Capacity)))
	}
	return fmt.Sprintf("%s/%s", count, periodText(p.Period))
}

func periodText(period int64) string {
	for _, unit := range []struct {
		name   string
		length int64
	}{{"d", 86400 * second}, {"h", 3600 * second}, {"m", 60 * second}, {"s", second}} {
		if period == unit.length {
			return unit.name
		}
		if period%unit.length == 0 {
			return strconv.FormatInt(period/unit.length, 10) + unit.name
		}
	}
	return micros(period).String()
}
