package proxy

import (
	"maps"
	"net/http"
)

// maxQueuedInterims bounds the interim replies that wait for a slow caller. Any more are dropped.
const maxQueuedInterims = 64

// relayInterim passes an upstream's interim reply on, in order and without waiting for the caller: over HTTP/2
// it runs on the goroutine that reads every stream of the upstream's connection.
func (w *replyWriter) relayInterim(status int, fields http.Header) {
	// Only HTTP/2, which has no upgrades, can bring a 101 here, and an HTTP/1 caller would take it for one.
	if status == http.StatusSwitchingProtocols || w.queued.Load() >= maxQueuedInterims {
		return
	}
	dropHopByHop(fields)
	dropInventedCacheControl(fields)
	w.informed.Store(true)
	w.queued.Add(1)
	previous, done := w.lastInterim, make(chan struct{})
	w.lastInterim = done
	go func() {
		defer close(done)
		defer w.queued.Add(-1)
		if previous != nil {
			<-previous
		}
		w.inform(status, fields)
	}()
}

// awaitInterims may be called once the round trip has returned.
func (w *replyWriter) awaitInterims() {
	if w.lastInterim != nil {
		<-w.lastInterim
	}
}

// inform sends an interim reply, unless the caller cannot take one or the final reply has begun.
func (w *replyWriter) inform(status int, fields http.Header) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if !w.request.ProtoAtLeast(1, 1) || w.replied.Load() || w.released {
		return
	}
	w.writing.Store(true)
	defer w.writing.Store(false)
	// The final reply's headers wait aside. HTTP/2 would send Connection too, which it forbids.
	header := w.ResponseWriter.Header()
	final := maps.Clone(header)
	clear(header)
	maps.Copy(header, fields)
	w.ResponseWriter.WriteHeader(status)
	clear(header)
	maps.Copy(header, final)
}
