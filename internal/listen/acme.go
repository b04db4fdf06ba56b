package listen

import (
	"cmp"
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/http"
	"net/mail"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/caddyserver/certmagic"
	"go.uber.org/zap"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/routes"
)

// ACMESettings is a listener's `tls.acme`.
type ACMESettings struct {
	Email     Email         `yaml:"email" doc:"The contact of the account. Default: none."`
	Domains   []routes.Host `yaml:"domains" doc:"The names to obtain certificates for. Default: the exact hosts of the routes that no file covers."`
	Directory DirectoryURL  `yaml:"directory" doc:"The URL of the ACME server. Default: Let's Encrypt."`
	// CA is the authorities that Directory is verified against, instead of the system's.
	CA     string      `yaml:"ca" doc:"A PEM file of the authorities to verify the ACME server against. Default: the system's."`
	Secret secret.Text `yaml:"secret" doc:"Share certificates with the fleet, encrypted with this text of 32 characters or more. Default: not shared."`
}

// Email is a contact address.
type Email string

// UnmarshalText keeps the address alone.
func (e *Email) UnmarshalText(text []byte) error {
	parsed, err := mail.ParseAddress(string(text))
	if err != nil {
		return errors.New("is not an email address")
	}
	*e = Email(parsed.Address)
	return nil
}

// DirectoryURL is an ACME server's directory.
type DirectoryURL string

// Secret implements yamldoc.Secret.
func (DirectoryURL) Secret(_ []string, typed string) bool { return secret.InURL(typed) }

// UnmarshalText insists on https, as ACME does.
func (d *DirectoryURL) UnmarshalText(text []byte) error {
	if u, err := url.Parse(string(text)); err != nil || u.Scheme != "https" || u.Host == "" {
		return errors.New("is not an https URL")
	}
	*d = DirectoryURL(text)
	return nil
}

// ACME is what a listener asks of a certificate authority.
type ACME struct {
	email, directory, secret string
	domains                  []string
	roots                    *x509.CertPool
}

func (s *ACMESettings) load(at *check.Field, loader *files.Loader, hosts []string) *ACME {
	a := &ACME{
		email: string(s.Email), directory: cmp.Or(string(s.Directory), certmagic.LetsEncryptProductionCA),
		secret: string(s.Secret), roots: loader.Authorities(s.CA, at.Key("ca")),
	}
	issuable := func(host string) bool {
		_, notAddress := netip.ParseAddr(host)
		return notAddress != nil && !strings.HasPrefix(host, "*") && (s.Directory != "" || certmagic.SubjectQualifiesForPublicCert(host))
	}
	for i, domain := range s.Domains {
		if field := at.Key("domains").Index(i); !issuable(string(domain)) {
			field.Errorf("%s cannot get a certificate this way: it is a wildcard, an address or a private name", field.Word())
		}
		a.domains = append(a.domains, string(domain))
	}
	if !at.Key("domains").Present() {
		a.domains = slices.DeleteFunc(hosts, func(host string) bool { return !issuable(host) })
	}
	if len(a.domains) == 0 {
		at.Errorf("has no name to get a certificate for; give `domains`, or a `host` on the listener's routes")
	}
	slices.Sort(a.domains)
	a.domains = slices.Compact(a.domains)
	return a
}

// Challenges is where the authority's challenges arrive: the addresses of a listener with TLS and, unless
// empty, of one without.
type Challenges struct{ TLS, HTTP string }

// Managed obtains and renews certificates in the background. Its methods accept nil, which manages nothing.
type Managed struct {
	wanted     *ACME
	challenges Challenges
	cache      *certmagic.Cache
	config     *certmagic.Config
	issuer     *certmagic.ACMEIssuer
	stop       context.CancelFunc
	// replacing keeps two certificates for one name from removing each other from the cache.
	replacing sync.Mutex
}

