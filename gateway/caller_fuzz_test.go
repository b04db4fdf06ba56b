package gateway

import (
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/units"
)

func FuzzAnUntrustedPeerSaysNothingOfItsOrigin(f *testing.F) {
	for _, name := range []string{"X-Forwarded-For", "x_forwarded_for", "X-Forwarded-Proto", "X.Forwarded.Host", "Forwarded", "X-Real-IP", "X_Real_Ip", "X-Forwarded-Port", "Accept"} {
		f.Add([]byte{203, 0, 113, 7}, name, "10.0.0.9")
		f.Add(netip.MustParseAddr("::ffff:203.0.113.7").AsSlice(), name, "https")
		f.Add(netip.MustParseAddr("2001:db8::7").AsSlice(), name, `for="10.0.0.9`)
	}
	trusted := units.Networks{{Prefix: netip.MustParsePrefix("10.0.0.0/8")}}
	// As a CGI-style server reads a name.
	aboutOrigin := regexp.MustCompile(`(?i)^(forwarded$|x[\W_]real[\W_]ip$|x[\W_]forwarded[\W_])`)
	f.Fuzz(func(t *testing.T, address []byte, name, value string) {
		peer, ok := netip.AddrFromSlice(address)
		if !ok || trusted.Contains(peer.Unmap()) || !httpguts.ValidHeaderFieldName(name) {
			return
		}
		in := &http.Request{RemoteAddr: netip.AddrPortFrom(peer, 4711).String(), Host: "api.test", Header: http.Header{}}
		in.Header.Add(name, value)
		c, out, own := identify(in, trusted), in.Header.Clone(), peer.Unmap().String()
		if c.address != peer.Unmap() || c.scheme != "http" || c.trusted {
			t.Fatalf("%s with %s: %q is taken for %+v", in.RemoteAddr, name, value, c)
		}
		c.forward(in, out)
		node := own
		if strings.Contains(own, ":") {
			node = `"[` + own + `]"`
		}
		truth := map[string]string{
			"X-Forwarded-For": own, "X-Real-Ip": own, "X-Forwarded-Proto": "http", "X-Forwarded-Host": "api.test", "Forwarded": "for=" + node + ";proto=http",
		}
		for sent, values := range out {
			if want, known := truth[sent]; aboutOrigin.MatchString(sent) && (!known || !slices.Equal(values, []string{want})) {
				t.Fatalf("%s with %s: %q has the upstream get %s: %q", in.RemoteAddr, name, value, sent, values)
			}
		}
		if out.Get("X-Forwarded-For") != own {
			t.Fatalf("the upstream is not told of %s: %v", own, out)
		}
	})
}
