package upstream

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/tidegate/tidegate/internal/units"
)

const (
	defaultRefresh = 5 * time.Second
	// parallelLookups bounds the look-ups of one SRV name's targets.
	parallelLookups = 16
)

// DNS is the `dns` section.
type DNS struct {
	// Servers replace the system's.
	Servers []Server       `yaml:"servers" doc:"DNS servers, as IP or IP:PORT. Default: the system's."`
	Refresh units.Duration `yaml:"refresh" doc:"How often a name in use is looked up again. Default: 5s."`
}

// Server is a DNS server's address.
type Server struct{ netip.AddrPort }

// UnmarshalText reads an IP address with an optional port.
func (s *Server) UnmarshalText(text []byte) (err error) {
	if addr, err := netip.ParseAddr(string(text)); err == nil {
		s.AddrPort = netip.AddrPortFrom(addr, 53)
		return nil
	}
	if s.AddrPort, err = netip.ParseAddrPort(string(text)); err != nil {
		return errors.New("is not an IP address with an optional port, such as 10.0.0.2 or 127.0.0.1:8600")
	}
	return nil
}

func (d DNS) equal(other DNS) bool {
	return d.Refresh == other.Refresh && slices.Equal(d.Servers, other.Servers)
}

type resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
	LookupSRV(ctx context.Context, service, proto, name string) (string, []*net.SRV, error)
}

// resolvers returns one for each server, or the system's. A look-up is several queries, so a resolver that
// spread them over the servers would fail whenever any one was down.
func (d DNS) resolvers() []resolver {
	// Without StrictErrors, a lost answer for one family would pass for the name having none of it.
	if len(d.Servers) == 0 {
		return []resolver{&net.Resolver{StrictErrors: true}}
	}
	var all []resolver
	for _, server := range d.Servers {
		all = append(all, &net.Resolver{StrictErrors: true, PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, network, server.String())
		}})
	}
	return all
}

// answer is what a look-up found.
type answer struct {
	// targets is in the order in which they take turns, which does not depend on the order of the records.
	targets []Target
	// hosts has the addresses of an SRV name's targets.
	hosts map[string][]netip.Addr
}

// resolve looks an endpoint up. An SRV target whose own look-up fails keeps its last addresses, so there may be
// both an answer and an error.
func resolve(ctx context.Context, r resolver, e Endpoint, last answer) (answer, error) {
	if e.Kind != SRV {
		host, port, _ := net.SplitHostPort(e.Address)
		addresses, err := r.LookupNetIP(ctx, "ip", host)
		return answer{targets: targetsAt(e, addresses, port)}, err
	}
	_, records, err := r.LookupSRV(ctx, "", "", e.Address)
	if len(records) == 0 {
		return answer{}, err
	}
	slices.SortFunc(records, func(a, b *net.SRV) int {
		return cmp.Or(cmp.Compare(a.Priority, b.Priority), strings.Compare(a.Target, b.Target), cmp.Compare(a.Port, b.Port))
	})
	addresses := make([][]netip.Addr, len(records))
	var lookups errgroup.Group
	lookups.SetLimit(parallelLookups)
	for i, record := range records {
		lookups.Go(func() (err error) {
			if addresses[i], err = r.LookupNetIP(ctx, "ip", record.Target); err == nil || gone(err) {
				return nil
			}
			addresses[i] = last.hosts[record.Target]
			return err
		})
	}
	err = lookups.Wait()
	found, hosts := make([][]Target, len(records)), map[string][]netip.Addr{}
	for i, record := range records {
		if found[i] = targetsAt(e, addresses[i], strconv.Itoa(int(record.Port))); len(found[i]) > 0 {
			hosts[record.Target] = addresses[i]
		}
	}
	return answer{targets: byWeight(records, found), hosts: hosts}, err
}

// byWeight gives each record's addresses its weight against the heaviest of its priority, and numbers the priorities
// from 0. The records are in order of priority.
func byWeight(records []*net.SRV, found [][]Target) (targets []Target) {
	heaviest := map[uint16]uint16{}
	for _, record := range records {
		heaviest[record.Priority] = max(heaviest[record.Priority], record.Weight, 1)
	}
	rank := 0
	for i, record := range records {
		if i > 0 && record.Priority != records[i-1].Priority && len(targets) > 0 {
			rank = targets[len(targets)-1].priority + 1
		}
		for _, target := range found[i] {
			target.priority, target.weight = rank, float64(max(record.Weight, 1))/float64(heaviest[record.Priority])
			targets = append(targets, target)
		}
	}
	return targets
}

// targetsAt alternates the two families, so that a retry after one tries the other.
func targetsAt(e Endpoint, addresses []netip.Addr, port string) []Target {
	addresses = slices.Clone(addresses)
	for i := range addresses {
		addresses[i] = addresses[i].Unmap()
	}
	slices.SortFunc(addresses, netip.Addr.Compare)
	var families [2][]Target
	for _, addr := range slices.Compact(addresses) {
		family := &families[addr.BitLen()/128]
		*family = append(*family, Target{Endpoint: e, Dial: net.JoinHostPort(addr.String(), port), weight: 1})
	}
	var targets []Target
	for i := range max(len(families[0]), len(families[1])) {
		for _, family := range families {
			if i < len(family) {
				targets = append(targets, family[i])
			}
		}
	}
	return targets
}
