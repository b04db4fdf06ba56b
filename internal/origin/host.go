package origin

import (
	"net/netip"
	"strings"
)

// ValidHost reports whether a Host header is empty, or a name or address with an optional port. Servers
// disagree about what anything else names.
func ValidHost(host string) bool {
	name, port := splitPort(host)
	if address, bracketed := strings.CutPrefix(name, "["); bracketed {
		address, closed := strings.CutSuffix(address, "]")
		return closed && address != "" && strings.Trim(address, "0123456789ABCDEFabcdef:.") == "" && isDigits(port)
	}
	for i := range len(name) {
		c := name[i]
		inLabel := 'a' <= c|0x20 && c|0x20 <= 'z' || '0' <= c && c <= '9' || c == '-' || c == '_'
		if !inLabel && (c != '.' || i == 0 || name[i-1] == '.') {
			return false
		}
	}
	return host == "" || name != "" && isDigits(port)
}

func isDigits(text string) bool {
	return !strings.ContainsFunc(text, func(r rune) bool { return r < '0' || r > '9' })
}

func splitPort(host string) (name, port string) {
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		return host[:colon], host[colon+1:]
	}
	return host, ""
}

// CanonicalHost returns a Host header's value as routes compare it: lower case, no port, no final dot.
func CanonicalHost(host string) string {
	host, _ = splitPort(host)
	if address, ok := strings.CutPrefix(host, "["); ok {
		if parsed, err := netip.ParseAddr(strings.TrimSuffix(address, "]")); err == nil {
			return parsed.String()
		}
	}
	return strings.ToLower(strings.TrimSuffix(host, "."))
}
