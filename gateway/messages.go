package gateway

import (
	"context"
	"errors"
	"net/http"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/frames"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits"
)

var errMessageRefused = errors.New("a limit has refused a message")

// messageMeter holds the messages of one gRPC call to the route's limits.
//
// A call that is refused ends between two of the reply's messages, or the caller could not read its status.
type messageMeter struct {
	stream *limits.Stream
	// ctx is that of the attempts, which end cancels.
	ctx context.Context
	end context.CancelFunc
	// reading is also done once the proxy wants no more of the caller's messages.
	reading context.Context

	mu      sync.Mutex // guards the fields below
	refusal *gate.Refusal
	// replying is set while one of the reply's messages is passing.
	replying bool
}

// meterMessages does nothing on a route without such limits.
func (req *request) meterMessages() *gate.Refusal {
	rules := req.route.streamRules
	if len(rules) == 0 {
		return nil
	}
	if !problem.IsGRPC(req.HTTP) {
		// An upstream would take gRPC-Web, or a call over HTTP/1.1, for the same messages.
		enforced := slices.IndexFunc(rules, func(r *limits.Rule) bool { return r.Enforced() > 0 })
		if enforced >= 0 && slices.ContainsFunc(req.HTTP.Header["Content-Type"], func(t string) bool { return strings.HasPrefix(strings.ToLower(t), "application/grpc") }) {
			return &gate.Refusal{Reason: record.Unmetered, Rule: rules[enforced].Name}
		}
		return nil
	}
	stream, refusal := req.gateway.OpenStream(&req.Request, rules)
	if refusal != nil {
		return refusal
	}
	m := &messageMeter{stream: stream}
	m.ctx, m.end = context.WithCancel(req.HTTP.Context())
	writer := meteredWriter{ResponseWriter: req.writer}
	m.reading, writer.stopReading = context.WithCancel(m.ctx)
	req.messages, req.HTTP, req.writer = m, req.HTTP.WithContext(m.ctx), writer
	req.HTTP.Body = &frames.Reader{ReadCloser: req.HTTP.Body, Admit: m.admitIn}
	return nil
}

// meteredWriter lets a read deadline, which is how the proxy breaks off a read, reach a message that is being held back.
type meteredWriter struct {
	http.ResponseWriter
	stopReading context.CancelFunc
}

func (w meteredWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w meteredWriter) SetReadDeadline(deadline time.Time) error {
	if !deadline.IsZero() && time.Until(deadline) <= 0 {
		w.stopReading()
	}
	return http.NewResponseController(w.ResponseWriter).SetReadDeadline(deadline)
}

func (m *messageMeter) admitIn(size int64) error {
	refusal := m.stream.Admit(m.reading, limits.In, size)
	if refusal == nil {
		return nil
	}
	if m.reading.Err() == nil {
		m.change(func() { m.refuse(refusal) })
	}
	// An error would have the transport reset the stream at once.
	<-m.reading.Done()
	return errMessageRefused
}

func (m *messageMeter) admitOut(size int64) (err error) {
	refusal := m.stream.Admit(m.ctx, limits.Out, size)
	m.change(func() {
		if m.refuse(refusal); m.refusal != nil || refusal != nil {
			err = errMessageRefused
		}
		m.replying = err == nil
	})
	return err
}

// refuse keeps the first refusal that a limit has made. Any other only says that the call is over already.
func (m *messageMeter) refuse(refusal *gate.Refusal) {
	if m.refusal == nil && m.ctx.Err() == nil {
		m.refusal = refusal
	}
}

func (m *messageMeter) change(how func()) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if how(); m.refusal != nil && !m.replying {
		m.end()
	}
}

// watch, like the methods below, accepts a nil meter.
func (m *messageMeter) watch(res *http.Response) {
	if m != nil && res.StatusCode == http.StatusOK && strings.HasPrefix(res.Header.Get("Content-Type"), "application/grpc") {
		res.Body = &frames.Reader{ReadCloser: res.Body, Admit: m.admitOut, Ended: func() { m.change(func() { m.replying = false }) }}
	}
}

// refused returns why the meter has ended the call, or nil.
func (m *messageMeter) refused() *gate.Refusal {
	if m == nil {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.refusal
}

func (m *messageMeter) close(req *gate.Request) {
	if m != nil {
		m.end()
		m.stream.Close(req)
	}
}
