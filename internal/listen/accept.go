package listen

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/record"
)

const (
	// acceptPause is how long to wait when the system has no file to spare.
	acceptPause = 100 * time.Millisecond
	// tlsHandshakeRecord is the first byte of every TLS connection, and of no HTTP request.
	tlsHandshakeRecord = 0x16
)

func (s *Server) accept() {
	defer close(s.accepted)
	defer s.port.Close()
	for failing, last := false, 0; last < maxBacklog; {
		if s.closing.Load() {
			last++
			_ = s.port.SetDeadline(time.Now().Add(backlogWait))
		}
		tcp, err := s.port.AcceptTCP()
		switch {
		case errors.Is(err, net.ErrClosed), errors.Is(err, os.ErrDeadlineExceeded) && last > 0:
			return
		case err == nil:
			s.admit(tcp)
		case errors.Is(err, os.ErrDeadlineExceeded):
		default:
			if !failing {
				slog.Warn("connections are not being accepted", "error", err)
			}
			time.Sleep(acceptPause)
		}
		failing = err != nil
	}
}

func (s *Server) admit(tcp *net.TCPConn) {
	front := s.site.Front()
	if !s.budget.take() {
		s.turnAway(tcp, front)
		return
	}
	sock := s.newSocket(tcp)
	sock.batches = front.Lean
	s.beginArrival()
	go func() {
		arrived := sync.OnceFunc(s.endArrival)
		defer arrived()
		conn, err := s.passFront(sock, front)
		if err != nil {
			_ = sock.Close()
			return
		}
		if front.HTTP2 != nil && s.divert(conn, front) {
			return
		}
		if c := streamOf(conn); c != nil && front.Lean {
			if !s.serveLean(c, arrived) {
				_ = conn.Close()
				return
			}
			s.beginArrival()
			defer s.endArrival()
		}
		s.handoff.Give(conn)
	}()
}

// turnAway answers a connection for which there is no room, if that is cheap, and otherwise just closes it.
func (s *Server) turnAway(tcp *net.TCPConn, front Front) {
	peer := tcp.RemoteAddr().String()
	if front.TLS == nil {
		select {
		case s.budget.refusing <- struct{}{}:
			go func() {
				s.refuse(tcp, peer, record.TooManyConnections)
				<-s.budget.refusing
			}()
			return
		default:
		}
	}
	_ = tcp.Close()
	s.site.RefuseConnection(&rawReply{}, peer, record.TooManyConnections)
}

var errNotHTTP = errors.New("the connection will carry no HTTP")

// passFront takes a connection through the front, and returns what the HTTP server is to read.
func (s *Server) passFront(sock *socket, front Front) (net.Conn, error) {
	proxied := front.ProxyFrom.Contains(sock.remote.(*net.TCPAddr).AddrPort().Addr().Unmap().WithZone(""))
	if !proxied && front.TLS == nil {
		return newStream(sock, s), nil
	}
	_ = sock.SetDeadline(time.Now().Add(s.headerTimeout()))
	defer func() { _ = sock.SetDeadline(time.Time{}) }()
	if proxied {
		// The header is required, never guessed at: if it were optional, a caller behind a proxy that sends none
		// could write their own.
		if err := sock.readProxyHeader(); err != nil {
			if !errors.Is(err, errNotHTTP) {
				s.refuse(sock, sock.remote.String(), record.BadProxyHeader)
			}
			return nil, err
		}
	}
	if front.TLS == nil {
		return newStream(sock, s), nil
	}
	first := make([]byte, 1)
	if _, err := io.ReadFull(sock, first); err != nil {
		return nil, err
	}
	if sock.unread = append(first, sock.unread...); first[0] != tlsHandshakeRecord {
		return newStream(sock, s), nil // cleartext, for the site to redirect
	}
	secure := tls.Server(sock, front.TLS)
	if err := secure.HandshakeContext(s.base); err != nil {
		s.site.RefuseConnection(&rawReply{}, sock.remote.String(), record.TLSFailed)
		return nil, err
	}
	switch secure.ConnectionState().NegotiatedProtocol {
	case alpnACME:
		return nil, errNotHTTP
	case alpnHTTP2:
		sock.heard()
		sock.http2.Store(true)
		return secure, nil
	}
	return secureStream{newStream(secure, s), secure}, nil
}
