package proxy

import (
	"sync"
	"time"
)

// watchdog ends an exchange in which nothing has moved for too long. There is no total deadline.
type watchdog struct {
	mu      sync.Mutex // guards the fields below, and is held while reprieve or onStall runs
	timer   *time.Timer
	limit   time.Duration
	movedAt time.Time
	// reprieve is asked when the limit has passed, and returns how much longer to wait.
	reprieve func(limit, still time.Duration) time.Duration
	onStall  func() (callersFault bool)

	stopped, stalled, callersFault bool
}

func (w *watchdog) start(from time.Time, limit time.Duration, reprieve func(limit, still time.Duration) time.Duration, onStall func() bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.limit, w.movedAt, w.reprieve, w.onStall = limit, from, reprieve, onStall
	w.timer = time.AfterFunc(limit-time.Since(from), w.look)
}

func (w *watchdog) moved() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.movedAt = time.Now()
}

// restart changes the limit, and returns how long nothing had moved.
func (w *watchdog) restart(limit time.Duration) time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	now := time.Now()
	still := now.Sub(w.movedAt)
	w.limit, w.movedAt = limit, now
	w.timer.Reset(limit)
	return still
}

// stop returns how long nothing had moved. onStall is not running, and will not run, once it returns.
func (w *watchdog) stop() time.Duration {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.stopped = true
	w.timer.Stop()
	return time.Since(w.movedAt)
}

func (w *watchdog) verdict() (stalled, callersFault bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stalled, w.callersFault
}

func (w *watchdog) look() {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.stopped || w.stalled {
		return
	}
	still := time.Since(w.movedAt)
	left := w.limit - still
	if left <= 0 {
		left = min(w.reprieve(w.limit, still), w.limit)
	}
	if left > 0 {
		w.timer.Reset(left)
		return
	}
	w.stalled, w.callersFault = true, w.onStall()
}
