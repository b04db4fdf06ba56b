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
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/datadir"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
	"github.com/tidegate/tidegate/telemetry"
	"github.com/tidegate/tidegate/telemetry/events"
)

const (
	drainDeadline = 30 * time.Second
	flushDeadline = 5 * time.Second
	sweepEvery    = 5 * time.Second
)

// node is one gateway process: the parts, wired together, and the order in which they start and stop.
type node struct {
	id        string
	startedAt time.Time
	path      string
	// started is the settings that the node began with, and content the file that held them.
	started *config.Settings
	content []byte

	log      *telemetry.NodeLog
	data     *datadir.Dir
	reporter *telemetry.Reporter
	redis    *global.Store // nil without Redis
	gateway  *gateway.Gateway
	public   *gateway.Server
	admin    *gateway.Server
	hangups  chan os.Signal
	// closers are run last first.
	closers []func()

	ready   atomic.Bool
	applied atomic.Pointer[applied]
}

// startNode returns a node whose ports are open and whose first settings are in place.
func startNode(path string, level slog.Level) (*node, error) {
	n := &node{id: nodeID(), startedAt: time.Now(), path: path, hangups: make(chan os.Signal, 1)}
	signal.Notify(n.hangups, syscall.SIGHUP)
	var err error
	if n.content, err = config.Read(path); err != nil {
		return nil, err
	}
	doc := config.Decode(path, n.content, os.LookupEnv)
	plan, err := gateway.Prepare(doc)
	if err != nil {
		return nil, err
	}
	n.started = &doc.Settings
	for _, step := range []func() error{
		func() error { return n.openLog(level) }, n.openData, n.openReporter, n.openGateway, n.listen,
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
		Forwarder: proxy.NewStandard(), Reporter: n.reporter, Local: table, Global: table, Log: n.log.Logger, Now: time.Now,
	}
	n.closers = append(n.closers, options.Forwarder.Close)
	if n.started.Redis.URL != "" {
		n.redis, err = global.Open(n.started.Redis, global.Options{
			Fleet: string(n.started.Fleet), Alone: table, Now: time.Now,
			OnChange: func(cause error) { n.reporter.Announce(events.NewRedisChanged(cause)) },
		})
		if err != nil {
			return err
		}
		options.Global, n.closers = n.redis, append(n.closers, n.redis.Close)
	}
	n.gateway = gateway.New(options)
	return nil
}

func (n *node) listen() (err error) {
	if n.admin, err = gateway.Listen("admin.listen", string(n.started.Admin.Listen), admin.Handler(n, version())); err != nil {
		return err
	}
	n.closers = append(n.closers, n.admin.Close)
	if n.public, err = gateway.Listen("listen", string(n.started.Listen), n.gateway.Handler()); err != nil {
		return err
	}
	n.closers = append(n.closers, n.public.Close)
	return nil
}

// serve runs until ctx is done or a listener fails, then drains and stops.
func (n *node) serve(ctx context.Context) (err error) {
	defer n.close()
	failed := make(chan error, 2)
	n.ready.Store(true)
	go func() { failed <- n.public.Serve() }()
	go func() { failed <- n.admin.Serve() }()
	n.reporter.Announce(events.NodeStarted{Version: version(), Listen: n.public.Address(), Admin: n.admin.Address()})

	ctx, stop := context.WithCancel(ctx)
	var chores sync.WaitGroup
	chores.Go(func() { config.NewWatcher(n.path, n.content).Run(ctx, n.hangups, n.reload) })
	chores.Go(func() { n.sweep(ctx) })
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	n.ready.Store(false)
	stop()
	chores.Wait()
	n.reporter.Announce(events.NodeStopping{})
	deadline, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainDeadline)
	defer cancel()
	n.public.Drain(deadline)
	return err
}

func (n *node) sweep(ctx context.Context) {
	for tick := time.Tick(sweepEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			n.gateway.Local.Sweep()
		}
	}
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
	return status.Node{
		ID: n.id, Version: version(), Fleet: string(n.started.Fleet), StartedAt: n.startedAt, Ready: n.Ready(),
		Config: n.applied.Load().Config, NATS: n.reporter.NATS(), Traffic: n.gateway.Status(), Dropped: dropped,
		Redis: status.Service{External: n.redis != nil, Up: n.redis == nil || n.redis.Healthy()},
	}
}
