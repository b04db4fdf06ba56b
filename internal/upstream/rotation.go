package upstream

import "sync/atomic"

// Rotation lets endpoints take turns. It outlives the list that it is used on, so a reload does not send
// everyone back to the first endpoint.
type Rotation struct{ turns atomic.Uint64 }

// Turn is one request's place in a rotation.
type Turn uint64

// Next returns the next request's turn.
func (r *Rotation) Next() Turn { return Turn(r.turns.Add(1) - 1) }

// Pick returns the endpoint for a request's attempt, counted from 0. A retry moves on from the request's own
// turn and does not take another, or a dead endpoint would be first in line for every request.
func (t Turn) Pick(endpoints []Endpoint, attempt int) Endpoint {
	return endpoints[(uint64(t)+uint64(attempt))%uint64(len(endpoints))]
}
