// Package upstream describes where a release runs, and picks the address for an attempt.
package upstream

import (
	"cmp"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
)

// Protocol is how an endpoint is spoken to.
type Protocol string

// The protocols.
const (
	// HTTP is HTTP/1.1 in the clear, or HTTP/2 for a gRPC call.
	HTTP Protocol = "http"
	// HTTPS is TLS, with HTTP/2 if the endpoint offers it.
	HTTPS Protocol = "https"
	// H2C is HTTP/2 in the clear.
	H2C Protocol = "h2c"
)

var defaultPorts = map[Protocol]string{HTTP: "80", HTTPS: "443", H2C: "80"}

// Kind is what an endpoint's address is. It is empty for a host and port.
type Kind string

// The other kinds of address.
const (
	Unix Kind = "unix"
	SRV  Kind = "srv"
)

// Endpoint is one entry of `endpoints`: a server, or a name that stands for several.
type Endpoint struct {
	Kind     Kind
	Protocol Protocol
	// Address is host:port, a socket's path or an SRV name.
	Address string
}

func (e Endpoint) String() string {
	if e.Kind == "" {
		return string(e.Protocol) + "://" + e.Address
	}
	return strings.TrimSuffix(string(e.Kind)+"+"+string(e.Protocol), "+http") + "://" + e.Address
}

var errNotEndpoint = errors.New("is not an endpoint; write one like http://127.0.0.1:3000")

// UnmarshalText reads a URL without a path. With no scheme it means http.
func (e *Endpoint) UnmarshalText(raw []byte) error {
	scheme, rest, hasScheme := strings.Cut(string(raw), "://")
	if path, ok := strings.CutPrefix(scheme, "unix:"); !hasScheme && ok && strings.Contains(path, "/") {
		scheme, rest = "unix", path
	} else if !hasScheme {
		scheme, rest = "http", scheme
	}
	*e = Endpoint{Protocol: Protocol(strings.ToLower(scheme))}
	if kind, protocol, _ := strings.Cut(string(e.Protocol), "+"); Kind(kind) == Unix || Kind(kind) == SRV {
		e.Kind, e.Protocol = Kind(kind), Protocol(cmp.Or(protocol, "http"))
	}
	switch {
	case defaultPorts[e.Protocol] == "":
		return errors.New("has an unknown scheme; use http, https or h2c, or unix or srv with an optional +https or +h2c")
	case e.Kind == Unix && rest == "":
		return errors.New("has no path; write one like unix:///run/app.sock")
	case e.Kind == Unix:
		e.Address = rest
		return nil
	}
	return e.readAuthority(rest, hasScheme)
}

func (e *Endpoint) readAuthority(text string, hasScheme bool) error {
	u, err := url.Parse("//" + text)
	if err != nil || strings.ContainsAny(u.Host, ",;") || strings.Trim(u.Hostname(), "0123456789") == "" {
		return errNotEndpoint
	}
	host, port := strings.ToLower(u.Hostname()), cmp.Or(u.Port(), defaultPorts[e.Protocol])
	switch number, err := strconv.ParseUint(port, 10, 16); {
	case err != nil || number == 0:
		return errors.New("has a port outside 1 to 65535")
	case !hasScheme && port == defaultPorts[HTTPS]:
		return errors.New("is ambiguous on port 443; start it with https:// or http://")
	case u.User != nil:
		return errors.New("has credentials, which an endpoint cannot carry")
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return errors.New("has a path or a query; an endpoint is only a scheme, a host and a port. A route's `rewrite` can add a path")
	case e.Kind == SRV && u.Port() != "":
		return errors.New("has a port, but SRV records give their own")
	case e.Kind == SRV:
		e.Address = host
	default:
		e.Address = net.JoinHostPort(host, port)
	}
	return nil
}

// named reports whether the endpoint has to be looked up in DNS.
func (e Endpoint) named() bool {
	_, err := netip.ParseAddrPort(e.Address)
	return e.Kind != Unix && err != nil
}

// Authority returns the endpoint as a Host header names it. For an SRV name that is the service's domain:
// the records' targets come from DNS, which anyone on the path can forge, so no certificate is judged by them.
func (e Endpoint) Authority() string {
	switch e.Kind {
	case Unix:
		return "localhost"
	case SRV:
		domain := e.Address
		for strings.HasPrefix(domain, "_") && strings.Contains(domain, ".") {
			_, domain, _ = strings.Cut(domain, ".")
		}
		return strings.TrimSuffix(domain, ".")
	}
	return strings.TrimSuffix(e.Address, ":"+defaultPorts[e.Protocol])
}

// Hostname returns the name that the endpoint's certificate must have.
func (e Endpoint) Hostname() string { return (&url.URL{Host: e.Authority()}).Hostname() }

// Target is one address that an attempt can connect to.
type Target struct {
	Endpoint
	// Dial is ip:port, or a socket's path.
	Dial string
	// priority is the rank of an SRV record's. Only the lowest that has a usable target is used.
	priority int
	weight   float64
	// text is String's, once the target has a seat.
	text string
}

func (t Target) String() string {
	if t.text != "" {
		return t.text
	}
	if t.Kind == Unix {
		return t.Endpoint.String()
	}
	return string(t.Protocol) + "://" + t.Dial
}
