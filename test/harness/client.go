package harness

import (
	"context"
	"crypto/tls"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"
)

// Link is a way of connecting to a listener.
type Link struct {
	Address string
	// From is the loopback address to connect from, if not the usual one.
	From string
	// Preamble is sent ahead of everything, as a PROXY header is.
	Preamble string
	// TLS is nil for cleartext.
	TLS *tls.Config
	// HTTP2 is by ALPN over TLS, and by prior knowledge without.
	HTTP2 bool
}

// Dial returns a connection that is ready for HTTP.
func (l Link) Dial(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{Timeout: Patience}
	if l.From != "" {
		dialer.LocalAddr = &net.TCPAddr{IP: net.ParseIP(l.From)}
	}
	conn, err := dialer.DialContext(ctx, "tcp", l.Address)
	if err != nil {
		return nil, err
	}
	_ = conn.SetDeadline(time.Now().Add(Patience))
	if l.Preamble != "" {
		_, err = io.WriteString(conn, l.Preamble)
	}
	if err == nil && l.TLS != nil {
		config := l.TLS.Clone()
		if l.HTTP2 {
			config.NextProtos = []string{"h2"}
		}
		secure := tls.Client(conn, config)
		conn, err = secure, secure.HandshakeContext(ctx)
	}
	if err != nil {
		_ = conn.Close()
		return nil, err
	}
	return conn, conn.SetDeadline(time.Time{})
}

// Client sends requests over a link, whatever host they name, and follows no redirect. Headers are given as
// "Name: value".
type Client struct {
	HTTP *http.Client
	// URL is the scheme and host that targets are added to.
	URL string
	t   testing.TB
}

// Client returns a client with connections of its own.
func (l Link) Client(t testing.TB) *Client {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) { return l.Dial(ctx) }
	transport := &http.Transport{DialContext: dial, DialTLSContext: dial, DisableCompression: true, Protocols: new(http.Protocols)}
	transport.Protocols.SetHTTP1(!l.HTTP2)
	transport.Protocols.SetHTTP2(l.HTTP2 && l.TLS != nil)
	transport.Protocols.SetUnencryptedHTTP2(l.HTTP2 && l.TLS == nil)
	t.Cleanup(transport.CloseIdleConnections)
	c := &Client{URL: "http://gateway.test", t: t, HTTP: &http.Client{
		Transport: transport, Timeout: Patience,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
	if l.TLS != nil {
		c.URL = "https://gateway.test"
	}
	return c
}

// Try sends a request.
func (c *Client) Try(method, target, body string, headers ...string) (Reply, error) {
	return exchange(c.t.Context(), c.HTTP, method, c.URL+target, body, headers)
}

// Get sends a GET that must get a reply.
func (c *Client) Get(target string, headers ...string) Reply {
	c.t.Helper()
	reply, err := c.Try(http.MethodGet, target, "", headers...)
	if err != nil {
		c.t.Fatal(err)
	}
	return reply
}

// Begin sends a GET, and returns the body of its 200 as soon as that has begun.
func (c *Client) Begin(target string) io.Reader {
	c.t.Helper()
	resp, err := c.HTTP.Get(c.URL + target)
	if err != nil {
		c.t.Fatal(err)
	}
	c.t.Cleanup(func() { _ = resp.Body.Close() })
	if resp.StatusCode != http.StatusOK {
		c.t.Fatalf("status %d, want 200", resp.StatusCode)
	}
	return resp.Body
}

func exchange(ctx context.Context, client *http.Client, method, url, body string, headers []string) (Reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, url, strings.NewReader(body))
	if err != nil {
		return Reply{}, err
	}
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		req.Header.Add(name, value)
	}
	if host := req.Header.Get("Host"); host != "" {
		req.Host = host
	}
	return ReadReply(client.Do(req))
}

// ReadReply reads and closes a response, unless it is given an error.
func ReadReply(resp *http.Response, err error) (Reply, error) {
	if err != nil {
		return Reply{}, err
	}
	defer resp.Body.Close()
	content, err := io.ReadAll(resp.Body)
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: string(content), Proto: resp.Proto}, err
}
