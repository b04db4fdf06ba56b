package grpclimit_test

import (
	"context"
	"fmt"
	"log"
	"net"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	testpb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/status"
	"google.golang.org/grpc/test/bufconn"

	"github.com/tidegate/tidegate/limits/grpclimit"
)

type echo struct {
	testpb.UnimplementedTestServiceServer
}

func (echo) UnaryCall(_ context.Context, in *testpb.SimpleRequest) (*testpb.SimpleResponse, error) {
	return &testpb.SimpleResponse{Payload: in.GetPayload()}, nil
}

// FullDuplexCall hides its errors, as a careless handler would.
func (echo) FullDuplexCall(stream testpb.TestService_FullDuplexCallServer) error {
	for in, err := stream.Recv(); err == nil; in, err = stream.Recv() {
		_ = stream.Send(&testpb.StreamingOutputCallResponse{Payload: in.GetPayload()})
	}
	return nil
}

// connect serves echo in memory.
func connect(server *grpc.Server) (conn *grpc.ClientConn, stop func()) {
	listener := bufconn.Listen(1 << 16)
	testpb.RegisterTestServiceServer(server, echo{})
	go func() { _ = server.Serve(listener) }()
	conn, _ = grpc.NewClient("passthrough:///memory", grpc.WithTransportCredentials(insecure.NewCredentials()),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
	return conn, func() { _ = conn.Close(); server.Stop() }
}

func Example() {
	limiter, err := grpclimit.New(`{ shed: adaptive, limits: { per-method: { key: [grpc_service, grpc_method], rate: 2/m } } }`)
	if err != nil {
		log.Fatal(err)
	}
	defer limiter.Close()
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(limiter.Unary()), grpc.ChainStreamInterceptor(limiter.Stream()))

	conn, stop := connect(server)
	defer stop()
	for range 3 {
		_, err := testpb.NewTestServiceClient(conn).UnaryCall(context.Background(), &testpb.SimpleRequest{})
		fmt.Println(status.Code(err))
	}
	// Output:
	// OK
	// OK
	// ResourceExhausted
}
