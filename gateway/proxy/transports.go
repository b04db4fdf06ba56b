package proxy

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/upstream"
)

const (
	// idleConnTimeout is under the 60 s and 75 s after which common servers close an idle connection.
	idleConnTimeout  = 55 * time.Second
	idleConnsPerHost = 512
	idleConns        = 8192
	maxReplyHeader   = 1 << 20
	// streamWindow is what an HTTP/2 upstream may send ahead of a slow caller. The connection's window holds a
	// thousand of these, so such callers do not hold up the others.
	streamWindow = 1 << 20
	// writeStall bounds a write to an HTTP/2 connection, which no single request's end would break off.
	writeStall = time.Minute
	// maxProfiles bounds the pools. One that is dropped only costs new connections.
	maxProfiles = 4096
)

// profile is all that must be the same for two attempts at one address to share a connection.
type profile struct {
	protocol upstream.Protocol
	// onlyHTTP1 is for upgrades, which HTTP/2 does not have.
	onlyHTTP1       bool
	socket          string
	tlsID, hostname string
	// address is set where HTTP/2 may be spoken, so that one address's connections can be retired alone.
	address string
}

// profileOf also reports whether HTTP/2 is only a guess: gRPC cannot work without it, so a gRPC call to an
// http endpoint uses it, but it is the caller who says that a call is gRPC.
func profileOf(call *Call, upgrade bool) (p profile, guessed bool) {
	p.protocol = call.Target.Protocol
	switch {
	case p.protocol == upstream.HTTPS:
		p.tlsID, p.hostname, p.onlyHTTP1 = call.TLS.ID, call.Target.Hostname(), upgrade
	case upgrade:
		p.protocol = upstream.HTTP
	case call.GRPC:
		p.protocol, guessed = upstream.H2C, p.protocol == upstream.HTTP
	}
	if call.Target.Kind == upstream.Unix {
		p.socket = call.Target.Dial
	}
	if p.allowsHTTP2() {
		p.address = call.Target.Dial
	}
	return p, guessed
}

// transports is one profile's connections.
type transports struct {
	// fresh makes a connection for each request. It takes those that a pooled connection has failed.
	pooled, fresh *http.Transport
	// dropped is set once no new request will be given these.
	dropped atomic.Bool
}

func (s *Standard) transportsFor(p profile, call *Call) *transports {
	if t, ok := s.profiles.Get(p); ok {
		return t
	}
	t := &transports{pooled: s.newTransport(p, call), fresh: s.newTransport(p, call)}
	t.pooled.Proxy = refuseRepeat
	t.fresh.DisableKeepAlives = true
	if first, raced, _ := s.profiles.PeekOrAdd(p, t); raced {
		return first
	}
	return t
}

func (s *Standard) newTransport(p profile, call *Call) *http.Transport {
	var config *tls.Config
	if p.protocol == upstream.HTTPS {
		if config = call.TLS.Config(call.Target.Endpoint); p.allowsHTTP2() {
			config.NextProtos = []string{"h2", "http/1.1"}
		}
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		if p.socket != "" {
			network, address = "unix", p.socket
		}
		return s.dial(ctx, network, address, config)
	}
	t := &http.Transport{
		DialContext:            dial,
		DialTLSContext:         dial,
		Protocols:              new(http.Protocols),
		DisableCompression:     true,
		MaxIdleConns:           idleConns,
		MaxIdleConnsPerHost:    idleConnsPerHost,
		IdleConnTimeout:        idleConnTimeout,
		MaxResponseHeaderBytes: maxReplyHeader,
		HTTP2:                  &http.HTTP2Config{MaxReceiveBufferPerStream: streamWindow, WriteByteTimeout: writeStall},
		// ExpectContinueTimeout stays zero: upload does the waiting.
	}
	t.Protocols.SetHTTP1(p.protocol != upstream.H2C)
	t.Protocols.SetUnencryptedHTTP2(p.protocol == upstream.H2C)
	t.Protocols.SetHTTP2(p.protocol == upstream.HTTPS && p.allowsHTTP2())
	return t
}
