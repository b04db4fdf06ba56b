package e2e

import (
	"crypto/tls"
	"crypto/x509"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// shownBy returns the certificate that a listener shows for a name, or nil if the handshake fails.
func shownBy(t *testing.T, address, name string) *x509.Certificate {
	config := &tls.Config{ServerName: name, InsecureSkipVerify: true}
	conn, err := harness.Link{Address: address, TLS: config}.Dial(t.Context())
	if err != nil {
		return nil
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0]
}

func awaitShown(t *testing.T, address string, c harness.Certificate) {
	t.Helper()
	harness.Eventually(t, "the new certificate is shown", func() bool {
		shown := shownBy(t, address, "api.test")
		if shown == nil {
			t.Fatal("a handshake failed during the change")
		}
		return shown.Equal(c.TLS.Leaf)
	})
}

func copyOver(t *testing.T, from, to string) {
	t.Helper()
	content, err := os.ReadFile(from)
	must(t, err)
	must(t, os.WriteFile(to, content, 0o600))
}

func renameOver(t *testing.T, next, current harness.Certificate) {
	t.Helper()
	must(t, os.Rename(next.CertFile, current.CertFile))
	must(t, os.Rename(next.KeyFile, current.KeyFile))
}

func TestCertificateIsChosenByServerName(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	var pairs []string
	for _, names := range [][]string{{"first.test"}, {"*.shop.test"}, {"api.shop.test", "other.test"}} {
		pairs = append(pairs, "{ "+pairOf(ca.Issue(names...))+" }")
	}
	node := harness.StartNode(t, listenOn(listenerWith("tls: { certificates: ["+strings.Join(pairs, ", ")+"] }"))+allToEcho(t))
	for name, want := range map[string]string{
		"api.shop.test": "api.shop.test", "API.Shop.test": "api.shop.test", "other.test": "api.shop.test", "www.shop.test": "*.shop.test",
		"shop.test": "first.test", "a.b.shop.test": "first.test", "": "first.test",
	} {
		expect(t, "the certificate for "+strconv.Quote(name), shownBy(t, node.Address, name).Subject.CommonName, want)
	}
}

func TestTLS12IsTheFloorAndCanOnlyBeRaised(t *testing.T) {
	t.Parallel()
	ca, routes := harness.NewCA(t), allToEcho(t)
	pair := pairOf(ca.Issue("api.test"))
	node := harness.StartNode(t, listenOn(listenerWith("tls: { "+pair+" }"), listenerWith("tls: { min_version: 1.3, "+pair+" }"))+routes)
	accepts := func(address string, version uint16, suites ...uint16) bool {
		link := linkOverTLS(address, ca, "api.test")
		link.TLS.MinVersion, link.TLS.MaxVersion, link.TLS.CipherSuites = version, version, suites
		reply, _ := link.Client(t).Try(http.MethodGet, "/", "")
		return reply.Status == http.StatusOK
	}
	for version := uint16(tls.VersionTLS10); version <= tls.VersionTLS13; version++ {
		expect(t, tls.VersionName(version)+" by default", accepts(node.Addresses[0], version), version >= tls.VersionTLS12)
		expect(t, tls.VersionName(version)+" with min_version", accepts(node.Addresses[1], version), version == tls.VersionTLS13)
	}
	expect(t, "a CBC suite", accepts(node.Address, tls.VersionTLS12, tls.TLS_ECDHE_ECDSA_WITH_AES_128_CBC_SHA), false)

	node.Replace([]byte(listenOn(listenerWith("tls: { min_version: 1.1, "+pair+" }"), listenerWith()) + routes))
	node.AwaitStderr("TLS 1.2 is the floor")
}

func TestEveryWayOfRenewingACertificateIsApplied(t *testing.T) {
	t.Parallel()
	for name, renew := range map[string]func(t *testing.T, dir string, n int, c harness.Certificate){
		"in place": func(t *testing.T, dir string, _ int, c harness.Certificate) {
			copyOver(t, c.CertFile, dir+"/cert.pem")
			copyOver(t, c.KeyFile, dir+"/key.pem")
		},
		"by rename": func(t *testing.T, dir string, _ int, c harness.Certificate) {
			renameOver(t, c, harness.Certificate{CertFile: dir + "/cert.pem", KeyFile: dir + "/key.pem"})
		},
		"as Kubernetes does": func(t *testing.T, dir string, n int, c harness.Certificate) {
			must(t, os.Rename(filepath.Dir(c.CertFile), dir+"/.."+strconv.Itoa(n)))
			swapLink(t, ".."+strconv.Itoa(n), dir+"/..data")
			must(t, os.RemoveAll(dir+"/.."+strconv.Itoa(n-1)))
			swapLink(t, "..data/cert.pem", dir+"/cert.pem")
			swapLink(t, "..data/key.pem", dir+"/key.pem")
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			ca, file := harness.NewCA(t), settingsFile(t, listenOn(listenerWith("tls: { cert: cert.pem, key: key.pem }"))+allToEcho(t))
			renew(t, filepath.Dir(file), 1, ca.Issue("api.test"))
			node := harness.StartFile(t, file)
			for n := 2; n <= 3; n++ {
				next := ca.Issue("api.test")
				renew(t, filepath.Dir(file), n, next)
				awaitShown(t, node.Address, next)
			}
		})
	}
}

