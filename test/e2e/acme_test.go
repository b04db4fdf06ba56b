package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// acmeSite is Pebble, and the addresses at which it looks for shop.test and api.test.
type acmeSite struct {
	*harness.Pebble
	http, https string
}

// startACMESite lets challenges of one kind through. The other kind goes to a port where nothing listens.
func startACMESite(t *testing.T, challenge string) acmeSite {
	dns, site := harness.StartDNS(t), acmeSite{http: harness.ReserveAddress(t), https: harness.ReserveAddress(t)}
	dns.Set("shop.test", "127.0.0.1")
	dns.Set("api.test", "127.0.0.1")
	if challenge == "http-01" {
		site.Pebble = harness.StartPebble(t, dns, site.http, harness.ReserveAddress(t))
	} else {
		site.Pebble = harness.StartPebble(t, dns, harness.ReserveAddress(t), site.https)
	}
	return site
}

func (s acmeSite) listener(more string) string {
	return fmt.Sprintf("{ address: %s, tls: { acme: { directory: %q, ca: %s, %s } } }", s.https, s.Directory, s.CAFile, more)
}

func (s acmeSite) serves(t *testing.T, domain string) bool {
	link := harness.Link{Address: s.https, TLS: &tls.Config{RootCAs: s.Roots, ServerName: domain}}
	reply, _ := link.Client(t).Try(http.MethodGet, "/", "", "Host: "+domain)
	return reply.Status == http.StatusOK
}

func (s acmeSite) await(t *testing.T, domain string) {
	t.Helper()
	harness.Eventually(t, domain+" has a certificate", func() bool { return s.serves(t, domain) })
}

func routeForHosts(hosts string) string {
	return "routes: { all: { match: { host: [" + hosts + "], prefix: / }, reply: { status: 200 } } }\n"
}

func TestACMEPassesHTTP01AndKeepsTheCertificateOverARestart(t *testing.T) {
	t.Parallel()
	site := startACMESite(t, "http-01")
	node := harness.StartNode(t, listenOn(site.http, site.listener("email: ops@shop.test, domains: [shop.test]"))+routeForHosts("shop.test"))
	site.await(t, "shop.test")
	node.AwaitStderr("certificate.changed domain=shop.test")
	unasked := harness.Link{Address: site.http}.Client(t).Get("/.well-known/acme-challenge/unasked", "Host: shop.test")
	expect(t, "a challenge that nobody set", unasked.Status, http.StatusPermanentRedirect)
	stored, err := filepath.Glob(filepath.Join(filepath.Dir(node.File), "tidegate-data/acme/certificates/*/shop.test/*.crt"))
	must(t, err)
	expect(t, "certificates in data_dir", len(stored), 1)

	node.Stop()
	site.Kill()
	harness.StartFile(t, node.File)
	expect(t, "served at once after a restart", site.serves(t, "shop.test"), true)
}

func TestACMEPassesTLSALPN01AndFollowsTheRoutesHosts(t *testing.T) {
	t.Parallel()
	site := startACMESite(t, "tls-alpn-01")
	listeners := listenOn(site.listener(""))
	node := harness.StartNode(t, listeners+routeForHosts("shop.test"))
	site.await(t, "shop.test")
	first := shownBy(t, site.https, "shop.test")
	expect(t, "a certificate for a name that no route has", shownBy(t, site.https, "api.test"), nil)

	node.Reload(listeners + routeForHosts(`shop.test, api.test, "*.shop.test"`))
	expect(t, "the first certificate is kept", first.Equal(shownBy(t, site.https, "shop.test")), true)
	site.await(t, "api.test")
	node.Stop()
	expectLacks(t, "stderr", node.Stderr.String(), "level=WARN")
	expect(t, "certificates obtained", strings.Count(node.Stderr.String(), "certificate.changed"), 2)
}

func TestACMEFailureIsAnnouncedAndHoldsUpNothing(t *testing.T) {
	t.Parallel()
	site := startACMESite(t, "tls-alpn-01")
	node := harness.StartNode(t, listenOn(site.listener(""))+routeForHosts("absent.test, shop.test"))
	harness.Eventually(t, "the failure is announced", func() bool {
		for line := range strings.Lines(node.Stderr.String()) {
			if strings.Contains(line, "level=WARN msg=certificate.changed") {
				expectContains(t, "the warning", line, "domain=absent.test", "ok=false", "urn:ietf:params:acme:error")
				return true
			}
		}
		return false
	})
	site.await(t, "shop.test")
	node.Stop()
}
