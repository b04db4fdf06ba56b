// Package limits defines limits, applies them to requests, and counts them in this process.
//
// A [Rule] is settings and belongs to a snapshot. For each request it gives a [Claim] on one counter, under the
// [Policy] that holds for that caller. Counts live in a [Store] under the rule's name, so editing a rule changes how a
// count is judged and never resets it.
package limits
