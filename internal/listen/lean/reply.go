package lean

import (
	"net"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/fields"
	"github.com/tidegate/tidegate/internal/sockets"
)

const (
	// maxUndeclared is the most of a body that waits to have its length worked out. It is net/http's.
	maxUndeclared = 2048
	// maxBuffered is the most that waits to be written.
	maxBuffered = 16 << 10
)

var replyBuffers = sync.Pool{New: func() any { return new([maxBuffered]byte) }}

// reply is an http.ResponseWriter that frames a reply as net/http's does.
type reply struct {
	conn   net.Conn
	owner  Owner
	header http.Header
	progress
	// out is what waits to be written. It starts in buffer.
	out    []byte
	buffer *[maxBuffered]byte
	// date is the line for the second dated.
	date  []byte
	dated int64

	mu      sync.Mutex // guards the fields below
	writeBy sockets.Deadline
	// stale is set while writeBy is that of an earlier request.
	stale bool
}

// progress is what starts afresh with each request.
type progress struct {
	status int
	// length is the declared one, or -1.
	length, written int64
	// open is where the head ends in out while it may still get more lines, and otherwise 0.
	open     int
	trailers []string
	err      error

	head, bodiless, typed, chunked, closes bool
}

func (w *reply) begin(r *http.Request) {
	if w.header == nil {
		w.header = http.Header{}
	}
	w.progress = progress{length: -1, head: r.Method == http.MethodHead, closes: r.Close}
	w.stale = true
}

func (w *reply) Header() http.Header { return w.header }

func (w *reply) WriteHeader(status int) {
	if w.status != 0 {
		return
	}
	w.reserve()
	w.out = append(strconv.AppendInt(append(w.out, "HTTP/1.1 "...), int64(status), 10), ' ')
	if text := http.StatusText(status); text != "" {
		w.out = append(w.out, text...)
	} else {
		w.out = strconv.AppendInt(append(w.out, "status code "...), int64(status), 10)
	}
	w.out = append(w.out, "\r\n"...)
	if status >= http.StatusOK {
		w.beginFinal(status)
		return
	}
	for name, values := range w.header {
		if name != "Content-Length" && name != "Transfer-Encoding" {
			w.out, _ = fields.Append(w.out, name, values...)
		}
	}
	w.out = append(w.out, "\r\n"...)
	w.send()
}

func (w *reply) beginFinal(status int) {
	w.status, w.bodiless = status, status == http.StatusNoContent || status == http.StatusNotModified
	w.closes = w.closes || w.owner.Closing()
	dated := false
	for name, values := range w.header {
		if name == "Date" {
			dated = true
		}
		if w.takes(name, values) {
			w.out, _ = fields.Append(w.out, name, values...)
		}
	}
	if !dated {
		if now := time.Now(); now.Unix() != w.dated {
			w.dated, w.date = now.Unix(), append(now.UTC().AppendFormat(append(w.date[:0], "Date: "...), http.TimeFormat), "\r\n"...)
		}
		w.out = append(w.out, w.date...)
	}
	if w.closes {
		w.out = append(w.out, "Connection: close\r\n"...)
	}
	if w.open = len(w.out); w.bodiless || w.typed && w.length >= 0 {
		w.closeHead(false)
	}
}

// takes notes what a field says of the framing, and reports whether it is to be sent as it is.
func (w *reply) takes(name string, values []string) bool {
	switch name {
	case "Transfer-Encoding":
		return false
	case "Connection":
		w.closes = w.closes || fields.Says(values, "close")
		return !w.closes
	case "Content-Type":
		w.typed = true
		return w.status != http.StatusNotModified
	case "Content-Encoding":
		w.typed = w.typed || len(values) > 0
	case "Content-Length":
		if len(values) != 1 || w.bodiless {
			return false
		}
		length, err := strconv.ParseUint(values[0], 10, 63)
		if err == nil {
			w.length = int64(length)
		}
		return err == nil
	case "Trailer":
		for name := range strings.SplitSeq(strings.Join(values, ","), ",") {
			w.trailers = append(w.trailers, http.CanonicalHeaderKey(strings.TrimSpace(name)))
		}
	}
	return true
}

