package e2e

import (
	"os"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	sharingSecret      = "nB4sPq7Lw2Xc9Vd1Kf6Hj3Tz8Ry5Um0Ea"
	otherSharingSecret = "Zx1Cv2Bn3Mq4We5Rt6Yu7Io8Pa9Sd0Fgh"
)

// elsewhere returns the site of a node that the authority never reaches.
func (s acmeSite) elsewhere(t *testing.T) acmeSite {
	return acmeSite{Pebble: s.Pebble, http: harness.ReserveAddress(t), https: harness.ReserveAddress(t)}
}

// sharing returns the settings of a node for shop.test, with that secret unless it is empty.
func (s acmeSite) sharing(bus *harness.NATS, secret string) string {
	if secret != "" {
		secret = "secret: " + secret
	}
	return listenOn(s.http, s.listener(secret)) + natsAt(bus) + routeForHosts("shop.test")
}

func (s acmeSite) awaitSameAs(t *testing.T, other acmeSite) {
	t.Helper()
	harness.Eventually(t, "both nodes show one certificate", func() bool {
		shown := shownBy(t, s.https, "shop.test")
		return shown != nil && shown.Equal(shownBy(t, other.https, "shop.test"))
	})
}

func TestACMEOverNATSOrdersOnceAndAnyNodeAnswersTheChallenge(t *testing.T) {
	t.Parallel()
	for _, challenge := range []string{"http-01", "tls-alpn-01"} {
		t.Run(challenge, func(t *testing.T) {
			t.Parallel()
			reached, bus := startACMESite(t, challenge), harness.StartNATS(t, harness.JetStream(t.TempDir()))
			ordering, locks, written := reached.elsewhere(t), bus.Subscribe("tidegate.acme.lock.*"), bus.Subscribe("tidegate.acme.>")
			// The authority is held up until the node that it cannot reach has the order, and the other one is there.
			reached.Signal(syscall.SIGSTOP)
			node := harness.StartNode(t, "source: nats\n"+ordering.sharing(bus, sharingSecret))
			locks.Await(1, "")
			harness.StartNode(t, "source: nats\n"+reached.sharing(bus, "\"${ACME_SECRET}\""), "ACME_SECRET="+sharingSecret)
			reached.Signal(syscall.SIGCONT)

			ordering.await(t, "shop.test")
			reached.awaitSameAs(t, ordering)
			expect(t, "certificates issued", reached.Issued(), 1)
			expectLacks(t, "stderr", node.Stderr.String(), "level=WARN msg=certificate.changed")
			for _, message := range written.Await(5, "") {
				expect(t, message.Subject+" is readable", regexp.MustCompile(`shop\.test|BEGIN|LS0tLS1`).Match(message.Raw), false)
			}
		})
	}
}

// makeDue has the authority's advice, as a stopped node has stored it, say that it is time to renew.
func makeDue(t *testing.T, node *harness.Node) {
	t.Helper()
	found, err := filepath.Glob(filepath.Join(node.DataDir(), "acme/certificates/*/shop.test/shop.test.json"))
	must(t, err)
	metadata, err := os.ReadFile(found[0])
	must(t, err)
	due := regexp.MustCompile(`("_selectedTime": *")\d{4}`).ReplaceAll(metadata, []byte("${1}2001"))
	must(t, os.WriteFile(found[0], due, 0o600))
}

