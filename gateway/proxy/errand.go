package proxy

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/gateway/proxy/direct"
	"github.com/tidegate/tidegate/internal/fields"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/upstream"
)

// errand is a request on the fast path. A shortcut takes it as far as all goes the usual way, and an exchange from there.
type errand struct {
	// wire is the whole request, which ends in a body of that size.
	wire  []byte
	size  int64
	began time.Time
	// conn is the one on which the shortcut has sent it, or nil.
	conn *direct.Conn
	// These are kept only to be used again.
	header http.Header
	reply  http.Response
	body   gate.Arrived
}

var errands = sync.Pool{New: func() any { return &errand{header: http.Header{}} }}

// suitsDirect reports whether a request is plain HTTP/1.1 to the upstream, and has nothing that may overlap the reply.
func suitsDirect(r *http.Request, call *Call) bool {
	_, arrived := r.Body.(*gate.Arrived)
	return call.Direct && call.Target.Protocol == upstream.HTTP && !call.GRPC && call.Body == nil &&
		(r.ContentLength == 0 || arrived && r.ContentLength < direct.MaxRequest/2) &&
		r.Header["Upgrade"] == nil && r.Header["Expect"] == nil && len(r.Trailer) == 0 && r.Context().Err() == nil &&
		httpguts.ValidHeaderFieldName(r.Method) && !strings.HasPrefix(call.Path, "//") && fields.Visible(call.Path) && fields.Visible(call.Query) &&
		httpguts.ValidHostHeader(call.Host) && !strings.Contains(call.Host, "%")
}

// newErrand writes the request as ReverseProxy and the transport would. It returns nil for one that they might refuse, or
// that is too large.
func newErrand(r *http.Request, call *Call) *errand {
	e := errands.Get().(*errand)
	e.began = time.Now()
	for name, values := range r.Header {
		if !isHopByHop(name) && name != "Forwarded" && name != "X-Forwarded-For" && name != "X-Forwarded-Host" && name != "X-Forwarded-Proto" {
			e.header[name] = values[:len(values):len(values)]
		}
	}
	dropNamedIn(r.Header["Connection"], e.header)
	if httpguts.HeaderValuesContainsToken(r.Header["Te"], "trailers") {
		e.header["Te"] = []string{"trailers"}
	}
	dropInventedCacheControl(e.header)
	call.Hooks.EditRequest(e.header)

	wire := append(append(e.wire[:0], r.Method...), ' ')
	wire = append(append(append(wire, call.Path...), call.Query...), " HTTP/1.1\r\n"...)
	wire, ok := fields.Append(wire, "Host", call.Host)
	for name, values := range e.header {
		if ok && name != "Host" && name != "Content-Length" && name != "Transfer-Encoding" && name != "Trailer" {
			wire, ok = fields.Append(wire, name, values...)
		}
	}
	if e.size = r.ContentLength; e.size > 0 || declaresEmptyBody(r) {
		wire = append(strconv.AppendInt(append(wire, "Content-Length: "...), e.size, 10), "\r\n"...)
	}
	if wire = append(wire, "\r\n"...); e.size > 0 {
		wire = append(wire, r.Body.(*gate.Arrived).Whole...)
	}
	if !ok || len(wire) > direct.MaxRequest {
		return nil
	}
	clear(e.header)
	e.wire = wire
	return e
}

// declaresEmptyBody reports whether the standard path gives a request without a body a length of zero.
func declaresEmptyBody(r *http.Request) bool {
	switch r.Method {
	case http.MethodPost, http.MethodPut, http.MethodPatch:
		return true
	case http.MethodGet, http.MethodHead:
		return false
	}
	return r.Header["Content-Length"] != nil
}

func (e *errand) release() {
	clear(e.header)
	e.conn, e.reply, e.body = nil, http.Response{}, gate.Arrived{}
	errands.Put(e)
}

// bytesIn accepts a nil errand.
func (e *errand) bytesIn(sent bool) int64 {
	if e == nil || !sent {
		return 0
	}
	return e.size
}

// sendDirect is the round trip of an errand. As on the standard path, a request is sent once more if a pooled connection
// fails and that is safe.
func (x *exchange) sendDirect(out *http.Request) (*http.Response, error) {
	x.dialing = true
	if conn := x.errand.conn; conn != nil {
		x.sent = conn.Sent
		res, err := x.awaitDirect(conn, out)
		if err == nil || out.Context().Err() != nil || x.sent && (!isSafe(out.Method) || x.errand.size > 0 || x.reply.informed.Load()) {
			return res, err
		}
	}
	network := "tcp"
	if x.call.Target.Kind == upstream.Unix {
		network = "unix"
	}
	opened, err := x.proxy.dial(out.Context(), network, x.call.Target.Dial, nil)
	if err != nil {
		return nil, err
	}
	socket := opened.(*patientConn)
	raw, _ := socket.Conn.(syscall.Conn).SyscallConn() // this fails only for a connection that was never opened
	conn := x.proxy.idle.Adopt(x.call.Target.Dial, socket, raw)
	socket.alone, x.sent, x.opening = true, true, time.Since(x.began)
	conn.Prepare(x.errand.wire)
	return x.awaitDirect(conn, out)
}

func (x *exchange) awaitDirect(conn *direct.Conn, out *http.Request) (*http.Response, error) {
	x.conn.Store(conn.Socket.(*patientConn))
	res, err := conn.Response(out, maxReplyHeader)
	// After a success the connection may be another request's already.
	x.sent = x.sent || err == nil || conn.Sent
	return res, err
}
