// Package attribution credits conversions to the release and the groups that each user first had, and compares them.
//
//	records → tally ─┐
//	                 ├→ one ordered stream → ledger, on every node → results
//	conversions ─────┘                         ↕ checkpoints
//
// The ledger is a pure function of the stream: it reads no clock and no settings. So every node has the same results,
// and gets them back after a restart from the latest checkpoint and the events that follow it.
package attribution
