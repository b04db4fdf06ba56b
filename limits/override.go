package limits

import (
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/selector"
)

// Override changes a limit for a time. It has one of Times, To and Unlimited.
type Override struct {
	Times     float64 `json:"times,omitempty" exclusiveMinimum:"0" maximum:"1000000" doc:"Multiplies the amount, and any burst"`
	To        float64 `json:"to,omitempty" exclusiveMinimum:"0" maximum:"1000000000000" doc:"Replaces the number of the rate, quota or concurrency, in the limit's unit. Any burst changes in proportion"`
	Unlimited bool    `json:"unlimited,omitempty"`
}

// Target is what an override is for. The zero key stands for all of a rule's.
type Target struct {
	Rule string
	Key  selector.Key
}

// Timed is an override with its end.
type Timed struct {
	Override
	Until time.Time
}

// Overrides is those that operators have made. The zero value has none.
type Overrides struct {
	current atomic.Pointer[map[Target]Timed]
}

// Set replaces them all. The map must not change afterwards.
func (o *Overrides) Set(overrides map[Target]Timed) { o.current.Store(&overrides) }

// PolicyOf returns the policy that holds for a subject, which is nil if it is unlimited. A key's own override comes
// before one for all keys.
func (o *Overrides) PolicyOf(rule *Rule, s Subject, now func() time.Time) (p *Policy, overridden bool) {
	p, current := rule.variant(s.Variant), o.current.Load()
	if p == nil || current == nil || len(*current) == 0 {
		return p, false
	}
	for _, target := range []Target{{rule.Name, s.Key}, {Rule: rule.Name}} {
		switch timed, found := (*current)[target]; {
		case !found || !now().Before(timed.Until):
		case timed.Unlimited:
			return nil, true
		case p.Capacity == 0:
			closed := *p
			closed.Capacity = int64(timed.To)
			return &closed, true
		case timed.To > 0:
			return new(p.Times(timed.To * p.Unit.Scale() / p.Allowance())), true
		default:
			return new(p.Times(timed.Times)), true
		}
	}
	return p, false
}
