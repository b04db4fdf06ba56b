package listen

import (
	"bytes"
	"io"
	"net"
	"net/http"
	"syscall"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/testkit"
)

// tailSize is more than a caller with a small buffer takes, and less than the system holds for it.
const tailSize = 64 << 10

// askWithoutReading makes one request over HTTP/2, and returns once it has been handled.
func askWithoutReading(t *testing.T, limits Limits) (*Server, *socket, *http2.Framer, net.Conn) {
	s, err := Open("listen", "127.0.0.1:0", NewBudget(limits))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(s.Close)
	served := make(chan *socket, 1)
	go func() {
		_ = s.Serve(leanSite{func(w http.ResponseWriter, r *http.Request) {
			if r.ProtoMajor == 2 {
				_, _ = w.Write(make([]byte, tailSize))
				served <- socketOf(gate.Conn(r.Context()))
			}
		}})
	}()
	conn, err := (&net.Dialer{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 8<<10) })
	}}).Dial("tcp", s.Address())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	_ = conn.SetDeadline(time.Now().Add(time.Minute))
	var block bytes.Buffer
	for name, value := range map[string]string{":method": "GET", ":scheme": "http", ":path": "/", ":authority": "a"} {
		_ = hpack.NewEncoder(&block).WriteField(hpack.HeaderField{Name: name, Value: value, Sensitive: true})
	}
	_, _ = io.WriteString(conn, http2.ClientPreface)
	caller := http2.NewFramer(conn, conn)
	_ = caller.WriteSettings(http2.Setting{ID: http2.SettingInitialWindowSize, Val: 2 * tailSize})
	_ = caller.WriteWindowUpdate(0, 2*tailSize)
	_ = caller.WriteHeaders(http2.HeadersFrameParam{StreamID: 1, BlockFragment: block.Bytes(), EndStream: true, EndHeaders: true})
	return s, <-served, caller, conn
}

// readReply writes as it reads, as a real caller does.
func readReply(t *testing.T, caller *http2.Framer) {
	t.Helper()
	for got, ended := 0, false; !ended; {
		_ = caller.WriteWindowUpdate(0, 1)
		frame, err := caller.ReadFrame()
		if err != nil {
			t.Fatalf("after %d of %d bytes: %v", got, tailSize, err)
		}
		if data, ok := frame.(*http2.DataFrame); ok {
			got, ended = got+len(data.Data()), data.StreamEnded()
		}
	}
}

func idleCount(b *Budget) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.idle.Len() + b.rested.Len()
}

func TestAnHTTP2CallerWhoIsBehindAtTheCloseGetsTheWholeReply(t *testing.T) {
	t.Parallel()
	s, sock, caller, conn := askWithoutReading(t, Limits{})
	go func() { _ = s.http.Shutdown(t.Context()) }() // the same close as at the idle timeout
	testkit.Eventually(t, "the server closes the connection", sock.closed.Load)
	readReply(t, caller)
	_ = conn.Close()
	testkit.Eventually(t, "its place is free", func() bool { return s.budget.open.Load() == 0 })
}

func TestAnHTTP2CallerWhoIsBehindLeavesItToAnIdleOneToGiveWay(t *testing.T) {
	t.Parallel()
	s, behind, _, _ := askWithoutReading(t, Limits{Max: 2})
	testkit.Eventually(t, "the first counts as idle", func() bool { return idleCount(s.budget) == 1 })
	ask := func() {
		conn, err := net.Dial("tcp", s.Address())
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = conn.Close() })
		_, _ = io.WriteString(conn, "GET / HTTP/1.1\r\nHost: a\r\n\r\n")
		if replyCloses(t, conn) {
			t.Fatal("the connection was refused")
		}
	}
	ask()
	testkit.Eventually(t, "both count as idle", func() bool { return idleCount(s.budget) == 2 })
	if ask(); behind.closed.Load() || idleCount(s.budget) == 0 {
		t.Error("the one that is behind was closed, or can never give way")
	}
}
