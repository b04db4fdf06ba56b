package harness

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"net/http"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

// Pebble is an ACME server that really validates challenges.
type Pebble struct {
	*Process
	// Directory is its URL, and CAFile the authority that this is verified against.
	Directory, CAFile string
	// Roots verifies the certificates that it issues.
	Roots *x509.CertPool
}

// StartPebble returns a running server that finds domains in dns, and sends its HTTP-01 and TLS-ALPN-01
// challenges to the ports of those two addresses.
func StartPebble(t testing.TB, dns *DNS, httpAddress, tlsAddress string) *Pebble {
	t.Helper()
	ca, address, management := NewCA(t), ReserveAddress(t), ReserveAddress(t)
	own := ca.Issue("127.0.0.1")
	settings, _ := json.Marshal(map[string]any{"pebble": map[string]any{
		"listenAddress": address, "managementListenAddress": management, "certificate": own.CertFile, "privateKey": own.KeyFile,
		"httpPort": netip.MustParseAddrPort(httpAddress).Port(), "tlsPort": netip.MustParseAddrPort(tlsAddress).Port(),
		"keyAlgorithm": "ecdsa", "retryAfter": map[string]int{"authz": 1, "order": 1},
	}})
	file := filepath.Join(t.TempDir(), "pebble.json")
	if err := os.WriteFile(file, settings, 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command("pebble", "-config", file, "-dnsserver", dns.Address)
	cmd.Env = []string{"PEBBLE_VA_NOSLEEP=1", "PEBBLE_WFE_NONCEREJECT=0", "PEBBLE_AUTHZREUSE=0"}
	p := &Pebble{Process: Spawn(t, cmd), Directory: "https://" + address + "/dir", CAFile: ca.File, Roots: x509.NewCertPool()}

	fetch := func(address, target string) []byte {
		client := Link{Address: address, TLS: &tls.Config{RootCAs: ca.Pool(), ServerName: "127.0.0.1"}}.Client(t)
		var reply Reply
		Eventually(t, "pebble serves "+target, func() bool {
			reply, _ = client.Try(http.MethodGet, target, "")
			return reply.Status == http.StatusOK
		})
		return []byte(reply.Body)
	}
	fetch(address, "/dir")
	if !p.Roots.AppendCertsFromPEM(fetch(management, "/roots/0")) {
		t.Fatal("pebble has no root certificate")
	}
	return p
}

// Issued returns how many certificates it has issued.
func (p *Pebble) Issued() int { return strings.Count(p.Stdout.String(), "Issued certificate serial") }
