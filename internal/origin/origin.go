// Package origin reads the address that a request comes from, and the host that it asks for.
package origin

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/units"
)

// Behind returns the client of a peer that is a trusted proxy: the rightmost address in X-Forwarded-For that is not one too.
// Whatever lies to the left of that, the client may have written.
func Behind(peer netip.Addr, header http.Header, trusted units.Networks) (client netip.Addr) {
	client = peer
	for _, hop := range slices.Backward(strings.Split(strings.Join(header["X-Forwarded-For"], ","), ",")) {
		if hop = strings.TrimSpace(hop); hop == "" {
			continue
		}
		address, ok := ParseHop(hop)
		if !ok {
			break
		}
		if client = address; !trusted.Contains(address) {
			break
		}
	}
	return client
}

// ParseHop reads an address with or without a port and brackets.
func ParseHop(text string) (netip.Addr, bool) {
	withPort, err := netip.ParseAddrPort(text)
	address := withPort.Addr()
	if err != nil {
		address, err = netip.ParseAddr(strings.TrimSuffix(strings.TrimPrefix(text, "["), "]"))
	}
	return address.Unmap().WithZone(""), err == nil
}
