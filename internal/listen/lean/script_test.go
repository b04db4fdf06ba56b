package lean

import (
	"bytes"
	"context"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sync"
	"time"
)

// scriptedConn gives its pieces one read at a time, and then stays quiet as long as its deadline lets it.
type scriptedConn struct {
	net.Conn
	mu      sync.Mutex
	changed *sync.Cond
	pieces  [][]byte
	// hangsUp ends it after the last piece.
	hangsUp, closed bool
	deadline        time.Time
	written         bytes.Buffer
}

func newScriptedConn(pieces ...string) *scriptedConn {
	c := &scriptedConn{}
	for _, piece := range pieces {
		if piece != "" {
			c.pieces = append(c.pieces, []byte(piece))
		}
	}
	c.changed = sync.NewCond(&c.mu)
	return c
}

func (c *scriptedConn) change(how func()) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	how()
	c.changed.Broadcast()
	return nil
}

func (c *scriptedConn) Read(p []byte) (int, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for len(c.pieces) == 0 {
		if c.hangsUp || c.closed {
			return 0, io.EOF
		}
		if c.deadline.IsZero() {
			c.changed.Wait()
			continue
		}
		if !time.Now().Before(c.deadline) {
			return 0, os.ErrDeadlineExceeded
		}
		alarm := time.AfterFunc(time.Until(c.deadline), func() { _ = c.change(func() {}) })
		c.changed.Wait()
		alarm.Stop()
	}
	n := copy(p, c.pieces[0])
	if c.pieces[0] = c.pieces[0][n:]; len(c.pieces[0]) == 0 {
		c.pieces = c.pieces[1:]
	}
	return n, nil
}

func (c *scriptedConn) Write(p []byte) (int, error) {
	return len(p), c.change(func() { c.written.Write(p) })
}
func (c *scriptedConn) Close() error                      { return c.change(func() { c.closed = true }) }
func (c *scriptedConn) SetReadDeadline(t time.Time) error { return c.change(func() { c.deadline = t }) }
func (c *scriptedConn) SetDeadline(t time.Time) error     { return c.SetReadDeadline(t) }
func (*scriptedConn) SetWriteDeadline(time.Time) error    { return nil }
func (*scriptedConn) RemoteAddr() net.Addr                { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }
func (c *scriptedConn) LocalAddr() net.Addr               { return c.RemoteAddr() }

func (c *scriptedConn) send(piece string) {
	_ = c.change(func() { c.pieces = append(c.pieces, []byte(piece)) })
}

// rest returns what nobody has read.
func (c *scriptedConn) rest() string { return string(bytes.Join(c.pieces, nil)) }

// owner lets every request in, and notes each change of rest.
type owner struct {
	http.Handler
	rests []bool
}

func (*owner) Begins() bool         { return true }
func (*owner) Ends() bool           { return true }
func (*owner) Closing() bool        { return false }
func (o *owner) Rests(resting bool) { o.rests = append(o.rests, resting) }

const firstWait, idleWait = 10 * time.Second, time.Minute

func newLoop(conn net.Conn, handler http.HandlerFunc) *Conn {
	return &Conn{Conn: conn, Owner: &owner{Handler: handler}, FirstBy: time.Now().Add(firstWait), IdleTimeout: idleWait}
}

func serveLean(conn *scriptedConn, handler http.HandlerFunc) (unread string) {
	return string(newLoop(conn, handler).Serve(context.Background()))
}

// serveStandard returns once net/http has closed the connection.
func serveStandard(conn *scriptedConn, handler http.HandlerFunc) {
	closed := make(chan struct{})
	server := &http.Server{Handler: handler, ReadHeaderTimeout: firstWait, ErrorLog: log.New(io.Discard, "", 0), ConnState: func(_ net.Conn, state http.ConnState) {
		if state == http.StateClosed {
			close(closed)
		}
	}}
	_ = server.Serve(&oneConn{conn: conn})
	<-closed
}

type oneConn struct{ conn net.Conn }

func (l *oneConn) Accept() (conn net.Conn, err error) {
	if conn, l.conn = l.conn, nil; conn == nil {
		err = net.ErrClosed
	}
	return conn, err
}
func (*oneConn) Close() error   { return nil }
func (*oneConn) Addr() net.Addr { return &net.TCPAddr{} }
