package upstream

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"

	"github.com/tidegate/tidegate/internal/units"
)

// zone is a DNS server that takes a while to answer.
type zone struct {
	mu       sync.Mutex // guards the fields below
	hosts    map[string]string
	services []net.SRV
	delay    time.Duration
	failing  bool
	asked    int
}

func (z *zone) edit(change func()) {
	z.mu.Lock()
	defer z.mu.Unlock()
	change()
}

func (z *zone) LookupNetIP(ctx context.Context, _, host string) (found []netip.Addr, err error) {
	z.mu.Lock()
	addresses, delay, failing := z.hosts[host], z.delay, z.failing
	z.asked++
	z.mu.Unlock()
	select {
	case <-time.After(delay):
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if failing || addresses == "SERVFAIL" {
		return nil, errors.New("server failure")
	}
	if addresses == "" {
		return nil, &net.DNSError{IsNotFound: true}
	}
	for address := range strings.FieldsSeq(addresses) {
		found = append(found, netip.MustParseAddr(address))
	}
	return found, nil
}

func (z *zone) LookupSRV(context.Context, string, string, string) (_ string, records []*net.SRV, _ error) {
	for _, record := range z.services {
		records = append(records, &record)
	}
	return "", records, nil
}

// poolOn returns a pool for use in a synctest bubble, whose clock is the bubble's.
func poolOn(t *testing.T, endpoint string, servers ...resolver) *Pool {
	var e Endpoint
	if err := e.UnmarshalText([]byte(endpoint)); err != nil {
		t.Fatal(err)
	}
	p := NewPool([]Member{{Endpoint: e}}, Options{Now: time.Now, OnName: func(string, error) {}, OnAddress: func(Address) {}}, nil)
	p.names[0].resolvers = servers
	t.Cleanup(func() { time.Sleep(lookupTimeout) })
	return p
}

func expectTurn(t *testing.T, p *Pool, want string, wantWait time.Duration) {
	t.Helper()
	start := time.Now()
	var got, tried []string
	for use := p.Pick(t.Context(), Want{}); use != nil; use = p.Pick(t.Context(), Want{Tried: tried}) {
		got, tried = append(got, strings.TrimSuffix(use.Dial, ":80")), append(tried, use.Dial)
		use.End(gate.Result{}, "")
	}
	if waited := time.Since(start); strings.Join(got, " ") != want || waited != wantWait {
		t.Fatalf("got %q after %v, want %q after %v", got, waited, want, wantWait)
	}
}

func refuseConnections(p *Pool, hosts ...string) {
	for _, s := range p.seats {
		if slices.Contains(hosts, strings.TrimSuffix(s.Dial, ":80")) {
			s.inFlight++
			(&Use{Target: s.Target, pool: p, server: s.server, era: s.era}).End(gate.Result{Reason: record.UpstreamUnreachable, EndedBy: record.Upstream}, "connection refused")
		}
	}
}

func TestOnlyTheFirstRequestAndOneAfterAnIdleSpellWaitForDNS(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const delay = 100 * time.Millisecond
		z := &zone{hosts: map[string]string{"app": "10.0.0.1"}, delay: delay}
		p := poolOn(t, "app", z)
		expectTurn(t, p, "10.0.0.1", delay)

		z.edit(func() { z.hosts["app"] = "10.0.0.2" })
		time.Sleep(defaultRefresh)
		expectTurn(t, p, "10.0.0.1", 0)
		time.Sleep(2 * delay)
		expectTurn(t, p, "10.0.0.2", 0)

		z.edit(func() { z.hosts["app"] = "10.0.0.3" })
		time.Sleep(time.Hour)
		expectTurn(t, p, "10.0.0.3", delay)
		if z.asked != 3 {
			t.Errorf("%d look-ups, want 3", z.asked)
		}
	})
}