func TestACMEOverNATSSharesAnEarlierCertificateAndItsRenewalAndOutlastsNATS(t *testing.T) {
	t.Parallel()
	first, bus := startACMESite(t, "tls-alpn-01"), harness.StartNATS(t, harness.JetStream(t.TempDir()))
	node, shared := harness.StartNode(t, first.sharing(bus, "")), bus.Subscribe("tidegate.acme.certificate.*")
	first.await(t, "shop.test")
	earlier := shownBy(t, first.https, "shop.test")
	node.Reload(first.sharing(bus, sharingSecret))
	document, _ := node.Config()
	expectLacks(t, "the settings in the API", document, sharingSecret)
	shared.Await(1, "")

	second := first.elsewhere(t)
	joined := harness.StartNode(t, second.sharing(bus, sharingSecret))
	second.awaitSameAs(t, first)
	expect(t, "the earlier certificate is the only one", earlier.Equal(shownBy(t, second.https, "shop.test")) && first.Issued() == 1, true)

	joined.Stop()
	makeDue(t, joined)
	joined = harness.NewNode(harness.StartFile(t, joined.File))
	harness.Eventually(t, "the other node has the renewal", func() bool { return !earlier.Equal(shownBy(t, first.https, "shop.test")) })
	second.awaitSameAs(t, first)
	expect(t, "certificates issued", first.Issued(), 2)

	bus.Signal(syscall.SIGSTOP)
	joined.Reload(listenOn(second.http, second.listener("secret: "+sharingSecret)) + natsAt(bus) + routeForHosts("shop.test, api.test"))
	expect(t, "served after an edit while NATS is frozen", second.serves(t, "shop.test"), true)
	node.Kill()
	node = harness.NewNode(harness.StartFile(t, node.File))
	expect(t, "served after a start while NATS is frozen", first.serves(t, "shop.test"), true)
	joined.AwaitStderr("no certificate is ordered or renewed while NATS is unreachable")
	bus.Kill()
	node.Kill()
	harness.StartFile(t, node.File)
	expect(t, "served after a start while NATS is down", first.serves(t, "shop.test"), true)
}

func TestACMEOverNATSShutsOutAWrongSecretUntilTheStreamIsDeleted(t *testing.T) {
	t.Parallel()
	right, bus := startACMESite(t, "tls-alpn-01"), harness.StartNATS(t, harness.JetStream(t.TempDir()))
	node := harness.StartNode(t, right.sharing(bus, sharingSecret))
	right.await(t, "shop.test")
	node.Kill()
	streams := bus.JetStream()
	lastWrite := func() uint64 {
		stream, err := streams.Stream(t.Context(), "tidegate_acme")
		must(t, err)
		return stream.CachedInfo().State.LastSeq
	}
	before, wrong := lastWrite(), right.elsewhere(t)

	stranger := harness.StartNode(t, wrong.sharing(bus, otherSharingSecret))
	stranger.AwaitStderr("tls.acme.secret is not the one that the fleet's certificates are encrypted with")
	stranger.Stop()
	expect(t, "the stream's last write", lastWrite(), before)

	// This is how the secret is changed.
	node.Replace(harness.Settings(right.sharing(bus, otherSharingSecret)))
	harness.NewNode(harness.StartFile(t, node.File)).AwaitStderr("tls.acme.secret is not the one")
	expect(t, "a node with the wrong secret serves what it has", right.serves(t, "shop.test"), true)
	shared := bus.Subscribe("tidegate.acme.certificate.*")
	must(t, streams.DeleteStream(t.Context(), "tidegate_acme"))
	shared.Await(1, "")
	harness.StartFile(t, stranger.File)
	wrong.awaitSameAs(t, right)
	expect(t, "certificates issued", right.Issued(), 1)
}

func TestACMESecretIsCheckedAndNeededOnlyInAFleet(t *testing.T) {
	t.Parallel()
	site := startACMESite(t, "tls-alpn-01")
	fleet, listener := "source: nats\nnats: { url: "+harness.ReserveAddress(t)+" }\n", site.listener("secret: "+sharingSecret)
	for settings, want := range map[string]string{
		fleet + listenOn(site.listener("")):                                           "add `secret: ${ACME_SECRET}`",
		listenOn(site.listener("secret: " + sharingSecret[:31])):                      "is too short to be safe",
		listenOn(listener, site.elsewhere(t).listener("secret: "+otherSharingSecret)): "a fleet has one secret",
	} {
		code, _, stderr := runToExit(t, nil, "check", "-c", settingsFile(t, settings+routeForHosts("shop.test")))
		expect(t, "the exit status", code, 1)
		expectContains(t, "the error", stderr, want)
		expectLacks(t, "the error", stderr, sharingSecret[:31])
	}
	code, _, stderr := runToExit(t, nil, "check", "-c", settingsFile(t, "source: nats\n"+listenOn(site.listener(""))+routeForHosts("shop.test")))
	expect(t, "with the embedded NATS and no secret: "+stderr, code, 0)
	harness.StartNode(t, listenOn(listener)+routeForHosts("shop.test"))
	site.await(t, "shop.test")
}
