package gateway

import (
	"cmp"
	"context"
	"maps"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/fields"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/retry"
	"github.com/tidegate/tidegate/internal/upstream"
)

// longestWait is more than an attempt spends on the shedder's queue and a name's lookup. With more of the route's timeout
// left, those need no deadline.
const longestWait = 10 * time.Second

// attempt is one pass through the gates of a release and, if they admit it, the proxy.
type attempt struct {
	*passage
	holds   gate.Holds
	result  gate.Result
	use     *upstream.Use
	sending proxy.Call
	spanID  record.SpanID
	// cause adds to the result's reason, and unretried says why there was no retry when one was due.
	cause, unretried string
	// retrying is set when a reply is turned down in favour of another attempt.
	retrying bool
	// turn is nil unless the upstream has `llm`.
	turn *turn
}

func (a *attempt) run() *gate.Refusal {
	ctx := a.HTTP.Context()
	if a.left <= longestWait && (a.service.shedder != nil || a.release.pool.HasNames()) {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, a.left, gate.ErrTimeout)
		defer cancel()
	}
	a.Record.Phase = record.Admitting
	defer func() {
		a.holds.Done(a.result)
		// The limits are refunded only if no attempt sent anything.
		sent := a.ended.Sent || a.result.Sent
		a.ended = a.result
		a.ended.Sent = sent
	}()
	arrived := a.gateway.Now()
	if refusal := a.holds.Admit(ctx, a.gates, &a.Request); refusal != nil {
		return a.refused(refusal)
	}
	want := a.want
	if a.errand != nil {
		var refusal *gate.Refusal
		if want, refusal = a.takeTurn(ctx); refusal != nil {
			return a.refused(refusal)
		}
		defer a.turn.end()
	}
	if a.Trial != nil && !a.release.pool.AllDown() {
		return nil
	}
	a.Record.Phase = record.Connecting
	if a.Trial == nil && (a.errand == nil || a.turn != nil) {
		a.use = a.release.pool.Pick(ctx, want)
	}
	if a.use == nil {
		switch {
		case a.HTTP.Context().Err() != nil:
			return a.refused(a.interrupted())
		case ctx.Err() != nil:
			return a.outOfTime()
		}
		return a.refused(&gate.Refusal{Reason: record.NoEndpoint, Rule: a.service.name})
	}
	defer func() { a.use.End(a.result, a.cause) }()
	now := a.gateway.Now()
	if a.left -= now.Sub(arrived); a.left <= 0 {
		return a.outOfTime()
	}
	if len(a.want.Tried) == 0 {
		a.service.budget.Earn(now)
	}
	a.want.Tried = append(a.want.Tried, a.use.Dial)
	a.send(now)

	if refusal := a.messages.refused(); refusal != nil && refusal.Reason == a.result.Reason {
		return refusal
	}
	switch reason := a.result.Reason; reason {
	case "":
		return nil
	case record.UpstreamUnreachable, record.UpstreamBroke, record.UpstreamFailed, record.GRPCFailed:
		return &gate.Refusal{Reason: reason, Rule: a.service.name}
	case record.ProviderThrottled, record.ProviderKeyRefused:
		return &gate.Refusal{Reason: reason, Rule: a.service.name, RetryAfter: a.errand.reading.RetryAfter}
	case record.TooManyConnections:
		return &gate.Refusal{Reason: reason, Rule: "connections"}
	default:
		return &gate.Refusal{Reason: reason, Rule: a.route.name}
	}
}

func (a *attempt) refused(refusal *gate.Refusal) *gate.Refusal {
	a.result = refused(refusal)
	return refusal
}

// outOfTime ends an attempt whose time went on a queue or on DNS. To send now would start work for nobody, and blame the address.
func (a *attempt) outOfTime() *gate.Refusal {
	a.result = gate.Result{EndedBy: record.Gateway, Reason: record.UpstreamTimeout}
	return &gate.Refusal{Reason: record.UpstreamTimeout, Rule: a.route.name}
}

// pathAt returns the path to send to an upstream.
func (req *request) pathAt(s *service) string {
	if s.provider != nil {
		return req.call.wordings[s].path
	}
	return cmp.Or(req.upstreamPath, "/")
}

// timeout cuts a try short only if another could follow it.
func (a *attempt) timeout() time.Duration {
	repeatable := a.call.metered() || retry.Idempotent(a.HTTP.Method) && (a.HTTP.ContentLength == 0 || a.body != nil)
	if own := a.route.Retries.TryTimeout(); own > 0 && repeatable && len(a.want.Tried) <= a.route.Retries.Most(false) {
		return min(own, a.left)
	}
	return a.left
}

