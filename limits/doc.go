// Package limits defines rate limits and counts them in this process.
//
// A [Rule] is settings and belongs to a snapshot. Counts live in a [Table] under the rule's name, so editing
// a rule changes how a count is judged and never resets it.
package limits
