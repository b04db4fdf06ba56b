package limits

import (
	"context"
	"time"

	"github.com/tidegate/tidegate/internal/selector"
)

// Store keeps counters: a [Table] in this process, or Redis.
type Store interface {
	// Take charges a claim if there is room. It waits for the store, and never for room.
	Take(ctx context.Context, claim Claim) Grant
	// Do is for Look, Force, Credit and Clear, with the claim's cost as their count. If the store is failing, Look and
	// Force go to the counter that Take would, and the others fail.
	Do(ctx context.Context, claim Claim, verb Verb) (Grant, error)
	// Correct adds to what any node has charged with a stamp, room or no room, or takes part of it back.
	Correct(claim Claim, by, stamp int64)
	// Recall returns how the claim is known to stand, without leaving the process. If sure, Take would refuse.
	Recall(claim Claim) (grant Grant, sure bool)
	// Adjusted tells every node's store of an operator's Credit or Clear. A store that the nodes share is also given
	// it once, by Do.
	Adjusted(claim Claim, verb Verb)
	// Revise makes the rules' idle counters last as long as their new policies need.
	Revise(rules Rules)
}

// Claim is one request's call on one counter.
type Claim struct {
	Key    selector.Key
	Policy *Policy
	Cost   int64
	// Within is how long the request may wait, in microseconds.
	Within int64
	// Exact rules out spending from a lease, and Reserves asks for a grant that can be corrected.
	Exact, Reserves bool
	OnFailure       OnStoreFailure
}

// Grant is a store's answer to a claim.
type Grant struct {
	Standing
	// Undo is set if the claim was charged, and takes the charge back. Call it at most once.
	Undo func()
	// Correct is set beside Undo for a claim that reserves, unless it holds places, and may be called instead. It adds
	// to the charge, room or no room, or takes part of it back. It never waits.
	Correct func(by int64)
	// Stamp is set beside Correct, unless the answer is Alone.
	Stamp int64
	// Delay is how long a request that was charged must wait for its turn.
	Delay time.Duration
	// Alone marks an answer that stands in for Redis's, and Unavailable a refusal for want of it.
	Alone, Unavailable bool
}
