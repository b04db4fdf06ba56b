package e2e

import (
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/net/http2"
	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/proto"

	"github.com/tidegate/tidegate/test/harness"
)

func TestGRPCPassesInAllFourShapes(t *testing.T) {
	t.Parallel()
	caller := dialGRPC(t, guardedRoute(t, "compress: true", startGRPCService(t).URL))
	ctx, cancel := caller.context()
	defer cancel()

	expect(t, "unary", caller.unary("hello").text, "hello")

	upload, err := caller.StreamingInputCall(ctx)
	must(t, err)
	for _, text := range []string{"one", "two", "three"} {
		must(t, upload.Send(&testpb.StreamingInputCallRequest{Payload: grpcText(text)}))
	}
	total, err := upload.CloseAndRecv()
	must(t, err)
	expect(t, "bytes streamed up", total.AggregatedPayloadSize, 11)

	download, err := caller.StreamingOutputCall(ctx, &testpb.StreamingOutputCallRequest{Payload: grpcText("abc")})
	must(t, err)
	var texts []string
	res, err := download.Recv()
	for ; err == nil; res, err = download.Recv() {
		texts = append(texts, string(res.Payload.Body))
	}
	expect(t, "messages streamed down", [2]any{strings.Join(texts, " "), err}, [2]any{"a b c", io.EOF})

	chat := caller.chat()
	chat.expectEcho("ping")
	chat.expectEcho("pong")
	must(t, chat.CloseSend())
	expect(t, "the end of the chat", chat.end().err, io.EOF)
}

func TestGRPCPassesLargeMessagesBothWays(t *testing.T) {
	t.Parallel()
	caller, large := dialGRPC(t, guardedRoute(t, "", startGRPCService(t).URL)), patterned(12<<20)
	result := caller.unary(large)
	must(t, result.err)
	expect(t, "the echo is the same", result.text == large, true)
	caller.chat().expectEcho(large)
}

func sendGRPCFrames(t *testing.T, caller *framer, path, text string, fields ...string) {
	message, err := proto.Marshal(&testpb.SimpleRequest{Payload: grpcText(text)})
	must(t, err)
	caller.request(1, false, http.MethodPost, path, append(fields, "content-type: application/grpc", "te: trailers")...)
	must(t, caller.WriteData(1, true, append([]byte{0, 0, 0, 0, byte(len(message))}, message...)))
}

func TestGRPCStatusWithoutAMessageIsOneFrameThatEndsTheStream(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, strings.Replace(allTo(startGRPCService(t).URL), "prefix: /", "prefix: /grpc.testing.TestService", 1))
	for path, code := range map[string]codes.Code{grpcUnaryPath: codes.NotFound, "/no.Route/Call": codes.Unimplemented} {
		caller := dialFrames(t, node.Address)
		sendGRPCFrames(t, caller, path, "missing")
		frame := expectFrame[*http2.MetaHeadersFrame](t, caller)
		expect(t, "the first frame ends the stream", frame.StreamEnded(), true)
		expectFields(t, path, fieldsOf(frame), map[string]any{":status": 200, "content-type": "application/grpc", "grpc-status": int(code)})
		expect(t, "content-length", fieldsOf(frame)["content-length"], "")
	}
	got := status.Convert(dialGRPC(t, node).unary("missing").err)
	expect(t, "what a client makes of it", [2]any{got.Code(), got.Message()}, [2]any{codes.NotFound, "no such thing"})
}

func TestGRPCCallersGetRefusalsAsStatuses(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, fmt.Sprintf(`
consumers: { ann: { keys: [key-of-ann-0123456789] }, bob: { keys: [key-of-bob-0123456789] } }
limits: { one: { rate: 1/h } }
upstreams:
  app: { endpoints: [%s] }
  dead: { endpoints: [%s], %s }
routes:
  scarce: { match: { prefix: /, headers: { x-route: scarce } }, upstream: app, limits: [one] }
  private: { match: { prefix: /, headers: { x-route: private } }, upstream: app, auth: api_key, allow: { consumers: [ann] } }
  dead: { match: { prefix: /, headers: { x-route: dead } }, upstream: dead }
  hasty: { match: { prefix: /, headers: { x-route: hasty } }, upstream: app, timeout: 200ms }
  small: { match: { prefix: /, headers: { x-route: small } }, upstream: app, max_body: 4B }
`, startGRPCService(t).URL, harness.ReserveAddress(t), touchyBreaker))
	caller := dialGRPC(t, node)
	must(t, caller.unary("a", "x-route", "scarce").err)
	must(t, caller.unary("a", "x-route", "private", "authorization", "Bearer key-of-ann-0123456789").err)

	for _, want := range []struct {
		route, key string
		code       codes.Code
		reason     string
		pushback   bool
	}{
		{"none", "", codes.Unimplemented, "no_route", false},
		{"scarce", "", codes.ResourceExhausted, "rate_limited", true},
		{"private", "", codes.Unauthenticated, "unauthenticated", false},
		{"private", "key-of-bob-0123456789", codes.PermissionDenied, "forbidden", false},
		{"dead", "", codes.Unavailable, "upstream_unreachable", false},
		{"dead", "", codes.Unavailable, "breaker_open", true},
		{"hasty", "", codes.DeadlineExceeded, "upstream_timeout", false},
		{"small", "", codes.ResourceExhausted, "body_too_large", false},
	} {
		result := caller.unary("hold", "x-route", want.route, "x-api-key", want.key)
		result.expectRefusal(t, want.code, want.reason)
		pushback, _ := strconv.Atoi(strings.Join(result.trailer["grpc-retry-pushback-ms"], ""))
		expect(t, want.reason+" pushes back for most of an hour", pushback > 3_000_000 && pushback <= 3_600_001, want.pushback)
	}
	caller.chat("x-route", "scarce").end().expectRefusal(t, codes.ResourceExhausted, "rate_limited")
}

