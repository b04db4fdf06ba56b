package upstream

import (
	"crypto/tls"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/files"
)

// TLSSettings is an upstream's `tls`. Nothing turns verification off.
type TLSSettings struct {
	// CA is the authorities to verify against, instead of the system's.
	CA string `yaml:"ca" doc:"A PEM file of authorities to verify endpoints against. Default: the system's."`
	// KeyPair is a client certificate.
	files.KeyPair
	ServerName string `yaml:"server_name" doc:"The name that their certificates must have. Default: the endpoint's host."`
}

// TLS is how an upstream's https endpoints are connected to. The zero value verifies against the system's
// authorities.
type TLS struct {
	// ID changes whenever what is trusted or presented does, so connections are never shared across that.
	ID     string
	config *tls.Config
}

// Load reports what is wrong with the settings and reads their files.
func (s TLSSettings) Load(at *check.Field, loader *files.Loader) TLS {
	if s == (TLSSettings{}) {
		return TLS{}
	}
	config := &tls.Config{RootCAs: loader.Authorities(s.CA, at.Key("ca")), ServerName: s.ServerName}
	if at.Key("cert").Present() || at.Key("key").Present() {
		if certificate := loader.Certificate(s.KeyPair, at); certificate != nil {
			config.Certificates = []tls.Certificate{*certificate}
		}
	}
	return TLS{ID: loader.Digest(s.CA, s.Cert, s.Key) + s.ServerName, config: config}
}

// Config returns the settings for connections to an endpoint.
func (t TLS) Config(e Endpoint) *tls.Config {
	config := &tls.Config{}
	if t.config != nil {
		config = t.config.Clone()
	}
	if config.MinVersion = tls.VersionTLS12; config.ServerName == "" {
		config.ServerName = e.Hostname()
	}
	return config
}
