package proxy

import (
	"io"
	"maps"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// shortcut makes the whole attempt if there is an idle connection, and a plain reply comes in one piece. That needs no
// watchdog and no copying. Otherwise it leaves the errand for an exchange to go on with.
func (s *Standard) shortcut(e *errand, w http.ResponseWriter, r *http.Request, call *Call) (_ Outcome, done bool) {
	for {
		if e.conn = s.idle.Take(call.Target.Dial); e.conn == nil {
			return Outcome{}, false
		}
		if e.conn.Send(r.Context(), e.wire, e.began, e.began.Add(call.Timeout)) {
			break
		}
	}
	if !r.ProtoAtLeast(1, 1) {
		return Outcome{}, false
	}
	status, body := e.conn.Whole(r.Method, e.header)
	if status == 0 {
		return Outcome{}, false
	}
	defer body.Release()
	now, res := time.Now(), &e.reply
	dropHopByHop(e.header)
	e.body.Reset(body.Bytes)
	res.StatusCode, res.Header, res.Body, res.ContentLength = status, e.header, &e.body, int64(len(body.Bytes))
	err := call.Hooks.Receive(res)
	defer res.Body.Close()
	result := gate.Result{Status: res.StatusCode, Latency: now.Sub(e.began), Sent: true}
	switch {
	case err != nil:
		result.Status = 0
		return e.ended(result, record.UpstreamBroke), true
	case call.Hooks.Declines(result):
		return e.ended(result, record.UpstreamFailed), true
	}
	call.Hooks.EditReply(result, res.Header)
	if r.ProtoMajor == 1 {
		result.Usage.BytesOut, err = replyOnConnection(w, res, now.Add(call.IdleTimeout))
	} else {
		result.Usage.BytesOut, err = replyOnStream(w, r, res, call.IdleTimeout)
	}
	var reason record.Reason
	if err != nil {
		reason = record.ClientLeft
	}
	outcome := e.ended(result, reason)
	outcome.Replied = true
	return outcome, true
}

func replyOnConnection(w http.ResponseWriter, res *http.Response, by time.Time) (written int64, err error) {
	header := w.Header()
	maps.Copy(header, res.Header)
	forbidGuessing(header)
	_ = http.NewResponseController(w).SetWriteDeadline(by)
	w.WriteHeader(res.StatusCode)
	return io.Copy(w, res.Body)
}

// replyOnStream needs a watchdog in place of the deadline, for the reason that sendRest gives.
func replyOnStream(w http.ResponseWriter, r *http.Request, res *http.Response, limit time.Duration) (written int64, err error) {
	reply := &replyWriter{ResponseWriter: w, request: r, watchdog: &watchdog{}, pending: res.Header}
	reply.watchdog.start(time.Now(), limit, func(_, _ time.Duration) time.Duration { return 0 }, func() (callersFault bool) {
		reply.interrupt()
		return true
	})
	defer reply.watchdog.stop()
	reply.WriteHeader(res.StatusCode)
	if written, err = io.Copy(reply, res.Body); err != nil {
		return written, err
	}
	// Any other failure may be a caller who has every byte and did not wait for the stream's end.
	if err = reply.sendRest(limit); err != nil {
		if stalled, _ := reply.watchdog.verdict(); stalled {
			return written, err
		}
	}
	return written, nil
}

func (e *errand) ended(result gate.Result, reason record.Reason) Outcome {
	result.Reason, result.EndedBy, result.Usage.BytesIn = reason, reason.Party(), e.size
	return Outcome{Result: result}
}
