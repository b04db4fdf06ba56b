package listen

import (
	"errors"
	"net"
	"strconv"
	"strings"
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

// Collides reports whether two listeners would ask for the same port on the same interface.
func (a Address) Collides(other Address) bool {
	host, port := a.split()
	otherHost, otherPort := other.split()
	return port == otherPort && port != "0" && (host == otherHost || everywhere(host) || everywhere(otherHost))
}

// Receives reports whether a connection from this machine to host:port is known to arrive at the listener.
func (a Address) Receives(hostPort string) bool {
	own, _ := a.split()
	host, _ := Address(hostPort).split()
	return a.Collides(Address(hostPort)) && (!everywhere(own) || everywhere(host) || net.ParseIP(host).IsLoopback())
}

func (a Address) split() (host, port string) {
	if host, port, _ = net.SplitHostPort(string(a)); strings.EqualFold(host, "localhost") {
		host = "127.0.0.1"
	}
	return host, port
}

func everywhere(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }
