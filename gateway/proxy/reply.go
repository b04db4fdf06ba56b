package proxy

import (
	"maps"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/sockets"
)

// replyWriter stands between ReverseProxy and the caller. It counts, notes who failed, and keeps net/http
// from adding to the reply.
type replyWriter struct {
	http.ResponseWriter
	request    *http.Request
	watchdog   *watchdog
	onContinue func()

	// mu orders status lines, which come from the handler and from both of the transport's goroutines.
	mu sync.Mutex
	// pending collects the headers of the next status line, so that those of an interim reply never mix
	// with another's. Once the final status is written, Header returns the real map, for trailers.
	pending            http.Header
	hijacked, released bool
	// statusInHeaders marks a gRPC reply that is nothing but headers. They must end the stream in one frame, or
	// the caller does not look for the status there.
	statusInHeaders bool

	// lastInterim is closed once the interim replies so far have been written, and queued counts the rest.
	lastInterim chan struct{}
	queued      atomic.Int32

	// informed is set by an interim reply, and replied by the final one.
	informed, replied, writing, failed atomic.Bool
	written, tunnelled                 atomic.Int64
}

func (w *replyWriter) control() *http.ResponseController {
	return http.NewResponseController(w.ResponseWriter)
}

func (w *replyWriter) Header() http.Header {
	if w.replied.Load() && !w.hijacked {
		return w.ResponseWriter.Header()
	}
	if w.pending == nil {
		w.pending = http.Header{}
	}
	return w.pending
}

func (w *replyWriter) WriteHeader(status int) {
	if status == http.StatusContinue {
		w.onContinue()
		return
	}
	if status < http.StatusOK {
		w.relayInterim(status, w.pending.Clone())
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	header := w.ResponseWriter.Header()
	maps.Copy(header, w.pending)
	if !w.request.ProtoAtLeast(1, 1) {
		header.Del("Trailer")
	}
	forbidGuessing(header)
	if w.statusInHeaders && header["Content-Length"] == nil {
		header["Content-Length"] = nil // or the caller would find one among the call's trailers
	}
	w.replied.Store(true)
	w.ResponseWriter.WriteHeader(status)
	// The server takes trailers from the same map, and would repeat a header of the same name.
	dropNamedIn(header["Trailer"], header)
}

// forbidGuessing keeps the server from making up a Content-Type.
func forbidGuessing(header http.Header) {
	if _, typed := header["Content-Type"]; !typed {
		header["Content-Type"] = nil
	}
}

func (w *replyWriter) Write(p []byte) (n int, err error) {
	err = w.send(func() error {
		n, err = w.ResponseWriter.Write(p)
		return err
	})
	w.written.Add(int64(n))
	return n, err
}

// FlushError is what http.ResponseController calls to flush.
func (w *replyWriter) FlushError() error {
	if w.statusInHeaders {
		return nil
	}
	return w.send(w.control().Flush)
}

func (w *replyWriter) send(write func() error) error {
	w.writing.Store(true)
	defer w.writing.Store(false)
	if err := write(); err != nil {
		w.failed.Store(true)
		return err
	}
	w.watchdog.moved()
	return nil
}

// sendRest bounds the wait for a whole reply's last bytes, which the server would otherwise write after the
// watchdog has stopped.
//
// HTTP/2 does without a deadline where it can: the server sets those in the background, and one that it sets
// after the stream has closed holds the stream in memory until it passes. What ends a flushed stream needs no
// window, but an encoder between here and the server may have more to write.
func (w *replyWriter) sendRest(limit time.Duration) error {
	if !w.replied.Load() || w.hijacked {
		return nil
	}
	if w.request.ProtoMajor == 1 || w.ResponseWriter.Header().Get("Content-Encoding") != w.pending.Get("Content-Encoding") {
		_ = w.control().SetWriteDeadline(time.Now().Add(limit))
	}
	if w.request.ProtoMajor == 1 || w.written.Load() == 0 {
		return nil
	}
	return w.FlushError()
}

// interrupt breaks off a write that is waiting for the caller.
func (w *replyWriter) interrupt() { _ = w.control().SetWriteDeadline(time.Unix(1, 0)) }

// overlapUpload lets the reply start while the request's body is still arriving. Nobody can yet tell whether
// that body will be read to its end, so the connection will not be used again.
func (w *replyWriter) overlapUpload() {
	_ = w.control().EnableFullDuplex()
	w.closeAfter()
}

func (w *replyWriter) closeAfter() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.request.ProtoMajor == 1 && !w.replied.Load() {
		w.ResponseWriter.Header().Set("Connection", "close")
	}
}

// release ends the exchange's use of the writer.
func (w *replyWriter) release() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.released = true
}

// showCut delivers what did arrive of a broken reply. HTTP/1.0 ends a body by closing, so there only a reset
// tells the caller that it is incomplete.
func (w *replyWriter) showCut() {
	_ = w.control().SetWriteDeadline(time.Now().Add(Linger))
	_ = w.control().Flush()
	if w.request.ProtoAtLeast(1, 1) {
		return
	}
	if conn, _, err := http.NewResponseController(innermost(w.ResponseWriter)).Hijack(); err == nil {
		conn = sockets.Innermost(conn)
		if tcp, ok := conn.(interface{ SetLinger(int) error }); ok {
			_ = tcp.SetLinger(0)
		}
		_ = conn.Close()
	}
}

// innermost returns the server's own writer. A framework's may refuse to be hijacked once a body has begun.
func innermost(w http.ResponseWriter) http.ResponseWriter {
	if wrapper, ok := w.(interface{ Unwrap() http.ResponseWriter }); ok {
		return innermost(wrapper.Unwrap())
	}
	return w
}
