package upstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/internal/sockets"
)

const (
	defaultCheckEvery   = 5 * time.Second
	defaultCheckTimeout = 2 * time.Second
	parallelChecks      = 64
	probeTimeout        = 3 * time.Second
	checkAgent          = "tidegate-health"
)

// checkAll also keeps the pool's names looked up, which otherwise only requests do.
func (p *Pool) checkAll(ctx context.Context) {
	for tick := time.Tick(p.Health.Every.Or(defaultCheckEvery)); ctx.Err() == nil; {
		p.lock(ctx)
		seats := p.seats
		p.mu.Unlock()
		var checks errgroup.Group
		checks.SetLimit(parallelChecks)
		for _, s := range seats {
			checks.Go(func() error {
				if failure := p.check(ctx, s.Target); ctx.Err() == nil {
					p.noteCheck(s, failure)
				}
				return nil
			})
		}
		_ = checks.Wait() // none fails
		select {
		case <-ctx.Done():
		case <-tick:
		}
	}
}

// check returns a fixed phrase for a failure. Each makes its own connection, so it also finds a server that has
// stopped accepting them.
func (p *Pool) check(ctx context.Context, target Target) string {
	ctx, cancel := context.WithTimeout(ctx, p.Health.Timeout.Or(defaultCheckTimeout))
	defer cancel()
	check, host := p.checkHTTP, cmp.Or(p.Health.Host, target.Authority())
	if p.Health.GRPC {
		check = p.checkGRPC
	}
	failure, err := check(ctx, target, host)
	switch {
	case err != nil && ctx.Err() != nil:
		return "no answer in time"
	case err != nil:
		return sockets.Describe(err, "the check failed")
	}
	return failure
}

func (t Target) dial(ctx context.Context) (net.Conn, error) {
	network := "tcp"
	if t.Kind == Unix {
		network = "unix"
	}
	return new(net.Dialer).DialContext(ctx, network, t.Dial)
}

func (p *Pool) checkHTTP(ctx context.Context, target Target, host string) (string, error) {
	transport := &http.Transport{
		DialContext:     func(ctx context.Context, _, _ string) (net.Conn, error) { return target.dial(ctx) },
		TLSClientConfig: p.TLS.Config(target.Endpoint), DisableKeepAlives: true, Protocols: new(http.Protocols),
	}
	defer transport.CloseIdleConnections()
	transport.Protocols.SetUnencryptedHTTP2(target.Protocol == H2C)
	transport.Protocols.SetHTTP1(target.Protocol != H2C)
	transport.Protocols.SetHTTP2(target.Protocol == HTTPS)
	scheme := "http://"
	if target.Protocol == HTTPS {
		scheme = "https://"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, scheme+host+string(p.Health.Path), nil)
	if err != nil {
		return "", err
	}
	request.Header.Set("User-Agent", checkAgent)
	reply, err := transport.RoundTrip(request)
	if err != nil {
		return "", err
	}
	if _ = reply.Body.Close(); reply.StatusCode < http.StatusOK || reply.StatusCode >= http.StatusBadRequest {
		return fmt.Sprintf("status %d", reply.StatusCode), nil
	}
	return "", nil
}

func (p *Pool) checkGRPC(ctx context.Context, target Target, host string) (string, error) {
	security := insecure.NewCredentials()
	if target.Protocol == HTTPS {
		config := p.TLS.Config(target.Endpoint)
		// grpc-go verifies the authority, and insists that it is the name in the settings.
		security, host = credentials.NewTLS(config), config.ServerName
	}
	conn, err := grpc.NewClient("passthrough:///"+checkAgent, grpc.WithTransportCredentials(security), grpc.WithAuthority(host), grpc.WithUserAgent(checkAgent),
		grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return target.dial(ctx) }))
	if err != nil {
		return "", err
	}
	defer conn.Close()
	reply, err := grpc_health_v1.NewHealthClient(conn).Check(ctx, &grpc_health_v1.HealthCheckRequest{Service: p.Health.Service})
	switch {
	case err != nil:
		return "gRPC status " + status.Code(err).String(), ctx.Err()
	case reply.GetStatus() != grpc_health_v1.HealthCheckResponse_SERVING:
		return "not serving", nil
	}
	return "", nil
}

// Probe tries the addresses now, with the health check or else by connecting. It returns why none is healthy, or nil.
func (p *Pool) Probe(ctx context.Context) error {
	p.lock(ctx)
	seats := p.seats
	p.mu.Unlock()
	if len(seats) == 0 {
		return errors.New("its endpoints have no address")
	}
	ctx, done := context.WithTimeout(ctx, probeTimeout)
	defer done()
	failures := make([]string, len(seats))
	var probes errgroup.Group
	probes.SetLimit(parallelChecks)
	for i, s := range seats {
		probes.Go(func() error {
			if failures[i] = p.probe(ctx, s.Target); failures[i] == "" {
				done()
			}
			return nil
		})
	}
	if _ = probes.Wait(); slices.Contains(failures, "") {
		return nil
	}
	return fmt.Errorf("%s: %s", seats[0].Dial, failures[0])
}

func (p *Pool) probe(ctx context.Context, target Target) string {
	if p.Health != nil {
		return p.check(ctx, target)
	}
	conn, err := target.dial(ctx)
	if err != nil {
		return sockets.Describe(err, "no connection")
	}
	_ = conn.Close()
	return ""
}
