package e2e

import (
	"errors"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"google.golang.org/grpc/codes"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/test/harness"
)

func startGRPCLimited(t *testing.T, limit string) (*harness.Node, *grpcService, grpcCaller) {
	service := startGRPCService(t)
	node := harness.StartNode(t, "limits: { within: { "+limit+" } }\n"+strings.Replace(allTo(service.URL), "upstream: app", "upstream: app, limits: [within]", 1))
	return node, service, dialGRPC(t, node)
}

func (r grpcResult) expectLimited(t *testing.T) {
	t.Helper()
	expect(t, "the code", status.Code(r.err), codes.ResourceExhausted)
	expectContains(t, "the message", status.Convert(r.err).Message(), "Rule: within")
	expect(t, "the hints", len(r.trailer["grpc-retry-pushback-ms"]), 1)
}

func TestGRPCCallsAreLimitedByMethodAndMetadata(t *testing.T) {
	t.Parallel()
	_, _, caller := startGRPCLimited(t, `key: [grpc_method, "header:x-tenant"], rate: 1/h, when: 'grpc_service == "grpc.testing.TestService"'`)
	must(t, errors.Join(caller.unary("a", "x-tenant", "1").err, caller.unary("a", "x-tenant", "2").err))
	caller.chat("x-tenant", "1").expectEcho("a")
	caller.unary("a", "x-tenant", "1").expectLimited(t)
}

func TestOpenGRPCStreamsAreLimited(t *testing.T) {
	t.Parallel()
	node, _, caller := startGRPCLimited(t, "concurrency: 1")
	first := caller.chat()
	first.expectEcho("a")
	caller.chat().end().expectLimited(t)
	first.cancel()
	node.AwaitIdle()
	caller.chat().expectEcho("a")
}

func TestAGRPCStreamEndsAtItsLimitEitherWay(t *testing.T) {
	t.Parallel()
	for limit, reached := range map[string]int64{
		"unit: messages, rate: 2/h, direction: in": 2, "unit: messages, rate: 2/h, direction: out": 3, "unit: messages, rate: 5/h": 3, "unit: bytes, rate: 250000/h, direction: in": 2,
	} {
		node, service, caller := startGRPCLimited(t, limit+", key: stream")
		text := strings.Repeat("x", 100_000)
		chat := caller.chat("x-request-id", "limited")
		chat.expectEcho(text)
		chat.expectEcho(text)
		_ = chat.Send(&testpb.StreamingOutputCallRequest{Payload: grpcText(text)}) // the stream may end before it is all sent
		chat.end().expectLimited(t)
		expect(t, limit+": the messages that arrived", service.messages.Load(), reached)
		expectFields(t, limit, node.Logged(t, "limited"), map[string]any{"reason": "rate_limited", "rule": "within", "ended_by": "gateway"})
		caller.chat().expectEcho("another stream has its own counter")
	}
}

func TestAGRPCCallWhoseFirstMessageIsRefusedNeverDeliversIt(t *testing.T) {
	t.Parallel()
	node, service, caller := startGRPCLimited(t, "unit: bytes, direction: in, rate: 100/h")
	caller.unary(strings.Repeat("x", 200)).expectRefusal(t, codes.ResourceExhausted, "cost_too_high")
	must(t, caller.unary(strings.Repeat("x", 60)).err)
	caller.unary(strings.Repeat("x", 60)).expectLimited(t)
	expect(t, "the messages that arrived", service.messages.Load(), 1)
	expect(t, "the reason for gRPC over HTTP/1.1", node.Send(http.MethodPost, grpcUnaryPath, "\x00\x00\x00\x00\x00", "Content-Type: application/grpc").Header.Get("X-Tidegate-Reason"), "unmetered")
}

func TestAPacedGRPCStreamArrivesWholeAndNoSooner(t *testing.T) {
	t.Parallel()
	_, _, caller := startGRPCLimited(t, "unit: messages, direction: out, rate: 50/s, wait: 1s")
	const text = "abcdefghijklmnopqrstuvwxyz"
	began, got := time.Now(), ""
	stream, err := caller.StreamingOutputCall(t.Context(), &testpb.StreamingOutputCallRequest{Payload: grpcText(text)})
	for err == nil {
		var res *testpb.StreamingOutputCallResponse
		res, err = stream.Recv()
		got += string(res.GetPayload().GetBody())
	}
	if took := time.Since(began); !errors.Is(err, io.EOF) || got != text || took < 500*time.Millisecond {
		t.Errorf("got %q in %v: %v", got, took, err)
	}
}

func TestAMessageThatIsHeldBackDoesNotOutlastItsCall(t *testing.T) {
	t.Parallel()
	node, service, caller := startGRPCLimited(t, "unit: bytes, direction: in, rate: 100/s, wait: 1s, key: stream")
	left, broken := caller.chat(), caller.chat()
	for _, chat := range []grpcChat{left, broken} {
		chat.expectEcho("a")
		chat.say(strings.Repeat("x", 50_000))
	}
	left.cancel()
	service.server.Stop()
	expect(t, "the code", status.Code(broken.end().err), codes.Unavailable)
	node.AwaitIdle()
}
