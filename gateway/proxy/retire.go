package proxy

import "time"

// pingWait is how long a connection has to show life after a stream is cancelled. net/http sends a PING with the
// reset if it has heard nothing, as often as gRPC servers allow.
const pingWait = 5 * time.Second

// retireIfSilent keeps new requests off an HTTP/2 connection on which nothing has arrived since this request was
// sent. Giving up on a request closes an HTTP/1 connection, but leaves one of HTTP/2 in the pool even if it is dead.
func (x *exchange) retireIfSilent() {
	if x.shared == nil || x.status != 0 {
		return
	}
	proxy, p, t, conn, sentAt := x.proxy, x.profile, x.transports, x.shared, x.sentAt
	check := func() {
		if conn.closed.Err() == nil && !conn.LastRead().After(sentAt) {
			proxy.retire(p, t)
		}
	}
	if stalled, callersFault := x.watchdog.verdict(); stalled && !callersFault {
		check()
		return
	}
	// Callers whose own deadlines are shorter than the timeout would otherwise never bring this about.
	time.AfterFunc(min(pingWait, x.call.Timeout), check)
}

// retire drops an address's pool, since net/http cannot drop one connection without closing it. Streams under
// way go on.
func (s *Standard) retire(p profile, t *transports) {
	if current, _ := s.profiles.Peek(p); current == t {
		s.profiles.Remove(p)
	}
}

// drop closes a pool's connections as they fall idle.
func (t *transports) drop() {
	t.dropped.Store(true)
	t.pooled.CloseIdleConnections()
}

// leave is called as an exchange ends. net/http forgets a stream in the background, so its connection is idle
// only a moment later.
func (t *transports) leave() {
	if t != nil && t.dropped.Load() {
		time.AfterFunc(time.Second, t.pooled.CloseIdleConnections)
	}
}
