package main

import (
	"context"
	"crypto/rand"
	"crypto/tls"
	"log/slog"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"

	"github.com/tidegate/tidegate/canary/attribution"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/gateway/control"
	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/gateway/releases"
	"github.com/tidegate/tidegate/gateway/rls"
	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/certstore"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/datadir"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
	"github.com/tidegate/tidegate/telemetry"
	"github.com/tidegate/tidegate/telemetry/recent"
)

const (
	flushDeadline    = 5 * time.Second
	catchUpDeadline  = time.Second
	adminConnections = 128
)

// node is one gateway process: the parts, wired together, and the order in which they start and stop.
type node struct {
	id, host  string
	startedAt time.Time
	// started is the settings that the node began with.
	started *config.Settings

	log         *telemetry.NodeLog
	data        *datadir.Dir
	link        *broker.Link
	roster      *fleet.Roster
	reporter    *telemetry.Reporter
	attribution *attribution.Service
	search      *recent.Search
	overlay     *overlay.Overlay
	pilot       *releases.Pilot
	keeper      *control.Keeper
	redis       *global.Store // nil without Redis
	counting    *limits.Counting
	savers      []*limits.Saver
	saveError   atomic.Pointer[error]
	lookout     *admin.Lookout
	questions   admin.Questions
	gateway     *gateway.Gateway
	public      []*listen.Server
	admin       *listen.Server
	// mesh and meshPort are nil without `rls`.
	mesh        *rls.Site
	meshPort    *listen.Server
	connections *listen.Budget
	hangups     chan os.Signal
	// closers are run last first.
	closers []func()

	serving atomic.Bool
	applied atomic.Pointer[applied]
}

// startNode returns a node whose ports are open and whose first settings are in place.
func startNode(path string, level slog.Level) (*node, error) {
	n := &node{startedAt: time.Now(), hangups: make(chan os.Signal, 1)}
	n.host, _ = os.Hostname()
	n.id = strings.ToLower(strings.TrimPrefix(n.host+"-"+rand.Text()[:6], "-"))
	signal.Notify(n.hangups, syscall.SIGHUP)
	first, err := control.Load(path, os.LookupEnv)
	if err != nil {
		return nil, err
	}
	n.started = first.Settings()
	for _, step := range []func() error{
		func() error { return n.openLog(level) }, n.openData, n.openLink, n.openReporter, n.openAttribution, n.openPorts, n.openCounters, n.openGateway,
		func() error { return n.openControl(path, first) },
	} {
		if err := step(); err != nil {
			n.close()
			return nil, err
		}
	}
	return n, nil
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

func (n *node) openLink() (err error) {
	n.link, err = broker.Open(n.started.NATS, broker.Options{
		Fleet: string(n.started.Fleet), Node: n.id, Dir: n.data.NATS(), OnError: n.log.Throttled("nats", time.Now),
	})
	if err != nil {
		return err
	}
	n.closers = append(n.closers, n.link.Close)
	if err := n.link.CheckFormats(context.Background()); err != nil {
		return err
	}
	n.roster, err = fleet.NewRoster(n.link)
	return err
}

func (n *node) openControl(path string, first *control.Draft) (err error) {
	if n.search, err = recent.NewSearch(n.roster, n.id, n.reporter.Recent); err != nil {
		return err
	}
	if n.overlay, err = overlay.Open(overlay.Options{
		Link: n.link, Roster: n.roster, Dir: n.data.LastKnown(), Now: time.Now, OnChange: n.gateway.Lay, Supersedes: releases.Supersedes,
	}); err != nil {
		return err
	}
	// The first request should get the fleet's weights, and not those from before this node was away.
	ctx, cancel := context.WithTimeout(context.Background(), catchUpDeadline)
	defer cancel()
	_ = n.overlay.CatchUp(ctx) // it starts from the last known state otherwise
	if n.pilot, err = releases.New(releases.Options{Gateway: n.gateway, Overlay: n.overlay, Link: n.link, StartedAt: n.startedAt}); err != nil {
		return err
	}
	n.keeper, err = control.Start(context.Background(), control.Options{
		Path: path, Started: n.started, Env: os.LookupEnv, Node: n, Data: n.data.Path, Link: n.link, Roster: n.roster, Now: time.Now,
	}, first)
	return err
}

func (n *node) openReporter() (err error) {
	n.reporter, err = telemetry.Open(telemetry.Options{
		Fleet: string(n.started.Fleet), Node: n.id, Version: version(), Link: n.link,
		Tracing: n.started.Tracing, Log: n.log, Status: n.Status, Now: time.Now,
	})
	if err == nil {
		n.closers = append(n.closers, flushing(n.reporter.Close))
	}
	return err
}

func (n *node) openGateway() (err error) {
	options := gateway.Options{
		Forwarder: proxy.NewStandard(listen.DefaultMax()), Reporter: attributingReporter{n.reporter, n.attribution}, Counting: n.counting,
		Ready: n.Ready, Certificates: listen.Stores{Dir: n.data.ACME()}, Log: n.log.Logger,
	}
	if !n.link.Embedded() {
		options.Certificates.Fleet = certstore.New(n.link)
	}
	for _, server := range n.public {
		options.Addresses = append(options.Addresses, server.Address())
	}
	if n.gateway = gateway.New(options); n.meshPort != nil {
		n.mesh = rls.New(n.gateway, func() *tls.Config { return n.applied.Load().meshTLS })
		n.closers = append(n.closers, n.mesh.Close)
	}
	n.closers = append(n.closers, options.Forwarder.Close, n.gateway.Close)
	if n.lookout, err = admin.NewLookout(n.roster, n.gateway, &n.reporter.Callers); err != nil {
		return err
	}
	n.questions, err = admin.NewQuestions(n.roster, n.gateway)
	return err
}

func (n *node) openPorts() (err error) {
	// The admin listener has its own budget, so that it answers when callers have used up theirs.
	if n.admin, err = listen.Open("admin.listen", n.started.Admin.Listen, listen.NewBudget(listen.Limits{Max: adminConnections})); err != nil {
		return err
	}
	n.closers = append(n.closers, n.admin.Close)
	if n.started.RLS != nil {
		if n.meshPort, err = listen.Open("rls.listen", n.started.RLS.Listen, listen.NewBudget(listen.Limits{})); err != nil {
			return err
		}
		n.closers = append(n.closers, n.meshPort.Close)
	}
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