// closeHead settles the framing, and puts that of the body so far right. last says that there will be no more of it.
func (w *reply) closeHead(last bool) {
	var room [128]byte
	lines, body := room[:0], w.out[w.open:]
	if !w.typed && len(body) > 0 {
		lines, _ = fields.Append(lines, "Content-Type", http.DetectContentType(body))
	}
	switch {
	case w.length >= 0 || w.bodiless:
	case last && w.trailers == nil && (!w.head || len(body) > 0):
		lines, _ = fields.Append(lines, "Content-Length", strconv.Itoa(len(body)))
	case !w.head:
		w.chunked, lines = true, append(lines, "Transfer-Encoding: chunked\r\n"...)
	}
	if lines = append(lines, "\r\n"...); w.head {
		w.out = w.out[:w.open]
	} else if w.chunked && len(body) > 0 {
		lines, w.out = appendChunkSize(lines, len(body)), append(w.out, "\r\n"...)
	}
	w.out, w.open = slices.Insert(w.out, w.open, lines...), 0
}

func appendChunkSize(to []byte, size int) []byte {
	return append(strconv.AppendInt(to, int64(size), 16), "\r\n"...)
}

func (w *reply) Write(p []byte) (int, error) {
	w.WriteHeader(http.StatusOK)
	if len(p) == 0 {
		return 0, nil
	}
	if w.bodiless {
		return 0, http.ErrBodyNotAllowed
	}
	if w.written += int64(len(p)); w.length >= 0 && w.written > w.length {
		return 0, http.ErrContentLength
	}
	rest := p
	if w.open > 0 {
		held := min(len(p), maxUndeclared-(len(w.out)-w.open))
		if w.out, rest = append(w.out, p[:held]...), p[held:]; len(rest) > 0 {
			w.closeHead(false)
		}
	}
	if len(rest) > 0 && !w.head {
		w.writeBody(rest)
	}
	if w.err != nil {
		return 0, w.err
	}
	return len(p), nil
}

func (w *reply) writeBody(p []byte) {
	if w.reserve(); w.chunked {
		w.out = appendChunkSize(w.out, len(p))
	}
	if len(w.out)+len(p)+len("\r\n") > maxBuffered {
		w.send(p)
	} else {
		w.out = append(w.out, p...)
	}
	if w.chunked {
		w.reserve()
		w.out = append(w.out, "\r\n"...)
	}
}

func (w *reply) reserve() {
	if w.buffer == nil {
		w.buffer = replyBuffers.Get().(*[maxBuffered]byte)
		w.out = w.buffer[:0]
	}
}

// send writes what waits and then any more, and gives the buffer back, so that a quiet stream holds none.
func (w *reply) send(more ...[]byte) {
	if w.mu.Lock(); w.stale {
		w.arm(time.Time{}, 0)
	}
	w.mu.Unlock()
	if len(w.out) > 0 && w.err == nil {
		_, w.err = w.conn.Write(w.out)
	}
	for _, part := range more {
		if w.err == nil {
			_, w.err = w.conn.Write(part)
		}
	}
	if w.buffer != nil {
		replyBuffers.Put(w.buffer)
		w.buffer, w.out = nil, nil
	}
}

// FlushError is what http.ResponseController calls, and Flush what Gin does.
func (w *reply) FlushError() error {
	if w.WriteHeader(http.StatusOK); w.open > 0 {
		w.closeHead(false)
	}
	w.send()
	return w.err
}

func (w *reply) Flush() { _ = w.FlushError() }

// end reports whether the connection can take another request.
func (w *reply) end() bool {
	if w.WriteHeader(http.StatusOK); w.open > 0 {
		w.closeHead(true)
	}
	if w.chunked {
		w.reserve()
		w.out = append(w.out, "0\r\n"...)
		for name, values := range w.header {
			if name, late := strings.CutPrefix(name, http.TrailerPrefix); late || slices.Contains(w.trailers, name) && httpguts.ValidTrailerHeader(name) {
				w.out, _ = fields.Append(w.out, name, values...)
			}
		}
		w.out = append(w.out, "\r\n"...)
	}
	// An idle connection must not keep the last reply's head, or the request's that some values are part of.
	clear(w.header)
	sockets.Gather()
	w.send()
	return w.err == nil && !w.closes && (w.length < 0 || w.head || w.written == w.length)
}

// SetWriteDeadline may be called during a write. The deadline may be late by a hundredth of the time that it gives.
func (w *reply) SetWriteDeadline(deadline time.Time) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.arm(deadline, max(0, time.Until(deadline)/100))
	return nil
}

func (w *reply) arm(deadline time.Time, slack time.Duration) {
	if w.stale = false; w.writeBy.Moves(deadline, slack) {
		_ = w.conn.SetWriteDeadline(w.writeBy.At)
	}
}

// SetReadDeadline and EnableFullDuplex have nothing to do, since the request has come whole.
func (*reply) SetReadDeadline(time.Time) error { return nil }
func (*reply) EnableFullDuplex() error         { return nil }
