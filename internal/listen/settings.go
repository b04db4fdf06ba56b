// Package listen accepts connections: the PROXY protocol, TLS, the limits on connections, and draining.
package listen

import (
	"errors"
	"strings"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/units"
)

// Settings is one entry of `listen`.
type Settings struct {
	Address Address      `yaml:"address" doc:"Host and port, such as :443. Required."`
	TLS     *TLSSettings `yaml:"tls" doc:"Serve HTTPS. Default: cleartext."`
	// Routes are served here, and on no listener that does not also name them.
	Routes        []string  `yaml:"routes" doc:"The routes served here. Default: those that no listener names."`
	ProxyProtocol bool      `yaml:"proxy_protocol" doc:"Trusted proxies must start with a PROXY header. Default: false."`
	ReadyPath     ReadyPath `yaml:"ready_path" doc:"A path that answers as /readyz does. Default: none."`
	// RedirectToHTTPS is nil if left out.
	RedirectToHTTPS *bool `yaml:"redirect_to_https" doc:"Redirect every request to HTTPS. Default: true if another listener has tls and this one has no routes."`
}

// UnmarshalShorthand reads an address alone.
func (s *Settings) UnmarshalShorthand(word string) error {
	return s.Address.UnmarshalText([]byte(word))
}

// Redirects reports whether a listener sends its callers to HTTPS, given whether any listener has TLS. One
// that names its own routes is meant to serve them.
func (s Settings) Redirects(anyTLS bool) bool {
	if s.RedirectToHTTPS != nil {
		return *s.RedirectToHTTPS
	}
	return anyTLS && s.TLS == nil && len(s.Routes) == 0
}

// Check reports what is wrong with the settings, apart from their routes and files.
func (s Settings) Check(at *check.Field, anyTLS, anyTrusted bool) {
	if s.Address == "" && at.Known() {
		at.Require("address", ":443")
	}
	if s.ProxyProtocol && !anyTrusted {
		at.Key("proxy_protocol").Errorf("needs `trusted_proxies`, the only peers whose PROXY header is read")
	}
	if routes := at.Key("routes"); routes.Present() && len(s.Routes) == 0 {
		routes.Errorf("is empty; name routes, or remove the key")
	}
	switch redirect := at.Key("redirect_to_https"); {
	case !redirect.Present():
	case s.TLS != nil:
		redirect.Errorf("has no effect on a listener with `tls`, which always redirects cleartext")
	case s.Redirects(anyTLS) && !anyTLS:
		redirect.Errorf("there is no listener with `tls` to redirect to")
	case s.Redirects(anyTLS) && len(s.Routes) > 0:
		redirect.Errorf("cannot be used with `routes`, which would never be served")
	}
}

// ReadyPath is the path at which a load balancer can ask whether the node takes traffic.
type ReadyPath string

// UnmarshalText takes a path as it will be sent.
func (p *ReadyPath) UnmarshalText(text []byte) error {
	if text[0] != '/' || strings.ContainsAny(string(text), "?# ") {
		return errors.New("is not a path; write one like /ready")
	}
	*p = ReadyPath(text)
	return nil
}

// Limits is the `connections` section.
type Limits struct {
	// Max counts the connections of all listeners together.
	Max           int64          `yaml:"max" doc:"The most connections on all listeners. Default: half the limit on open files, up to 100000."`
	HeaderTimeout units.Duration `yaml:"header_timeout" doc:"The time to send the headers, and again for a TLS handshake. Default: 10s."`
	IdleTimeout   units.Duration `yaml:"idle_timeout" doc:"How long an idle connection stays open. Default: 2m."`
}

const (
	defaultHeaderTimeout = 10 * time.Second
	defaultIdleTimeout   = 2 * time.Minute
	defaultMax           = 100_000
	// spareFiles is kept back for the admin listener, Redis, NATS and files.
	spareFiles = 256
)

// Check reports what is wrong with the settings.
func (l Limits) Check(at *check.Field) {
	if field := at.Key("max"); field.Present() && l.Max < 1 {
		field.Errorf("%s is too small; give 1 or more", field.Word())
	}
}

// DefaultMax leaves each connection a file for its upstream, so that the limit is met before the system's is.
func DefaultMax() int64 {
	files := syscall.Rlimit{Cur: 2*defaultMax + spareFiles}
	_ = syscall.Getrlimit(syscall.RLIMIT_NOFILE, &files)
	return max(1, (int64(min(files.Cur, 2*defaultMax+spareFiles))-spareFiles)/2)
}

// Drain is the `drain` section.
type Drain struct {
	// Delay is how long the node goes on accepting after it has become unready.
	Delay units.Pause `yaml:"delay" doc:"How long to go on accepting once unready. Default: 0s."`
	// Deadline is how long requests then get to finish.
	Deadline units.Duration `yaml:"deadline" doc:"How long requests in flight then have to finish. Default: 30s."`
}

// DefaultDeadline is Drain.Deadline if it is left out.
const DefaultDeadline = 30 * time.Second
