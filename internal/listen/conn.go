package listen

import (
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	// refusalLinger bounds the goodbye to a refused connection.
	refusalLinger = 500 * time.Millisecond
	// idleEndsAfter is how many bytes the server waits for before it swaps the idle timeout for that of headers.
	idleEndsAfter = 4
	http2Opening  = "PRI "
)

type halfCloser interface {
	net.Conn
	CloseWrite() error
}

// stream is a connection as the HTTP/1 server reads it. It knows when a request has begun to arrive, which
// the server does not tell: so it can say why such a request timed out, and a drain can wait for it.
type stream struct {
	halfCloser
	server *Server
	// unread is what the lean loop has left. headBy, unless zero, is when the head that it starts is due.
	unread []byte
	headBy time.Time
	// midway is set if the lean loop has served requests, so that what the server takes for the opening is not.
	midway bool

	mu sync.Mutex // guards the fields below
	// between is true from the end of one request to the end of the next one's headers, and begun once some of
	// those have been read.
	between, begun bool
	// awaited is true while a drain would wait for headers: those that have begun, and a new connection's first.
	awaited bool
	// opening is the connection's first bytes, enough to tell HTTP/2.
	opening string
	readAt  time.Time
}

func newStream(conn halfCloser, server *Server) *stream {
	return &stream{halfCloser: conn, server: server}
}

// NetConn returns the layer below, as tls.Conn does.
func (c *stream) NetConn() net.Conn { return c.halfCloser }

func (c *stream) Read(p []byte) (int, error) {
	n, err := c.read(p)
	if c.midway && socketOf(c).http2.Load() {
		// The server would go over to HTTP/2, on a connection that a proxy in front still reads as HTTP/1.1.
		return 0, io.EOF
	}
	return n, err
}

func (c *stream) read(p []byte) (int, error) {
	if len(c.unread) > 0 {
		return c.readUnread(p), nil
	}
	n, err := c.halfCloser.Read(p)
	if begun := c.note(p[:n]); begun && errors.Is(err, os.ErrDeadlineExceeded) {
		c.setState(http.StateClosed)
		c.server.refuse(c.halfCloser, c.RemoteAddr().String(), record.HeadersTooSlow)
	}
	return n, err
}

func (c *stream) readUnread(p []byte) int {
	if !c.headBy.IsZero() {
		// The server has just started the time for headers anew.
		_ = c.SetReadDeadline(c.headBy)
		c.headBy = time.Time{}
	}
	n := copy(p, c.unread)
	if c.unread = c.unread[n:]; len(c.unread) == 0 {
		c.unread = nil
	}
	c.note(p[:n])
	return n
}

// note takes what was read, and reports whether a request's headers have begun and not ended.
func (c *stream) note(read []byte) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(read) > 0 {
		c.readAt = time.Now()
	}
	if len(read) > 0 && len(c.opening) < len(http2Opening) {
		c.opening += string(read[:min(len(read), len(http2Opening)-len(c.opening))])
		sock := socketOf(c)
		sock.heard()
		sock.http2.Store(c.opening == http2Opening)
	}
	// Some clients send an empty line after a body, which starts nothing.
	if c.between && !c.begun && c.opening != http2Opening && len(bytes.TrimLeft(read, "\r\n")) > 0 {
		if !c.awaited && len(read) < idleEndsAfter {
			_ = c.SetReadDeadline(time.Now().Add(c.server.headerTimeout()))
		}
		c.begun = true
		c.setAwaited(true)
	}
	return c.begun
}

// LastRead is what gate.LastRead asks for.
func (c *stream) LastRead() time.Time {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.readAt
}

func (c *stream) setState(state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.between, c.begun = state == http.StateNew || state == http.StateIdle, false
	c.setAwaited(state == http.StateNew)
	c.server.stir()
}

func (c *stream) setAwaited(awaited bool) {
	switch {
	case awaited && !c.awaited:
		c.server.beginArrival()
	case !awaited && c.awaited:
		c.server.endArrival()
	}
	c.awaited = awaited
}

func noteState(conn net.Conn, state http.ConnState) {
	sock := socketOf(conn)
	sock.server.budget.setIdle(sock, state == http.StateIdle, 0)
	if c := streamOf(conn); c != nil {
		c.setState(state)
	}
}

// secureStream is a stream over TLS. The server finds the handshake's result through ConnectionState.
type secureStream struct {
	*stream
	secure *tls.Conn
}

func (c secureStream) ConnectionState() tls.ConnectionState { return c.secure.ConnectionState() }

// streamOf returns nil for a connection of HTTP/2 over TLS.
func streamOf(conn net.Conn) *stream {
	if secure, ok := conn.(secureStream); ok {
		return secure.stream
	}
	c, _ := conn.(*stream)
	return c
}

// refuse answers a connection outside the HTTP server, and closes it.
func (s *Server) refuse(conn halfCloser, peer string, reason record.Reason) {
	defer conn.Close()
	var reply rawReply
	s.site.RefuseConnection(&reply, peer, reason)
	_ = conn.SetDeadline(time.Now().Add(refusalLinger))
	_ = (&http.Response{
		ProtoMajor: 1, ProtoMinor: 1, StatusCode: reply.status, Header: reply.Header(), Close: true,
		ContentLength: int64(reply.Len()), Body: io.NopCloser(&reply),
	}).Write(conn)
	_ = conn.CloseWrite()
	// Closing on unread bytes would reset the connection, and the caller could lose the reply.
	_, _ = io.CopyN(io.Discard, conn, maxHead)
}

// rawReply is a ResponseWriter that only collects.
type rawReply struct {
	bytes.Buffer
	header http.Header
	status int
}

func (r *rawReply) Header() http.Header {
	if r.header == nil {
		r.header = http.Header{}
	}
	return r.header
}

func (r *rawReply) WriteHeader(status int) { r.status = status }
