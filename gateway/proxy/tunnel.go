package proxy

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"net"
	"net/http"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// carriesHTTP reports whether an Upgrade header offers a protocol in which the caller could go on to send
// requests that no route or limit sees.
func carriesHTTP(upgrade string) bool {
	for protocol := range strings.SplitSeq(upgrade, ",") {
		name, _, _ := strings.Cut(protocol, "/")
		switch strings.ToLower(strings.TrimSpace(name)) {
		case "h2c", "h2", "http", "tls":
			return true
		}
	}
	return false
}

// prepareTunnel checks a 101 before the gateway's holds take it for a success, and lets the request's body
// finish, since it and the tunnel read the same connection.
func (x *exchange) prepareTunnel(res *http.Response) error {
	offered, chosen := res.Request.Header.Get("Upgrade"), res.Header.Get("Upgrade")
	if offered == "" || !strings.EqualFold(offered, chosen) || !httpguts.HeaderValuesContainsToken(res.Header["Connection"], "Upgrade") {
		return errors.New("switched to a protocol that was not offered")
	}
	// ReverseProxy leaves the connection open on some of its errors, and it would keep its place under the cap.
	backend := res.Body
	context.AfterFunc(x.out.Context(), func() { _ = backend.Close() })
	x.upload.await()
	if x.upload.unfinished() {
		return errors.New("switched protocols before the body was complete")
	}
	dropHopByHop(res.Header)
	res.Header.Set("Connection", "Upgrade")
	res.Header.Set("Upgrade", chosen)
	return nil
}

// Hijack hands over the caller's connection for a tunnel.
func (w *replyWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	conn, buffered, err := w.control().Hijack()
	if err != nil {
		return nil, nil, err
	}
	w.hijacked = true
	w.replied.Store(true)
	early, _ := buffered.Peek(buffered.Reader.Buffered())
	// Cancelling closes only the upstream's side, which leaves a copy blocked on this one.
	context.AfterFunc(w.request.Context(), func() { _ = conn.Close() })
	return &tunnel{Conn: conn, early: bytes.Clone(early), reply: w}, buffered, nil
}

// tunnel is the caller's side of an upgraded connection.
type tunnel struct {
	net.Conn
	// early is what the caller sent along with the handshake, which ReverseProxy would drop.
	early []byte
	reply *replyWriter
}

func (t *tunnel) Read(p []byte) (n int, err error) {
	if len(t.early) > 0 {
		n = copy(p, t.early)
		t.early = t.early[n:]
	} else {
		n, err = t.Conn.Read(p)
	}
	t.reply.tunnelled.Add(int64(n))
	t.reply.watchdog.moved()
	return n, err
}

func (t *tunnel) Write(p []byte) (int, error) {
	n, err := t.Conn.Write(p)
	t.reply.written.Add(int64(n))
	t.reply.watchdog.moved()
	return n, err
}

func (t *tunnel) CloseWrite() error { return closeWrite(t.Conn) }
