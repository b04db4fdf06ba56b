package listen

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
)

// TLSSettings is a listener's `tls`.
type TLSSettings struct {
	// KeyPair is short for one entry of Certificates.
	files.KeyPair
	Certificates []files.KeyPair `yaml:"certificates" doc:"More pairs of a certificate and its key, chosen by SNI."`
	ACME         *ACMESettings   `yaml:"acme" doc:"Obtain and renew certificates by ACME. Default: off."`
	// ClientCA is the authorities of client certificates. With it, callers are asked for one.
	ClientCA   string  `yaml:"client_ca" doc:"A PEM file of the authorities of client certificates. Default: none are asked for."`
	MinVersion Version `yaml:"min_version" doc:"1.2 or 1.3. Default: 1.2."`
}

// Version is a version of TLS.
type Version uint16

// UnmarshalText reads 1.2 or 1.3, also as TLSv1.3.
func (v *Version) UnmarshalText(text []byte) error {
	switch strings.TrimLeft(strings.ToLower(string(text)), "tlsv ") {
	case "1.2":
		*v = tls.VersionTLS12
	case "1.3":
		*v = tls.VersionTLS13
	default:
		return errors.New("is not 1.2 or 1.3; TLS 1.2 is the floor")
	}
	return nil
}

// cipherSuites keeps TLS 1.2 to forward secrecy and authenticated encryption, as TLS 1.3 is.
var cipherSuites = []uint16{
	tls.TLS_ECDHE_ECDSA_WITH_AES_128_GCM_SHA256, tls.TLS_ECDHE_RSA_WITH_AES_128_GCM_SHA256,
	tls.TLS_ECDHE_ECDSA_WITH_AES_256_GCM_SHA384, tls.TLS_ECDHE_RSA_WITH_AES_256_GCM_SHA384,
	tls.TLS_ECDHE_ECDSA_WITH_CHACHA20_POLY1305_SHA256, tls.TLS_ECDHE_RSA_WITH_CHACHA20_POLY1305_SHA256,
}

const (
	alpnHTTP2 = "h2"
	alpnACME  = "acme-tls/1"
)

// TLS is a listener's TLS with its files read.
type TLS struct {
	// ACME is nil if the listener has none.
	ACME       *ACME
	clientCAs  *x509.CertPool
	minVersion uint16
	// byName has the certificates for each name, wildcards as they are written. first is for callers who
	// name none of them.
	byName map[string][]*tls.Certificate
	first  *tls.Certificate
}

// Load reports what is wrong with the settings and reads their files. hosts is the exact hosts of the
// listener's routes.
func (s *TLSSettings) Load(at *check.Field, loader *files.Loader, hosts []string) *TLS {
	t := &TLS{
		clientCAs: loader.Authorities(s.ClientCA, at.Key("client_ca")), minVersion: max(uint16(s.MinVersion), tls.VersionTLS12),
		byName: map[string][]*tls.Certificate{},
	}
	single := at.Key("cert").Present() || at.Key("key").Present()
	if single {
		t.add(loader.Certificate(s.KeyPair, at))
	}
	for i, pair := range s.Certificates {
		t.add(loader.Certificate(pair, at.Key("certificates").Index(i)))
	}
	if s.ACME != nil {
		t.ACME = s.ACME.load(at.Key("acme"), loader, slices.DeleteFunc(hosts, t.covers))
	} else if !single && len(s.Certificates) == 0 {
		at.Errorf("has no certificate; give `cert` and `key`, `certificates` or `acme`")
	}
	return t
}

// Leaf returns the first certificate of the files, or nil if none could be read.
func (t *TLS) Leaf() *x509.Certificate {
	if t.first == nil {
		return nil
	}
	return t.first.Leaf
}

func (t *TLS) covers(name string) bool {
	certificates := t.named(name)
	return len(certificates) > 0 && !outOfDate(certificates[0])
}

func (t *TLS) add(certificate *tls.Certificate) {
	if certificate == nil {
		return
	}
	if t.first == nil {
		t.first = certificate
	}
	for _, name := range certificate.Leaf.DNSNames {
		name = strings.ToLower(name)
		t.byName[name] = append(t.byName[name], certificate)
	}
}

// named returns the certificates for a name: those that are valid now first, and of them the exact ones.
func (t *TLS) named(name string) []*tls.Certificate {
	_, parent, _ := strings.Cut(name, ".")
	all := slices.Concat(t.byName[name], t.byName["*."+parent])
	return append(slices.DeleteFunc(slices.Clone(all), outOfDate), all...)
}

func outOfDate(c *tls.Certificate) bool {
	now := time.Now()
	return now.Before(c.Leaf.NotBefore) || now.After(c.Leaf.NotAfter)
}

// AddExpiries notes, for each name in the files, when its last certificate expires, unless an earlier time is
// noted already.
func (t *TLS) AddExpiries(expiries map[string]time.Time) {
	for name, certificates := range t.byName {
		last := slices.MaxFunc(certificates, func(a, b *tls.Certificate) int { return a.Leaf.NotAfter.Compare(b.Leaf.NotAfter) }).Leaf.NotAfter
		if noted, ok := expiries[name]; !ok || last.Before(noted) {
			expiries[name] = last
		}
	}
}

// Config returns the settings for handshakes. managed is nil without ACME.
func (t *TLS) Config(managed *Managed) *tls.Config {
	config := &tls.Config{
		MinVersion: t.minVersion, CipherSuites: cipherSuites, NextProtos: []string{alpnHTTP2, "http/1.1"},
		GetCertificate: func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) { return t.choose(hello, managed) },
	}
	if managed != nil {
		config.NextProtos = append(config.NextProtos, alpnACME)
	}
	if t.clientCAs != nil {
		// Whether a certificate is required is up to each route.
		config.ClientCAs, config.ClientAuth = t.clientCAs, tls.VerifyClientCertIfGiven
	}
	return config
}

func (t *TLS) choose(hello *tls.ClientHelloInfo, managed *Managed) (*tls.Certificate, error) {
	name := strings.ToLower(hello.ServerName)
	if managed.covers(name) {
		certificate, err := managed.config.GetCertificate(hello)
		// Until the first one has been issued, a file may still have the name.
		if err == nil || slices.Contains(hello.SupportedProtos, alpnACME) {
			return certificate, err
		}
	}
	for _, certificate := range t.named(name) {
		if hello.SupportsCertificate(certificate) == nil {
			return certificate, nil
		}
	}
	return t.first, nil
}
