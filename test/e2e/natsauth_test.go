package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/jwt/v2"
	"github.com/nats-io/nkeys"

	"github.com/tidegate/tidegate/test/harness"
)

const natsPassword = "c0rrect-h0rse"

func newNKey(t *testing.T, kind nkeys.PrefixByte) (pair nkeys.KeyPair, public string, seed []byte) {
	t.Helper()
	pair, err := nkeys.CreatePair(kind)
	must(t, err)
	public, err = pair.PublicKey()
	must(t, err)
	seed, err = pair.Seed()
	must(t, err)
	return pair, public, seed
}

func loginFile(t *testing.T, content []byte) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "login")
	must(t, os.WriteFile(file, content, 0o600))
	return file
}

// operatorMode returns the settings of a server that trusts one operator, and the .creds file of a user.
func operatorMode(t *testing.T) (server, credentials string) {
	t.Helper()
	sign := func(claims jwt.Claims, by nkeys.KeyPair) string {
		token, err := claims.Encode(by)
		must(t, err)
		return token
	}
	operator, operatorID, _ := newNKey(t, nkeys.PrefixByteOperator)
	_, systemID, _ := newNKey(t, nkeys.PrefixByteAccount)
	account, accountID, _ := newNKey(t, nkeys.PrefixByteAccount)
	_, userID, seed := newNKey(t, nkeys.PrefixByteUser)
	withJetStream := jwt.NewAccountClaims(accountID)
	withJetStream.Limits.JetStreamLimits = jwt.JetStreamLimits{MemoryStorage: jwt.NoLimit, DiskStorage: jwt.NoLimit, Streams: jwt.NoLimit, Consumer: jwt.NoLimit}
	content, err := jwt.FormatUserConfig(sign(jwt.NewUserClaims(userID), account), seed)
	must(t, err)
	return fmt.Sprintf("operator: %q\nsystem_account: %s\nresolver: MEMORY\nresolver_preload: { %[2]s: %q, %s: %q }",
		sign(jwt.NewOperatorClaims(operatorID), operator), systemID, sign(jwt.NewAccountClaims(systemID), operator),
		accountID, sign(withJetStream, operator)), loginFile(t, content)
}

func natsWithTLS(own harness.Certificate, more string) string {
	return fmt.Sprintf("tls { cert_file: %q, key_file: %q, %s }", own.CertFile, own.KeyFile, more)
}

// loggingIn returns the settings of a node, in which ADDRESS is the server's.
func loggingIn(bus *harness.NATS, login string) string {
	return "source: nats\nnats: { " + strings.ReplaceAll(login, "ADDRESS", bus.Address) + " }\n" + pingRoute("one")
}

func TestNATSTakesEachKindOfLoginAndTLS(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	own, byPassword := ca.Issue("127.0.0.1"), "authorization { user: tidegate, password: "+natsPassword+" }"
	_, user, seed := newNKey(t, nkeys.PrefixByteUser)
	operator, credentials := operatorMode(t)
	for name, c := range map[string]struct{ server, login string }{
		"a password in the URL": {byPassword, "url: tidegate:" + natsPassword + "@ADDRESS"},
		"a token":               {"authorization { token: " + natsPassword + " }", "url: ADDRESS, token: " + natsPassword},
		"an nkey":               {"authorization { users: [{ nkey: " + user + " }] }", "url: ADDRESS, nkey: " + loginFile(t, append(seed, '\n'))},
		"a .creds file":         {operator, "url: ADDRESS, credentials: " + credentials},
		"a password over TLS": {
			byPassword + "\n" + natsWithTLS(own, ""), "url: tls://ADDRESS, user: tidegate, password: " + natsPassword + ", tls: { ca: " + ca.File + " }",
		},
		"a client certificate": {
			natsWithTLS(own, fmt.Sprintf("ca_file: %q, verify: true", ca.File)), "url: ADDRESS, tls: { ca: " + ca.File + ", " + pairOf(ca.Issue("node")) + " }",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.StartNode(t, loggingIn(harness.StartNATS(t, harness.JetStream(t.TempDir()), c.server), c.login))
			node.AwaitRevision(1)
			node.Write("PUT", "/config/routes/ping", pingEntry("two"))
			expect(t, "the reply after an edit", node.Get("/ping").Body, "two")
			expectLacks(t, "stderr and the status", node.Stderr.String()+node.Call("GET", "/status", "").Body, natsPassword)
		})
	}
}

