package e2e

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/test/harness"
)

func TestGRPCUpstreamThatRestartsUnderLoadLosesNoCall(t *testing.T) {
	t.Parallel()
	const callers, restarts, betweenStops = 8, 4, 40
	restarting, staying := startGRPCService(t), startGRPCService(t)
	caller := dialGRPC(t, guardedRoute(t, "", restarting.URL, staying.URL))
	var load sync.WaitGroup
	defer load.Wait()
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var calls atomic.Int64
	for range callers {
		load.Go(func() {
			for ctx.Err() == nil && !t.Failed() {
				text := fmt.Sprint("call ", calls.Add(1))
				if result := caller.unary(text); result.err != nil || result.text != text {
					t.Errorf("%s: got %q, %v", text, result.text, result.err)
				}
			}
		})
	}
	for range restarts {
		restarting.awaitMessages(t, restarting.messages.Load()+betweenStops)
		restarting.server.GracefulStop()
		staying.awaitMessages(t, staying.messages.Load()+betweenStops)
		restarting.serve(t)
	}
	stop()
	load.Wait()
	expect(t, "calls that were served", restarting.messages.Load()+staying.messages.Load(), calls.Load())
}

// serveHTTP1Only serves HTTP/1 as a server that has never heard of HTTP/2 does: a connection that opens with
// its preface is given to puzzled.
func serveHTTP1Only(t *testing.T, puzzled func(net.Conn)) string {
	return overHTTP1.serve(t, harness.Certificate{}, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method != "PRI" {
			return
		}
		if conn, _, err := http.NewResponseController(w).Hijack(); err == nil {
			defer conn.Close()
			puzzled(conn)
		}
	}))
}

func TestGRPCCallsCannotOpenTheBreakerOfAnHTTP1Upstream(t *testing.T) {
	t.Parallel()
	for name, puzzled := range map[string]func(net.Conn){
		"that refuses":  func(conn net.Conn) { fmt.Fprint(conn, "HTTP/1.1 505 HTTP Version Not Supported\r\n\r\n") },
		"that hangs up": func(net.Conn) {},
		"that waits":    func(conn net.Conn) { _, _ = io.Copy(io.Discard, conn) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := guardedRoute(t, "timeout: 2s", serveHTTP1Only(t, puzzled))
			caller := dialGRPC(t, node)
			var calls sync.WaitGroup
			for range 5 {
				calls.Go(func() { caller.unary("a").expectRefusal(t, codes.Unavailable, "grpc_failed") })
			}
			calls.Wait()
			expect(t, "a plain request", node.Get("/").Status, http.StatusOK)
		})
	}
}

func TestGRPCUpstreamThatDiesIsBlamed(t *testing.T) {
	t.Parallel()
	service := startGRPCService(t)
	node := guardedRoute(t, "", service.URL)
	caller := dialGRPC(t, node)
	chat := caller.chat("x-request-id", "answered")
	chat.expectEcho("ping")
	held := make(chan grpcResult, 1)
	go func() { held <- caller.unary("hold") }()
	service.awaitMessages(t, 2)
	service.server.Stop()
	awaitValue(t, "the held call", held).expectRefusal(t, codes.Unavailable, "upstream_broke")
	begun := chat.end()
	expect(t, "the code of a call that had begun", status.Code(begun.err), codes.Unavailable)
	expectFields(t, "its trailers", begun.trailer, map[string]any{"x-tidegate-reason": "[upstream_broke]"})
	expectEnded(t, node, "answered", 200, "upstream", "upstream_broke")
	caller.unary("a").expectRefusal(t, codes.Unavailable, "breaker_open")
}

func TestGRPCQuietCallThatTheUpstreamDropsIsUnavailableAndOpensNoBreaker(t *testing.T) {
	t.Parallel()
	node := guardedRoute(t, "", overH2C.serve(t, harness.Certificate{}, http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost {
			time.Sleep(2500 * time.Millisecond)
			panic(http.ErrAbortHandler)
		}
	})))
	dialGRPC(t, node).chat().end().expectRefusal(t, codes.Unavailable, "grpc_failed")
	expect(t, "the next request", node.Get("/").Status, http.StatusOK)
}

func TestGRPCDeadlineThatTheUpstreamEnforcesOpensNoBreaker(t *testing.T) {
	t.Parallel()
	node := guardedRoute(t, "", serveFrames(t, func(r frameRequest) {
		if r.number == 1 {
			_ = r.WriteRSTStream(r.stream, http2.ErrCodeCancel)
		} else {
			r.echo()
		}
	}).URL)
	// Unlike a real client, this one leaves it to the server to notice the deadline.
	caller := dialFrames(t, node.Address)
	sendGRPCFrames(t, caller, grpcUnaryPath, "a", "grpc-timeout: 1n", "x-request-id: late")
	expectFields(t, "the reply", fieldsOf(expectFrame[*http2.MetaHeadersFrame](t, caller)), map[string]any{"grpc-status": int(codes.DeadlineExceeded)})
	expectEnded(t, node, "late", 499, "client", "client_left")
	expect(t, "the next request", node.Get("/").Status, http.StatusOK)
}
