package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func dnsAt(servers ...string) string {
	return "dns: { servers: [" + strings.Join(servers, ", ") + "], refresh: 100ms }\n"
}

func portOf(address string) uint16 {
	return netip.MustParseAddrPort(strings.TrimPrefix(address, "http://")).Port()
}

// startOnOnePort returns the endpoint app.test, with an upstream at each address that is named after it.
func startOnOnePort(t *testing.T, addresses ...string) string {
	port := portOf(harness.ReserveAddress(t))
	for _, address := range addresses {
		harness.Serving{Address: fmt.Sprintf("%s:%d", address, port)}.Start(t, address)
	}
	return fmt.Sprintf("http://app.test:%d", port)
}

// spreadOf sends so many requests, all of which must succeed, and counts them by upstream.
func spreadOf(t *testing.T, node *harness.Node, requests int) string {
	t.Helper()
	counts := map[string]int{}
	for range requests {
		counts[node.Send(http.MethodPost, "/", "order").Echo(t).Upstream]++
	}
	return strings.TrimPrefix(fmt.Sprint(counts), "map")
}

func TestTrafficUsesEveryAddressOfANameAndFollowsAChange(t *testing.T) {
	t.Parallel()
	dns := harness.StartDNS(t)
	dns.Set("app.test", "127.0.0.2", "127.0.0.3")
	node := harness.StartNode(t, dnsAt(dns.Address)+allTo(startOnOnePort(t, "127.0.0.2", "127.0.0.3", "127.0.0.4")))
	expect(t, "the spread", spreadOf(t, node, 10), "[127.0.0.2:5 127.0.0.3:5]")

	dns.Set("app.test", "127.0.0.4")
	harness.Eventually(t, "traffic moves", func() bool { return spreadOf(t, node, 4) == "[127.0.0.4:4]" })
	expect(t, "the spread from then on", spreadOf(t, node, 10), "[127.0.0.4:10]")
}

func TestAddressesOutlastADNSOutageButNotTheName(t *testing.T) {
	t.Parallel()
	dns := harness.StartDNS(t)
	settings := dnsAt(dns.Address) + allTo(startOnOnePort(t, "127.0.0.2"))
	node := harness.StartNode(t, settings)
	expectRefusal(t, node.Get("/"), http.StatusServiceUnavailable, "no_endpoint", "app")
	dns.Set("app.test", "127.0.0.2")
	harness.Eventually(t, "the name is found", func() bool { return node.Get("/").Status == http.StatusOK })

	dns.Failing.Store(true)
	node.Reload(settings + "# edited\n")
	before := dns.Queries.Load()
	harness.Eventually(t, "several look-ups have failed", func() bool {
		expect(t, "during the outage", spreadOf(t, node, 1), "[127.0.0.2:1]")
		return dns.Queries.Load() > before+20
	})

	dns.Set("app.test")
	dns.Failing.Store(false)
	harness.Eventually(t, "the name is gone", func() bool { return node.Get("/").Header.Get("X-Tidegate-Reason") == "no_endpoint" })
}

func TestOneWorkingDNSServerIsEnough(t *testing.T) {
	t.Parallel()
	silent, err := net.ListenPacket("udp", "127.0.0.1:0")
	must(t, err)
	defer silent.Close()
	dns := harness.StartDNS(t)
	dns.Set("app.test", "127.0.0.2")
	node := harness.StartNode(t, dnsAt(harness.ReserveAddress(t), silent.LocalAddr().String(), dns.Address)+allTo(startOnOnePort(t, "127.0.0.2")))
	harness.Eventually(t, "the name is found", func() bool { return node.Get("/").Status == http.StatusOK })
}

func TestNameWorksWhenOnlyOneFamilyListens(t *testing.T) {
	t.Parallel()
	dns, endpoint := harness.StartDNS(t), startOnOnePort(t, "127.0.0.1")
	dns.Set("app.test", "::1", "127.0.0.1")
	node := harness.StartNode(t, dnsAt(dns.Address)+allTo(endpoint))
	expect(t, "a name with both families", spreadOf(t, node, 4), "[127.0.0.1:4]")
	node.Reload(dnsAt(dns.Address) + allTo(strings.Replace(endpoint, "app.test", "localhost", 1)))
	expect(t, "localhost", spreadOf(t, node, 4), "[127.0.0.1:4]")
}

func TestSRVRecordsAreUsedByPriorityAndWeight(t *testing.T) {
	t.Parallel()
	dns := harness.StartDNS(t)
	dns.Set("host.test", "127.0.0.1")
	record := func(address string, priority, weight uint16) net.SRV {
		return net.SRV{Target: "host.test", Port: portOf(address), Priority: priority, Weight: weight}
	}
	backup := record(harness.StartUpstream(t, "backup").URL, 20, 1)
	dns.SetSRV("_http._tcp.app.test", backup, record(harness.StartUpstream(t, "heavy").URL, 10, 80), record(harness.StartUpstream(t, "light").URL, 10, 20))
	node := harness.StartNode(t, dnsAt(dns.Address)+allTo("srv://_http._tcp.app.test"))
	expect(t, "the spread", spreadOf(t, node, 25), "[heavy:20 light:5]")

	dns.SetSRV("_http._tcp.app.test", backup, record(harness.ReserveAddress(t), 10, 1))
	harness.Eventually(t, "the backup takes over, and no request fails", func() bool { return spreadOf(t, node, 4) == "[backup:4]" })
}
