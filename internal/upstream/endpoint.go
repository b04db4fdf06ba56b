// Package upstream describes where a release runs, and picks the endpoint for an attempt.
package upstream

import (
	"cmp"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// Endpoint is one server of a release.
type Endpoint struct {
	// Scheme is http or https.
	Scheme string
	// Address is host:port.
	Address string
}

func (e Endpoint) String() string { return e.Scheme + "://" + e.Address }

var defaultPorts = map[string]string{"http": "80", "https": "443"}

// UnmarshalText reads a URL without a path. With no scheme it means http.
func (e *Endpoint) UnmarshalText(raw []byte) error {
	text := string(raw)
	hasScheme := strings.Contains(text, "://")
	if !hasScheme {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" || strings.ContainsAny(u.Host, ",;") || isNumber(u.Hostname()) {
		return errors.New("is not an endpoint; write one like http://127.0.0.1:3000")
	}
	port := cmp.Or(u.Port(), defaultPorts[u.Scheme])
	switch number, err := strconv.ParseUint(port, 10, 16); {
	case defaultPorts[u.Scheme] == "":
		return errors.New("has a scheme other than http or https")
	case err != nil || number == 0:
		return errors.New("has a port outside 1 to 65535")
	case !hasScheme && port == defaultPorts["https"]:
		return errors.New("is ambiguous on port 443; start it with https:// or http://")
	case u.User != nil:
		return errors.New("has credentials, which an endpoint cannot carry")
	case strings.Trim(u.Path, "/") != "" || u.RawQuery != "" || u.Fragment != "":
		return errors.New("has a path or a query; an endpoint is only a scheme, a host and a port")
	}
	*e = Endpoint{Scheme: u.Scheme, Address: net.JoinHostPort(strings.ToLower(u.Hostname()), port)}
	return nil
}

func isNumber(text string) bool { return strings.Trim(text, "0123456789") == "" }
