package main

import (
	"errors"
	"slices"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/status"
)

// Ready implements admin.Node.
func (n *node) Ready() bool { return n.serving.Load() && !n.applied.Load().waiting }

// Access implements admin.Node.
func (n *node) Access() admin.Access { return n.applied.Load().access }

// Status implements admin.Node.
func (n *node) Status() status.Node {
	state := status.Node{Member: n.member(), Fleet: string(n.started.Fleet), Traffic: n.gateway.Status(), Dropped: n.reporter.Dropped()}
	state.Config, state.Dropped["node_log"] = n.keeper.Status(false), n.log.Dropped()
	state.Dropped["attribution"] = n.attribution.Dropped()
	state.Connections.Open, state.Connections.Max = n.connections.Use()
	if n.redis != nil {
		state.Counters.RedisCalls = n.redis.Calls.Load()
	}
	return state
}

// member is what the node tells the others.
func (n *node) member() status.Member {
	m := status.Member{
		ID: n.id, Host: n.host, Admin: n.admin.Address(), Version: version(), StartedAt: n.startedAt, Ready: n.Ready(),
		Config: n.keeper.Status(true), Actions: n.overlay.Number(), NATS: n.link.Status(), Redis: status.Service{Up: true},
	}
	if n.meshPort != nil {
		m.RLS = n.meshPort.Address()
	}
	if n.redis != nil {
		m.Redis = n.redis.Status()
	}
	for _, err := range []error{n.keeper.Problem(), n.overlay.Problem(), n.reporter.Archive.Problem(), n.attribution.Problem(), *n.saveError.Load()} {
		if err != nil && !errors.Is(err, broker.ErrDown) && !slices.Contains(m.Problems, err.Error()) {
			m.Problems = append(m.Problems, err.Error())
		}
	}
	return m
}
