package limits

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
)

// NewTally returns a rule that counts as Envoy's rate limit service does: globally, in windows that follow one another from
// the Unix epoch. It adds first and compares afterwards, so a count of zero admits nothing.
func NewTally(name string, key selector.List, count int64, per Per) *Rule {
	r := Builtin(name, key, Policy{Kind: Quota, Capacity: count, Calendar: NewCalendar(per, "UTC")})
	r.Scope, r.Headers, r.namespace, r.tallies = Global, nil, name+" "+string(per), true
	return r
}

// Ask is another proxy's call on a limit, for a request that it serves itself.
type Ask struct {
	Rule *Rule
	// Request is what that proxy has told of the request. Its record gets the verdict.
	Request *gate.Request
	// Key is the values of a tally's key.
	Key []string
	// Hits is a number of requests, or what has been used of a budget. With none, nothing is charged.
	Hits int64
	// Spares keeps a tally from counting the hits that it refuses.
	Spares bool
}

// Answer is how an Ask went. It stands unless it is undone, and must be concluded.
type Answer struct {
	charge
	request *gate.Request
	now     func() time.Time
}

// Ask never waits for room, since the proxy that asks would not.
func (c *Counting) Ask(ctx context.Context, ask Ask) *Answer {
	a, facts := &Answer{request: ask.Request, now: c.Now}, &expression.Facts{Request: ask.Request}
	a.rule, a.values = ask.Rule, ask.Key
	if ask.Rule.Policy.Kind == Concurrency {
		a.skipped = "the end of the request is never told"
		return a
	}
	if c.prepare(&a.charge, facts); !a.open() {
		return a
	}
	store, hits := c.StoreOf(a.rule), min(ask.Hits, 2*units.MaxCount)
	switch a.Cost, a.Reserves = max(1, hits), false; {
	case a.rule.tallies:
		a.Cost = hits
		a.tally(ctx, store, ask.Spares)
	case a.rule.Policy.Unit == record.Requests:
		cost, valid := a.rule.Cost.of(facts)
		if a.setCost(int64(min(float64(cost)*float64(a.Cost), 2*units.MaxCount)), valid); a.open() {
			c.judge(ctx, &a.charge, ask.Request, hits == 0, true)
		}
	case hits == 0:
		c.judge(ctx, &a.charge, ask.Request, true, true)
	default:
		// It has been used already, so it is charged even if there was no room for it.
		grant, _ := store.Do(ctx, a.Claim, Force)
		a.accept(grant, grant.Used > grant.Limit)
	}
	return a
}

func (a *Answer) tally(ctx context.Context, store Store, spares bool) {
	var grant Grant
	refused := a.Policy.Capacity == 0
	switch {
	case refused:
	case a.Cost == 0:
		grant, _ = store.Do(ctx, a.Claim, Look)
	default:
		grant = store.Take(ctx, a.Claim)
		// Once the count is past the limit, more refused hits would change no answer in this window.
		if refused = grant.Undo == nil; refused && !spares && grant.Used <= grant.Limit {
			grant, _ = store.Do(ctx, a.Claim, Force)
		}
	}
	// Until a lease has been answered for, a store may not know when the window ends.
	now := a.now().UnixMicro()
	_, end := a.Policy.Calendar.Period(now)
	grant.Wait, grant.Frees, grant.Unavailable = micros(end-now), micros(end-now), false
	a.accept(grant, refused || grant.Used > grant.Limit)
}

// Refusal returns why the rule refuses, or "". A shadow does not.
func (a *Answer) Refusal() record.Reason {
	if a.refuses() {
		return a.reason
	}
	return ""
}

// Unlimited reports whether the rule sets this key no limit.
func (a *Answer) Unlimited() bool { return a.skipped == unlimited }

// Undo takes back what was charged within the limit.
func (a *Answer) Undo() { a.undo() }

// Conclude notes the verdict. refused is the end of the whole request. It returns the policy that held, which is nil if the
// rule did not apply, and what is left of it.
func (a *Answer) Conclude(refused bool) (*Policy, record.Quota) {
	if a.refuses() && !refused {
		a.shadow = true // another descriptor, or the service's own shadow mode, has let the request pass
	}
	a.request.Note(a.verdict(a.now()))
	a.report(a.request, refused, a.now)
	switch {
	case a.skipped != "" || a.Policy == nil:
		return nil, record.Quota{}
	case a.grant.Limit == 0:
		return a.Policy, record.Quota{Reset: a.grant.Wait}
	}
	return a.Policy, a.quota(a.now())
}
