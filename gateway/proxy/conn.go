package proxy

import (
	"context"
	"net"
	"sync"
	"time"
)

// earlyReplyGrace bounds how long a failed write waits for the reader.
const earlyReplyGrace = 2 * time.Second

// patientConn holds back a write error until reading has ended. An upstream that refuses an upload replies
// and closes; the transport would see the failed write first and throw away the reply that explains it.
type patientConn struct {
	net.Conn
	once     sync.Once
	readDone chan struct{}
	// closed is done once Close has been called.
	closed     context.Context
	markClosed context.CancelFunc
}

func newPatientConn(conn net.Conn) *patientConn {
	c := &patientConn{Conn: conn, readDone: make(chan struct{})}
	c.closed, c.markClosed = context.WithCancel(context.Background())
	return c
}

func (c *patientConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if err != nil {
		c.endReading()
	}
	return n, err
}

func (c *patientConn) Write(p []byte) (int, error) {
	n, err := c.Conn.Write(p)
	if err != nil {
		select {
		case <-c.readDone:
		case <-time.After(earlyReplyGrace):
		}
	}
	return n, err
}

func (c *patientConn) Close() error {
	c.endReading()
	c.markClosed()
	return c.Conn.Close()
}

func (c *patientConn) CloseWrite() error { return closeWrite(c.Conn) }

func (c *patientConn) endReading() { c.once.Do(func() { close(c.readDone) }) }

// socketOf returns the connection under TLS and any other layer that offers it.
func socketOf(conn net.Conn) net.Conn {
	if layer, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return socketOf(layer.NetConn())
	}
	return conn
}

// closeWrite passes a half-close on, or closes a connection that has no such thing.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
