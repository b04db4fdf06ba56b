package proxy

import (
	"context"
	"crypto/tls"
	"io"
	"log"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	connectTimeout = 5 * time.Second
	// idleConnTimeout is under the 60 s and 75 s after which common servers close an idle connection.
	idleConnTimeout  = 55 * time.Second
	idleConnsPerHost = 512
	idleConns        = 8192
	maxReplyHeader   = 1 << 20
	copyBufferSize   = 32 << 10
)

// Standard is the Forwarder built on httputil.ReverseProxy. Its connections are pooled by address and
// outlive any settings.
type Standard struct {
	// fresh makes a connection for each request. It takes those that a pooled connection has failed.
	pooled, fresh *http.Transport
	buffers       bufferPool
	// quiet takes ReverseProxy's log. What went wrong is in the outcome.
	quiet *log.Logger
}

// NewStandard returns a forwarder with an empty pool.
func NewStandard() *Standard {
	s := &Standard{pooled: newTransport(), fresh: newTransport(), quiet: log.New(io.Discard, "", 0)}
	s.pooled.Proxy = refuseRepeat
	s.fresh.DisableKeepAlives = true
	return s
}

func newTransport() *http.Transport {
	dialer := &net.Dialer{Timeout: connectTimeout}
	return &http.Transport{
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dialer.DialContext(ctx, network, address)
			if err != nil {
				return nil, err
			}
			return newPatientConn(conn), nil
		},
		TLSClientConfig:        &tls.Config{MinVersion: tls.VersionTLS12},
		TLSHandshakeTimeout:    connectTimeout,
		DisableCompression:     true,
		MaxIdleConns:           idleConns,
		MaxIdleConnsPerHost:    idleConnsPerHost,
		IdleConnTimeout:        idleConnTimeout,
		MaxResponseHeaderBytes: maxReplyHeader,
		// ExpectContinueTimeout stays zero: upload does the waiting.
	}
}

// Forward implements Forwarder.
func (s *Standard) Forward(w http.ResponseWriter, r *http.Request, call *Call) Outcome {
	x := newExchange(s, w, r, call)
	x.run()
	return x.outcome()
}

// Close implements Forwarder.
func (s *Standard) Close() { s.pooled.CloseIdleConnections() }

type bufferPool struct{ pool sync.Pool }

func (p *bufferPool) Get() []byte {
	if buffer, ok := p.pool.Get().(*[copyBufferSize]byte); ok {
		return buffer[:]
	}
	return make([]byte, copyBufferSize)
}

func (p *bufferPool) Put(buffer []byte) { p.pool.Put((*[copyBufferSize]byte)(buffer)) }