func TestGRPCServerCanEndACallThatTheClientKeepsOpen(t *testing.T) {
	t.Parallel()
	node := guardedRoute(t, "", startGRPCService(t).URL)
	caller := dialGRPC(t, node)
	for echoes := range 2 {
		id := fmt.Sprint("after-", echoes)
		chat := caller.chat("x-request-id", id)
		for range echoes {
			chat.expectEcho("ping")
		}
		chat.say("missing")
		expect(t, id, status.Code(chat.end().err), codes.NotFound)
		expectEnded(t, node, id, 200, "upstream", "")
	}
}

func TestGRPCCancellationReachesTheUpstream(t *testing.T) {
	t.Parallel()
	service := startGRPCService(t)
	node := guardedRoute(t, "", service.URL)
	caller := dialGRPC(t, node)
	for echoes, logged := range []int{499, 200} {
		id, before := fmt.Sprint("after-", echoes), service.messages.Load()
		chat := caller.chat("x-request-id", id)
		for range echoes {
			chat.expectEcho("ping")
		}
		chat.say("hold")
		service.awaitMessages(t, before+int64(echoes)+1)
		chat.cancel()
		harness.Eventually(t, "the upstream is cancelled", func() bool { return service.cancelled.Load() > int64(echoes) })
		expectEnded(t, node, id, logged, "client", "client_left")
	}
	must(t, caller.unary("the breaker is closed").err)
}

func TestGRPCStreamsOutliveReloads(t *testing.T) {
	t.Parallel()
	old, next := startGRPCService(t), startGRPCService(t)
	node := harness.StartNode(t, allTo(old.URL))
	caller := dialGRPC(t, node)
	chat := caller.chat()
	chat.expectEcho("before")
	node.Reload(allTo(next.URL))
	chat.expectEcho("after")
	must(t, caller.unary("new").err)
	expect(t, "messages at the old and the new service", [2]int64{old.messages.Load(), next.messages.Load()}, [2]int64{2, 1})
}

func TestGRPCStreamMayBeQuietForLongerThanTimeout(t *testing.T) {
	t.Parallel()
	chat := dialGRPC(t, guardedRoute(t, "timeout: 2s", startGRPCService(t).URL)).chat()
	for _, text := range []string{"before the headers", "after them"} {
		time.Sleep(2500 * time.Millisecond)
		chat.expectEcho(text)
	}
}

func TestGRPCQuietStreamEndsAtIdleTimeoutAndOpensNoBreaker(t *testing.T) {
	t.Parallel()
	node := guardedRoute(t, "timeout: 1s, idle_timeout: 2s", startGRPCService(t).URL)
	caller := dialGRPC(t, node)
	caller.chat("x-request-id", "mute").end().expectRefusal(t, codes.DeadlineExceeded, "body_stalled")
	expectEnded(t, node, "mute", 408, "client", "body_stalled")

	lapsed := caller.chat("x-request-id", "answered")
	lapsed.expectEcho("the breaker is closed")
	expect(t, "the code", status.Code(lapsed.end().err), codes.DeadlineExceeded)
	expectEnded(t, node, "answered", 200, "upstream", "upstream_timeout")
	must(t, caller.unary("the breaker is still closed").err)
}

func TestGRPCStreamThatIsNotBeingReadHoldsUpNoOtherCall(t *testing.T) {
	t.Parallel()
	service := startGRPCService(t)
	caller := dialGRPC(t, guardedRoute(t, "", service.URL))
	blocked := caller.chat()
	blocked.say("hold")
	service.awaitMessages(t, 1)
	blocked.say(patterned(24 << 20))
	// The calls carry more than a connection's window, so the blocked stream has every chance to fill it.
	for range 40 {
		must(t, caller.unary(patterned(128<<10)).err)
	}
	expect(t, "blocked streams that had to end first", service.cancelled.Load(), 0)
}
