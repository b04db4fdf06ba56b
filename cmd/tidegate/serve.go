package main

import (
	"context"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/heap"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/telemetry/events"
)

const sweepEvery, saveEvery = 5 * time.Second, 2 * time.Second

// serve runs until ctx is done or a listener fails, then drains and stops.
func (n *node) serve(ctx context.Context) (err error) {
	defer n.close()
	failed := make(chan error, len(n.public)+3)
	if err := n.serveMonitoring(failed); err != nil {
		return err
	}
	n.serving.Store(true)
	for i, server := range n.public {
		go func() { failed <- server.Serve(n.gateway.Site(i)) }()
	}
	started := events.NodeStarted{Version: version(), Listen: strings.Join(n.gateway.Addresses, ","), Admin: n.admin.Address()}
	if n.tellMesh(); n.mesh != nil {
		started.RLS = n.meshPort.Address()
		go func() { failed <- n.meshPort.Serve(n.mesh) }()
	}
	// The node answers for its records, and counts as one of the fleet, until it has drained.
	leave := n.roster.Join(n.member)
	defer leave()
	go func() {
		failed <- n.admin.Serve(admin.Site(admin.Parts{
			Node: n, Version: version(), Gateway: n.gateway, Keeper: n.keeper, Overlay: n.overlay, Roster: n.roster, Reporter: n.reporter, Search: n.search,
			Questions: n.questions, Lookout: n.lookout, Pilot: n.pilot, Attribution: n.attribution,
		}))
	}()
	reopen := make(chan os.Signal, 1)
	signal.Notify(reopen, syscall.SIGUSR1)
	n.reporter.Announce(started)

	ctx, stop := context.WithCancel(ctx)
	var chores sync.WaitGroup
	chores.Go(func() { n.lookout.Run(ctx) })
	chores.Go(func() { n.keeper.Run(ctx, n.hangups) })
	chores.Go(func() { n.overlay.Run(ctx) })
	chores.Go(func() { n.pilot.Run(ctx) })
	chores.Go(func() { n.shareLearning(ctx) })
	chores.Go(func() { n.gateway.WatchLoad(ctx) })
	chores.Go(func() { heap.Pace(ctx, n.counting.Local.Bytes) })
	chores.Go(func() { n.expireReservations(ctx) })
	chores.Go(func() { n.tidy(ctx, reopen) })
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	n.serving.Store(false)
	n.tellMesh()
	stop()
	chores.Wait()
	n.drain()
	return err
}

// serveMonitoring answers on `admin.monitoring`, if that is set, until the node has drained.
func (n *node) serveMonitoring(failed chan<- error) error {
	if n.started.Admin.Monitoring == "" {
		return nil
	}
	// With a budget of its own, it takes no connections from operators, and they take none from probes.
	port, err := listen.Open("admin.monitoring", n.started.Admin.Monitoring, listen.NewBudget(listen.Limits{Max: adminConnections}))
	if err != nil {
		return err
	}
	n.closers = append(n.closers, port.Close)
	n.log.Info("serving probes and metrics", "monitoring", port.Address())
	go func() { failed <- port.Serve(admin.MonitoringSite(n, n.reporter)) }()
	return nil
}

// tellMesh keeps the rate limit service's health in step with the node's readiness.
func (n *node) tellMesh() {
	if n.mesh != nil {
		n.mesh.SetReady(n.Ready())
	}
}

func (n *node) tidy(ctx context.Context, reopen <-chan os.Signal) {
	warn := n.log.Throttled("data_dir", time.Now)
	for sweeps, saves := time.Tick(sweepEvery), time.Tick(saveEvery); ; {
		if err := n.data.Flush(); err != nil {
			warn(err)
		}
		select {
		case <-ctx.Done():
			return
		case <-sweeps:
			n.counting.Local.Sweep()
		case <-saves:
			n.saveCounters()
			n.gateway.Tick()
		case <-reopen:
			n.reporter.ReopenAccessLog(n.applied.Load().accessLog)
		}
	}
}

// drain follows becoming unready. The delay gives load balancers time to notice that.
func (n *node) drain() {
	settings, servers := n.applied.Load().drain, slices.Clone(n.public)
	if n.mesh != nil {
		servers = append(servers, n.meshPort)
	}
	for _, server := range servers {
		server.WindDown()
	}
	n.reporter.Announce(events.NodeStopping{})
	time.Sleep(time.Duration(settings.Delay))
	deadline, cancel := context.WithTimeout(context.Background(), settings.Deadline.Or(listen.DefaultDeadline))
	defer cancel()
	var draining sync.WaitGroup
	if n.mesh != nil {
		draining.Go(func() { n.mesh.Drain(deadline) })
	}
	for _, server := range servers {
		draining.Go(func() { server.Drain(deadline) })
	}
	draining.Wait()
}
