package gateway

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"testing"
	"time"

	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/telemetry/events"
)

type records []*record.Record

func (*records) Begin(http.Header) record.Trace                    { return record.Trace{} }
func (*records) Propagate(record.Trace, http.Header) record.SpanID { return record.SpanID{} }
func (*records) Announce(events.Change)                            {}
func (r *records) Report(rec *record.Record)                       { *r = append(*r, rec) }

type panickingProxy struct{ proxy.Forwarder }

func (panickingProxy) Forward(http.ResponseWriter, *http.Request, *proxy.Call) proxy.Outcome {
	panic("a bug")
}

func serving(t *testing.T, settings string, forwarder proxy.Forwarder, reporter Reporter, now func() time.Time) *Gateway {
	t.Helper()
	table := limits.NewTable(limits.DefaultMaxKeys, now)
	g := New(Options{Forwarder: forwarder, Reporter: reporter, Addresses: []string{":8080"}, Counting: &limits.Counting{Local: table, Global: table, Now: now}, Log: slog.New(slog.DiscardHandler)})
	commit(t, g, settings)
	return g
}

func commit(t *testing.T, g *Gateway, settings string) {
	t.Helper()
	plan, err := Prepare(document(settings, nil))
	if err != nil {
		t.Fatal(err)
	}
	g.Commit(plan, g.current.Load().revision+1)
}

func TestAPanicEndsTheHoldsAndIsRecordedAsA500(t *testing.T) {
	var reported records
	g := serving(t, file("", "shed: adaptive, breaker: { min_requests: 1 }", ""), panickingProxy{}, &reported, new(testkit.Clock).Now)
	reply := httptest.NewRecorder()
	g.Site(0).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, "/", nil))

	if want := (record.Ending{Status: 500, By: record.Gateway, Phase: record.Connecting, Reason: record.InternalError}); len(reported) != 1 || reported[0].Ending != want {
		t.Fatalf("reported %+v", reported)
	}
	state := g.Status()
	if app := state.Upstreams[0]; reply.Code != 500 || state.InFlight != 0 || app.Shed.InFlight != 0 || app.Releases[0].Breaker != "closed" {
		t.Errorf("got %d and %+v", reply.Code, state)
	}
}

func TestTheClientIsTheRightmostAddressThatIsNotTrusted(t *testing.T) {
	trusted := units.Networks{{Prefix: netip.MustParsePrefix("10.0.0.0/8")}}
	for _, c := range []struct {
		peer  string
		lines []string
		want  string
	}{
		{"192.0.2.1:9", []string{"198.51.100.1"}, "192.0.2.1"},
		{"10.0.0.1:9", nil, "10.0.0.1"},
		{"[::ffff:10.0.0.1]:9", []string{"203.0.113.9, 198.51.100.1, 10.0.0.2"}, "198.51.100.1"},
		{"10.0.0.1:9", []string{"203.0.113.9", "198.51.100.1:4711,", "10.0.0.2:80"}, "198.51.100.1"},
		{"10.0.0.1:9", []string{"[2001:db8::1]:4711"}, "2001:db8::1"},
		{"10.0.0.1:9", []string{"[2001:db8::1]"}, "2001:db8::1"},
		{"10.0.0.1:9", []string{"::ffff:198.51.100.1"}, "198.51.100.1"},
		{"10.0.0.1:9", []string{"10.0.0.3, 10.0.0.2"}, "10.0.0.3"},
		{"10.0.0.1:9", []string{"203.0.113.9, unknown, 10.0.0.2"}, "10.0.0.2"},
	} {
		r := &http.Request{RemoteAddr: c.peer, Header: http.Header{forwardedFor: c.lines}}
		if got := identify(r, trusted).address.String(); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}

func TestOneRoutesPolicyNeverStandsInForAnothers(t *testing.T) {
	var reported records
	g := serving(t, `
upstreams: { app: { endpoints: ["http://127.0.0.1:1"] } }
routes:
  admin: { match: { prefix: /admin }, upstream: app, policy: { opa: "http://127.0.0.1:1/v1/data/by_route" } }
  site: { match: { prefix: / }, upstream: app, policy: { opa: "http://127.0.0.1:1/v1/data/by_route" } }
`, panickingProxy{}, &reported, time.Now)
	e, err := g.Explain(t.Context(), Sample{URL: "/ADMIN"})
	if err != nil || e.Record.Reason != record.AmbiguousPath {
		t.Errorf("%+v, %v", e.Record.Ending, err)
	}
}
