package units

import (
	"errors"
	"net/netip"
	"slices"
	"strings"
)

// Network is a range of addresses, typed in CIDR form or as one address.
type Network struct{ netip.Prefix }

// UnmarshalText reads an IPv4-mapped range as its IPv4 form, which is how client addresses are compared.
func (n *Network) UnmarshalText(raw []byte) error {
	text := tidy(raw)
	prefix, err := netip.ParsePrefix(text)
	if !strings.Contains(text, "/") {
		var addr netip.Addr
		addr, err = netip.ParseAddr(text)
		prefix = netip.PrefixFrom(addr, addr.BitLen())
	}
	if err != nil {
		return errors.New("is not an address or a network; write one like 10.0.0.1 or 10.0.0.0/8")
	}
	const mappedBits = 96
	if prefix.Addr().Is4In6() {
		if prefix.Bits() < mappedBits {
			// It would hold no IPv4 client, and a great many others.
			return errors.New("has an IPv4 address in IPv6 form, with an IPv4 prefix; write it like 10.0.0.0/8")
		}
		prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-mappedBits)
	}
	n.Prefix = prefix.Masked()
	return nil
}

// Networks is a set of ranges.
type Networks []Network

// Contains reports whether any of the ranges holds the address.
func (ns Networks) Contains(addr netip.Addr) bool {
	return slices.ContainsFunc(ns, func(n Network) bool { return n.Contains(addr) })
}

// ParseNetwork reads an address or a network as settings have them.
func ParseNetwork(text string) (netip.Prefix, error) {
	var network Network
	err := network.UnmarshalText([]byte(text))
	return network.Prefix, err
}