// Manage returns previous if that already does what is wanted. Otherwise it starts anew from the certificates
// in stores, and the caller must stop previous. onChange is told of each certificate obtained and each failure.
func (a *ACME) Manage(previous *Managed, stores Stores, at Challenges, onChange func(domain string, cause error)) *Managed {
	if previous != nil && previous.challenges == at && a.same(previous.wanted) {
		return previous
	}
	ctx, stop := context.WithCancel(context.Background())
	m, quiet := &Managed{wanted: a, challenges: at, stop: stop}, zap.NewNop()
	m.cache = certmagic.NewCache(certmagic.CacheOptions{
		GetConfigForCert: func(certmagic.Certificate) (*certmagic.Config, error) { return m.config, nil }, Logger: quiet,
	})
	m.config = certmagic.New(m.cache, certmagic.Config{
		Storage: &certmagic.FileStorage{Path: stores.Dir}, Logger: quiet,
		// Stapling would make loading a certificate wait for the network.
		OCSP: certmagic.OCSPConfig{DisableStapling: true},
		OnEvent: func(_ context.Context, event string, data map[string]any) error {
			if cause, _ := data["error"].(error); ctx.Err() == nil && (event == "cert_obtained" || event == "cert_failed" && cause != nil) {
				onChange(fmt.Sprint(data["identifier"]), cause)
			}
			return nil
		},
	})
	// certmagic opens a port of its own for a challenge unless it finds that one taken, so it is given ours.
	host, tlsPort := hostAndPort(at.TLS)
	_, httpPort := hostAndPort(at.HTTP)
	m.issuer = certmagic.NewACMEIssuer(m.config, certmagic.ACMEIssuer{
		CA: a.directory, Email: a.email, Agreed: true, TrustedRoots: a.roots, Logger: quiet,
		ListenHost: host, AltTLSALPNPort: tlsPort, AltHTTPPort: httpPort, DisableHTTPChallenge: at.HTTP == "",
	})
	m.config.Issuers = []certmagic.Issuer{m.issuer}
	var shared Shared
	if a.secret != "" && stores.Fleet != nil {
		shared = m.share(stores.Fleet, onChange)
	}
	for _, domain := range a.domains {
		if err := m.start(ctx, domain); err != nil {
			onChange(domain, err)
		}
	}
	if shared != nil {
		m.follow(ctx, shared)
	}
	return m
}

// start loads a domain's stored certificate before it returns. ManageAsync would do that in the background, and
// handshakes would fail meanwhile, after every restart and every edit.
func (m *Managed) start(ctx context.Context, domain string) error {
	stored, err := m.config.CacheManagedCertificate(ctx, domain)
	if errors.Is(err, fs.ErrNotExist) {
		return m.config.ManageAsync(ctx, []string{domain})
	}
	if err == nil && stored.NeedsRenewal(m.config) {
		// The cache's own check comes only every ten minutes. It also follows up if this fails.
		go func() {
			if m.config.RenewCertAsync(ctx, domain, false) == nil {
				m.serveStored(ctx, domain)
			}
		}()
	}
	return err
}

// serveStored puts a domain's stored certificate, if it has one, in the place of any other.
func (m *Managed) serveStored(ctx context.Context, domain string) {
	m.replacing.Lock()
	defer m.replacing.Unlock()
	stored, err := m.config.CacheManagedCertificate(ctx, domain)
	if err != nil {
		return
	}
	for _, other := range m.cache.AllMatchingCertificates(domain) {
		if other.Hash() != stored.Hash() {
			m.cache.Remove([]string{other.Hash()})
		}
	}
}

func (a *ACME) same(other *ACME) bool {
	return a.email == other.email && a.directory == other.directory && a.secret == other.secret &&
		slices.Equal(a.domains, other.domains) && a.roots.Equal(other.roots)
}

func hostAndPort(address string) (string, int) {
	host, digits, _ := net.SplitHostPort(address)
	port, _ := strconv.Atoi(digits)
	return host, port
}

func (m *Managed) covers(name string) bool {
	if m == nil {
		return false
	}
	_, found := slices.BinarySearch(m.wanted.domains, name)
	return found
}

// Answer replies to a request that is the authority's challenge, and reports whether it was one.
func (m *Managed) Answer(w http.ResponseWriter, r *http.Request) bool {
	return m != nil && certmagic.LooksLikeHTTPChallenge(r) && m.covers(origin.CanonicalHost(r.Host)) && m.issuer.HandleHTTPChallenge(w, r)
}

// Stop ends renewals and any order under way.
func (m *Managed) Stop() {
	if m != nil {
		m.stop()
		m.cache.Stop()
	}
}