func TestSilentDNSDelaysOneMomentOfTrafficAndKeepsTheAddresses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		z := &zone{hosts: map[string]string{"app": "10.0.0.1"}}
		p := poolOn(t, "app", z)
		p.names[0].dns.Refresh = units.Duration(time.Second)
		expectTurn(t, p, "10.0.0.1", 0)
		z.edit(func() { z.delay = time.Hour })
		time.Sleep(time.Minute)
		expectTurn(t, p, "10.0.0.1", staleWait)
		for range 300 {
			time.Sleep(100 * time.Millisecond)
			expectTurn(t, p, "10.0.0.1", 0)
		}
	})
}

func TestMissingNameIsAskedForOnceASecond(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		z := &zone{hosts: map[string]string{}}
		p := poolOn(t, "app", z)
		expectTurn(t, p, "", 0)
		z.edit(func() { z.hosts["app"] = "10.0.0.1" })
		time.Sleep(retryLookup - time.Nanosecond)
		expectTurn(t, p, "", 0)
		time.Sleep(time.Nanosecond)
		expectTurn(t, p, "10.0.0.1", 0)
	})
}

func TestDNSServerThatAnsweredIsAskedFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		working := &zone{hosts: map[string]string{"app": "10.0.0.1"}}
		p := poolOn(t, "app", &zone{delay: time.Hour}, &zone{failing: true}, working)
		expectTurn(t, p, "10.0.0.1", lookupTimeout/3)
		working.edit(func() { working.hosts["app"] = "10.0.0.2" })
		time.Sleep(time.Hour)
		expectTurn(t, p, "10.0.0.2", 0)
	})
}

func TestRetriesAlternateFamiliesAndAnUnreachableAddressGoesLastForAWhile(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOn(t, "app", &zone{hosts: map[string]string{"app": "fd00::1 10.0.0.2 10.0.0.1"}})
		expectTurn(t, p, "10.0.0.1 [fd00::1] 10.0.0.2", 0)
		refuseConnections(p, "[fd00::1]")
		expectTurn(t, p, "10.0.0.2 10.0.0.1 [fd00::1]", 0)
		expectTurn(t, p, "10.0.0.1 10.0.0.2 [fd00::1]", 0)
		time.Sleep(defaultEjectFor + 1)
		expectTurn(t, p, "10.0.0.1 [fd00::1] 10.0.0.2", 0)
	})
}

func TestRetriesNeverRepeatAHeavyRecordAndReachTheNextPriority(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		p := poolOn(t, "srv://_http._tcp.app", &zone{
			hosts: map[string]string{"heavy": "10.0.0.1", "light": "10.0.0.2", "backup": "10.0.0.3"},
			services: []net.SRV{
				{Target: "backup", Port: 80, Priority: 2}, {Target: "gone", Port: 80},
				{Target: "light", Port: 80, Priority: 1}, {Target: "heavy", Port: 80, Priority: 1, Weight: 1000},
			},
		})
		expectTurn(t, p, "10.0.0.1 10.0.0.2 10.0.0.3", 0)
		refuseConnections(p, "10.0.0.1", "10.0.0.2")
		expectTurn(t, p, "10.0.0.3 10.0.0.1 10.0.0.2", 0)
		refuseConnections(p, "10.0.0.3")
		expectTurn(t, p, "10.0.0.1 10.0.0.2 10.0.0.3", 0)
	})
}

func TestSRVTargetKeepsItsAddressesWhileItsLookUpFailsButNotOnceItIsGone(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		z := &zone{
			hosts:    map[string]string{"main": "10.0.0.1", "backup": "10.0.0.2"},
			services: []net.SRV{{Target: "main", Port: 80, Priority: 1}, {Target: "backup", Port: 80, Priority: 2}},
		}
		p := poolOn(t, "srv://_http._tcp.app", z)
		expectTurn(t, p, "10.0.0.1 10.0.0.2", 0)
		z.edit(func() { z.hosts["main"], z.hosts["backup"] = "SERVFAIL", "10.0.0.3" })
		for range 2 {
			time.Sleep(time.Hour)
			expectTurn(t, p, "10.0.0.1 10.0.0.3", 0)
		}
		z.edit(func() { delete(z.hosts, "main") })
		time.Sleep(time.Hour)
		expectTurn(t, p, "10.0.0.3", 0)
	})
}
