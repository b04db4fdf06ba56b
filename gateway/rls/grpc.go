package rls

import (
	"context"
	"net"
	"net/http"
	"net/url"
	"time"

	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/keepalive"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/reflection"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/internal/listen"
)

const (
	// maxStreams bounds the calls at once on a connection, and maxMetadata the headers of each.
	maxStreams, maxMetadata = 1000, 64 << 10
	// workers keep their stacks from one call to the next. Calls beyond them get new goroutines.
	workers = 32
)

// GRPC is the service's gRPC server, on connections that its listener has accepted.
type GRPC struct {
	server  *grpc.Server
	health  *health.Server
	handoff *listen.Handoff
}

func startGRPC(s service) *GRPC {
	g := &GRPC{health: health.NewServer(), handoff: listen.NewHandoff(&net.TCPAddr{})}
	g.server = grpc.NewServer(
		grpc.MaxRecvMsgSize(maxCall), grpc.MaxConcurrentStreams(maxStreams), grpc.MaxHeaderListSize(maxMetadata), grpc.NumStreamWorkers(workers),
		grpc.ConnectionTimeout(bodyTimeout), grpc.StreamInterceptor(g.untilDraining),
		grpc.KeepaliveParams(keepalive.ServerParameters{MaxConnectionIdle: time.Hour, Time: time.Minute}),
		// By default a sidecar that pings to keep its connection would be cut off.
		grpc.KeepaliveEnforcementPolicy(keepalive.EnforcementPolicy{MinTime: time.Second, PermitWithoutStream: true}),
	)
	pb.RegisterRateLimitServiceServer(g.server, s)
	healthpb.RegisterHealthServer(g.server, g.health)
	reflection.Register(g.server)
	g.SetReady(false)
	go func() { _ = g.server.Serve(g.handoff) }() // it returns when it is stopped
	return g
}

// SetReady sets what the health service says, under its usual names and that of envoyproxy/ratelimit.
func (g *GRPC) SetReady(ready bool) {
	state := healthpb.HealthCheckResponse_NOT_SERVING
	if ready {
		state = healthpb.HealthCheckResponse_SERVING
	}
	for _, name := range []string{"", pb.RateLimitService_ServiceDesc.ServiceName, "ratelimit"} {
		g.health.SetServingStatus(name, state)
	}
}

// Drain returns once the calls under way have been answered, or ctx is done.
func (g *GRPC) Drain(ctx context.Context) {
	defer context.AfterFunc(ctx, g.server.Stop)()
	g.server.GracefulStop()
}

// Close ends every call.
func (g *GRPC) Close() { g.server.Stop() }

// untilDraining ends the streams of health and reflection, for which a drain would otherwise wait.
func (g *GRPC) untilDraining(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
	ended := make(chan error, 1)
	go func() { ended <- handler(server, stream) }()
	select {
	case err := <-ended:
		return err
	case <-g.handoff.Closed():
		return status.Error(codes.Unavailable, "the node is stopping")
	}
}

var grpcTarget = &url.URL{Path: pb.RateLimitService_ShouldRateLimit_FullMethodName}

// ShouldRateLimit gives answer what a record needs of the request that carried the call.
func (s service) ShouldRateLimit(ctx context.Context, call *pb.RateLimitRequest) (*pb.RateLimitResponse, error) {
	carrier := (&http.Request{Method: http.MethodPost, Proto: "HTTP/2.0", URL: grpcTarget, Header: http.Header{}}).WithContext(ctx)
	for _, name := range []string{"X-Request-Id", "Traceparent", "Tracestate"} {
		if values := metadata.ValueFromIncomingContext(ctx, name); values != nil {
			carrier.Header[name] = values
		}
	}
	if authority := metadata.ValueFromIncomingContext(ctx, ":authority"); len(authority) > 0 {
		carrier.Host = authority[0]
	}
	if from, ok := peer.FromContext(ctx); ok {
		carrier.RemoteAddr = from.Addr.String()
	}
	return s.answer(carrier, call)
}
