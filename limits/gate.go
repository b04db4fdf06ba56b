package limits

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
)

// Store keeps counters: a [Table] in this process, or Redis.
type Store interface {
	// Charge charges every claim or none. With a charge comes the function that takes it back.
	Charge(ctx context.Context, claims []Claim) (answer Answer, refund func())
	// Peek returns how the claims stand, and charges nothing.
	Peek(ctx context.Context, claims []Claim) Answer
	// Wait returns how long the claim is known to have no room, without leaving the process.
	Wait(claim Claim) time.Duration
	// Revise makes the rules' idle counters expire by their new policies.
	Revise(rules Rules)
}

// Charge implements Store.
func (t *Table) Charge(_ context.Context, claims []Claim) (Answer, func()) {
	answer := t.Take(claims)
	return answer, func() { t.Refund(claims, answer.At) }
}

// Gate applies one route's limits of one scope.
type Gate struct {
	Rules Rules
	Store Store
}

// Admit charges all of the limits, or none and refuses.
func (g *Gate) Admit(ctx context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	claims, refusal := g.Rules.Claims(req)
	if len(claims) == 0 {
		return nil, refusal
	}
	if req.Trial != nil {
		return nil, g.Store.Peek(ctx, claims).ifCharged().Conclude(claims, req)
	}
	answer, refund := g.Store.Charge(ctx, claims)
	if refusal := answer.Conclude(claims, req); refusal != nil {
		return nil, refusal
	}
	return refundIfUnsent(refund), nil
}

// Forecast returns the longest wait of the limits.
func (g *Gate) Forecast(req *gate.Request) time.Duration {
	var longest time.Duration
	for _, rule := range g.Rules {
		if claim, ok := rule.Claim(req); ok {
			longest = max(longest, g.Store.Wait(claim))
		}
	}
	return longest
}

type refundIfUnsent func()

func (refundIfUnsent) Headers(gate.Result) {}

func (refund refundIfUnsent) Done(result gate.Result) {
	if !result.Sent {
		refund()
	}
}
