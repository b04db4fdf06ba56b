package direct

import (
	"context"
	"errors"
	"io"
	"net"
	"net/http"
	"os"
	"syscall"
	"testing"
	"time"
)

const address, request = "upstream", "GET / HTTP/1.1\r\nHost: a\r\n\r\n"

// idleConn puts one end of a socket pair in the pool, and returns the upstream's. What is written to such a pair can be
// read at once.
func idleConn(t *testing.T, pool *Pool) (upstream net.Conn) {
	fds, err := syscall.Socketpair(syscall.AF_UNIX, syscall.SOCK_STREAM, 0)
	if err != nil {
		t.Fatal(err)
	}
	var ends [2]net.Conn
	for i, fd := range fds {
		file := os.NewFile(uintptr(fd), "pair")
		if ends[i], err = net.FileConn(file); errors.Join(err, file.Close()) != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = ends[i].Close() })
	}
	raw, _ := ends[0].(syscall.Conn).SyscallConn()
	pool.put(pool.Adopt(address, ends[0], raw))
	return ends[1]
}

func newPool() *Pool { return &Pool{Timeout: time.Hour, MaxEach: 2, Max: 2} }

func send(ctx context.Context, c *Conn) bool {
	return c.Send(ctx, []byte(request), time.Now(), time.Now().Add(time.Minute))
}

// onRequest does something once the upstream has had the request.
func onRequest(upstream net.Conn, do func()) {
	go func() {
		_, _ = io.ReadFull(upstream, make([]byte, len(request)))
		do()
	}()
}

func TestNothingIsSentOnAConnectionThatHasEndedOrHasStrayBytes(t *testing.T) {
	for _, stray := range []string{"", plainReply} {
		pool := newPool()
		upstream := idleConn(t, pool)
		if _, _ = io.WriteString(upstream, stray); stray == "" {
			_ = upstream.(*net.UnixConn).CloseWrite()
		}
		if send(t.Context(), pool.Take(address)) {
			t.Fatalf("it was used after %q", stray)
		}
		if got, _ := io.ReadAll(upstream); len(got) > 0 {
			t.Errorf("the upstream got %q", got)
		}
	}
}

func TestARequestThatIsOutOfTimeTakesNoStrayReply(t *testing.T) {
	pool := newPool()
	upstream := idleConn(t, pool)
	_, _ = io.WriteString(upstream, plainReply)
	c := pool.Take(address)
	c.Send(t.Context(), []byte(request), time.Now(), time.Now().Add(-time.Second))
	if _, err := c.Response((&http.Request{}).WithContext(t.Context()), bufferSize); err == nil || c.Sent { //nolint:bodyclose // there is none
		t.Errorf("the error is %v, and sent is %t", err, c.Sent)
	}
}

func TestAConnectionIsPooledOnlyAfterExactFraming(t *testing.T) {
	chunked := with("Transfer-Encoding: chunked") + "2\r\nok\r\n"
	for reply, pooled := range map[string]bool{
		plainReply: true, chunked + "0\r\n\r\n": true, "HTTP/1.1 103 Early Hints\r\n\r\n" + plainReply: true,
		plainReply + "x": false, chunked + "0\r\n\r\nx": false, chunked + "x\r\n": false,
		with("Content-Length: 2\r\nConnection: close") + "ok": false,
	} {
		pool := newPool()
		upstream := idleConn(t, pool)
		onRequest(upstream, func() { _, _ = io.WriteString(upstream, reply) })
		c := pool.Take(address)
		send(t.Context(), c)
		status, body := c.Whole(http.MethodGet, http.Header{})
		if status == 0 {
			res, err := c.Response((&http.Request{Method: http.MethodGet}).WithContext(t.Context()), bufferSize)
			if err != nil {
				t.Fatalf("%q: %v", reply, err)
			}
			body.Bytes, _ = io.ReadAll(res.Body)
			_ = res.Body.Close()
		}
		if again := pool.Take(address) != nil; string(body.Bytes) != "ok" || again != pooled {
			t.Errorf("%q: the body is %q, and pooled is %t", reply, body.Bytes, again)
		}
	}
}

func TestTheEndOfTheContextClosesTheConnection(t *testing.T) {
	pool := newPool()
	upstream := idleConn(t, pool)
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	onRequest(upstream, cancel)
	c := pool.Take(address)
	send(ctx, c)
	if _, err := c.Response((&http.Request{}).WithContext(ctx), bufferSize); !errors.Is(err, context.Canceled) { //nolint:bodyclose // there is none
		t.Errorf("the error is %v", err)
	}
	if _, err := upstream.Read(make([]byte, 1)); !errors.Is(err, io.EOF) || pool.Take(address) != nil {
		t.Errorf("the upstream reads %v", err)
	}
}

func TestThePoolIsBoundedAndDropsWhatTheUpstreamClosed(t *testing.T) {
	pool := newPool()
	closing, _, surplus := idleConn(t, pool), idleConn(t, pool), idleConn(t, pool)
	if _, err := surplus.Read(make([]byte, 1)); !errors.Is(err, io.EOF) {
		t.Errorf("the third reads %v", err)
	}
	_ = closing.Close()
	pool.sweep()
	pool.sweep()
	if kept := pool.Take(address); kept == nil || !kept.quiet() || pool.Take(address) != nil {
		t.Error("the pool should hold just the open one")
	}
}
