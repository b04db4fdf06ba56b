package grpclimit_test

import (
	"context"
	"fmt"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/limits/grpclimit"
)

func start(t *testing.T, rules string, first ...grpc.UnaryServerInterceptor) *grpc.ClientConn {
	t.Helper()
	limiter, err := grpclimit.New(rules)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(limiter.Close)
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(append(first, limiter.Unary())...), grpc.ChainStreamInterceptor(limiter.Stream()))
	healthpb.RegisterHealthServer(server, health.NewServer())
	conn, stop := connect(server)
	t.Cleanup(stop)
	return conn
}

func call(ctx context.Context, conn *grpc.ClientConn, size int, pairs ...string) codes.Code {
	_, err := testpb.NewTestServiceClient(conn).UnaryCall(metadata.AppendToOutgoingContext(ctx, pairs...), &testpb.SimpleRequest{Payload: &testpb.Payload{Body: make([]byte, size)}})
	return status.Code(err)
}

func TestCallsAreCountedByMetadataAndCaller(t *testing.T) {
	conn := start(t, `limits: { a: { key: [consumer, "header:x-user"], rate: 1/h, on_missing_key: deny } }`,
		func(ctx context.Context, in any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			return next(grpclimit.WithCaller(ctx, grpclimit.Caller{Consumer: "acme"}), in)
		})
	ctx := t.Context()
	_, err := healthpb.NewHealthClient(conn).Check(ctx, &healthpb.HealthCheckRequest{})
	if got := fmt.Sprint(call(ctx, conn, 0, "x-user", "1"), call(ctx, conn, 0, "x-user", "1"), call(ctx, conn, 0, "x-user", "2"), call(ctx, conn, 0), err); got != "OK ResourceExhausted OK InvalidArgument <nil>" {
		t.Error(got)
	}
}

func TestAnUpdateKeepsTheCountsAndOneWithAMistakeChangesNothing(t *testing.T) {
	limiter, err := grpclimit.New("limits: { a: { rate: 1/h } }")
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()
	conn, stop := connect(grpc.NewServer(grpc.UnaryInterceptor(limiter.Unary())))
	defer stop()
	ask := func() codes.Code { return call(t.Context(), conn, 0) }
	takes := func(rate string) bool { return limiter.Update("limits: { a: { rate: "+rate+" } }") == nil }
	if got := fmt.Sprint(ask(), takes("many"), ask(), takes("2/h"), ask(), ask()); got != "OK false ResourceExhausted true OK ResourceExhausted" {
		t.Error(got)
	}
}

func TestARefusedMessageRefundsItsCall(t *testing.T) {
	conn := start(t, "limits: { calls: { rate: 1/h }, size: { unit: bytes, direction: in, rate: 100/h } }")
	if got := fmt.Sprint(call(t.Context(), conn, 200), call(t.Context(), conn, 20)); got != "ResourceExhausted OK" {
		t.Error(got)
	}
}

func TestAStreamHoldsItsPlaceAndEndsAtItsLimit(t *testing.T) {
	for _, way := range []string{"in", "out"} {
		conn := start(t, "{ shed: { max: 1 }, limits: { open: { concurrency: 1, when: grpc_method != 'UnaryCall' }, chat: { unit: messages, key: stream, direction: "+way+", rate: 2/h } } }")
		client := testpb.NewTestServiceClient(conn)
		say := func(stream testpb.TestService_FullDuplexCallClient) error {
			_ = stream.Send(&testpb.StreamingOutputCallRequest{})
			_, err := stream.Recv()
			return err
		}
		first, _ := client.FullDuplexCall(t.Context())
		opened := say(first)
		second, _ := client.FullDuplexCall(t.Context())
		if got := fmt.Sprint(opened, status.Code(say(second)), call(t.Context(), conn, 0), say(first), status.Code(say(first))); got != "<nil> ResourceExhausted OK <nil> ResourceExhausted" {
			t.Errorf("%s: %s", way, got)
		}
		if trailer := first.Trailer(); fmt.Sprint(trailer["x-tidegate-reason"]) != "[rate_limited]" || len(trailer["grpc-retry-pushback-ms"]) != 1 {
			t.Errorf("%s: the trailer is %v", way, trailer)
		}
	}
}

// older is a message as the first API of protocol buffers generated them.
type older struct {
	Body []byte `protobuf:"bytes,1,opt,name=body,proto3"`
}

func (*older) Reset()         {}
func (*older) String() string { return "" }
func (*older) ProtoMessage()  {}

func TestTheBytesOfAnOlderMessageAreCounted(t *testing.T) {
	limiter, err := grpclimit.New("limits: { size: { unit: bytes, rate: 100/h } }")
	if err != nil {
		t.Fatal(err)
	}
	defer limiter.Close()
	_, err = limiter.Unary()(t.Context(), &older{Body: make([]byte, 200)}, &grpc.UnaryServerInfo{FullMethod: "/a.B/C"}, func(context.Context, any) (any, error) { return &older{}, nil })
	if status.Code(err) != codes.ResourceExhausted {
		t.Error(err)
	}
}
