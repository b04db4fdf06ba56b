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
	if r.ProtoMajor != 1 || r.ProtoMinor == 0 {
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
	header := w.Header()
	maps.Copy(header, res.Header)
	forbidGuessing(header)
	_ = http.NewResponseController(w).SetWriteDeadline(now.Add(call.IdleTimeout))
	w.WriteHeader(res.StatusCode)
	var reason record.Reason
	if result.Usage.BytesOut, err = io.Copy(w, res.Body); err != nil {
		reason = record.ClientLeft
	}
	outcome := e.ended(result, reason)
	outcome.Replied = true
	return outcome, true
}

func (e *errand) ended(result gate.Result, reason record.Reason) Outcome {
	result.Reason, result.EndedBy, result.Usage.BytesIn = reason, reason.Party(), e.size
	return Outcome{Result: result}
}
