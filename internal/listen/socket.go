package listen

import (
	"bufio"
	"bytes"
	"container/list"
	"context"
	"net"
	"sync/atomic"
	"time"

	"github.com/pires/go-proxyproto"

	"github.com/tidegate/tidegate/internal/sockets"
)

// socket is an accepted connection, counted until it is closed.
type socket struct {
	*net.TCPConn
	server *Server
	batch  *sockets.Batch
	// batches allows the batch to begin.
	batches bool
	// remote is the peer, or the client that its PROXY header names.
	remote net.Addr
	// unread is what the front has read past its own part.
	unread []byte
	// heard is called when the caller first speaks HTTP. Until then a drain does not wait long for it.
	heard         func() bool
	http2, closed atomic.Bool

	idle      *list.Element
	idleIn    *list.List
	idleSince time.Time
}

func (s *Server) newSocket(tcp *net.TCPConn) *socket {
	s.open.Add(1)
	return &socket{
		TCPConn: tcp, server: s, batch: sockets.NewBatch(tcp), remote: tcp.RemoteAddr(),
		heard: context.AfterFunc(s.unheard, func() { _ = tcp.Close() }),
	}
}

// socketOf returns the socket under a connection that the HTTP server was given.
func socketOf(conn net.Conn) *socket { return sockets.Innermost(conn).(*socket) }

func (c *socket) Read(p []byte) (int, error) {
	if len(c.unread) == 0 {
		return c.TCPConn.Read(p)
	}
	n := copy(p, c.unread)
	c.unread = c.unread[n:]
	return n, nil
}

func (c *socket) Write(p []byte) (int, error) { return c.batch.Write(p) }

func (c *socket) SetWriteDeadline(by time.Time) error { return c.batch.SetWriteDeadline(by) }

func (c *socket) RemoteAddr() net.Addr { return c.remote }

func (c *socket) readProxyHeader() error {
	// The library wants a header of version 1, which is at most this long, to have arrived in one piece.
	const textual, longest = "PROXY ", 107
	reader := bufio.NewReader(c.TCPConn)
	for size := 1; size <= longest; size++ {
		start, err := reader.Peek(size)
		if err != nil && size == 1 {
			return errNotHTTP
		}
		if known := min(size, len(textual)); err != nil || string(start[:known]) != textual[:known] || start[size-1] == '\n' {
			break
		}
	}
	header, err := proxyproto.Read(reader)
	if err != nil {
		return err
	}
	// A proxy's own health check names no source.
	if source, _, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		c.remote = source
	}
	rest, _ := reader.Peek(reader.Buffered())
	c.unread = bytes.Clone(rest)
	return nil
}
