package gateway

import (
	"net/http"
	"runtime/debug"
	"sync"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/retry"
	"github.com/tidegate/tidegate/routes"
)

// request is one request on its way through the gateway.
type request struct {
	gate.Request
	gateway  *Gateway
	snapshot *snapshot
	listener *listener
	writer   http.ResponseWriter
	caller   caller
	target   target
	// host is the canonical one, as routes compare it.
	host string

	// These are set as the request gets that far.
	path         routes.Path
	route        *route
	preflight    bool
	upstreamPath string
	assigned     canary.Choice
	// requestHolds are told how the request ended.
	requestHolds gate.Holds
	ended        gate.Result
	// body is nil unless it is being kept for a retry.
	body *retry.Body
	// call is nil unless the route, or the search for it, has to do with a language model.
	call *modelCall
	// messages is nil unless limits count within the call.
	messages *messageMeter
	// drawn is nil unless a mirror has drawn the request.
	drawn *drawnForMirror
	// fellBack is set once one of the route's fallbacks has taken over.
	fellBack bool
	// replying is set once a reply is being sent. After that an error cannot be written.
	replying bool
	// lingers is set if another goroutine may still look at the request once it has been served.
	lingers bool
	room    room
}

// room is what every request needs, kept with it so as to be used again.
type room struct {
	segments routes.Room
	query    routes.Request
	// These are the first of their kind.
	passage passage
	attempt attempt
	tried   [1]string
}

var requests = sync.Pool{New: func() any { return new(request) }}

// recordWithAttempt makes one allocation of the two.
type recordWithAttempt struct {
	record.Record
	first [1]record.Attempt
}

// serve takes a request through its whole life. However that goes, its holds end and it is reported once.
func (g *Gateway) serve(snap *snapshot, l *listener, w http.ResponseWriter, r *http.Request) {
	g.inFlight.Add(1)
	defer g.inFlight.Add(-1)
	req := g.begin(snap, w, r)
	if req.listener = l; len(snap.trusted) == 0 {
		g.unknownProxies.observe(req.caller.peer, r.Header, g.Reporter)
	}
	var wait time.Duration
	if refusal := req.runGuarded(); refusal != nil {
		req.refuse(refusal)
		wait = refusal.RetryAfter
	}
	rec, replying := req.report(), req.replying
	if !req.lingers {
		*req = request{}
		requests.Put(req)
	}
	if rec.Reason != "" && (replying || rec.Reason == record.ClientLeft) {
		if problem.IsGRPC(r) {
			problem.EndCall(w, gate.Refusal{Reason: rec.Reason, Rule: rec.Rule, RetryAfter: wait}, replying)
			return
		}
		// Returning would end the reply as if it were whole, or send an empty 200.
		panic(http.ErrAbortHandler)
	}
}

func (g *Gateway) begin(snap *snapshot, w http.ResponseWriter, r *http.Request) *request {
	req, rec := requests.Get().(*request), new(recordWithAttempt)
	req.gateway, req.snapshot, req.writer, req.caller, req.target = g, snap, w, identify(r, snap.trusted), splitTarget(r.RequestURI)
	req.HTTP, req.host, req.Record = r, origin.CanonicalHost(r.Host), &rec.Record
	rec.Start, rec.RequestID, rec.Revision, rec.Trace = g.Now(), problem.RequestID(r.Header), snap.revision, g.Reporter.Begin(r.Header)
	rec.Client, rec.Protocol, rec.Scheme = req.caller.address, r.Proto, req.caller.scheme
	rec.Method, rec.Host, rec.Path = loggable(r.Method), loggable(req.host), loggable(req.target.path)
	rec.Phase, rec.Attempts = record.Routing, rec.first[:0]
	return req
}

func (req *request) report() *record.Record {
	req.Record.Duration = record.Millis(req.gateway.Now().Sub(req.Record.Start))
	if req.Record.Split != nil && req.route.service.witness != nil {
		req.route.service.witness.Add(req.Record)
	}
	if req.drawn != nil {
		req.lingers = true
		req.mirror()
	}
	req.gateway.Reporter.Report(req.Record)
	return req.Record
}

// runGuarded turns a panic into an ending. The holds have ended by the time it is recovered.
func (req *request) runGuarded() (refusal *gate.Refusal) {
	defer func() {
		if cause := recover(); cause != nil {
			req.gateway.Log.Error("panic", "request_id", req.Record.RequestID, "cause", cause, "stack", string(debug.Stack()))
			refusal, req.lingers = &gate.Refusal{Reason: record.InternalError}, true
		}
		req.call.letGo()
		req.messages.close(&req.Request)
	}()
	return req.run()
}

// run returns nil if the caller got a whole reply, from the upstream or from the route itself.
func (req *request) run() *gate.Refusal {
	if refusal := req.checkCaps(); refusal != nil {
		return refusal
	}
	if req.snapshot.waiting {
		return &gate.Refusal{Reason: record.NoSettings}
	}
	if req.listener.redirects && req.caller.scheme != "https" {
		return req.redirectToHTTPS()
	}
	if refusal := req.match(); refusal != nil {
		return refusal
	}
	if req.preflight {
		req.answer(req.route.cors.Preflight(req.HTTP), req.route.name)
		return nil
	}

	req.Record.Phase, req.Record.Verdicts = record.Admitting, make([]record.Verdict, 0, req.route.verdicts)
	defer func() { req.endHolds(req.ended) }()
	if refusal := req.letIn(); refusal != nil {
		req.ended = refused(refusal)
		return refusal
	}
	// Only a caller who has been let in gets a fallback.
	if refusal := req.requestHolds.Admit(req.HTTP.Context(), req.route.gates, &req.Request); refusal != nil {
		req.ended = refused(refusal)
		return req.fallBack(refusal)
	}
	if s := req.route.service; s != nil {
		if refusal := req.meterMessages(); refusal != nil {
			req.ended = refused(refusal)
			return refusal
		}
		req.drawForMirror()
		refusal := req.forward(s, req.assigned)
		if refusal != nil {
			refusal = req.retreat(refusal)
		}
		if refusal != nil {
			return req.fallBack(refusal)
		}
		return nil
	}
	answer := req.ownAnswer()
	// The route's own answer is what the limits were there to count, so it is not refunded.
	req.ended = gate.Result{Status: answer.Status, Sent: true, EndedBy: record.Gateway}
	req.answer(answer, req.route.name)
	return nil
}

// endHolds does nothing the second time.
func (req *request) endHolds(result gate.Result) {
	result.LLM = req.Record.LLM
	req.requestHolds.Done(result)
}

// letIn identifies the caller, and assigns a release to one whom the route takes.
func (req *request) letIn() *gate.Refusal {
	r := req.route
	if refusal := req.requestHolds.Admit(req.HTTP.Context(), r.guards, &req.Request); refusal != nil {
		return refusal
	}
	if r.MaxBody > 0 && req.HTTP.ContentLength > int64(r.MaxBody) {
		return &gate.Refusal{Reason: record.BodyTooLarge, Rule: r.name}
	}
	if refusal := req.prepareCall(); refusal != nil {
		return refusal
	}
	if r.service != nil {
		req.assigned = r.service.splitter.Assign(&req.Request)
		req.Record.Assignment = req.assigned.Assignment
	}
	return nil
}

func refused(refusal *gate.Refusal) gate.Result {
	return gate.Result{EndedBy: refusal.Reason.Party(), Reason: refusal.Reason}
}
