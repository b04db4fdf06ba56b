package origin

import (
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/units"
)

var (
	proxies = units.Networks{{Prefix: netip.MustParsePrefix("10.0.0.0/8")}, {Prefix: netip.MustParsePrefix("fd00::/8")}}
	nearest = netip.MustParseAddr("10.0.0.1")
)

// The client writes what it likes, and honest proxies then add its address and their own, each in its own style.
func FuzzAClientBehindProxiesCannotChooseItsAddress(f *testing.F) {
	for i, forged := range []string{"", "10.0.0.9", "1.2.3.4, 10.0.0.9", "[", "unknown,", "\"", "fe80::1%", "1.2.3.4\n5.6.7.8"} {
		f.Add(forged, []byte{203, 0, 113, byte(i)}, uint8(i*37))
		f.Add(forged, netip.MustParseAddr("2001:db8::7").AsSlice(), uint8(i*41))
	}
	f.Fuzz(func(t *testing.T, forged string, address []byte, style uint8) {
		client, ok := netip.AddrFromSlice(address)
		if !ok || proxies.Contains(client.Unmap()) {
			return
		}
		mapped := netip.AddrFrom16(client.As16())
		hops := []string{client.String(), netip.AddrPortFrom(client, 4711).String(), "[" + mapped.String() + "]", mapped.WithZone("eth0").String()}[style%4]
		hops += []string{"", ", 10.1.1.1", ",[fd00::2]:80 ,\t10.2.2.2:1", ", ::ffff:10.3.3.3,"}[style/4%4]
		lines := strings.Split(forged+[]string{",", ", ", "\n"}[style/16%3]+hops, "\n")
		if got := Behind(nearest, http.Header{"X-Forwarded-For": lines}, proxies); got != client.Unmap() {
			t.Fatalf("%q gave %v, not %v", lines, got, client)
		}
	})
}

func FuzzAHopIsOneAddressInOneForm(f *testing.F) {
	for _, seed := range []string{"1.2.3.4", "1.2.3.4:80", "[::1]:80", "[::1]", "::ffff:1.2.3.4", "fe80::1%eth0", "01.2.3.4", "1.2.3", "::1:80", "unknown"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, hop string) {
		address, ok := ParseHop(hop)
		if again, _ := ParseHop(address.String()); ok != address.IsValid() || again != address || address.Is4In6() || address.Zone() != "" {
			t.Fatalf("%q gave %v, %t", hop, address, ok)
		}
		// A hop that cannot be read ends the search, so that nothing to its left is believed.
		want := nearest
		if ok {
			want = address
		}
		if strings.Contains(hop, ",") || hop != strings.TrimSpace(hop) || hop == "" || proxies.Contains(address) {
			return
		}
		if got := Behind(nearest, http.Header{"X-Forwarded-For": {"198.51.100.1", hop}}, proxies); got != want {
			t.Fatalf("%q gave %v, not %v", hop, got, want)
		}
	})
}
