package selector

import (
	"encoding/hex"
	"net/netip"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

func TestEachSelectorReadsItsValue(t *testing.T) {
	req := testkit.Request("X-User: ann", "Cookie: a=1; session=abc")
	req.HTTP.URL.RawQuery = "q=a%20b&q=second"
	req.Path, req.Params, req.Record.Route, req.Record.Host = "/orders/7", map[string]string{"id": "7"}, "orders", "api.test"
	for text, want := range map[string]string{
		"ip": "192.0.2.1", "IP": "192.0.2.1", "route": "orders", "method": "GET", "path": "/orders/7", "header:x-user": "ann",
		"header: X-User": "ann", "header:host": "api.test", "cookie:session": "abc", "query:q": "a b", "param:id": "7",
		"header:Absent": "", "cookie:absent": "", "query:absent": "",
	} {
		var s Selector
		if err := s.UnmarshalText([]byte(text)); err != nil || s.Value(req) != want {
			t.Errorf("%s: got %q, %v; want %q", text, s.Value(req), err, want)
		}
	}
}

func TestAnIPv6SubscriberIsOneKey(t *testing.T) {
	key := func(address string) Key {
		req := testkit.Request()
		req.Record.Client = netip.MustParseAddr(address)
		k, _ := List{{Kind: IP}}.Key("limit", req)
		return k
	}
	if key("2001:db8::1") != key("2001:db8::ffff:2") || key("2001:db8::1") == key("2001:db8:0:1::1") {
		t.Error("addresses are not grouped by /64")
	}
}

func TestCompoundKeysDoNotRunTogether(t *testing.T) {
	if NewKey("n", "ab", "c") == NewKey("n", "a", "bc") || NewKey("na", "b") == NewKey("n", "ab") || NewKey("n") == NewKey("n", "") {
		t.Error("different values have one key")
	}
}

// A change here would reset every counter in Redis and move users between releases.
func TestKeysAreTheSameInEveryVersion(t *testing.T) {
	key := NewKey("plan", "acme")
	if got := hex.EncodeToString(key[:]); got != "7b86af81969df45bdd9a968a0536a081" {
		t.Error(got)
	}
}
