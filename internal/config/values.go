package config

import (
	"errors"
	"net"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
)

// Address is a host and port to listen on. An empty host means every interface, and port 0 any free port.
type Address string

// UnmarshalText refuses a bare port, which does not say whether it is to be reachable from outside.
func (a *Address) UnmarshalText(text []byte) error {
	if _, err := strconv.ParseUint(string(text), 10, 16); err == nil {
		return errors.New("has no host; write 127.0.0.1:PORT for this machine alone, or :PORT for every interface")
	}
	host, port, err := net.SplitHostPort(string(text))
	if err != nil || strings.ContainsAny(host, "/ *") {
		return errors.New("is not an address to listen on; write one like 127.0.0.1:8080 or :8080")
	}
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return errors.New("has a port outside 0 to 65535")
	}
	*a = Address(text)
	return nil
}

// collides reports whether two listeners would ask for the same port on the same interface.
func (a Address) collides(other Address) bool {
	host, port, _ := net.SplitHostPort(string(a))
	otherHost, otherPort, _ := net.SplitHostPort(string(other))
	everywhere := func(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
	return port == otherPort && port != "0" && (host == otherHost || everywhere(host) || everywhere(otherHost))
}

// Source says where the settings live. The file is the only place so far.
type Source struct{}

// UnmarshalText reads `file`.
func (*Source) UnmarshalText(text []byte) error {
	switch strings.ToLower(string(text)) {
	case "file":
		return nil
	case "nats":
		return errors.New(check.NotBuilt)
	}
	return errors.New("is not a source of settings; write `file`")
}

// Fleet prefixes Redis keys and NATS subjects and streams.
type Fleet string

var fleetName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// UnmarshalText keeps to what is one token in both a subject and a key.
func (f *Fleet) UnmarshalText(text []byte) error {
	if !fleetName.Match(text) {
		return errors.New("is not a fleet name; use up to 64 letters, digits, _ and -")
	}
	*f = Fleet(text)
	return nil
}

// Token is a bearer token.
type Token string

// Secret keeps the token out of messages.
func (Token) Secret() {}
