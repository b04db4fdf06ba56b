package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync/atomic"

	"github.com/tidegate/tidegate/internal/upstream"
)

// maxStreamTries bounds the streams that one attempt opens when the upstream turns them away unseen.
const maxStreamTries = 4

// send makes a round trip. An HTTP/2 upstream that is stopping or busy says which streams it has not looked at,
// and those are sent again whatever their method.
func (x *exchange) send(transport *http.Transport, out *http.Request) (*http.Response, error) {
	if !x.profile.allowsHTTP2() {
		return transport.RoundTrip(x.withHeldBody(out))
	}
	if x.upload != nil {
		x.replay = newReplay(x.upload, &x.proxy.buffers)
	}
	for tries := 1; ; tries++ {
		s := &stream{x: x}
		res, err := transport.RoundTrip(x.withHeldBody(s.prepare(out)))
		if err == nil || !s.http2 || out.Context().Err() != nil {
			return res, err
		}
		if headersTooLarge(err) {
			x.sent = false
			return nil, err
		}
		if tries == maxStreamTries || !s.unseen(err) || !x.replay.whole() {
			x.upload.noteHangUp()
			return nil, err
		}
		x.sent, x.ungreeted = false, nil
	}
}

// stream is one try on a transport that may choose HTTP/2.
type stream struct {
	x      *exchange
	ctx    context.Context
	cancel context.CancelFunc
	// http2 is set once the try has a connection of that protocol.
	http2 bool
	begun atomic.Bool
}

func (s *stream) prepare(out *http.Request) *http.Request {
	s.ctx, s.cancel = context.WithCancel(out.Context())
	out = out.WithContext(httptrace.WithClientTrace(s.ctx, &httptrace.ClientTrace{
		GotConn:      s.connected,
		WroteHeaders: func() { s.begun.Store(true) },
	}))
	if s.x.replay != nil {
		body := s.x.replay.rewind()
		out.Body, out.Trailer = body, body.trailer
	}
	return out
}

func (s *stream) connected(info httptrace.GotConnInfo) {
	if s.http2 {
		// The transport is repeating the request itself, with a body that it has closed and pauses of seconds.
		s.cancel()
	}
	s.http2 = s.x.profile.speaksHTTP2(info)
}

// unseen reports whether the stream failed before the upstream could act on it.
func (s *stream) unseen(err error) bool {
	if s.x.ungreeted != nil {
		return errors.Is(s.x.ungreeted, errClosedUnheard)
	}
	// net/http exports none of these errors. It would also repeat after PROTOCOL_ERROR, which promises nothing.
	turnedAway := strings.Contains(err.Error(), "cannot retry err") && !strings.Contains(err.Error(), "PROTOCOL_ERROR")
	return turnedAway || !s.begun.Load() || s.ctx.Err() != nil || errors.Is(err, errRepeatRefused)
}

// headersTooLarge reports whether a request was held back by the limit that an HTTP/2 upstream announced.
func headersTooLarge(err error) bool {
	return err != nil && strings.Contains(err.Error(), "larger than peer's advertised limit")
}

func (p profile) allowsHTTP2() bool { return p.protocol != upstream.HTTP && !p.onlyHTTP1 }

func (p profile) speaksHTTP2(info httptrace.GotConnInfo) bool {
	if secure, ok := info.Conn.(*tls.Conn); ok {
		return secure.ConnectionState().NegotiatedProtocol == "h2"
	}
	return p.protocol == upstream.H2C
}
