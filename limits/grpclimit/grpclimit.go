// Package grpclimit applies Tidegate's limits and adaptive shedding within a gRPC server.
//
// The rules are YAML, with the gateway's own keys: limits, shed, redis, fleet, trusted_proxies and consumers. On the
// fleet's Redis, a global limit with the same name and settings as one of the gateway's draws on the same counters.
// Metadata is read as headers. A refusal is RESOURCE_EXHAUSTED, or UNAVAILABLE when shed, with the trailers
// x-tidegate-reason and grpc-retry-pushback-ms.
package grpclimit

import (
	"context"
	"net/http"
	"net/url"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/internal/service"
)

// Limiter holds the counters and the learned limit of one server. It is safe for concurrent use.
type Limiter struct{ limiter *service.Limiter }

// New returns a limiter, or an error that lists each mistake in the rules. A Redis that is down is no error: each global
// limit then counts in this process until it is back.
func New(rules string) (*Limiter, error) {
	limiter, err := service.New(rules)
	if err != nil {
		return nil, err
	}
	return &Limiter{limiter}, nil
}

// Update replaces the rules for the calls that begin after it. Counts and the learned limit are kept. After an error, nothing has changed.
func (l *Limiter) Update(rules string) error { return l.limiter.Update(rules) }

// Close gives back what has been leased from Redis. Call it once the server has stopped.
func (l *Limiter) Close() { l.limiter.Close() }

// Caller is who a call is from. What it leaves empty comes from the consumer's entry in the rules, if there is one.
type Caller struct {
	Consumer string
	Groups   []string
	Tier     string
	// Priority is critical, high, normal or low, and decides who is shed first.
	Priority string
}

// WithCaller is for the server's own authentication, whose interceptor must come before the limiter's.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return service.WithCaller(ctx, service.Caller(caller))
}

// healthService is never limited, or an overloaded server would be taken for a dead one.
const healthService = "/grpc.health.v1.Health/"

// Unary returns an interceptor that charges the limits with those names, or all of them if given none. It panics at a name
// that the rules do not have.
func (l *Limiter) Unary(names ...string) grpc.UnaryServerInterceptor {
	selection := l.limiter.Select(names...)
	return func(ctx context.Context, request any, info *grpc.UnaryServerInfo, handler grpc.UnaryHandler) (reply any, err error) {
		if strings.HasPrefix(info.FullMethod, healthService) {
			return handler(ctx, request)
		}
		c, err := begin(ctx, selection, info.FullMethod)
		if err != nil {
			return nil, err
		}
		if refusal := c.admit(limits.In, request); refusal != nil {
			c.Refund(refusal)
			return nil, refuse(ctx, refusal)
		}
		code := codes.Internal // unless it returns
		defer func() { c.Done(record.LikeHTTP(int(code), http.StatusOK)) }()
		reply, err = handler(c.Context, request)
		if code = status.Code(err); err != nil {
			return reply, err
		}
		c.Replying(http.StatusOK)
		if refusal := c.admit(limits.Out, reply); refusal != nil {
			return nil, refuse(ctx, refusal)
		}
		return reply, nil
	}
}

// Stream is Unary for streams. One is shed only as it opens, and holds its place in a `concurrency` limit until it ends.
func (l *Limiter) Stream(names ...string) grpc.StreamServerInterceptor {
	selection := l.limiter.Select(names...)
	return func(server any, stream grpc.ServerStream, info *grpc.StreamServerInfo, handler grpc.StreamHandler) error {
		if strings.HasPrefix(info.FullMethod, healthService) {
			return handler(server, stream)
		}
		c, err := begin(stream.Context(), selection, info.FullMethod)
		if err != nil {
			return err
		}
		c.Streaming()
		defer c.Done(http.StatusOK)
		metered := &meteredStream{ServerStream: stream, call: c}
		err = handler(server, metered)
		// The call ends as refused even if the handler has made something else of the error.
		if refusal := metered.refusal.Load(); refusal != nil {
			return refuse(stream.Context(), refusal)
		}
		return err
	}
}

func begin(ctx context.Context, selection *service.Selection, method string) (*call, error) {
	r := &http.Request{Method: http.MethodPost, URL: &url.URL{Path: method}, Header: http.Header{}, ContentLength: -1}
	incoming, _ := metadata.FromIncomingContext(ctx)
	for name, values := range incoming {
		r.Header[http.CanonicalHeaderKey(name)] = values
	}
	if from, ok := peer.FromContext(ctx); ok && from.Addr != nil {
		r.RemoteAddr = from.Addr.String()
	}
	r.Host = r.Header.Get(":authority")
	pass, refusal := selection.Admit(r.WithContext(ctx), method, nil)
	if refusal != nil {
		return nil, refuse(ctx, refusal)
	}
	messages, refusal := pass.OpenStream()
	if refusal != nil {
		pass.Refund(refusal)
		return nil, refuse(ctx, refusal)
	}
	return &call{pass, messages}, nil
}

func refuse(ctx context.Context, refusal *gate.Refusal) error {
	code, message, header := problem.Status(*refusal)
	trailers := metadata.MD{}
	for name, values := range header {
		trailers.Set(name, values...)
	}
	_ = grpc.SetTrailer(ctx, trailers) // without a stream there is only the status to give
	return status.Error(code, message)
}
