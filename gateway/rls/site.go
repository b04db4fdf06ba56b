// Package rls is Envoy's rate limit service, version 3: over gRPC, with health and reflection, and as JSON.
package rls

import (
	"crypto/tls"
	"io"
	"net/http"

	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc/status"
	"google.golang.org/protobuf/encoding/protojson"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
)

// maxCall bounds a call in either form.
const maxCall = 1 << 20

// Site is what the service's listener serves. HTTP/2 goes to gRPC's own server, which takes far less CPU than net/http's.
type Site struct {
	service
	*GRPC
}

// New returns a site that is not serving until SetReady says so. Close must follow.
func New(g *gateway.Gateway, secure func() *tls.Config) *Site {
	s := service{gateway: g, tls: secure}
	return &Site{service: s, GRPC: startGRPC(s)}
}

// Front implements listen.Site.
func (s *Site) Front() listen.Front { return listen.Front{TLS: s.tls(), HTTP2: s.handoff.Give} }

// RefuseConnection implements listen.Site.
func (*Site) RefuseConnection(w http.ResponseWriter, _ string, reason record.Reason) {
	refuse(w, &http.Request{}, gate.Refusal{Reason: reason})
}

func refuse(w http.ResponseWriter, r *http.Request, refusal gate.Refusal) {
	refusal.Rule = "rls"
	problem.Write(w, r, refusal, problem.RequestID(r.Header), nil)
}

func (s *Site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	switch {
	case r.TLS == nil && s.tls() != nil:
		refuse(w, r, gate.Refusal{Reason: record.BadRequest, Detail: "The rate limit service uses TLS."})
	case r.URL.Path == "/healthcheck":
		problem.WriteReadiness(w, s.gateway.Ready())
	case r.URL.Path != "/json":
		refuse(w, r, gate.Refusal{Reason: record.NoRoute, Detail: "The rate limit service takes gRPC, POST /json and GET /healthcheck."})
	case r.Method != http.MethodPost:
		w.Header().Set("Allow", http.MethodPost)
		refuse(w, r, gate.Refusal{Reason: record.MethodNotAllowed})
	case r.Header["Origin"] != nil:
		// It has no token, so a page must not be able to spend limits through a browser on this machine.
		refuse(w, r, gate.Refusal{Reason: record.Forbidden, Detail: "The rate limit service takes no requests from web pages."})
	default:
		s.serveJSON(w, r)
	}
}

func (s *Site) serveJSON(w http.ResponseWriter, r *http.Request) {
	_ = http.NewResponseController(w).SetReadDeadline(s.gateway.Now().Add(bodyTimeout))
	body, err := io.ReadAll(io.LimitReader(r.Body, maxCall+1))
	var call pb.RateLimitRequest
	if len(body) > maxCall {
		refuse(w, r, gate.Refusal{Reason: record.BodyTooLarge, Detail: "A call may have up to 1 MiB."})
		return
	}
	if err != nil || protojson.Unmarshal(body, &call) != nil {
		refuse(w, r, gate.Refusal{Reason: record.BadRequest, Detail: `The body is not a RateLimitRequest in JSON, such as {"domain": "mesh", "descriptors": [{"entries": [{"key": "user", "value": "7"}]}]}.`})
		return
	}
	answer, err := s.answer(r, &call)
	if err != nil {
		refuse(w, r, gate.Refusal{Reason: record.BadRequest, Detail: status.Convert(err).Message()})
		return
	}
	text, _ := protojson.Marshal(answer) // its text has been read as UTF-8
	if w.Header().Set("Content-Type", "application/json"); answer.GetOverallCode() != pb.RateLimitResponse_OK {
		w.WriteHeader(http.StatusTooManyRequests)
	}
	_, _ = w.Write(text)
}
