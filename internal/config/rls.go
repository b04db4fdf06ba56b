package config

import (
	"cmp"
	"crypto/tls"
	"slices"

	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/limits/descriptor"
)

// RLS is the `rls` section.
type RLS struct {
	Listen listen.Address `yaml:"listen" doc:"The service's address, for gRPC and JSON. Default: 127.0.0.1:8081."`
	TLS    *RLSTLS        `yaml:"tls" doc:"Its certificate and key, and whose certificates callers must have. Default: cleartext."`
	descriptor.Settings
}

// RLSTLS is `rls.tls`.
type RLSTLS struct {
	files.KeyPair
	ClientCA string `yaml:"client_ca" doc:"A PEM file of authorities, one of whose certificates each caller must have. Default: none is asked for."`
}

// Address is empty if there is no such service.
func (r *RLS) Address() listen.Address {
	if r == nil {
		return ""
	}
	return r.Listen
}

func (d *Document) settleRLS() {
	if d.RLS == nil {
		return
	}
	at := d.At.Key("rls")
	d.RLS.Listen = cmp.Or(d.RLS.Listen, "127.0.0.1:8081")
	if d.RLS.Listen.Collides(d.Admin.Listen) || slices.ContainsFunc(d.Addresses(), d.RLS.Listen.Collides) {
		at.Key("listen").Errorf("another listener also uses %s; give them different ports", d.RLS.Listen)
	}
	if settings := d.RLS.TLS; settings != nil && at.Key("tls").Require("cert", "cert.pem") {
		d.RLSTLS = (&listen.TLSSettings{KeyPair: settings.KeyPair, ClientCA: settings.ClientCA}).Load(at.Key("tls"), d.Files, nil).Config(nil)
		// HTTP/2 is for gRPC alone, so a client that offers both is sending JSON.
		if slices.Reverse(d.RLSTLS.NextProtos); settings.ClientCA != "" {
			d.RLSTLS.ClientAuth = tls.RequireAndVerifyClientCert
		}
	}
}
