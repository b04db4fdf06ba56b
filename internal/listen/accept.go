package listen

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"time"

	"github.com/pires/go-proxyproto"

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
	if s.budget.open.Add(1) > s.budget.most {
		s.budget.open.Add(-1)
		s.turnAway(tcp, front)
		return
	}
	s.open.Add(1)
	s.beginArrival()
	go func() {
		defer s.endArrival()
		sock := &socket{TCPConn: tcp, server: s, remote: tcp.RemoteAddr()}
		conn, err := s.passFront(sock, front)
		if err != nil {
			_ = sock.Close()
			return
		}
		select {
		case s.ready <- conn:
		case <-s.closed:
			_ = conn.Close()
		}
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
		return nil, err
	}
	switch secure.ConnectionState().NegotiatedProtocol {
	case alpnACME:
		return nil, errNotHTTP
	case alpnHTTP2:
		return secure, nil
	}
	return secureStream{newStream(secure, s), secure}, nil
}

func (c *socket) readProxyHeader() error {
	reader := bufio.NewReader(c.TCPConn)
	header, err := proxyproto.Read(reader)
	if err != nil {
		return err
	}
	// A proxy's own health check names no source.
	if source, _, ok := header.TCPAddrs(); ok && header.Command.IsProxy() {
		c.remote = source
	}
	rest, _ := reader.Peek(reader.Buffered())
	c.unread = bytes.Clone(rest)
	return nil
}
