package gateway

import (
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/tidegate/tidegate/telemetry/events"
)

const (
	// manyForwarded is how many requests with forwarded headers make a private address look like a proxy.
	manyForwarded = 20
	maxSuspects   = 256
)

// carrierGrade is shared address space, which clusters and VPNs use as private.
var carrierGrade = netip.MustParsePrefix("100.64.0.0/10")

// proxyWatch notices, once, that the gateway seems to be behind a proxy that it does not trust.
type proxyWatch struct {
	said   atomic.Bool
	mu     sync.Mutex // guards counts
	counts map[netip.Addr]int
}

func (w *proxyWatch) observe(peer netip.Addr, header http.Header, reporter Reporter) {
	if w.said.Load() || header[forwardedFor] == nil && header[forwarded] == nil && header[realIP] == nil ||
		!peer.IsPrivate() && !peer.IsLoopback() && !carrierGrade.Contains(peer) {
		return
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.counts == nil || len(w.counts) > maxSuspects {
		w.counts = map[netip.Addr]int{}
	}
	if w.counts[peer]++; w.counts[peer] >= manyForwarded && !w.said.Swap(true) {
		reporter.Announce(events.ProxyUntrusted{
			Address: peer.String(),
			Advice: "many requests from this address carry forwarded headers, which are not believed, so all its users are " +
				"sharing one bucket of each limit by ip; if it is your proxy, add it to trusted_proxies",
		})
	}
}