func (a *attempt) send(start time.Time) {
	r, rec := a.route, a.Record
	call := &a.sending
	*call = proxy.Call{
		Target: a.use.Target, TLS: a.service.tls, GRPC: problem.IsGRPC(a.HTTP),
		Path: a.pathAt(a.service), Query: a.target.query, Host: r.Rewrite.HostFor(a.HTTP.Host, a.use.Endpoint),
		Timeout: a.timeout(), IdleTimeout: r.IdleTimeout.Or(defaultIdleTimeout), MaxBody: int64(r.MaxBody), Hooks: a,
		Direct: a.snapshot.fastPaths.ForUpstreams(),
	}
	if a.errand != nil {
		a.address(call)
	}
	writer := a.writer
	r.ReplyHeaders.Suppress(writer.Header())
	if r.Compress {
		compressor := edit.Compress(writer, a.HTTP)
		writer = compressor
		defer func() { compressor.Finish(a.result.Reason == "") }()
	}
	// If the proxy panics, the request may well have been sent, so it must not be refunded.
	a.result = gate.Result{Sent: true, EndedBy: record.Gateway, Reason: record.InternalError}
	a.body.Rewind(a.HTTP)
	outcome := a.gateway.Forwarder.Forward(writer, a.HTTP, call)
	if refusal := a.messages.refused(); refusal != nil && outcome.Reason != "" {
		outcome.Reason, outcome.EndedBy, outcome.Cause = refusal.Reason, record.Gateway, ""
	}

	a.result, a.cause, a.replying, a.lingers = outcome.Result, outcome.Cause, outcome.Replied, a.lingers || outcome.Lingers
	if a.errand != nil {
		a.concludeTurn()
	}
	if !outcome.Replied && outcome.Reason != record.UpstreamFailed {
		a.retrying, a.unretried = a.retries(a.result)
	}
	a.result.Retried, a.left = a.retrying && outcome.EndedBy == record.Upstream, a.left-outcome.Latency
	var code int
	if call.GRPC && outcome.Replied {
		code, _ = problem.StatusOfCall(a.writer.Header())
		if a.result.Status = record.LikeHTTP(code, a.result.Status); outcome.Reason == record.UpstreamBroke {
			a.result.Status = http.StatusBadGateway
		}
	}
	rec.Phase, rec.By, rec.Usage = outcome.Phase(), outcome.EndedBy, outcome.Usage
	rec.Attempts = append(rec.Attempts, record.Attempt{
		Start: start, Duration: record.Millis(a.gateway.Now().Sub(start)), SpanID: a.spanID,
		Release: a.release.name, Endpoint: a.use.String(), Path: loggable(call.Path), Fallback: rec.Fallback != nil,
		Sent: outcome.Sent, Status: outcome.Status, GRPCStatus: code, Latency: record.Millis(outcome.Latency), Opening: record.Millis(outcome.Opening),
		Reason: a.result.Reason, Cause: outcome.Cause, Unretried: a.unretried,
	})
	if a.errand != nil {
		a.describeTurn(&rec.Attempts[len(rec.Attempts)-1])
	}
}

// EditRequest implements proxy.Hooks.
func (a *attempt) EditRequest(header http.Header) {
	a.caller.forward(a.HTTP, header)
	a.snapshot.directory.RemoveKeys(header, a.snapshot.keyHeaders)
	if a.Record.Consumer == "" {
		fields.Set(header, problem.RequestIDHeader, a.Record.RequestID)
	} else {
		fields.Set(header, problem.RequestIDHeader, a.Record.RequestID, consumerHeader, a.Record.Consumer)
	}
	// The caller may have named them in Connection, to have them dropped.
	maps.Copy(header, a.Granted.Clone())
	a.choice.Announce(header)
	a.route.Rewrite.Announce(a.route.pattern, header)
	a.spanID = a.gateway.Reporter.Propagate(a.Record.Trace, header)
	if a.errand != nil {
		a.authorize(header)
	}
	a.route.RequestHeaders.Apply(header)
}

// EditTrailers implements proxy.Hooks. Some servers merge trailers into the headers.
func (a *attempt) EditTrailers(trailer http.Header) {
	dropClaims(trailer, false)
	a.snapshot.directory.RemoveKeys(trailer, a.snapshot.keyHeaders)
	a.route.RequestHeaders.Withhold(trailer)
	a.route.policy.Withhold(trailer)
}

// Declines implements proxy.Hooks.
func (a *attempt) Declines(result gate.Result) bool {
	if a.retrying, a.unretried = a.retries(result); a.retrying {
		return true
	}
	if reason := a.errand.refusedFor(); reason != "" {
		// What a provider says of a bad key may quote it.
		return reason == record.ProviderKeyRefused || a.fallbackFor(reason, true) != nil
	}
	return result.Failed() && a.fallbackFor(record.UpstreamFailed, true) != nil
}

// EditReply implements proxy.Hooks.
func (a *attempt) EditReply(result gate.Result, header http.Header) {
	a.replying, a.Record.Status = true, result.Status
	if problem.IsGRPC(a.HTTP) && result.Status == http.StatusOK {
		code, given := problem.StatusOfCall(header)
		result.Status, result.Provisional = record.LikeHTTP(code, result.Status), !given
	}
	result.Provisional = result.Provisional || a.turn.metering() && a.Record.LLM.Stream
	a.holds.Headers(result)
	a.requestHolds.Headers(result)
	if a.errand != nil {
		a.beginReply(result)
	}
	if a.service == a.route.service {
		a.Record.Conversions = a.service.splitter.Reached(&a.Request, result.Status, header)
	}
	if a.release.tagged {
		fields.Set(header, canary.TagHeader, a.release.name)
	}
	a.route.Rewrite.CorrectLocation(header, a.route.pattern, edit.Origin{Scheme: a.caller.scheme, Host: a.HTTP.Host}, a.use.Target)
	a.decorate(header)
	if a.choice.Cookie != nil {
		header.Add("Set-Cookie", a.choice.Cookie.String())
	}
}
