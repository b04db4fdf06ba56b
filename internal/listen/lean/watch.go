package lean

import (
	"context"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

// watchAfter is how long a request runs before its caller is watched. Most are over by then, and so need no goroutine.
const watchAfter = 20 * time.Millisecond

var past = time.Unix(1, 0)

// watch notices that a caller has left, by reading.
type watch struct {
	conn  net.Conn
	leave context.CancelFunc
	timer *time.Timer
	// done is sent what the read brought, which is the start of the next request.
	done chan []byte

	mu      sync.Mutex // guards stopped, and orders the two deadlines
	stopped bool
}

func (w *watch) start() {
	if w.timer == nil {
		w.done = make(chan []byte, 1)
		w.timer = time.AfterFunc(watchAfter, w.read)
		return
	}
	w.timer.Reset(watchAfter)
}

func (w *watch) read() {
	w.mu.Lock()
	if !w.stopped {
		_ = w.conn.SetReadDeadline(time.Time{})
	}
	w.mu.Unlock()
	heard := make([]byte, 1)
	n, err := w.conn.Read(heard)
	if n == 0 && !errors.Is(err, os.ErrDeadlineExceeded) {
		w.leave()
	}
	w.done <- heard[:n]
}

// stop returns once nothing is reading. If the caller was watched, the connection's read deadline has then passed.
func (w *watch) stop() (heard []byte, watched bool) {
	if w.timer.Stop() {
		return nil, false
	}
	w.mu.Lock()
	w.stopped = true
	_ = w.conn.SetReadDeadline(past)
	w.mu.Unlock()
	heard = <-w.done
	w.stopped = false
	return heard, true
}
