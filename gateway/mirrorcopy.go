package gateway

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"io"
	"net/http"
	"runtime/debug"
	"slices"
	"time"

	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/upstream"
)

const (
	// mirrorHeader marks a copy. Like all that start so, it is removed from callers' requests.
	mirrorHeader         = "X-Tidegate-Mirror"
	defaultMirrorTimeout = 10 * time.Second
	maxMirroredReply     = 1 << 20
	// maxCopies are in flight on a node, each with a socket, which fits the files that the listeners leave spare. One
	// mirror that hangs can hold only half of them.
	maxCopies, maxCopiesOfMirror = 128, 64
)

// copier sends the copies of all mirrors. It has connections of its own, so a copy never takes a real request's.
type copier struct {
	forwarder proxy.Forwarder
	// places has an element for each copy in flight.
	places  chan struct{}
	running context.Context
	stop    context.CancelFunc
}

func newCopier() *copier {
	c := &copier{forwarder: proxy.NewStandard(maxCopies), places: make(chan struct{}, maxCopies)}
	// ReverseProxy reports a reply that breaks off only if it finds a server in the context.
	c.running, c.stop = context.WithCancel(context.WithValue(context.Background(), http.ServerContextKey, new(http.Server)))
	return c
}

// close breaks off the copies in flight, and does not wait for them.
func (c *copier) close() {
	c.stop()
	c.forwarder.Close()
}

// start sends a copy in the background, unless too many are in flight.
func (c *copier) start(req *request, target *release) bool {
	select {
	case c.places <- struct{}{}:
	default:
		return false
	}
	tally := req.route.service.mirrored
	if !tally.enter() {
		<-c.places
		return false
	}
	m := req.detach(target)
	go func() {
		defer func() {
			<-c.places
			tally.leave()
			if cause := recover(); cause != nil {
				m.gateway.Log.Error("panic in a mirror", "request_id", m.Record.RequestID, "cause", cause, "stack", string(debug.Stack()))
			}
		}()
		if copied := m.send(c); copied.Reason == record.TooManyConnections {
			tally.skip(record.SkipBusy)
		} else {
			tally.compare(m.Record, problem.IsGRPC(m.HTTP), copied)
		}
	}()
	return true
}

// mirrorCopy is an attempt that passes no gate and whose reply nobody gets. It takes a real attempt's edits of the request.
type mirrorCopy struct{ attempt }

// detach copies what the server may reuse once the request has been served.
func (req *request) detach(target *release) *mirrorCopy {
	own := *req
	own.writer, own.HTTP, own.Record = nil, req.HTTP.Clone(context.Background()), new(*req.Record)
	// The copy has no span, so the release's spans would be orphans in the real request's trace.
	own.Record.Sampled, own.Record.Attempts = false, slices.Clone(req.Record.Attempts)
	own.HTTP.Header.Del("Expect")
	if own.HTTP.Body = http.NoBody; req.drawn.body != nil {
		own.HTTP.Body = io.NopCloser(bytes.NewReader(req.drawn.body.kept))
	}
	choice := req.assigned
	choice.Release, choice.Tag = target.name, target.name
	return &mirrorCopy{attempt{passage: &passage{request: &own, service: req.route.service, release: target, choice: choice}}}
}

// send returns the fields of an attempt that say how it ended.
func (m *mirrorCopy) send(c *copier) record.Attempt {
	patience := time.Duration(m.Record.Duration) + m.service.settings.Canary.Mirror.Timeout.Or(defaultMirrorTimeout)
	ctx, cancel := context.WithTimeout(c.running, patience)
	defer cancel()
	target, found := m.address(ctx)
	if !found {
		return record.Attempt{Reason: record.NoEndpoint}
	}
	r, reply := m.route, &discardedReply{header: http.Header{}}
	outcome := c.forwarder.Forward(reply, m.HTTP.WithContext(ctx), &proxy.Call{
		Target: target, TLS: m.service.tls, GRPC: problem.IsGRPC(m.HTTP),
		Path: cmp.Or(m.upstreamPath, "/"), Query: m.target.query, Host: r.Rewrite.HostFor(m.HTTP.Host, target.Endpoint),
		Timeout: min(r.timeout(), patience), IdleTimeout: r.IdleTimeout.Or(defaultIdleTimeout), Hooks: m,
	})
	ended := record.Attempt{Status: outcome.Status, Latency: record.Millis(outcome.Latency), Reason: outcome.Reason}
	ended.GRPCStatus, _ = problem.StatusOfCall(reply.header)
	if reply.length > maxMirroredReply {
		ended.Reason = replyCutOff
	} else if ended.Reason == record.ClientLeft {
		// The copy's caller is the gateway, which leaves when the time is up.
		ended.Reason = record.UpstreamTimeout
	}
	return ended
}

// address picks one without a trace in the pool: a pick by hash takes no turn, and one that ends without a result is
// neither load nor grounds for ejection.
func (m *mirrorCopy) address(ctx context.Context) (upstream.Target, bool) {
	var key selector.Key
	var keyed bool
	if hash := m.service.settings.Hash; len(hash) > 0 {
		key, keyed = hash.Key("", &m.Request)
	}
	if !keyed {
		_, _ = rand.Read(key[:]) // it never fails
	}
	use := m.release.pool.Pick(ctx, upstream.Want{Key: &key})
	if use == nil {
		return upstream.Target{}, false
	}
	use.End(gate.Result{}, "")
	return use.Target, true
}

// EditRequest implements proxy.Hooks.
func (m *mirrorCopy) EditRequest(header http.Header) {
	m.attempt.EditRequest(header)
	header.Set(mirrorHeader, "true")
}

// Declines implements proxy.Hooks. A copy is never tried again.
func (*mirrorCopy) Declines(gate.Result) bool { return false }

// EditReply implements proxy.Hooks. A copy's reply settles no hold and meets no goal.
func (*mirrorCopy) EditReply(gate.Result, http.Header) {}

var errReplyCutOff = errors.New("the reply to a copy is too long to read")

// discardedReply keeps only the headers and trailers, and ends a reply that goes on for too long.
type discardedReply struct {
	header http.Header
	length int
}

func (d *discardedReply) Header() http.Header { return d.header }
func (*discardedReply) WriteHeader(int)       {}
func (*discardedReply) Flush()                {}

func (d *discardedReply) Write(p []byte) (int, error) {
	if d.length += len(p); d.length > maxMirroredReply {
		return 0, errReplyCutOff
	}
	return len(p), nil
}
