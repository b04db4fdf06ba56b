package proxy

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptrace"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/sockets"
	"github.com/tidegate/tidegate/internal/upstream"
)

// flushAfter bounds how long bytes of a reply with a declared length wait for more. ReverseProxy flushes
// other replies at once.
const flushAfter = 10 * time.Millisecond

// maxStatus is the last status that HTTP/1 can carry. HTTP/2 sends it as text of any length.
const maxStatus = 999

var errDeclined = errors.New("the reply was declined")

// exchange is one attempt through ReverseProxy.
type exchange struct {
	proxy  *Standard
	call   *Call
	in     *http.Request
	reply  *replyWriter
	upload *upload // nil without a body
	replay *replay // nil unless the upload may go over HTTP/2
	// errand is nil unless the exchange goes by the fast path.
	errand   *errand
	watchdog *watchdog
	cancel   context.CancelFunc
	out      *http.Request
	began    time.Time
	profile  profile
	// conn is the upstream's connection if that is HTTP/1, so that all on it belongs to this exchange.
	conn atomic.Pointer[patientConn]
	// shared is the connection if it is HTTP/2, and sentAt when the request was given it.
	shared     *patientConn
	sentAt     time.Time
	transports *transports

	// dialing is set once the transport has accepted the request, sent once it has a connection for it, and
	// reused if that connection came from the pool.
	dialing, sent, reused bool
	guessedHTTP2          bool
	status                int
	latency, opening      time.Duration
	// ungreeted is why a connection could not be used for HTTP/2 in the clear.
	ungreeted error
	// length is the reply's declared length, or -1.
	length int64
	// failure is why there was no reply, and cut is set if the reply's body broke off.
	failure error
	cut     bool
	// callerGone is not set by a read that the exchange interrupted, which looks the same to the server.
	callerGone bool
}

func newExchange(proxy *Standard, w http.ResponseWriter, r *http.Request, call *Call, own *errand) *exchange {
	x := &exchange{proxy: proxy, call: call, in: r, errand: own, began: time.Now()}
	if own != nil {
		x.began = own.began
	}
	ctx, cancel := context.WithCancel(context.WithValue(r.Context(), exchangeKey{}, x))
	x.cancel = cancel
	x.watchdog = &watchdog{}
	x.reply = &replyWriter{ResponseWriter: w, request: r.WithContext(ctx), watchdog: x.watchdog}
	if r.ContentLength != 0 && call.Body == nil && own == nil {
		x.upload = newUpload(ctx, x)
	}
	x.out = r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { x.dialing = true },
		GotConn: x.connected,
	}))
	x.reply.onContinue = x.upload.proceed
	return x
}

func (x *exchange) run() {
	x.watchdog.start(x.began, x.call.Timeout, x.reprieve, x.stall)
	defer x.finish()
	defer x.reply.awaitInterims()
	defer func() {
		// ReverseProxy reports a broken body by panicking.
		if cause := recover(); cause != nil {
			if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
				panic(cause)
			}
			x.cut = true
		}
	}()
	(&httputil.ReverseProxy{
		Transport: x, BufferPool: replyBuffers{x}, ErrorLog: x.proxy.quiet, FlushInterval: flushAfter,
		Rewrite:        x.rewrite,
		ModifyResponse: x.receive,
		ErrorHandler:   func(_ http.ResponseWriter, _ *http.Request, err error) { x.failure = err },
	}).ServeHTTP(x.reply, x.out)
	if x.reply.sendRest(x.call.IdleTimeout) != nil {
		// Any other failure may be a caller who has every byte and did not wait for the stream's end.
		x.cut, _ = x.watchdog.verdict()
	}
}

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	out := r.Out
	if out.URL, out.Host = x.url(), x.call.Host; x.errand != nil {
		return // the request has been written out already
	}
	if carriesHTTP(out.Header.Get("Upgrade")) || !x.in.ProtoAtLeast(1, 1) {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	dropInventedCacheControl(out.Header)
	x.call.Hooks.EditRequest(out.Header)
	switch {
	case x.upload != nil:
		x.upload.attach(out)
	case x.call.Body != nil:
		out.Header.Del("Expect")
		out.Trailer, out.TransferEncoding = nil, nil
	case x.in.Header["Content-Length"] != nil:
		// Otherwise the transport writes a length of zero only for POST, PUT and PATCH.
		out.Body, out.TransferEncoding = http.NoBody, []string{"identity"}
	}
}

// url returns a URL that the transport writes as the call's exact bytes.
func (x *exchange) url() *url.URL {
	path := x.call.Path
	u := &url.URL{Scheme: "http", Host: x.call.Target.Dial}
	if x.call.Target.Protocol == upstream.HTTPS {
		u.Scheme = "https"
	}
	if x.call.Target.Kind == upstream.Unix {
		u.Host = x.call.Target.Authority()
	}
	u.RawQuery, u.ForceQuery = strings.CutPrefix(x.call.Query, "?")
	if !strings.HasPrefix(path, "//") {
		u.Opaque = path
		return u
	}
	// An opaque "//a" would be written as the host "a". RawPath is kept only if it is validly encoded; for
	// the rest, the absolute form is the one way to keep the path's bytes.
	u.Path, _ = url.PathUnescape(path)
	if u.RawPath = path; u.EscapedPath() != path {
		u.Opaque = "//" + x.call.Host + path
	}
	return u
}

