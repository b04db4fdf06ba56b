package gateway

import (
	"cmp"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/upstream"
)

const (
	defaultTimeout     = time.Minute
	defaultIdleTimeout = 10 * time.Minute
)

// forward makes the request's attempts, keeping result up to date for the holds of the request.
func (req *request) forward(holds *gate.Holds, result *gate.Result) *gate.Refusal {
	first := attempt{request: req, release: req.route.service.releases[req.choice.Release], requestHolds: holds, result: result, turn: &upstream.Turn{}}
	for n := 0; ; n++ {
		a := first
		if refusal := a.run(n); !result.Retried {
			return refusal
		}
	}
}

// attempt is one pass through the gates of a release and, if they admit it, the proxy.
type attempt struct {
	*request
	release      *release
	requestHolds *gate.Holds
	result       *gate.Result
	// turn is taken by the first attempt that is admitted, and shared by the rest.
	turn *upstream.Turn

	holds  gate.Holds
	server upstream.Target
	spanID record.SpanID
}

// run makes the attempt of that number, counted from 0.
func (a *attempt) run(n int) *gate.Refusal {
	ctx := a.HTTP.Context()
	a.Record.Phase, *a.result = record.Admitting, gate.Result{}
	defer func() { a.holds.Done(*a.result) }()
	if refusal := a.holds.Admit(ctx, a.release.gates, &a.Request); refusal != nil {
		*a.result = refused(refusal)
		return refusal
	}
	if a.Trial != nil {
		return nil
	}
	if a.Record.Phase = record.Connecting; n == 0 {
		*a.turn = a.release.pool.Next(ctx)
	}
	if a.turn.Tries == 0 {
		refusal := &gate.Refusal{Reason: record.NoEndpoint, Rule: a.route.Upstream}
		if ctx.Err() != nil {
			refusal = &gate.Refusal{Reason: gate.Interruption(ctx), Rule: a.route.name}
		}
		*a.result = refused(refusal)
		return refusal
	}
	a.server = a.turn.Pick(n)
	a.send()

	switch reason := a.result.Reason; reason {
	case "":
		return nil
	case record.UpstreamUnreachable:
		a.release.pool.Unreachable(a.server)
		a.result.Retried = n+1 < a.turn.Tries
		fallthrough
	case record.UpstreamBroke, record.GRPCFailed:
		return &gate.Refusal{Reason: reason, Rule: a.route.Upstream}
	case record.TooManyConnections:
		return &gate.Refusal{Reason: reason, Rule: "connections"}
	default:
		return &gate.Refusal{Reason: reason, Rule: a.route.name}
	}
}

func (a *attempt) send() {
	r, rec := a.route, a.Record
	call := &proxy.Call{
		Target: a.server, TLS: r.service.tls, GRPC: problem.IsGRPC(a.HTTP),
		Path: cmp.Or(a.upstreamPath, "/"), Query: a.target.query, Host: r.Rewrite.HostFor(a.HTTP.Host, a.server.Endpoint),
		Timeout: r.Timeout.Or(defaultTimeout), IdleTimeout: r.IdleTimeout.Or(defaultIdleTimeout), MaxBody: int64(r.MaxBody), Hooks: a,
	}
	writer := a.writer
	r.ReplyHeaders.Suppress(writer.Header())
	if r.Compress {
		compressor := edit.Compress(writer, a.HTTP)
		writer = compressor
		defer func() { compressor.Finish(a.result.Reason == "") }()
	}
	// If the proxy panics, the request may well have been sent, so it must not be refunded.
	*a.result = gate.Result{Sent: true, EndedBy: record.Gateway, Reason: record.InternalError}
	start := a.gateway.Now()
	outcome := a.gateway.Forwarder.Forward(writer, a.HTTP, call)

	*a.result, a.replying = outcome.Result, outcome.Replied
	rec.Phase, rec.By, rec.Usage = outcome.Phase(), outcome.EndedBy, outcome.Usage
	rec.Attempts = append(rec.Attempts, record.Attempt{
		Start: start, Duration: record.Millis(a.gateway.Now().Sub(start)), SpanID: a.spanID,
		Release: a.release.name, Endpoint: a.server.String(), Path: loggable(call.Path),
		Sent: outcome.Sent, Status: outcome.Status, Latency: record.Millis(outcome.Latency),
		Reason: outcome.Reason, Cause: outcome.Cause,
	})
}

// EditRequest implements proxy.Hooks.
func (a *attempt) EditRequest(header http.Header) {
	a.caller.forward(a.HTTP, header)
	a.snapshot.directory.RemoveKeys(header, a.snapshot.keyHeaders)
	header.Set(problem.RequestIDHeader, a.Record.RequestID)
	if a.Record.Consumer != "" {
		header.Set(consumerHeader, a.Record.Consumer)
	}
	if a.choice.Tag != "" {
		header.Set(canary.TagHeader, a.choice.Tag)
	}
	a.route.Rewrite.Announce(a.route.pattern, header)
	a.spanID = a.gateway.Reporter.Propagate(a.Record.Trace, header)
	a.route.RequestHeaders.Apply(header)
}

// EditTrailers implements proxy.Hooks. Some servers merge trailers into the headers.
func (a *attempt) EditTrailers(trailer http.Header) {
	dropClaims(trailer, false)
	a.snapshot.directory.RemoveKeys(trailer, a.snapshot.keyHeaders)
	a.route.RequestHeaders.Withhold(trailer)
}

// EditReply implements proxy.Hooks.
func (a *attempt) EditReply(result gate.Result, header http.Header) {
	a.replying, a.Record.Status = true, result.Status
	a.holds.Headers(result)
	a.requestHolds.Headers(result)
	if a.release.tagged {
		header.Set(canary.TagHeader, a.release.name)
	}
	a.route.Rewrite.CorrectLocation(header, a.route.pattern, edit.Origin{Scheme: a.caller.scheme, Host: a.HTTP.Host}, a.server)
	a.decorate(header)
	if a.choice.Cookie != nil {
		header.Add("Set-Cookie", a.choice.Cookie.String())
	}
}
