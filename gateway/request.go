package gateway

import (
	"net/http"
	"runtime/debug"
	"strings"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/routes"
)

// request is one request on its way through the gateway.
type request struct {
	gate.Request
	gateway  *Gateway
	snapshot *snapshot
	writer   http.ResponseWriter
	caller   caller
	target   target

	// path, route and choice are set as the request gets that far.
	path   routes.Path
	route  *route
	choice canary.Choice
	// replying is set once the upstream's reply is being passed on. After that an error cannot be written.
	replying bool
}

// serve takes a request through its whole life. However that goes, its holds end and it is reported once.
func (g *Gateway) serve(w http.ResponseWriter, r *http.Request) {
	g.inFlight.Add(1)
	defer g.inFlight.Add(-1)
	req := g.begin(w, r)
	if refusal := req.runGuarded(); refusal != nil {
		req.refuse(refusal)
	}
	rec := req.Record
	rec.Duration = record.Millis(g.Now().Sub(rec.Start))
	g.Reporter.Report(rec)
	if rec.Reason != "" && (req.replying || rec.Reason == record.ClientLeft) {
		// Returning would end the reply as if it were whole, or send an empty 200.
		panic(http.ErrAbortHandler)
	}
}

func (g *Gateway) begin(w http.ResponseWriter, r *http.Request) *request {
	snap := g.current.Load()
	req := &request{gateway: g, snapshot: snap, writer: w, caller: identify(r, snap.trusted), target: splitTarget(r.RequestURI)}
	req.HTTP = r
	req.Record = &record.Record{
		Start: g.Now(), RequestID: problem.RequestID(r.Header), Revision: snap.revision,
		Client: req.caller.address, Protocol: r.Proto, Scheme: req.caller.scheme,
		Method: loggable(r.Method), Host: loggable(routes.CanonicalHost(r.Host)), Path: loggable(req.target.path),
		Trace: g.Reporter.Begin(r.Header),
	}
	return req
}

// runGuarded turns a panic into an ending. The holds have ended by the time it is recovered.
func (req *request) runGuarded() (refusal *gate.Refusal) {
	defer func() {
		if cause := recover(); cause != nil {
			req.gateway.Log.Error("panic", "request_id", req.Record.RequestID, "cause", cause, "stack", string(debug.Stack()))
			refusal = &gate.Refusal{Reason: record.InternalError}
		}
	}()
	return req.run()
}

// run returns nil if the upstream's reply passed whole.
func (req *request) run() *gate.Refusal {
	req.Record.Phase = record.Routing
	if refusal := req.match(); refusal != nil {
		return refusal
	}
	req.choice = req.route.service.splitter.Assign(&req.Request)
	req.Record.Assignment = req.choice.Assignment

	req.Record.Phase = record.Admitting
	var holds gate.Holds
	var result gate.Result
	defer func() { holds.Done(result) }()
	if refusal := holds.Admit(req.HTTP.Context(), req.route.gates, &req.Request); refusal != nil {
		result = refused(refusal)
		return refusal
	}
	return req.forward(&holds, &result)
}

func (req *request) match() *gate.Refusal {
	switch {
	case strings.Contains(req.HTTP.RequestURI, " "):
		return &gate.Refusal{Reason: record.BadRequest}
	case !strings.HasPrefix(req.target.path, "/") || req.HTTP.Method == http.MethodConnect:
		return &gate.Refusal{Reason: record.NoRoute}
	}
	req.path = routes.ParsePath(req.target.path)
	found := req.snapshot.table.Find(&routes.Request{
		Method: req.HTTP.Method, Host: routes.CanonicalHost(req.HTTP.Host), Path: req.path, Header: req.HTTP.Header,
	})
	if found == nil {
		return &gate.Refusal{Reason: record.NoRoute}
	}
	req.route = req.snapshot.routes[found.Name]
	req.Path, req.Params = req.path.String(), req.route.pattern.Bind(req.path)
	req.Record.Route, req.Record.Pattern, req.Record.Upstream = req.route.name, req.route.pattern.String(), req.route.service.name
	return nil
}

func refused(refusal *gate.Refusal) gate.Result {
	return gate.Result{EndedBy: refusal.Reason.Party(), Reason: refusal.Reason}
}

// refuse records why the request ends, and tells the caller if that is still possible.
func (req *request) refuse(refusal *gate.Refusal) {
	rec := req.Record
	rec.By, rec.Reason, rec.Rule = refusal.Reason.Party(), refusal.Reason, refusal.Rule
	if req.replying {
		return
	}
	rec.Status = record.Reasons[refusal.Reason].Status
	if refusal.Reason == record.ClientLeft {
		return
	}
	if req.HTTP.ContentLength != 0 && !req.sent() {
		// The server reads the rest of a small body before it replies. A slow caller must not hold that up.
		_ = http.NewResponseController(req.writer).SetReadDeadline(time.Now().Add(proxy.Linger))
	}
	rec.BytesOut = int64(problem.Write(req.writer, *refusal, rec.RequestID))
}

func (req *request) sent() bool {
	attempts := req.Record.Attempts
	return len(attempts) > 0 && attempts[len(attempts)-1].Sent
}
