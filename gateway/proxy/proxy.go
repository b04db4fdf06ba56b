// Package proxy carries one request to one endpoint and its reply back, changing nothing that it need not.
package proxy

import (
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/upstream"
)

// Forwarder is all that the gateway knows of a proxy. The exchanges in test/fidelity define what an
// implementation must do.
type Forwarder interface {
	// Forward makes one attempt. It never writes an error of its own to w, and has stopped using w when it
	// returns. If the outcome is not Sent, r.Body yields the whole body and the request can be tried again.
	Forward(w http.ResponseWriter, r *http.Request, call *Call) Outcome
	// Close drops idle connections.
	Close()
}

// Call describes an attempt.
type Call struct {
	Target upstream.Target
	TLS    upstream.TLS
	// GRPC marks a call that needs HTTP/2.
	GRPC bool
	// Path and Query are sent byte for byte. Query is empty or starts with "?".
	Path, Query string
	Host        string
	// Timeout bounds the wait for the reply's headers. It starts again whenever the request's body moves, and
	// gives way to IdleTimeout while a gRPC stream waits for its caller.
	Timeout time.Duration
	// IdleTimeout bounds the time that a reply or a tunnel may pass no bytes.
	IdleTimeout time.Duration
	// MaxBody bounds the request's body, unless it is zero.
	MaxBody int64
	// Direct allows the fast path.
	Direct bool
	// Body, unless nil, is sent instead of the request's, which has been read.
	Body  [][]byte
	Hooks Hooks
}

// Hooks is the gateway's part in an attempt.
type Hooks interface {
	// EditRequest gets the headers to be sent, and must not keep them or change a value in place: the caller's, without hop-by-hop headers, Forwarded and
	// X-Forwarded-For, -Host and -Proto.
	EditRequest(header http.Header)
	// EditTrailers gets the request's trailers before they are sent. It may run on another goroutine.
	EditTrailers(trailer http.Header)
	// Receive is given the final reply first, and may read or replace its status, headers and body. After an error the
	// attempt ends as if there had been no reply.
	Receive(res *http.Response) error
	// Declines is asked next. If so, the reply is dropped, and the attempt ends as
	// record.UpstreamFailed.
	Declines(result gate.Result) bool
	// EditReply is called once, before the headers of a reply that is not declined are passed on.
	EditReply(result gate.Result, header http.Header)
}

// Outcome is how an attempt ended.
type Outcome struct {
	gate.Result
	// Replied is set once the caller has been sent the upstream's status. If there is also a reason, the reply
	// is incomplete and the gateway must abort the connection.
	Replied bool
	// Lingers is set if a goroutine of the transport may still read the call or use its hooks.
	Lingers bool
	// Opening is the part of the latency that went on getting a connection.
	Opening time.Duration
	// Cause adds a fixed phrase to the reason. It never quotes the request or the reply.
	Cause string
}

// Phase returns how far the attempt came.
func (o Outcome) Phase() record.Phase {
	switch {
	case o.Replied:
		return record.Replying
	case o.Sent:
		return record.Waiting
	}
	return record.Connecting
}
