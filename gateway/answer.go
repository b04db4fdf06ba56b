package gateway

import (
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/fields"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/llm"
)

// ownReplyTimeout is how long a caller has to take a reply that the gateway makes itself.
const ownReplyTimeout = time.Minute

// decorate adds what every reply of the request carries, whoever made it.
func (req *request) decorate(header http.Header) {
	fields.Set(header, problem.RequestIDHeader, req.Record.RequestID)
	if req.route == nil {
		return
	}
	limits.Announce(header, req.Record.Verdicts)
	if req.route.callsModels() {
		llm.Announce(req.dialect(), header, req.Record.Verdicts, req.gateway.Now())
	}
	req.route.ReplyHeaders.Apply(header)
	markFallback(req.Record.Fallback, header)
	// CORS comes last, or an edited Vary would let a cache give one origin's grant to another.
	if !req.preflight {
		req.route.cors.Apply(req.HTTP, header)
	}
}

func (req *request) beginOwnReply() {
	attempts := req.Record.Attempts
	hurry(req.writer, req.HTTP.ContentLength != 0 && !req.call.wasRead() && (len(attempts) == 0 || !attempts[len(attempts)-1].Sent))
	req.decorate(req.writer.Header())
}

// hurry keeps a slow caller from holding on to a request that has already been decided.
func hurry(w http.ResponseWriter, bodyUnread bool) {
	control := http.NewResponseController(w)
	if bodyUnread {
		// The server reads the rest of a small body before it replies.
		_ = control.SetReadDeadline(time.Now().Add(proxy.Linger))
	}
	_ = control.SetWriteDeadline(time.Now().Add(ownReplyTimeout))
}

// refuse records why the request ends, and tells the caller if that is still possible.
func (req *request) refuse(refusal *gate.Refusal) {
	rec := req.Record
	rec.By, rec.Reason, rec.Rule = refusal.Reason.Party(), refusal.Reason, refusal.Rule
	if req.replying {
		return
	}
	if rec.Status = record.Reasons[refusal.Reason].Status; refusal.Reason != record.ClientLeft {
		req.beginOwnReply()
		rec.BytesOut = int64(problem.Write(req.writer, req.HTTP, *refusal, rec.RequestID, req.errorShape()))
	}
}

// answer sends a reply that is no error, and records the rule that asked for it.
func (req *request) answer(answer edit.Answer, rule string) {
	maps.Copy(req.writer.Header(), answer.Header.Clone())
	req.beginOwnReply()
	req.replying = true
	req.writer.WriteHeader(answer.Status)
	req.Record.Ending = record.Ending{Status: answer.Status, By: record.Gateway, Phase: record.Replying, Rule: rule}
	if req.HTTP.Method != http.MethodHead {
		written, _ := io.WriteString(req.writer, answer.Body)
		req.Record.BytesOut = int64(written)
	}
}

func (req *request) ownAnswer() edit.Answer {
	if req.route.fixed != nil {
		return *req.route.fixed
	}
	return req.route.Redirect.Answer(req.subject(), req.target.query)
}

// redirectToHTTPS takes a caller who used the default port for HTTP to the default port for HTTPS, since the
// listeners' own may be mapped to those.
func (req *request) redirectToHTTPS() *gate.Refusal {
	host := req.HTTP.Host
	if host == "" {
		return &gate.Refusal{Reason: record.BadRequest}
	}
	if name, port, err := net.SplitHostPort(host); err == nil && req.listener.tls == nil {
		if host = net.JoinHostPort(name, req.snapshot.httpsPort); port == "80" {
			host = net.JoinHostPort(name, "443")
		}
	}
	location := "https://" + strings.TrimSuffix(host, ":443") + req.target.path + req.target.query
	req.answer(edit.RedirectTo(location, http.StatusPermanentRedirect), "redirect_to_https")
	return nil
}
