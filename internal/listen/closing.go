package listen

import (
	"context"
	"io"
	"net"
	"time"

	"github.com/tidegate/tidegate/internal/sockets"
)

// farewellSize covers GOAWAY and TLS's last record, which stay unsent when a caller has vanished with all its replies.
const farewellSize = 256

// Close leaves the connection open, and counted, while an HTTP/2 caller has yet to take its last frames.
func (c *socket) Close() error {
	if c.closed.Swap(true) {
		return nil
	}
	c.heard()
	c.server.budget.setIdle(c, false, 0)
	written := c.batch.Finish()
	if lingers := c.callerIsBehind() || c.http2.Load() && c.server.windingDown.Load(); lingers || written != nil {
		go c.releaseLater(written, lingers)
	} else {
		c.release()
	}
	return nil
}

func (c *socket) callerIsBehind() bool {
	return c.http2.Load() && sockets.Unsent(c.TCPConn) > farewellSize
}

func (c *socket) releaseLater(written <-chan struct{}, lingers bool) {
	defer c.release()
	ctx, cancel := context.WithTimeout(c.server.gone, writeStall)
	defer cancel()
	if written != nil {
		_ = c.SetReadDeadline(time.Unix(1, 0))
		select {
		case <-written:
		case <-ctx.Done():
		}
	}
	if lingers || c.callerIsBehind() {
		c.linger(ctx)
	}
}

// linger returns once the caller closes the connection. An HTTP/2 caller writes while it reads; on a closed
// connection that draws a reset, which discards the end of its replies.
func (c *socket) linger(ctx context.Context) {
	// It reads from a copy, since closing the original is what ends the HTTP server's own read.
	file, err := c.File()
	if err != nil {
		return
	}
	conn, err := net.FileConn(file)
	if _ = file.Close(); err != nil {
		return
	}
	_ = c.TCPConn.Close()
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.(halfCloser).CloseWrite()
	_, _ = io.Copy(io.Discard, conn)
}

func (c *socket) release() {
	c.server.budget.open.Add(-1)
	defer c.server.open.Add(-1)
	_ = c.TCPConn.Close()
}
