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

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/gate"
)

// flushAfter bounds how long bytes of a reply with a declared length wait for more. ReverseProxy flushes
// other replies at once.
const flushAfter = 10 * time.Millisecond

// exchange is one attempt through ReverseProxy.
type exchange struct {
	call     *Call
	in       *http.Request
	reply    *replyWriter
	upload   *upload // nil without a body
	watchdog *watchdog
	cancel   context.CancelFunc
	out      *http.Request

	// dialing and sent are set from the transport's goroutines.
	dialing, sent atomic.Bool
	status        int
	latency       time.Duration
	// failure is why there was no reply, and cut is set if the reply's body broke off.
	failure error
	cut     bool
	// callerGone is noted before the exchange interrupts any read, which would look the same.
	callerGone bool
}

func newExchange(w http.ResponseWriter, r *http.Request, call *Call) *exchange {
	x := &exchange{call: call, in: r}
	ctx, cancel := context.WithCancel(r.Context())
	x.cancel = cancel
	x.watchdog = &watchdog{}
	x.reply = &replyWriter{ResponseWriter: w, request: r.WithContext(ctx), watchdog: x.watchdog}
	if r.ContentLength != 0 {
		x.upload = newUpload(ctx, x)
	}
	x.out = r.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn: func(string) { x.dialing.Store(true) },
		GotConn: func(httptrace.GotConnInfo) { x.sent.Store(true) },
	}))
	x.reply.onContinue = x.upload.proceed
	return x
}

func (x *exchange) run(s *Standard) {
	x.watchdog.start(x.call.Timeout, x.stall)
	defer x.finish()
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
		Transport: s.transport, BufferPool: &s.buffers, ErrorLog: s.quiet, FlushInterval: flushAfter,
		Rewrite:        x.rewrite,
		ModifyResponse: x.receive,
		ErrorHandler:   func(_ http.ResponseWriter, _ *http.Request, err error) { x.failure = err },
	}).ServeHTTP(x.reply, x.out)
}

func (x *exchange) rewrite(r *httputil.ProxyRequest) {
	out := r.Out
	out.URL, out.Host = x.url(), x.call.Host
	// After an upgrade to h2c the caller could send requests that no route or limit sees.
	if httpguts.HeaderValuesContainsToken(out.Header["Upgrade"], "h2c") || !x.in.ProtoAtLeast(1, 1) {
		out.Header.Del("Upgrade")
		out.Header.Del("Connection")
	}
	dropInventedCacheControl(out.Header)
	x.call.Hooks.EditRequest(out.Header)
	if x.upload != nil {
		x.upload.attach(out)
	}
}

// url returns a URL that the transport writes as the call's exact bytes.
func (x *exchange) url() *url.URL {
	path := x.call.Path
	u := &url.URL{Scheme: x.call.Endpoint.Scheme, Host: x.call.Endpoint.Address}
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

func (x *exchange) receive(res *http.Response) error {
	if res.StatusCode < http.StatusContinue {
		return errors.New("invalid status")
	}
	x.status, x.latency = res.StatusCode, x.watchdog.restart(x.call.IdleTimeout)
	dropInventedCacheControl(res.Header)
	x.call.Hooks.EditReply(gate.Result{Status: x.status, Latency: x.latency, Sent: true}, res.Header)
	if x.upload.unfinished() && res.StatusCode != http.StatusSwitchingProtocols {
		x.reply.overlapUpload()
	}
	return nil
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
	x.callerGone = x.in.Context().Err() != nil
	if waited := x.watchdog.stop(); x.status == 0 {
		x.latency = waited
	}
	x.cancel()
	x.reply.release()
	x.upload.end()
	if x.cut {
		x.reply.showCut()
	}
}
