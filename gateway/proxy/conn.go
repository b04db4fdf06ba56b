package proxy

import (
	"context"
	"errors"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/sockets"
)

// earlyReplyGrace bounds how long a failed write waits for the reader.
const earlyReplyGrace = 2 * time.Second

var (
	errClosedUnheard = errors.New("closed before it said anything")
	errNotHTTP2      = errors.New("did not open with HTTP/2 settings")
)

// patientConn holds back a write error until reading has ended. An upstream that refuses an upload replies
// and closes; the transport would see the failed write first and throw away the reply that explains it.
type patientConn struct {
	net.Conn
	batch    *sockets.Batch
	once     sync.Once
	readDone chan struct{}
	// closed is done once Close has been called.
	closed     context.Context
	markClosed context.CancelFunc
	// greeted is closed by the upstream's first bytes, and settings says whether they began as HTTP/2's do.
	greeted  chan struct{}
	settings bool
	readAt   atomic.Pointer[time.Time]
	// openBy ends the wait for a greeting.
	openedAt, openBy time.Time
	// alone is set if one goroutine both writes and reads, so that there is no reader to wait for.
	alone bool
	// release gives up the place under the cap on sockets. It may be called twice.
	release func()
}

func newPatientConn(conn net.Conn, openBy time.Time, release func()) *patientConn {
	c := &patientConn{Conn: conn, batch: sockets.NewBatch(conn), readDone: make(chan struct{}), greeted: make(chan struct{}), openedAt: time.Now(), openBy: openBy, release: release}
	c.closed, c.markClosed = context.WithCancel(context.Background())
	return c
}

func (c *patientConn) Read(p []byte) (int, error) {
	n, err := c.Conn.Read(p)
	if n > 0 && c.readAt.Swap(new(time.Now())) == nil {
		// A frame starts with its length, and settings are far too short to need the first byte of that.
		c.settings = p[0] == 0
		close(c.greeted)
	}
	if err != nil {
		c.endReading()
	}
	return n, err
}

func (c *patientConn) Write(p []byte) (int, error) {
	n, err := c.batch.Write(p)
	if err != nil && !c.alone {
		select {
		case <-c.readDone:
		case <-time.After(earlyReplyGrace):
		}
	}
	return n, err
}

func (c *patientConn) SetWriteDeadline(by time.Time) error { return c.batch.SetWriteDeadline(by) }

func (c *patientConn) Close() error {
	c.endReading()
	c.markClosed()
	defer c.release()
	return c.Conn.Close()
}

func (c *patientConn) CloseWrite() error { return closeWrite(c.Conn) }

// LastRead returns when bytes last arrived.
func (c *patientConn) LastRead() time.Time {
	if at := c.readAt.Load(); at != nil {
		return *at
	}
	return time.Time{}
}

// awaitGreeting waits for the settings with which an HTTP/2 server opens, and closes a connection that brings
// none. In cleartext nothing else shows that a server has taken the connection and speaks the protocol.
func (c *patientConn) awaitGreeting(ctx context.Context) error {
	err := errNotHTTP2
	var late <-chan time.Time
	if c.readAt.Load() == nil {
		late = time.After(time.Until(c.openBy))
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-c.greeted:
	case <-c.readDone:
		err = errClosedUnheard
	case <-late:
	}
	select {
	case <-c.greeted:
		if c.settings {
			return nil
		}
		err = errNotHTTP2
	default:
	}
	_ = c.Close()
	return err
}

func (c *patientConn) endReading() { c.once.Do(func() { close(c.readDone) }) }

// closeWrite passes a half-close on, or closes a connection that has no such thing.
func closeWrite(conn net.Conn) error {
	if half, ok := conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return conn.Close()
}
