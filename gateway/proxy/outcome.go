package proxy

import (
	"errors"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/sockets"
)

func (x *exchange) outcome() Outcome {
	reason, cause := x.blame()
	if x.status == 0 && reason.Party() != record.Upstream && x.upload.endedWaiting() {
		// The wait was for the caller, who could otherwise make any upstream look slow.
		x.latency = 0
	}
	if x.upload != nil {
		// The latency began anew as the upload moved.
		x.opening = 0
	}
	return Outcome{
		Result: gate.Result{
			Status: x.status, Latency: x.latency, Sent: x.sent || reason == record.GRPCFailed, EndedBy: reason.Party(), Reason: reason,
			Usage: record.Usage{BytesIn: x.upload.bytes() + x.errand.bytesIn(x.sent) + x.reply.tunnelled.Load(), BytesOut: x.reply.written.Load()},
		},
		Replied: x.reply.replied.Load(),
		Opening: min(x.opening, x.latency),
		Cause:   cause,
		Lingers: x.errand == nil,
	}
}

// blame is the one place that sorts failures. The caller's own are ruled out first, since only the
// upstream's may count against its breaker.
func (x *exchange) blame() (record.Reason, string) {
	stalled, callersFault := x.watchdog.verdict()
	replied := x.reply.replied.Load()
	stopping := x.stopping()
	tunnelCut := (stalled || stopping) && x.reply.hijacked
	shortage, short := errors.AsType[shortageError](x.failure)
	switch {
	case x.failure == nil && !x.cut && !tunnelCut:
		return "", ""
	case stopping:
		return record.ShuttingDown, ""
	case errors.Is(x.failure, errDeclined):
		return record.UpstreamFailed, ""
	case x.upload.overLimit():
		return record.BodyTooLarge, ""
	case headersTooLarge(x.failure):
		return record.HeadersTooLarge, "over the upstream's limit"
	case x.guessedHTTP2 && x.ungreeted != nil && !x.callerGone:
		return record.GRPCFailed, "endpoint does not speak HTTP/2"
	case stalled && callersFault && replied:
		return record.ClientLeft, "the caller stopped reading"
	case stalled && callersFault:
		return record.BodyStalled, ""
	case stalled && replied:
		return record.UpstreamTimeout, "idle for too long"
	case stalled:
		return record.UpstreamTimeout, "no headers in time"
	case x.callerGone || x.reply.failed.Load() || x.failure != nil && replied:
		return record.ClientLeft, ""
	case short:
		return record.TooManyConnections, string(shortage)
	case x.upload.failed():
		return record.BadRequest, "malformed body"
	case x.sent && x.outOfTime():
		return record.ClientLeft, "the call's deadline passed"
	case x.upload.outwaitedUpstream() && !replied && x.call.GRPC:
		return record.GRPCFailed, "the upstream dropped a quiet call"
	case x.upload.outwaitedUpstream() && !replied:
		return record.BodyStalled, "the upstream stopped waiting"
	case !x.dialing:
		return record.BadRequest, "cannot be forwarded"
	case errors.Is(x.ungreeted, errNotHTTP2):
		return record.UpstreamUnreachable, "endpoint does not speak HTTP/2"
	case !x.sent:
		return record.UpstreamUnreachable, sockets.Describe(x.failure, "connection failed")
	case x.cut:
		return record.UpstreamBroke, "body cut short"
	}
	return record.UpstreamBroke, sockets.Describe(x.failure, "closed or invalid reply")
}
