package main

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/datadir"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
	"github.com/tidegate/tidegate/telemetry"
	"github.com/tidegate/tidegate/telemetry/events"
)

const (
	flushDeadline    = 5 * time.Second
	adminConnections = 128
)

// node is one gateway process: the parts, wired together, and the order in which they start and stop.
type node struct {
	id        string
	startedAt time.Time
	path      string
	// started is the settings that the node began with.
	started *config.Settings

	log         *telemetry.NodeLog
	data        *datadir.Dir
	reporter    *telemetry.Reporter
	redis       *global.Store // nil without Redis
	gateway     *gateway.Gateway
	public      []*listen.Server
	admin       *listen.Server
	connections *listen.Budget
	hangups     chan os.Signal
	// closers are run last first.
	closers []func()

	ready   atomic.Bool
	applied atomic.Pointer[applied]
}

// startNode returns a node whose ports are open and whose first settings are in place.
func startNode(path string, level slog.Level) (*node, error) {
	n := &node{id: nodeID(), startedAt: time.Now(), path: path, hangups: make(chan os.Signal, 1)}
	signal.Notify(n.hangups, syscall.SIGHUP)
	doc, err := config.Load(path, config.Read, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	plan, err := gateway.Prepare(doc)
	if err != nil {
		return nil, err
	}
	n.started = &doc.Settings
	for _, step := range []func() error{
		func() error { return n.openLog(level) }, n.openData, n.openReporter, n.openPorts, n.openGateway,
		func() error { return n.commit(doc, plan) },
	} {
		if err := step(); err != nil {
			n.close()
			return nil, err
		}
	}
	return n, nil
}

func nodeID() string {
	host, _ := os.Hostname()
	return strings.ToLower(strings.TrimPrefix(host+"-"+rand.Text()[:6], "-"))
}

func (n *node) openLog(level slog.Level) error {
	n.log = telemetry.NewNodeLog(os.Stderr, level)
	n.closers = append(n.closers, flushing(n.log.Close))
	// Libraries log on their own what the node reports properly, and net/http quotes upstreams' bytes.
	slog.SetLogLoggerLevel(slog.LevelDebug)
	slog.SetDefault(n.log.Logger)
	logging.Disable()
	return nil
}

func (n *node) openData() (err error) {
	if n.data, err = datadir.Open(n.started.DataDir); err == nil {
		n.closers = append(n.closers, n.data.Close)
	}
	return err
}

func (n *node) openReporter() (err error) {
	n.reporter, err = telemetry.Open(telemetry.Options{
		Fleet: string(n.started.Fleet), Node: n.id, Version: version(), NATSDir: n.data.NATS(),
		NATS: n.started.NATS, Tracing: n.started.Tracing, Log: n.log, Status: n.Status, Now: time.Now,
	})
	if err == nil {
		n.closers = append(n.closers, flushing(n.reporter.Close))
	}
	return err
}

func (n *node) openGateway() (err error) {
	table := limits.NewTable(limits.DefaultMaxKeys, time.Now)
	options := gateway.Options{
		Forwarder: proxy.NewStandard(listen.DefaultMax()), Reporter: n.reporter, Local: table, Global: table,
		Ready: n.Ready, ACMEDir: n.data.ACME(), Log: n.log.Logger, Now: time.Now,
	}
	for _, server := range n.public {
		options.Addresses = append(options.Addresses, server.Address())
	}
	n.closers = append(n.closers, options.Forwarder.Close)
	if n.started.Redis.URL != "" {
		n.redis, err = global.Open(n.started.Redis, global.Options{
			Fleet: string(n.started.Fleet), Alone: table, Now: time.Now,
			OnChange: func(cause error) {
				n.reporter.Announce(events.RedisChanged{Up: cause == nil, Cause: events.OutcomeOf(cause).Cause})
			},
		})
		if err != nil {
			return err
		}
		options.Global, n.closers = n.redis, append(n.closers, n.redis.Close)
	}
	n.gateway = gateway.New(options)
	n.closers = append(n.closers, n.gateway.Close)
	return nil
}

func (n *node) openPorts() (err error) {
	// The admin listener has its own budget, so that it answers when callers have used up theirs.
	if n.admin, err = listen.Open("admin.listen", n.started.Admin.Listen, listen.NewBudget(listen.Limits{Max: adminConnections})); err != nil {
		return err
	}
	n.closers = append(n.closers, n.admin.Close)
	n.connections = listen.NewBudget(n.started.Connections)
	for _, address := range n.started.Addresses() {
		server, err := listen.Open("listen", address, n.connections)
		if err != nil {
			return err
		}
		n.public, n.closers = append(n.public, server), append(n.closers, server.Close)
	}
	return nil
}

func (n *node) close() {
	for _, closer := range slices.Backward(n.closers) {
		closer()
	}
}

func flushing(closer func(context.Context)) func() {
	return func() {
		ctx, cancel := context.WithTimeout(context.Background(), flushDeadline)
		defer cancel()
		closer(ctx)
	}
}

// Ready implements admin.Node.
func (n *node) Ready() bool { return n.ready.Load() }

// AdminToken implements admin.Node.
func (n *node) AdminToken() string { return n.applied.Load().adminToken }

// Metrics implements admin.Node.
func (n *node) Metrics() http.Handler { return n.reporter.Metrics() }

// Status implements admin.Node.
func (n *node) Status() status.Node {
	dropped := n.reporter.Dropped()
	dropped["node_log"] = n.log.Dropped()
	var connections status.Connections
	connections.Open, connections.Max = n.connections.Use()
	return status.Node{
		Connections: connections,
		ID:          n.id, Version: version(), Fleet: string(n.started.Fleet), StartedAt: n.startedAt, Ready: n.Ready(),
		Config: n.applied.Load().Config, NATS: n.reporter.NATS(), Traffic: n.gateway.Status(), Dropped: dropped,
		Redis: status.Service{External: n.redis != nil, Up: n.redis == nil || n.redis.Healthy()},
	}
}
