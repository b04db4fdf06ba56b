package main

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/gateway/admin"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/telemetry/events"
)

const sweepEvery = 5 * time.Second

// serve runs until ctx is done or a listener fails, then drains and stops.
func (n *node) serve(ctx context.Context) (err error) {
	defer n.close()
	failed := make(chan error, len(n.public)+1)
	n.ready.Store(true)
	for i, server := range n.public {
		go func() { failed <- server.Serve(n.gateway.Site(i)) }()
	}
	go func() { failed <- n.admin.Serve(admin.Site(n, version())) }()
	watcher := config.NewWatcher(n.path, n.applied.Load().files)
	reopen := make(chan os.Signal, 1)
	signal.Notify(reopen, syscall.SIGUSR1)
	n.reporter.Announce(events.NodeStarted{Version: version(), Listen: strings.Join(n.gateway.Addresses, ","), Admin: n.admin.Address()})

	ctx, stop := context.WithCancel(ctx)
	var chores sync.WaitGroup
	chores.Go(func() { watcher.Run(ctx, n.hangups, n.reload) })
	chores.Go(func() { n.tidy(ctx, reopen) })
	select {
	case <-ctx.Done():
	case err = <-failed:
	}
	n.ready.Store(false)
	stop()
	chores.Wait()
	n.drain()
	return err
}

func (n *node) tidy(ctx context.Context, reopen <-chan os.Signal) {
	for tick := time.Tick(sweepEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			n.gateway.Local.Sweep()
		case <-reopen:
			n.reporter.ReopenAccessLog(n.applied.Load().accessLog)
		}
	}
}

// drain follows becoming unready. The delay gives load balancers time to notice that.
func (n *node) drain() {
	settings := n.applied.Load().drain
	for _, server := range n.public {
		server.WindDown()
	}
	n.reporter.Announce(events.NodeStopping{})
	time.Sleep(time.Duration(settings.Delay))
	deadline, cancel := context.WithTimeout(context.Background(), settings.Deadline.Or(listen.DefaultDeadline))
	defer cancel()
	var draining sync.WaitGroup
	for _, server := range n.public {
		draining.Go(func() { server.Drain(deadline) })
	}
	draining.Wait()
}
