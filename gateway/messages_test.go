package gateway

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// drainingProxy counts the bytes of the requests' bodies.
type drainingProxy struct {
	proxy.Forwarder
	read int64
}

func (p *drainingProxy) Forward(_ http.ResponseWriter, r *http.Request, _ *proxy.Call) proxy.Outcome {
	n, err := io.Copy(io.Discard, r.Body)
	if p.read += n; err != nil {
		return proxy.Outcome{Result: gate.Result{Sent: true, EndedBy: record.Client, Reason: record.ClientLeft}}
	}
	return proxy.Outcome{Result: gate.Result{Status: http.StatusOK, Sent: true, EndedBy: record.Upstream}, Replied: true}
}

func TestACallThatFallsBackFromALimitIsStillMetered(t *testing.T) {
	const emptyMessage = "\x00\x00\x00\x00\x00"
	var upstream drainingProxy
	g := serving(t, `
limits: { calls: { rate: 1/h }, chat: { unit: messages, key: stream, rate: 2/h } }
upstreams: { app: { endpoints: ["http://127.0.0.1:1"] }, spare: { endpoints: ["http://127.0.0.1:2"] } }
routes:
  all: { match: { prefix: / }, upstream: app, limits: [calls, chat], fallback: [{ on: [limited], upstream: spare }] }
`, &upstream, new(records), time.Now)
	var passed []int64
	for range 2 {
		r := httptest.NewRequest(http.MethodPost, "/a.B/C", strings.NewReader(strings.Repeat(emptyMessage, 9)))
		r.ProtoMajor, r.Header, upstream.read = 2, http.Header{"Content-Type": {"application/grpc"}}, 0
		g.Site(0).ServeHTTP(httptest.NewRecorder(), r)
		passed = append(passed, upstream.read/int64(len(emptyMessage)))
	}
	if fmt.Sprint(passed) != "[2 2]" {
		t.Errorf("the messages that passed: %v", passed)
	}
}
