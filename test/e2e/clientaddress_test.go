package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestClientIsTheRightmostUntrustedAddress(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "trusted_proxies: [127.0.0.2, 10.0.0.0/8, \"fd00::/8\"]\n"+allToEcho(t))
	proxy := harness.Link{Address: node.Address, From: "127.0.0.2"}.Client(t)
	for want, lines := range map[string][]string{
		"127.0.0.2":   nil,
		"203.0.113.1": {"198.51.100.1, 203.0.113.1"},
		"203.0.113.2": {"203.0.113.2:4711, 10.0.0.1:80"},
		"203.0.113.3": {"198.51.100.1", "203.0.113.3"},
		"203.0.113.4": {"198.51.100.1, 203.0.113.4", "10.0.0.1,10.0.0.2"},
		"203.0.113.5": {"::ffff:203.0.113.5"},
		"2001:db8::1": {"[2001:db8::1]:4711, [fd00::1]"},
		"2001:db8::2": {"[2001:db8::2]"},
		"2001:db8::3": {"2001:DB8::3"},
		"10.0.0.3":    {"10.0.0.3, 10.0.0.1"},
		"10.0.0.4":    {"198.51.100.1, unknown, 10.0.0.4"},
	} {
		var headers []string
		for _, line := range lines {
			headers = append(headers, "X-Forwarded-For: "+line)
		}
		trusted, untrusted := proxy.Get("/", headers...), node.Get("/", headers...)
		expect(t, fmt.Sprint("the client of ", lines), node.Logged(t, trusted.RequestID())["client"], any(want))
		expect(t, "the chain sent on", trusted.Echo(t).Header.Get("X-Forwarded-For"), strings.Join(append(lines, "127.0.0.2"), ", "))
		expect(t, fmt.Sprint("from an untrusted peer, the client of ", lines), node.Logged(t, untrusted.RequestID())["client"], any("127.0.0.1"))
	}
}

func TestChangingPortsOrForgedHeadersGetNoNewBucket(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, `trusted_proxies: [127.0.0.2]
limits: { each: { key: ip, rate: 1/h, burst: 1 } }
routes: { all: { match: { prefix: / }, limits: [each], reply: { status: 200 } } }
`)
	statuses := func(from string, clients ...string) string {
		var seen []int
		for _, client := range clients {
			seen = append(seen, harness.Link{Address: node.Address, From: from}.Client(t).Get("/", "X-Forwarded-For: "+client).Status)
		}
		return fmt.Sprint(seen)
	}
	expect(t, "through the proxy", statuses("127.0.0.2", "203.0.113.1:1", "203.0.113.1:2", "203.0.113.2:1"), "[200 429 200]")
	expect(t, "from anyone else", statuses("127.0.0.3", "203.0.113.3", "203.0.113.4"), "[200 429]")
}

func TestForwardedHeadersAreExtendedForAProxyAndReplacedForOthers(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "trusted_proxies: [127.0.0.2]\n"+allToEcho(t))
	sentOn := func(from string) map[string][]string {
		return harness.Link{Address: node.Address, From: from}.Client(t).Get("/",
			"X-Forwarded-For: 203.0.113.1", "X-Forwarded-Proto: https", "X-Forwarded-Host: shop.test",
			"Forwarded: for=203.0.113.1", "X-Real-IP: 203.0.113.1", "X_Real_IP: 203.0.113.1", "X-Forwarded-Port: 443",
		).Echo(t).Header
	}
	expectFields(t, "from the proxy", sentOn("127.0.0.2"), map[string]any{
		"X-Forwarded-For": "[203.0.113.1, 127.0.0.2]", "X-Forwarded-Proto": "[https]", "X-Forwarded-Host": "[shop.test]",
		"Forwarded": "[for=203.0.113.1, for=127.0.0.2;proto=https]", "X-Real-Ip": "[203.0.113.1]", "X-Forwarded-Port": "[443]",
	})
	replaced := sentOn("127.0.0.3")
	expectFields(t, "from anyone else", replaced, map[string]any{
		"X-Forwarded-For": "[127.0.0.3]", "X-Forwarded-Proto": "[http]", "X-Forwarded-Host": "[gateway.test]",
		"Forwarded": "[for=127.0.0.3;proto=http]", "X-Real-Ip": "[127.0.0.3]",
	})
	expectLacks(t, "from anyone else", fmt.Sprint(replaced), "203.0.113.1")
	expectLacks(t, "from anyone else", fmt.Sprint(replaced), "X-Forwarded-Port")
}

func TestUntrustedProxyIsPointedOutOnce(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		settings, header string
		notices          int
	}{
		"forwarded headers": {"", "X-Forwarded-For: 203.0.113.1", 1},
		"no such headers":   {"", "X-Other: 203.0.113.1", 0},
		"proxies are set":   {"trusted_proxies: [10.0.0.1]\n", "X-Forwarded-For: 203.0.113.1", 0},
	} {
		node := harness.StartNode(t, c.settings+"routes: { all: { match: { prefix: / }, reply: { status: 200 } } }\n")
		node.Statuses(45, "/", c.header)
		node.Stop()
		expect(t, "notices with "+name, strings.Count(node.Stderr.String(), "proxy.untrusted"), c.notices)
		if c.notices > 0 {
			expectContains(t, "the notice", node.Stderr.String(), "address=127.0.0.1", "one bucket", "trusted_proxies")
		}
	}
}
