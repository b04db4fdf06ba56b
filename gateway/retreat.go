package gateway

import (
	"strings"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// retreat gives the baseline a request that the weights sent to another release, and that never got there. The record
// keeps the assigned release, which is charged with the failure.
func (req *request) retreat(refusal *gate.Refusal) *gate.Refusal {
	s := req.route.service
	choice, allowed := s.splitter.Retreat(req.assigned)
	if !allowed || req.ended.Sent || !isReleasesOwn(refusal) {
		return refusal
	}
	req.Record.Fallback = &record.Fallback{Reason: refusal.Reason, Rule: refusal.Rule, Upstream: s.name, Release: choice.Release}
	return req.forward(s, choice)
}

// isReleasesOwn reports whether another release would be spared the cause of a request's not being sent.
func isReleasesOwn(refusal *gate.Refusal) bool {
	return refusal.Reason.Party() == record.Upstream || refusal.Reason == record.BreakerOpen && !strings.HasPrefix(refusal.Rule, record.RouteBreakerPrefix)
}
