package listen

import (
	"bytes"
	"io"
	"net"
	"time"
)

// divert gives a connection to the site's own server if it speaks HTTP/2, and reports whether nothing more is to be done with it.
// That goes by its first bytes, since Envoy speaks HTTP/2 over TLS without having negotiated it.
func (s *Server) divert(conn net.Conn, front Front) (done bool) {
	if c := streamOf(conn); c != nil {
		if _, secure := conn.(secureStream); front.TLS != nil && !secure {
			return false
		}
		opening := make([]byte, len(http2Opening))
		c.headBy = time.Now().Add(s.headerTimeout())
		_ = c.SetReadDeadline(c.headBy)
		if _, err := io.ReadFull(c.halfCloser, opening); err != nil {
			_ = conn.Close()
			return true
		}
		if c.unread = opening; string(opening) != http2Opening {
			return false
		}
		_ = c.SetReadDeadline(time.Time{})
		conn = opened{c.halfCloser, io.MultiReader(bytes.NewReader(opening), c.halfCloser)}
	}
	sock := socketOf(conn)
	sock.heard()
	sock.http2.Store(true)
	front.HTTP2(conn)
	return true
}

// opened is a connection whose first bytes have been looked at.
type opened struct {
	net.Conn
	whole io.Reader
}

func (c opened) Read(p []byte) (int, error) { return c.whole.Read(p) }
func (c opened) NetConn() net.Conn          { return c.Conn }
