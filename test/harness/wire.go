package harness

import (
	"bufio"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"testing"
	"time"
)

// Wire is a connection on which a test writes the bytes itself. Its methods fail the test.
type Wire struct {
	net.Conn
	Reader *bufio.Reader
	t      testing.TB
}

// Open returns a connection that is closed when the test ends.
func (l Link) Open(t testing.TB) *Wire {
	t.Helper()
	conn, err := l.Dial(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	return &Wire{Conn: conn, Reader: bufio.NewReader(conn), t: t}
}

// Send writes the text as it is.
func (w *Wire) Send(text string) *Wire {
	w.t.Helper()
	_ = w.SetDeadline(time.Now().Add(Patience))
	if _, err := io.WriteString(w, text); err != nil {
		w.t.Fatal(err)
	}
	return w
}

// Reply reads a whole HTTP/1 response.
func (w *Wire) Reply() Reply {
	w.t.Helper()
	_ = w.SetDeadline(time.Now().Add(Patience))
	resp, err := http.ReadResponse(w.Reader, nil)
	reply, err := ReadReply(resp, err)
	if err != nil {
		w.t.Fatal(err)
	}
	if resp.Close {
		reply.Header.Set("Connection", "close") // the parser takes it out
	}
	return reply
}

// Get sends a GET with those header lines, and reads the response.
func (w *Wire) Get(target string, headers ...string) Reply {
	w.t.Helper()
	head := "GET " + target + " HTTP/1.1\r\nHost: gateway.test\r\n"
	for _, header := range headers {
		head += header + "\r\n"
	}
	return w.Send(head + "\r\n").Reply()
}

// Upgrade turns the connection into a tunnel to an Upstream, and returns the 101.
func (w *Wire) Upgrade() Reply {
	w.t.Helper()
	reply := w.Get("/tunnel", "Connection: Upgrade", "Upgrade: echo")
	if reply.Status != http.StatusSwitchingProtocols {
		w.t.Fatalf("status %d, want 101: %s", reply.Status, reply.Body)
	}
	return reply
}

// ExpectEcho sends a line through a tunnel, and reads it back.
func (w *Wire) ExpectEcho() {
	w.t.Helper()
	if line, err := w.Send("ping\n").Reader.ReadString('\n'); line != "ping\n" {
		w.t.Fatalf("the tunnel echoed %q: %v", line, err)
	}
}

// Rest waits until the other side closes or resets the connection, and returns what came before that.
func (w *Wire) Rest() string {
	w.t.Helper()
	_ = w.SetDeadline(time.Now().Add(Patience))
	rest, err := io.ReadAll(w.Reader)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		w.t.Fatalf("the connection stays open after %q", rest)
	}
	return string(rest)
}
