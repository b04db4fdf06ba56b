package proxy

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"sync"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/internal/sockets"
)

const (
	// connectTimeout bounds the opening of a connection, with its TLS handshake or HTTP/2 greeting.
	connectTimeout = 5 * time.Second
	// leastToConnect keeps a tight timeout from being halved for a handshake that would have fitted it.
	leastToConnect = 500 * time.Millisecond
	maxUnsent      = 32 << 10
)

// shortageError says what the gateway lacked to make a connection, which is no fault of the upstream's.
type shortageError string

func (e shortageError) Error() string { return string(e) }

// dial opens a connection for the exchange in ctx, with TLS unless config is nil. It takes about half of the
// call's timeout, so that an endpoint that never answers is found unreachable and not merely slow.
func (s *Standard) dial(ctx context.Context, network, address string, config *tls.Config) (net.Conn, error) {
	openBy := time.Now().Add(min(connectTimeout, max(leastToConnect, ctx.Value(exchangeKey{}).(*exchange).call.Timeout/2)))
	ctx, cancel := context.WithDeadline(ctx, openBy)
	defer cancel()
	if !s.reserveSocket() {
		return nil, shortageError("too many upstream connections")
	}
	release := sync.OnceFunc(func() { <-s.sockets })
	socket, err := (&net.Dialer{Control: sockets.LimitUnsent(maxUnsent)}).DialContext(ctx, network, address)
	if err != nil {
		release()
		return nil, asShortage(err, address)
	}
	conn := newPatientConn(socket, openBy, release)
	if config == nil {
		return conn, nil
	}
	secure := tls.Client(conn, config)
	if err := secure.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return secure, nil
}

// reserveSocket takes a place under the cap. To make room it closes idle connections, the least used pool's first.
func (s *Standard) reserveSocket() bool {
	take := func() bool {
		select {
		case s.sockets <- struct{}{}:
			return true
		default:
			return false
		}
	}
	if take() {
		return true
	}
	if s.idle.CloseAll(); take() {
		return true
	}
	for _, t := range s.profiles.Values() {
		if t.pooled.CloseIdleConnections(); take() {
			return true
		}
	}
	return false
}

// asShortage replaces a dial's error if the cause lies with this machine.
func asShortage(err error, address string) error {
	switch {
	case errors.Is(err, syscall.EMFILE), errors.Is(err, syscall.ENFILE):
		return shortageError("too many open files")
	case errors.Is(err, syscall.EADDRNOTAVAIL) && hasRoute(address):
		return shortageError("no free local port")
	}
	return err
}

// hasRoute tells a lack of ports from an address that this machine can never reach, such as ::1 with IPv6 off,
// which gives the same error. Connecting a UDP socket sends nothing.
func hasRoute(address string) bool {
	probe, err := net.Dial("udp", address)
	if err == nil {
		_ = probe.Close()
	}
	return err == nil
}
