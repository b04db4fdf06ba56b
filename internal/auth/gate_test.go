package auth

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"net/http"
	"net/url"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
)

var consumers = `consumers:
  acme: { keys: [plain-key, second-key], group: ml, tier: gold }
  qa: { keys: ["` + strings.ToUpper(HashKey("hashed-key").String()) + `"], certificates: ["spiffe://mesh/qa", qa.test, qa@example.com, QA Robot] }
`

func TestAKeyIsFoundWhereverItMayArrive(t *testing.T) {
	g := newGate(t, new(testkit.Clock), consumers, "", APIKey)
	for headers, want := range map[string]string{
		"X-Api-Key: plain-key": "acme", "x-api-key: second-key": "acme", "X-Api-Key: hashed-key": "qa",
		"Authorization: Bearer plain-key": "acme", "Authorization: bEARER   hashed-key": "qa", "Authorization: plain-key": "acme",
		"X-Token: plain-key": "acme", "X-Token: Bearer plain-key": "acme",
		"X-Api-Key: the-upstreams|Authorization: Bearer plain-key": "acme",
		"X-Api-Key: Plain-Key": "unknown key", "X-Api-Key: " + HashKey("hashed-key").String(): "unknown key",
		"Authorization: Basic plain-key": "unknown key", "Authorization: Bearer": "unknown key",
		"X-Api-Key: ": "no credentials", "X-Other: plain-key": "no credentials", "X-Consumer: acme": "no credentials",
	} {
		if got := outcome(t, g, testkit.Request(strings.Split(headers, "|")...)); got != want {
			t.Errorf("%s: got %q, want %q", headers, got, want)
		}
	}
}

func TestOnlyTheLinesThatHoldAKeyAreRemoved(t *testing.T) {
	g := newGate(t, new(testkit.Clock), consumers, "", APIKey)
	header := http.Header{"X-Api-Key": {"theirs", "plain-key"}, "Authorization": {"bearer hashed-key", "Basic abc"}}
	g.Directory.RemoveKeys(header, g.KeyHeaders)
	if want := (http.Header{"X-Api-Key": {"theirs"}, "Authorization": {"Basic abc"}}); !reflect.DeepEqual(header, want) {
		t.Errorf("got %v", header)
	}
}

func TestAVerifiedCertificateNamesItsConsumer(t *testing.T) {
	var clock testkit.Clock
	g := newGate(t, &clock, consumers, "", MTLS)
	named := func(name string) pkix.Name { return pkix.Name{CommonName: name} }
	for _, c := range []struct {
		leaf x509.Certificate
		want string
	}{
		{x509.Certificate{Subject: named("acme")}, "acme"},
		{x509.Certificate{Subject: named("QA Robot")}, "qa"},
		{x509.Certificate{Subject: named("x"), URIs: []*url.URL{{Scheme: "spiffe", Host: "mesh", Path: "/qa"}}}, "qa"},
		{x509.Certificate{DNSNames: []string{"other.test", "qa.test"}}, "qa"},
		{x509.Certificate{EmailAddresses: []string{"qa@example.com"}}, "qa"},
		{x509.Certificate{Subject: named("unlisted"), DNSNames: []string{"acme"}}, "unlisted"},
		{x509.Certificate{DNSNames: []string{"unlisted.test"}}, "unlisted.test"},
		{x509.Certificate{Subject: named("acme\r\nX-Admin: 1")}, "the certificate has no usable name"},
		{x509.Certificate{}, "the certificate has no usable name"},
	} {
		c.leaf.NotAfter = clock.Now().Add(time.Hour)
		shown := func(state tls.ConnectionState) string {
			req := testkit.Request()
			req.HTTP.TLS = &state
			return outcome(t, g, req)
		}
		verified := tls.ConnectionState{VerifiedChains: [][]*x509.Certificate{{&c.leaf}}}
		if got := shown(verified); got != c.want {
			t.Errorf("got %q, want %q", got, c.want)
		}
		if got := shown(tls.ConnectionState{PeerCertificates: []*x509.Certificate{&c.leaf}}); got != string(absent) {
			t.Errorf("unverified: got %q", got)
		}
		if clock.Advance(2 * time.Hour); shown(verified) != "the certificate has expired" {
			t.Errorf("%s: the connection outlives its certificate", c.want)
		}
	}
}

type countingGate struct{ charged int }

func (g *countingGate) Admit(context.Context, *gate.Request) (gate.Hold, *gate.Refusal) {
	if g.charged++; g.charged > 1 {
		return nil, &gate.Refusal{Reason: record.RateLimited}
	}
	return nil, nil
}

func TestOnlyFailuresAreChargedAndLimited(t *testing.T) {
	g := newGate(t, new(testkit.Clock), consumers, "", MTLS, APIKey)
	g.Failures = gate.Chain{&countingGate{}}
	for i, step := range []struct {
		key  string
		want record.Reason
	}{{"plain-key", ""}, {"guess", record.Unauthenticated}, {"guess", record.RateLimited}, {"plain-key", ""}} {
		var got record.Reason
		if _, refusal := g.Admit(t.Context(), testkit.Request("X-Api-Key: "+step.key)); refusal != nil {
			got = refusal.Reason
		}
		if got != step.want {
			t.Errorf("request %d: got %q, want %q", i, got, step.want)
		}
	}
}
