package harness

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// Cluster is three servers with JetStream.
type Cluster []*NATS

// StartCluster returns a running cluster, which may not have elected its leader yet.
func StartCluster(t testing.TB) (c Cluster) {
	t.Helper()
	routes := []string{ReserveAddress(t), ReserveAddress(t), ReserveAddress(t)}
	for i, route := range routes {
		c = append(c, StartNATS(t, JetStream(t.TempDir()), fmt.Sprintf("server_name: s%d", i),
			fmt.Sprintf(`cluster { name: test, listen: %q, routes: ["nats://%s"] }`, route, strings.Join(routes, `", "nats://`))))
	}
	return c
}

// URL returns the servers' addresses as `nats.url` takes them.
func (c Cluster) URL() string { return c[0].Address + "," + c[1].Address + "," + c[2].Address }

// Leader waits until a stream has a leader and two replicas that are current, and returns the leader.
func (c Cluster) Leader(stream string) (leader *NATS) {
	c[0].t.Helper()
	js := c[0].JetStream()
	Eventually(c[0].t, stream+" is on three servers", func() bool {
		ctx, cancel := context.WithTimeout(c[0].t.Context(), time.Second)
		defer cancel()
		found, err := js.Stream(ctx, stream)
		if err != nil {
			return false
		}
		peers := found.CachedInfo().Cluster
		for i, server := range c {
			if peers.Leader == fmt.Sprint("s", i) {
				leader = server
			}
		}
		return leader != nil && len(peers.Replicas) == 2 && !slices.ContainsFunc(peers.Replicas, func(p *jetstream.PeerInfo) bool { return !p.Current })
	})
	return leader
}
