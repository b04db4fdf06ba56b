package policy

import (
	"cmp"
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/internal/units"
)

const defaultTimeout = time.Second

// Settings is a route's `policy`. It has one of the two URLs.
type Settings struct {
	ForwardAuth URL               `yaml:"forward_auth" doc:"A service that is sent the request's headers, and allows it with a 2xx."`
	OPA         URL               `yaml:"opa" doc:"A document of OPA's data API, such as http://127.0.0.1:8181/v1/data/gateway/decision."`
	Timeout     units.Duration    `yaml:"timeout" doc:"How long the answer may take, before the request is refused. Default: 1s."`
	Cache       units.Duration    `yaml:"cache" doc:"How long an answer holds for requests that would ask just the same. Default: each asks."`
	SendHeaders []edit.HeaderName `yaml:"send_headers" doc:"The request's headers that the service is told. Default: all but the gateway's API keys."`
	AddHeaders  []edit.HeaderName `yaml:"add_headers" doc:"The headers that the answer may give the upstream. A caller's own are removed. Default: none."`
	CA          string            `yaml:"ca" doc:"A PEM file of the authorities to verify the service against. Default: the system's."`
}

// URL is that of a service.
type URL string

// Secret implements yamldoc.Secret.
func (URL) Secret(_ []string, typed string) bool { return secret.InURL(typed) }

// UnmarshalText takes only http and https.
func (u *URL) UnmarshalText(text []byte) error {
	if parsed, err := url.Parse(string(text)); err != nil || parsed.Scheme != "http" && parsed.Scheme != "https" || parsed.Hostname() == "" {
		return errors.New("is not a URL; write one like http://127.0.0.1:8181/v1/data/gateway/decision")
	}
	*u = URL(text)
	return nil
}

// Load reports what is wrong with the settings, and returns their policy. A nil receiver gives nil.
func (s *Settings) Load(route string, at *check.Field, loader *files.Loader) *Policy {
	if s == nil {
		return nil
	}
	switch forward, opa := at.Key("forward_auth"), at.Key("opa"); {
	case forward.Present() && opa.Present():
		opa.KeyErrorf(`"opa" cannot be used with ` + "`forward_auth`; keep one of them")
	case !forward.Present() && !opa.Present() && at.Known():
		at.Errorf("does not say whom to ask; add `forward_auth: URL` or `opa: URL`")
	}
	p := &Policy{Settings: *s, route: route, url: string(cmp.Or(s.OPA, s.ForwardAuth))}
	for i, name := range s.AddHeaders {
		if p.added = append(p.added, http.CanonicalHeaderKey(string(name))); isReserved(p.added[i]) {
			field := at.Key("add_headers").Index(i)
			field.Errorf("%s is the gateway's own to set", field.Word())
		}
	}
	if s.CA != "" {
		p.tls, p.tlsID = &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: loader.Authorities(s.CA, at.Key("ca"))}, loader.Digest(s.CA)
	}
	return p
}