func TestHalfRotatedPairKeepsTheOldCertificateAndHoldsBackNoEdit(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	old, next := ca.Issue("api.test"), ca.Issue("api.test")
	settings := listenOn(listenerWith(tlsOf(old))) + allToEcho(t)
	node := harness.StartNode(t, settings)
	must(t, os.Rename(next.CertFile, old.CertFile))
	node.AwaitStderr("are not a usable pair")
	node.Reload(settings + "  new: { match: { prefix: /new }, reply: { status: 201 } }\n")
	expect(t, "the new route", linkOverTLS(node.Address, ca, "api.test").Client(t).Get("/new").Status, http.StatusCreated)
	expect(t, "the old certificate is shown", shownBy(t, node.Address, "api.test").Equal(old.TLS.Leaf), true)

	must(t, os.Rename(next.KeyFile, old.KeyFile))
	awaitShown(t, node.Address, next)
	harness.Eventually(t, "the error is cleared", func() bool { return node.Status().Config.Error == "" })
}

func TestCertificateIsRenewedWhileTheSettingsAreBroken(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	current := ca.Issue("api.test")
	node := harness.StartNode(t, listenOn(listenerWith(tlsOf(current)))+allToEcho(t))
	node.Replace([]byte("["))
	node.AwaitStderr("config.rejected")
	for range 2 {
		next := ca.Issue("api.test")
		renameOver(t, next, current)
		awaitShown(t, node.Address, next)
	}
	harness.Eventually(t, "the settings' error still shows", func() bool { return strings.Contains(node.Status().Config.Error, node.File) })
}

func TestTunnelsAndStreamsOverTLSOutliveReloads(t *testing.T) {
	t.Parallel()
	ca, app := harness.NewCA(t), harness.StartUpstream(t, "app")
	current, next := ca.Issue("api.test"), ca.Issue("api.test")
	listeners := listenOn(listenerWith(tlsOf(current)))
	node := harness.StartNode(t, listeners+allTo(app.URL))
	link := linkOverTLS(node.Address, ca, "api.test")
	tunnel := link.Open(t)
	tunnel.Upgrade()
	var streams []io.Reader
	for _, link.HTTP2 = range []bool{false, true} {
		streams = append(streams, link.Client(t).Begin("/stream"))
	}

	node.Reload(listeners + "routes: { other: { match: { prefix: /other }, reply: { status: 200 } } }\n")
	tunnel.ExpectEcho()
	renameOver(t, next, current)
	awaitShown(t, node.Address, next)
	tunnel.ExpectEcho()
	app.Release()
	for _, stream := range streams {
		expectBothEvents(t, stream)
	}
}
