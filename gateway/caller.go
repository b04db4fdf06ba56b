package gateway

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/fields"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/units"
)

const (
	forwardedFor   = "X-Forwarded-For"
	forwardedProto = "X-Forwarded-Proto"
	forwardedHost  = "X-Forwarded-Host"
	forwarded      = "Forwarded"
	realIP         = "X-Real-Ip"
	consumerHeader = "X-Consumer"
)

// caller is where a request came from.
type caller struct {
	// peer is the other end of the connection, and trusted whether its forwarded headers are believed.
	peer     netip.Addr
	peerText string
	trusted  bool
	address  netip.Addr
	scheme   string
}

func identify(r *http.Request, trusted units.Networks) caller {
	peer, _ := origin.ParseHop(r.RemoteAddr)
	c := caller{peer: peer, trusted: trusted.Contains(peer), address: peer, scheme: "http"}
	if c.peerText, _, _ = strings.Cut(r.RemoteAddr, ":"); !peer.Is4() || strings.HasPrefix(c.peerText, "[") {
		c.peerText = peer.String()
	}
	if r.TLS != nil {
		c.scheme = "https"
	}
	if !c.trusted {
		return c
	}
	proto, _, _ := strings.Cut(r.Header.Get(forwardedProto), ",")
	if proto = strings.ToLower(strings.TrimSpace(proto)); proto == "http" || proto == "https" {
		c.scheme = proto
	}
	c.address = origin.Behind(peer, r.Header, trusted)
	return c
}

// forward writes the headers that tell an upstream about the caller. A trusted proxy's are extended; anyone
// else's are replaced.
func (c caller) forward(in *http.Request, out http.Header) {
	dropClaims(out, c.trusted)
	if fields.Set(out, forwardedFor, c.peerText, forwardedProto, c.scheme, forwardedHost, in.Host); in.Host == "" {
		delete(out, forwardedHost)
	}
	if c.trusted {
		if hops := in.Header[forwardedFor]; hops != nil {
			out[forwardedFor][0] = strings.Join(hops, ", ") + ", " + c.peerText
		}
		if hosts := in.Header[forwardedHost]; len(hosts) > 0 {
			out[forwardedHost] = hosts
		}
		if elements := in.Header[forwarded]; len(elements) > 0 {
			out.Set(forwarded, strings.Join(append(slices.Clone(elements), c.element()), ", "))
		}
		return
	}
	if len(in.Header[forwarded]) > 0 {
		out.Set(forwarded, c.element())
	}
	if len(in.Header[realIP]) > 0 {
		out.Set(realIP, c.peerText)
	}
}

// element is this hop as RFC 7239 writes it.
func (c caller) element() string {
	node := c.peerText
	if c.peer.Is6() {
		node = `"[` + node + `]"`
	}
	return "for=" + node + ";proto=" + c.scheme
}

// ownHeaders are those that an upstream takes as the gateway's word.
// So are those that start with one of ownPrefixes.
var (
	ownHeaders  = []string{consumerHeader, canary.TagHeader, problem.RequestIDHeader}
	ownPrefixes = []string{consumerHeader + "-", "X-Tidegate-"}
)

// dropClaims removes what a caller may not say about themselves. CGI-style servers read "_" and "." as
// "-", so those spellings go too, even from a trusted proxy that passed them on.
func dropClaims(header http.Header, trusted bool) {
	for name := range header {
		if !strings.HasPrefix(name, "X") && !strings.HasPrefix(name, "x") && len(name) != len(forwarded) {
			continue
		}
		spelled := http.CanonicalHeaderKey(selector.Dashed(name))
		aboutOrigin := spelled == forwarded || spelled == realIP || strings.HasPrefix(spelled, "X-Forwarded-")
		own := slices.Contains(ownHeaders, spelled) || slices.ContainsFunc(ownPrefixes, func(p string) bool { return strings.HasPrefix(spelled, p) })
		if own || aboutOrigin && (!trusted || spelled != name) {
			delete(header, name)
		}
	}
}
