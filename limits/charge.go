package limits

import (
	"cmp"
	"context"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// charge is one rule's dealing with one request.
type charge struct {
	Claim
	rule    *Rule
	subject Subject
	// values is a tally's key.
	values []string
	// reservation is the id of one that the request names for the counter, and remark says what became of that.
	reservation, remark string
	// skipped says why the rule does not apply, and reason why it refuses or, as a shadow, would.
	skipped string
	reason  record.Reason
	grant   Grant
	// facts is kept by a budget, to settle by.
	facts *expression.Facts

	judged, shadow, overridden, badCost bool
}

type charges []charge

// bill is a request's hold on the limits. Its memory serves another once it is done.
type bill struct {
	charges charges
	facts   expression.Facts
}

var bills = sync.Pool{New: func() any { return new(bill) }}

func (b *bill) discard() {
	clear(b.charges)
	*b = bill{charges: b.charges[:0]}
	bills.Put(b)
}

// open reports whether the counter has yet to be asked.
func (c *charge) open() bool { return !c.judged && c.skipped == "" && c.reason == "" }

func (c *charge) keyValues(room []string, req *gate.Request) (values []string, found bool) {
	if c.rule.tallies {
		return c.values, true
	}
	return c.rule.values(room, req)
}

func (c *charge) queueIfRoom() {
	if c.rule.Activity.queued.Load() < maxQueued {
		c.Within = c.Policy.Wait
	}
}

func (c *charge) price(facts *expression.Facts) {
	if c.queueIfRoom(); c.Reserves {
		c.reserve(facts)
		return
	}
	c.setCost(c.rule.Cost.of(facts))
}

func (c *charge) setCost(cost int64, valid bool) {
	switch c.Cost, c.badCost = cost, !valid; {
	case cost == 0:
		c.skipped = "it costs nothing"
	case cost > c.Policy.MaxCost():
		c.reason = record.CostTooHigh
	}
}

var refusalReasons = [...]record.Reason{Window: record.RateLimited, Bucket: record.RateLimited, Quota: record.QuotaExhausted, Concurrency: record.ConcurrencyLimited}

func (c *charge) accept(grant Grant, refused bool) {
	switch c.grant, c.judged = grant, true; {
	case grant.Unavailable:
		c.reason = record.LimitUnavailable
	case refused && c.rule.tallies:
		c.reason = record.RateLimited
	case refused:
		c.reason = refusalReasons[c.Policy.Kind]
	}
}

func (c *charge) refuses() bool { return c.reason != "" && !c.shadow }

func (cs charges) anyRefused() bool {
	for i := range cs {
		if cs[i].refuses() {
			return true
		}
	}
	return false
}

func (c *charge) undo() {
	if c.grant.Undo != nil {
		c.grant.Undo()
		c.grant.Undo, c.grant.Used = nil, c.grant.Used-c.Cost
	}
}

func (cs charges) undo() {
	for i := range slices.Backward(cs) {
		cs[i].undo()
	}
}

// Headers implements gate.Hold.
func (*bill) Headers(gate.Result) {}

// Done implements gate.Hold. It frees the request's places, refunds the rest if nothing was sent, and settles budgets.
func (b *bill) Done(result gate.Result) {
	defer b.discard()
	for i := range slices.Backward(b.charges) {
		switch c := &b.charges[i]; {
		case c.grant.Undo == nil:
		case !result.Sent || c.Policy.Kind == Concurrency:
			c.undo()
		case c.Reserves && result.LLM != nil:
			c.settle(result.LLM)
		}
	}
}

// awaitTurn waits for the latest of the times that the request has booked.
func (cs charges) awaitTurn(ctx context.Context) *gate.Refusal {
	var slowest *charge
	for i := range cs {
		if c := &cs[i]; !c.shadow && c.grant.Delay > 0 && (slowest == nil || c.grant.Delay > slowest.grant.Delay) {
			slowest = c
		}
	}
	if slowest == nil {
		return nil
	}
	slowest.rule.Activity.queued.Add(1)
	defer slowest.rule.Activity.queued.Add(-1)
	select {
	case <-time.After(slowest.grant.Delay):
		return nil
	case <-ctx.Done():
		cs.undo()
		return &gate.Refusal{Reason: gate.Interruption(ctx), Rule: slowest.rule.Name}
	}
}

// conclude notes the verdicts, and returns the refusal with the longest wait. One that no wait can mend is longest.
func (cs charges) conclude(req *gate.Request, now func() time.Time) (refusal *gate.Refusal) {
	refused, longest := cs.anyRefused(), time.Duration(-1)
	req.Record.Verdicts = slices.Grow(req.Record.Verdicts, len(cs))
	for i := range cs {
		c := &cs[i]
		if req.Trial != nil && !refused && c.reason == "" {
			c.grant.Used += c.Cost
		}
		verdict := c.verdict(req.Record.Start)
		if req.Note(verdict); req.Trial == nil {
			c.report(req, refused, now)
		}
		wait := time.Duration(verdict.RetryAfter)
		if !c.judged {
			wait = math.MaxInt64
		}
		if c.refuses() && wait > longest {
			longest, refusal = wait, &gate.Refusal{Reason: c.reason, Rule: c.rule.Name, RetryAfter: time.Duration(verdict.RetryAfter), Detail: c.detail()}
		}
	}
	return refusal
}

func (c *charge) report(req *gate.Request, refused bool, now func() time.Time) {
	var counts Counts
	switch would := c.reason != ""; {
	case c.refuses():
		counts.Refused = 1
	case !c.shadow || c.skipped != "" || !would && !refused:
		return
	case !would:
		counts.Looser = 1
	case refused:
		counts.Agreed = 1
	default:
		counts.Stricter = 1
	}
	c.rule.Activity.note(now(), c.subject, func() string {
		values, _ := c.keyValues(nil, req)
		return c.rule.label(values)
	}, counts)
}

var causes = map[record.Reason]string{
	record.MissingKey: "the request lacks its key", record.CostTooHigh: "it costs more than the limit ever admits", record.LimitUnavailable: "Redis is failing",
	record.NeverFits: "it needs more than the limit ever admits", record.UnpricedModel: "the model has no price",
}

func (c *charge) verdict(at time.Time) record.Verdict {
	v := record.Verdict{Gate: c.rule.gate(), Rule: c.rule.Name, Outcome: record.Passed, Unit: c.rule.Policy.Unit, Shadow: c.shadow, Overridden: c.overridden, Cause: cmp.Or(causes[c.reason], c.remark)}
	if c.skipped != "" {
		v.Outcome, v.Cause = record.Skipped, c.skipped
		return v
	}
	v.Limit, v.Used, v.Alone, v.Waited = c.grant.Limit, c.grant.Used, c.grant.Alone, record.Millis(c.grant.Delay)
	if c.Cost != 1 || c.Reserves {
		v.Cost = c.Cost
	}
	if c.badCost && v.Cause == "" {
		v.Cause = "its cost could not be worked out, so it counts as 1"
		if c.Reserves {
			v.Cause = "its cost could not be worked out, so it counts as if there were none"
		}
	}
	if c.reason != "" {
		if v.Outcome, v.RetryAfter = record.Refused, record.Millis(c.grant.Wait); c.shadow {
			v.Outcome = record.WouldRefuse
		}
		if !c.rule.HasOneCounter() && c.reason != record.MissingKey {
			v.Key = c.subject.ID()
		}
	}
	if c.grant.Limit > 0 && !c.shadow && !c.rule.IsOnStreams() && (c.rule.Headers == nil || *c.rule.Headers) {
		v.Quota = c.quota(at)
	}
	return v
}

// quota returns what the caller is told.
func (c *charge) quota(at time.Time) record.Quota {
	p, s := c.Policy, c.grant.Standing
	q := record.Quota{Amount: s.Limit, Left: s.Limit - s.Used, Reset: s.Frees}
	switch p.Kind {
	case Window:
		q.Window = micros(p.Period)
	case Quota:
		start, end := p.Calendar.Period(at.UnixMicro())
		q.Window = micros(end - start)
	case Bucket:
		// A bucket is told as its size and the time that it takes to fill, in whole seconds.
		size := float64(s.Limit) + math.Floor(float64(p.Wait)*p.Refill()+slack)
		seconds := math.Ceil(size/p.Refill()/float64(second) - slack)
		q.Left, q.Reset, q.Window = int64(size)-s.Used, s.Empties, micros(int64(min(seconds*float64(second), longestLife)))
		q.Amount = int64(max(size, math.Floor(seconds*float64(second)*p.Refill()+slack)))
	}
	if c.reason != "" {
		q.Reset = s.Wait
		if q.Left >= c.Cost {
			q.Left = 0 // the rest is another node's, or not due yet
		}
	}
	q.Left = max(q.Left, 0)
	return q
}