func TestNATSThatRefusesOrIsRefusedShowsTheCauseWithoutTheSecret(t *testing.T) {
	t.Parallel()
	ca, byPassword := harness.NewCA(t), "authorization { user: tidegate, password: another }"
	own := ca.Issue("127.0.0.1")
	for name, c := range map[string]struct{ server, login, cause string }{
		"a wrong password":            {byPassword, "url: ADDRESS, user: tidegate, password: " + natsPassword, "authorization violation"},
		"a wrong password in the URL": {byPassword, "url: tidegate:" + natsPassword + "@ADDRESS", "authorization violation"},
		"an unknown authority":        {natsWithTLS(own, ""), "url: ADDRESS, tls: { ca: " + harness.NewCA(t).File + " }", "unknown authority"},
		"a server without TLS":        {"", "url: ADDRESS, token: " + natsPassword + ", tls: { ca: " + ca.File + " }", "secure connection not available"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.StartNode(t, loggingIn(harness.StartNATS(t, c.server), c.login))
			var status struct{ NATS struct{ Cause string } }
			harness.Eventually(t, "the status has the cause", func() bool {
				node.Call("GET", "/status", "").Decode(t, &status)
				return strings.Contains(strings.ToLower(status.NATS.Cause), c.cause)
			})
			expect(t, "NATS is up", node.Status().NATS.Up, false)
			expectLacks(t, "stderr and the status", node.Stderr.String()+node.Call("GET", "/status", "").Body, natsPassword)
		})
	}
}

func TestNATSNKeyIsCheckedAndLastsUntilARestart(t *testing.T) {
	t.Parallel()
	_, user, seed := newNKey(t, nkeys.PrefixByteUser)
	bus, file := harness.NewNATS(t, "authorization { users: [{ nkey: "+user+" }] }"), loginFile(t, seed)
	node := harness.StartNode(t, "nats: { url: "+bus.Address+", nkey: "+file+" }\n"+pingRoute("one"))
	must(t, os.Rename(loginFile(t, []byte(natsPassword)), file))
	bus.Start()
	harness.Eventually(t, "NATS is up", func() bool { return node.Status().NATS.Up })

	code, _, stderr := node.Run("check")
	expect(t, "the exit status of check", code, 1)
	expectContains(t, "its error", stderr, "has no seed of a NATS user")
	expectLacks(t, "its error", stderr, natsPassword)
}

func TestNATSUserWithOnlyTheDocumentedPermissionsCanDoEverything(t *testing.T) {
	t.Parallel()
	bus := harness.StartNATS(t, harness.JetStream(t.TempDir()), `authorization { users: [{ user: tidegate, password: `+natsPassword+`, permissions: {
		publish: ["edge.>", "_INBOX.>", "$JS.API.>"], subscribe: ["edge.>", "_INBOX.>"] } }] }`)
	site, settings := startACMESite(t, "tls-alpn-01"), "fleet: edge\n"+loggingIn(bus, "url: ADDRESS, user: tidegate, password: "+natsPassword)
	one := harness.StartNode(t, listenOn(listenerWith("redirect_to_https: false"), site.listener("domains: [shop.test], secret: "+sharingSecret))+settings)
	other := harness.StartNode(t, settings)
	other.AwaitRevision(1)

	one.AwaitRevision(other.Write("PUT", "/config/routes/ping", pingEntry("two")).Revision)
	reply := one.Get("/ping")
	expect(t, "the other node's edit", reply.Body, "two")
	harness.Eventually(t, "why finds the other node's request", func() bool {
		code, stdout, _ := other.Run("why", reply.RequestID())
		return code == 0 && strings.Contains(stdout, "ping")
	})
	harness.Eventually(t, "the other node's traffic is counted", func() bool { return trafficCounted(other, "ping") })
	expectContains(t, "the history", other.MustRun("history"), "routes.ping")
	harness.Eventually(t, "a certificate is obtained", func() bool { return shownBy(t, site.https, "shop.test") != nil })
	one.Stop()
	expectLacks(t, "the server's log", bus.Stderr.String(), "Violation")
}
