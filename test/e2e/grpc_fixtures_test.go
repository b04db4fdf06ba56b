package e2e

import (
	"context"
	"errors"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	grpcUnaryPath      = "/grpc.testing.TestService/UnaryCall"
	grpcLargestMessage = 32 << 20
)

// grpcService echoes messages, except for these:
//
//	missing  ends the call with NOT_FOUND
//	broken   ends it with INTERNAL
//	hold     answers nothing, until the call is cancelled
type grpcService struct {
	testpb.UnimplementedTestServiceServer
	URL    string
	server *grpc.Server
	// messages counts those that have arrived, and cancelled the held calls that have ended.
	messages, cancelled atomic.Int64
}

func startGRPCService(t *testing.T) *grpcService {
	s := &grpcService{URL: "http://" + harness.ReserveAddress(t)}
	s.serve(t)
	return s
}

// serve starts the service, or starts it again.
func (s *grpcService) serve(t *testing.T) {
	listener, err := net.Listen("tcp", strings.TrimPrefix(s.URL, "http://"))
	must(t, err)
	server := grpc.NewServer(grpc.MaxRecvMsgSize(grpcLargestMessage))
	testpb.RegisterTestServiceServer(server, s)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	s.server = server
}

func (s *grpcService) awaitMessages(t *testing.T, count int64) {
	t.Helper()
	harness.Eventually(t, "messages reach the service", func() bool { return s.messages.Load() >= count })
}

func (s *grpcService) obey(ctx context.Context, message *testpb.Payload) error {
	s.messages.Add(1)
	switch string(message.GetBody()) {
	case "missing":
		return status.Error(codes.NotFound, "no such thing")
	case "broken":
		return status.Error(codes.Internal, "it broke")
	case "hold":
		<-ctx.Done()
		s.cancelled.Add(1)
		return status.FromContextError(ctx.Err()).Err()
	}
	return nil
}

func (s *grpcService) UnaryCall(ctx context.Context, req *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{Payload: req.Payload}, s.obey(ctx, req.Payload)
}

// StreamingInputCall counts the bytes.
func (s *grpcService) StreamingInputCall(stream testpb.TestService_StreamingInputCallServer) error {
	var total testpb.StreamingInputCallResponse
	for {
		req, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return stream.SendAndClose(&total)
		} else if err != nil {
			return err
		}
		total.AggregatedPayloadSize += int32(len(req.Payload.Body))
	}
}

// StreamingOutputCall sends each byte as a message.
func (s *grpcService) StreamingOutputCall(req *testpb.StreamingOutputCallRequest, stream testpb.TestService_StreamingOutputCallServer) error {
	for _, b := range req.Payload.Body {
		if err := stream.Send(&testpb.StreamingOutputCallResponse{Payload: grpcText(string(b))}); err != nil {
			return err
		}
	}
	return nil
}

func (s *grpcService) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	for {
		req, err := stream.Recv()
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = s.obey(stream.Context(), req.Payload)
		}
		if err == nil {
			err = stream.Send(&testpb.StreamingOutputCallResponse{Payload: req.Payload})
		}
		if err != nil {
			return err
		}
	}
}

func grpcText(text string) *testpb.Payload { return &testpb.Payload{Body: []byte(text)} }

// grpcCaller is grpc-go's client with its retries off, so that it hides no failure. Metadata is given in pairs.
type grpcCaller struct {
	testpb.TestServiceClient
	t *testing.T
}

func dialGRPC(t *testing.T, node *harness.Node) grpcCaller {
	conn, err := grpc.NewClient("passthrough:///"+node.Address, grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithDisableRetry(), grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(grpcLargestMessage)))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return grpcCaller{testpb.NewTestServiceClient(conn), t}
}

func (c grpcCaller) context(pairs ...string) (context.Context, context.CancelFunc) {
	return context.WithTimeout(metadata.AppendToOutgoingContext(c.t.Context(), pairs...), harness.Patience)
}

// grpcResult is how a call ended.
type grpcResult struct {
	text    string
	err     error
	trailer metadata.MD
}

func (c grpcCaller) unary(text string, pairs ...string) (result grpcResult) {
	ctx, cancel := c.context(pairs...)
	defer cancel()
	res, err := c.UnaryCall(ctx, &testpb.SimpleRequest{Payload: grpcText(text)}, grpc.Trailer(&result.trailer))
	result.text, result.err = string(res.GetPayload().GetBody()), err
	return result
}

func (r grpcResult) expectRefusal(t *testing.T, code codes.Code, reason string) {
	t.Helper()
	expect(t, "the code of "+reason, status.Code(r.err), code)
	expectContains(t, "the message", status.Convert(r.err).Message(), reason+": ")
	expectFields(t, "metadata", r.trailer, map[string]any{"x-tidegate-reason": []string{reason}})
	expect(t, "request ids", len(r.trailer["x-request-id"]), 1)
}

// grpcChat is a call that streams both ways.
type grpcChat struct {
	testpb.TestService_FullDuplexCallClient
	t      *testing.T
	cancel context.CancelFunc
}

func (c grpcCaller) chat(pairs ...string) grpcChat {
	ctx, cancel := c.context(pairs...)
	c.t.Cleanup(cancel)
	stream, err := c.FullDuplexCall(ctx)
	must(c.t, err)
	return grpcChat{stream, c.t, cancel}
}

func (c grpcChat) say(text string) {
	c.t.Helper()
	must(c.t, c.Send(&testpb.StreamingOutputCallRequest{Payload: grpcText(text)}))
}

func (c grpcChat) expectEcho(text string) {
	c.t.Helper()
	c.say(text)
	res, err := c.Recv()
	must(c.t, err)
	expect(c.t, "the echo is the same", string(res.Payload.Body) == text, true)
}

// end waits for the call to end with no further message. Its err is io.EOF if that went well.
func (c grpcChat) end() grpcResult {
	_, err := c.Recv()
	return grpcResult{err: err, trailer: c.Trailer()}
}