func (x *exchange) connected(info httptrace.GotConnInfo) {
	conn := sockets.Innermost(info.Conn).(*patientConn)
	if x.profile.protocol == upstream.H2C {
		x.ungreeted = conn.awaitGreeting(x.out.Context())
	}
	if x.dialing, x.sent, x.reused = true, x.ungreeted == nil, info.Reused; !x.reused || conn.openedAt.After(x.began) {
		x.opening = time.Since(x.began)
	}
	if x.profile.speaksHTTP2(info) {
		if x.shared, x.sentAt = conn, time.Now(); x.call.Direct {
			conn.batch.Begin()
		}
		return
	}
	if x.conn.Store(conn); x.upload != nil {
		x.upload.follow(conn)
	}
}

func (x *exchange) receive(res *http.Response) error {
	if res.StatusCode < http.StatusContinue || res.StatusCode > maxStatus {
		return errors.New("invalid status")
	}
	if res.StatusCode == http.StatusSwitchingProtocols {
		if err := x.prepareTunnel(res); err != nil {
			return err
		}
	}
	x.latency = x.watchdog.restart(x.call.IdleTimeout)
	if err := x.call.Hooks.Receive(res); err != nil {
		return err
	}
	x.status = res.StatusCode
	result := gate.Result{Status: x.status, Latency: x.latency, Sent: true}
	if x.call.Hooks.Declines(result) {
		return errDeclined
	}
	x.reply.awaitInterims()
	x.reframe(res)
	x.length = res.ContentLength
	dropInventedCacheControl(res.Header)
	x.call.Hooks.EditReply(result, res.Header)
	x.reply.statusInHeaders = statusInHeaders(res)
	if x.upload.unfinished() {
		x.reply.overlapUpload()
	}
	return nil
}

// reframe drops a reply's length where one version of HTTP would read more into it than the other meant.
func (x *exchange) reframe(res *http.Response) {
	switch {
	case res.StatusCode == http.StatusNoContent || res.StatusCode == http.StatusNotModified:
		if res.Header.Del("Content-Length"); res.ContentLength > 0 {
			_ = res.Body.Close()
			res.Body = http.NoBody
		}
	case len(res.Trailer) > 0 && x.in.ProtoMajor == 1 && x.in.ProtoMinor > 0 && x.in.Method != http.MethodHead:
		res.Header.Del("Content-Length")
	}
}

// reprieve returns how much longer to wait for an exchange whose bodies have yielded nothing for that long.
// net/http yields nothing of an HTTP/1 chunk until it has all of it or a full buffer, so only the connection
// shows that a large one is trickling in.
func (x *exchange) reprieve(limit, still time.Duration) (left time.Duration) {
	if x.reply.writing.Load() {
		return 0
	}
	if conn := x.conn.Load(); conn != nil && x.reply.replied.Load() {
		left = limit - time.Since(conn.LastRead())
	}
	if x.in.ProtoMajor == 1 && x.upload.waitingForCaller() {
		left = max(left, limit-time.Since(gate.LastRead(x.in.Context())))
	}
	if x.quietCall() {
		left = max(left, x.call.IdleTimeout-still)
	}
	return left
}

// stall ends an exchange that has stopped moving, and reports whether it was waiting for the caller.
func (x *exchange) stall() (callersFault bool) {
	writing := x.reply.writing.Load()
	callersFault = writing || x.upload.waitingForCaller() && !x.reply.replied.Load()
	x.cancel()
	x.upload.interrupt()
	if writing {
		x.reply.interrupt()
	}
	return callersFault
}

func (x *exchange) finish() {
	x.callerGone = x.in.Context().Err() != nil && !x.upload.abandoned()
	if waited := x.watchdog.stop(); x.status == 0 {
		x.latency = waited
	}
	x.judgeEnd()
	x.retireIfSilent()
	x.transports.leave()
	handedBack := x.handBack()
	x.cancel()
	x.reply.release()
	if !handedBack {
		x.upload.end()
	}
	if x.cut {
		x.reply.showCut()
	}
}

// judgeEnd corrects what ReverseProxy says of a body's end, where that raced with breaking the exchange off.
func (x *exchange) judgeEnd() {
	stalled, _ := x.watchdog.verdict()
	complete := x.length > 0 && x.reply.written.Load() == x.length
	switch {
	case x.failure != nil || !x.reply.replied.Load() || x.reply.hijacked:
	case stalled || x.stopping() && !complete:
		// An upstream that sees the gateway leave may end its body in good order, but it is not whole.
		x.cut = true
	case x.callerGone && complete:
		// An HTTP/2 upstream ends its stream after the last byte, for which the caller need not wait.
		x.cut = false
	}
}

func (x *exchange) stopping() bool { return errors.Is(context.Cause(x.in.Context()), gate.ErrStopping) }
