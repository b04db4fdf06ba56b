package gateway

import (
	"cmp"
	"net/http"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/upstream"
)

// maxAttempts allows one retry, at the next endpoint, of a request that could not connect.
const maxAttempts = 2

// forward makes the request's attempts, keeping result up to date for the holds of the request.
func (req *request) forward(holds *gate.Holds, result *gate.Result) *gate.Refusal {
	release := req.route.service.releases[req.choice.Release]
	var turn upstream.Turn
	for n := 0; ; n++ {
		a := &attempt{request: req, release: release, requestHolds: holds, result: result}
		refusal := a.run(func() upstream.Endpoint {
			if n == 0 {
				turn = release.rotation.Next()
			}
			return turn.Pick(release.endpoints, n)
		})
		if refusal == nil || refusal.Reason != record.UpstreamUnreachable || n+1 == min(maxAttempts, len(release.endpoints)) {
			return refusal
		}
	}
}

// attempt is one pass through the gates of a release and, if they admit it, the proxy.
type attempt struct {
	*request
	release      *release
	requestHolds *gate.Holds
	holds        gate.Holds
	result       *gate.Result
	spanID       record.SpanID
}

func (a *attempt) run(pick func() upstream.Endpoint) *gate.Refusal {
	rec := a.Record
	rec.Phase, *a.result = record.Admitting, gate.Result{}
	defer func() { a.holds.Done(*a.result) }()
	if refusal := a.holds.Admit(a.HTTP.Context(), a.release.gates, &a.Request); refusal != nil {
		*a.result = refused(refusal)
		return refusal
	}

	call := &proxy.Call{
		Endpoint: pick(), Path: a.target.path, Query: a.target.query,
		Timeout: a.route.timeout, IdleTimeout: a.route.idleTimeout, Hooks: a,
	}
	call.Host = cmp.Or(a.HTTP.Host, call.Endpoint.Address)
	if a.route.stripPrefix {
		call.Path = a.route.pattern.Strip(a.path)
	}
	// If the proxy panics, the request may well have been sent, so it must not be refunded.
	rec.Phase, *a.result = record.Connecting, gate.Result{Sent: true, EndedBy: record.Gateway, Reason: record.InternalError}
	start := a.gateway.Now()
	outcome := a.gateway.Forwarder.Forward(a.writer, a.HTTP, call)

	*a.result, a.replying = outcome.Result, outcome.Replied
	rec.Phase, rec.By, rec.Usage = outcome.Phase(), outcome.EndedBy, outcome.Usage
	rec.Attempts = append(rec.Attempts, record.Attempt{
		Start: start, Duration: record.Millis(a.gateway.Now().Sub(start)), SpanID: a.spanID,
		Release: a.release.name, Endpoint: call.Endpoint.String(), Path: loggable(call.Path),
		Sent: outcome.Sent, Status: outcome.Status, Latency: record.Millis(outcome.Latency),
		Reason: outcome.Reason, Cause: outcome.Cause,
	})
	switch {
	case outcome.Reason == "":
		return nil
	case outcome.EndedBy == record.Upstream && outcome.Reason != record.UpstreamTimeout:
		return &gate.Refusal{Reason: outcome.Reason, Rule: a.route.service.name}
	}
	return &gate.Refusal{Reason: outcome.Reason, Rule: a.route.name}
}

// EditRequest implements proxy.Hooks.
func (a *attempt) EditRequest(header http.Header) {
	a.caller.forward(a.HTTP, header)
	header.Set(problem.RequestIDHeader, a.Record.RequestID)
	if a.choice.Tag != "" {
		header.Set(canary.TagHeader, a.choice.Tag)
	}
	a.spanID = a.gateway.Reporter.Propagate(a.Record.Trace, header)
}

// EditTrailers implements proxy.Hooks. Some servers merge trailers into the headers.
func (a *attempt) EditTrailers(trailer http.Header) { dropClaims(trailer, false) }

// EditReply implements proxy.Hooks.
func (a *attempt) EditReply(result gate.Result, header http.Header) {
	a.replying, a.Record.Status = true, result.Status
	a.holds.Headers(result)
	a.requestHolds.Headers(result)
	header.Set(problem.RequestIDHeader, a.Record.RequestID)
	if a.release.tagged {
		header.Set(canary.TagHeader, a.release.name)
	}
	if a.choice.Cookie != nil {
		header.Add("Set-Cookie", a.choice.Cookie.String())
	}
}
