package limits

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// Counting is where a node's limits are counted. It outlives any settings.
type Counting struct {
	// Local and Global hold the counters of the two scopes. Without Redis they are the same table.
	Local     *Table
	Global    Store
	Overrides Overrides
	Now       func() time.Time
	// OwnShelf and SharedShelf hold the reservations. The second is nil without Redis.
	OwnShelf    MemoryShelf
	SharedShelf Shelf

	revising [256]sync.Mutex
}

// StoreOf returns the store of a rule's counters.
func (c *Counting) StoreOf(rule *Rule) Store {
	if rule.Scope == Global {
		return c.Global
	}
	return c.Local
}

// Gate applies one route's limits, which are charged all or not at all.
type Gate struct {
	*Counting
	// Rules is the first that ByScope returns.
	Rules Rules
}

// Admit charges one limit after another, and takes the charges back at the first that refuses. That needs no step
// that spans counters, so it works alike across this process, Redis and the slots of a cluster.
func (g *Gate) Admit(ctx context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	b := bills.Get().(*bill)
	refusal := g.admit(ctx, req, b)
	if refusal != nil || req.Trial != nil {
		b.discard()
		return nil, refusal
	}
	return b, nil
}

func (g *Gate) admit(ctx context.Context, req *gate.Request, b *bill) *gate.Refusal {
	charges := g.charges(req, b)
	refused := charges.anyRefused() || req.Trial == nil && g.recallRefusal(charges)
	// A refusal from Redis is remembered, so asking it how the other limits stand does not happen for every request.
	mayAsk := req.Trial != nil
	for _, shadows := range []bool{false, true} {
		for i := range charges {
			if c := &charges[i]; c.shadow == shadows && c.open() {
				g.judge(ctx, c, req, refused || req.Trial != nil, mayAsk)
				if !refused && !shadows && c.reason != "" {
					refused, mayAsk = true, mayAsk || c.rule.Scope == Global
				}
			}
		}
	}
	if refused {
		charges.undo()
	}
	refusal := charges.conclude(req, g.Now)
	if refusal == nil && req.Trial == nil {
		refusal = charges.awaitTurn(ctx)
	}
	return refusal
}

// recallRefusal keeps a caller who is known to be blocked from touching any other limit, even for a moment.
func (g *Gate) recallRefusal(charges charges) bool {
	for i := 1; i < len(charges); i++ {
		if c := &charges[i]; c.open() && !c.shadow && c.rule.Scope == Global && c.reservation == "" {
			if grant, sure := g.Global.Recall(c.Claim); sure {
				c.accept(grant, true)
				return true
			}
		}
	}
	return false
}

// judge asks a charge's counter. req is nil for one that no request has made.
func (c *Counting) judge(ctx context.Context, ch *charge, req *gate.Request, onlyLook, mayAsk bool) {
	if ch.reservation != "" && c.draw(ctx, ch, req, onlyLook) {
		return
	}
	var grant Grant
	switch store := c.StoreOf(ch.rule); {
	case !onlyLook:
		grant = store.Take(ctx, ch.Claim)
		ch.accept(grant, grant.Undo == nil)
		return
	case mayAsk:
		grant, _ = store.Do(ctx, ch.Claim, Look)
	default:
		grant, _ = store.Recall(ch.Claim)
	}
	ch.accept(grant, grant.Unavailable || grant.Wait > micros(ch.Within))
}

// charges returns what each rule makes of the request, before any counter is looked at.
func (g *Gate) charges(req *gate.Request, b *bill) charges {
	b.charges, b.facts.Request = slices.Grow(b.charges, len(g.Rules))[:len(g.Rules)], req
	for i, rule := range g.Rules {
		c := &b.charges[i]
		c.rule = rule
		if g.prepare(c, &b.facts); rule.IsBudget() && req.Forecast == nil && c.skipped != conditionFails {
			c.skipped, c.reason = "the path is free", ""
		}
		if c.open() {
			c.price(&b.facts)
		}
	}
	return b.charges
}

const conditionFails, unlimited = "its condition does not hold", "unlimited"

// prepare finds the counter of a charge that has its rule, or else why it has none.
func (c *Counting) prepare(ch *charge, facts *expression.Facts) {
	rule, req := ch.rule, facts.Request
	// A caller who could cause an error must not escape the limit.
	if ch.shadow = rule.Mode == Shadow; !rule.When.Holds(facts, true) {
		ch.skipped = conditionFails
		return
	}
	var stack [4]string
	values, found := ch.keyValues(stack[:0], req)
	ch.subject = rule.subject(values, req.Record.Tier, req.Record.Client)
	ch.shadow, ch.reservation = !rule.enforces(ch.subject.Key), reservationIn(req.HTTP.Header, ch.subject.Key)
	switch ch.Claim, ch.overridden = c.Claim(rule, ch.subject); {
	case !found && rule.OnMissingKey == skipMissing:
		ch.skipped = "the request lacks its key"
	case !found && rule.OnMissingKey == denyMissing:
		ch.reason = record.MissingKey
	case ch.Policy == nil:
		ch.skipped = unlimited
	}
}

// Claim returns a subject's claim, of cost 1. It has no policy if the subject is unlimited.
func (c *Counting) Claim(rule *Rule, subject Subject) (claim Claim, overridden bool) {
	claim = Claim{Key: subject.Key, Cost: 1, Exact: rule.Exact || rule.IsBudget(), Reserves: rule.IsBudget(), OnFailure: rule.OnStoreFailure}
	claim.Policy, overridden = c.Overrides.PolicyOf(rule, subject, c.Now)
	return claim, overridden
}
