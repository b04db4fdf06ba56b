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

// Direction is the way that a stream's messages go. Left out of a limit, both are counted together.
type Direction string

// The directions: from the caller, and to the caller.
const (
	In  Direction = "in"
	Out Direction = "out"
)

// Choices lists the directions.
func (Direction) Choices() []string { return []string{string(In), string(Out), "both"} }

// IsOnStreams reports whether the rule counts what passes within a gRPC call.
func (r *Rule) IsOnStreams() bool {
	return r.Policy.Unit == record.InMessages || r.Policy.Unit == record.InBytes
}

// ByScope returns the rules that are charged once for a request and those that are charged within a call, each in order.
func (rs Rules) ByScope() (requests, streams Rules) {
	ordered := rs.InOrder()
	streams = slices.DeleteFunc(slices.Clone(ordered), func(r *Rule) bool { return !r.IsOnStreams() })
	return slices.DeleteFunc(ordered, (*Rule).IsOnStreams), streams
}

// Stream applies limits to the messages of one call. Each direction may have a goroutine of its own.
type Stream struct {
	counting *Counting
	// opened has each rule's counter, and never changes.
	opened charges

	mu sync.Mutex // guards told
	// told has, for each rule, its first refusal or else its latest charge, with all the time that it has waited.
	told charges
}

// OpenStream settles which counters a call has. If it refuses, it has noted the verdicts. Otherwise Close does.
func (c *Counting) OpenStream(req *gate.Request, rules Rules) (*Stream, *gate.Refusal) {
	s, facts := &Stream{counting: c, opened: make(charges, len(rules))}, &expression.Facts{Request: req}
	for i, rule := range rules {
		s.opened[i].rule = rule
		c.prepare(&s.opened[i], facts)
	}
	if s.told = slices.Clone(s.opened); s.opened.anyRefused() {
		return nil, s.told.conclude(req, c.Now)
	}
	return s, nil
}

// Close notes the verdicts. It belongs on the request's goroutine.
func (s *Stream) Close(req *gate.Request) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.told.conclude(req, s.counting.Now)
}

// Admit returns once a message of that size may pass. A message is charged to all of the limits or to none.
func (s *Stream) Admit(ctx context.Context, way Direction, size int64) *gate.Refusal {
	var room [4]charge
	all := append(charges(room[:0]), s.opened...)
	defer s.keep(all)
	for i := range all {
		c := &all[i]
		if !c.open() || c.rule.Direction != way && (c.rule.Direction == In || c.rule.Direction == Out) {
			continue
		}
		if s.charge(ctx, c, size); c.refuses() {
			all.undo()
			return &gate.Refusal{Reason: c.reason, Rule: c.rule.Name, RetryAfter: c.grant.Wait}
		}
	}
	if refusal := all.awaitTurn(ctx); refusal != nil {
		return refusal
	}
	for i := range all {
		if c := &all[i]; c.grant.Undo != nil && c.rule.Policy.Unit == record.InBytes && !s.pace(ctx, c, size-c.Cost) {
			return &gate.Refusal{Reason: gate.Interruption(ctx), Rule: c.rule.Name}
		}
	}
	return nil
}

// charge looks the policy up again, since a stream may outlast an override.
func (s *Stream) charge(ctx context.Context, c *charge, size int64) {
	if c.Claim, c.overridden = s.counting.Claim(c.rule, c.subject); c.Policy == nil {
		return
	}
	cost := int64(1)
	if c.queueIfRoom(); c.Policy.Unit == record.InBytes {
		if cost = size; c.Policy.Wait > 0 && !c.shadow {
			// A message is paid for in pieces, so that what the last one leaves owing is well within the wait.
			cost = min(size, c.Policy.MaxCost(), max(1, int64(c.Policy.Refill()*float64(c.Policy.Wait)/4)))
		}
	}
	if c.setCost(cost, true); c.open() {
		grant := s.counting.StoreOf(c.rule).Take(ctx, c.Claim)
		c.accept(grant, grant.Undo == nil)
	}
}

// pace waits until the rest of a message that has been admitted is paid for. It returns false if ctx is done first.
func (s *Stream) pace(ctx context.Context, c *charge, rest int64) bool {
	const leastPause = 10 * time.Millisecond
	for piece := c.Claim; rest > 0; {
		piece.Cost = min(c.Cost, rest)
		grant := s.counting.StoreOf(c.rule).Take(ctx, piece)
		pause := max(grant.Wait, leastPause)
		if grant.Undo != nil {
			pause, rest = grant.Delay, rest-piece.Cost
		}
		select {
		case <-time.After(pause):
			c.grant.Delay += pause
		case <-ctx.Done():
			return false
		}
	}
	return true
}

func (s *Stream) keep(latest charges) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, c := range latest {
		if (c.judged || c.reason != "") && s.told[i].reason == "" {
			c.grant.Delay += s.told[i].grant.Delay
			s.told[i] = c
		}
	}
}
