package interop

import (
	"fmt"
	"net"
	"os/exec"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/interop"
	testpb "google.golang.org/grpc/interop/grpc_testing"

	"github.com/tidegate/tidegate/test/harness"
)

// grpcCases need no cloud credentials.
var grpcCases = []string{
	"empty_unary", "large_unary", "client_streaming", "server_streaming", "ping_pong", "empty_stream",
	"timeout_on_sleeping_server", "cancel_after_begin", "cancel_after_first_response", "status_code_and_message",
	"special_status_message", "custom_metadata", "unimplemented_method", "unimplemented_service",
}

// everythingTo is the routes of a gateway that has one upstream, app.
const everythingTo = "routes: { all: { match: { prefix: / }, upstream: app } }\n"

// onBothPaths runs a suite with the settings that turn the fast paths on, and with those that turn them off.
func onBothPaths(t *testing.T, suite func(t *testing.T, paths string)) {
	t.Parallel()
	t.Run("fast", func(t *testing.T) { suite(t, "") })
	t.Run("standard", func(t *testing.T) { suite(t, harness.StandardPaths) })
}

func TestGRPCInteropPassesInCleartext(t *testing.T) { onBothPaths(t, grpcInCleartext) }

func grpcInCleartext(t *testing.T, paths string) {
	server := serveGRPC(t)
	gateway := harness.StartNode(t, fmt.Sprintf("upstreams: { app: { endpoints: [http://%s] } }\n", server)+everythingTo+paths)
	runGRPCCases(t, server, gateway)
}

func TestGRPCInteropPassesOverTLS(t *testing.T) { onBothPaths(t, grpcOverTLS) }

func grpcOverTLS(t *testing.T, paths string) {
	ca := harness.NewCA(t)
	front, back := ca.Issue("127.0.0.1"), ca.Issue("127.0.0.1")
	server := serveGRPC(t, grpc.Creds(credentials.NewServerTLSFromCert(&back.TLS)))
	gateway := harness.StartNode(t, fmt.Sprintf(`
listen: [{ address: "127.0.0.1:0", tls: { cert: %q, key: %q } }]
admin: { listen: 127.0.0.1:0, token: %s }
upstreams: { app: { endpoints: [https://%s], tls: { ca: %q } } }
`, front.CertFile, front.KeyFile, harness.AdminToken, server, ca.File)+everythingTo+paths)
	runGRPCCases(t, server, gateway, "-use_tls", "-use_test_ca", "-ca_file", ca.File)
}

// serveGRPC serves what grpc-go's interop server does. That program listens on every interface.
func serveGRPC(t *testing.T, options ...grpc.ServerOption) (address string) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	server := grpc.NewServer(append(options, grpc.StreamInterceptor(func(service any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
		return handle(service, awaitingCancel{stream})
	}))...)
	testpb.RegisterTestServiceServer(server, interop.NewTestServer())
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	return listener.Addr().String()
}

// awaitingCancel withholds the reply to cancel_after_begin's empty call, which could otherwise overtake the client's own cancellation.
type awaitingCancel struct{ grpc.ServerStream }

func (s awaitingCancel) SendMsg(message any) error {
	if reply, ok := message.(*testpb.StreamingInputCallResponse); ok && reply.GetAggregatedPayloadSize() == 0 {
		<-s.Context().Done()
	}
	return s.ServerStream.SendMsg(message)
}

func runGRPCCases(t *testing.T, server string, gateway *harness.Node, flags ...string) {
	for way, address := range map[string]string{"direct": server, "through": gateway.Address} {
		host, port, _ := net.SplitHostPort(address)
		for _, name := range grpcCases {
			t.Run(way+"/"+name, func(t *testing.T) {
				args := append([]string{"-server_host", host, "-server_port", port, "-test_case", name}, flags...)
				if code := harness.Spawn(t, exec.Command("grpc-interop-client", args...)).Wait(); code != 0 {
					t.Errorf("exit status %d", code)
				}
			})
		}
	}
	// Calls that were cancelled or timed out must have ended in the gateway too.
	gateway.AwaitIdle()
}
