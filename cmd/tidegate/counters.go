package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
	"github.com/tidegate/tidegate/telemetry/events"
)

// maxOwedKeys bounds the keys whose use during an outage of Redis is charged afterwards.
const maxOwedKeys = 1 << 18

func (n *node) openCounters() error {
	n.saveError.Store(new(error))
	local, err := n.savedTable(limits.DefaultMaxKeys, n.data.Counters())
	if err != nil {
		return err
	}
	n.counting = &limits.Counting{Local: local, Global: local, Now: time.Now}
	if err := n.counting.OwnShelf.Restore(n.data.Reservations()); err != nil {
		return fmt.Errorf("data_dir: %w", err)
	}
	if n.closers = append(n.closers, n.saveCounters); n.started.Redis.URL == "" {
		return nil
	}
	owed, err := n.savedTable(maxOwedKeys, n.data.Owed())
	if err != nil {
		return err
	}
	if n.redis, err = global.Open(n.started.Redis, global.Options{
		Fleet: string(n.started.Fleet), Node: n.id, TLS: n.redisTLS, Alone: local, Owed: owed, Now: time.Now,
		Nodes: n.countNodes, OnError: n.log.Throttled("redis", time.Now),
		OnChange: func(cause error) {
			n.reporter.Announce(events.RedisChanged{Up: cause == nil, Cause: events.OutcomeOf(cause).Cause})
		},
	}); err == nil {
		n.counting.Global, n.counting.SharedShelf, n.closers = n.redis, n.redis.Shelf, append(n.closers, n.redis.Close)
	}
	return err
}

func (n *node) redisTLS() *tls.Config {
	return cmp.Or(n.applied.Load(), &applied{redisTLS: n.started.RedisTLS}).redisTLS
}

func (n *node) countNodes() int {
	return 1 + len(slices.DeleteFunc(n.roster.Members(), func(m status.Member) bool { return m.Silent || m.ID == n.id }))
}

func (n *node) savedTable(maxKeys int, path string) (*limits.Table, error) {
	table := limits.NewTable(maxKeys, time.Now)
	saver, err := limits.OpenSaver(table, path)
	if err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	n.savers = append(n.savers, saver)
	return table, nil
}

func (n *node) saveCounters() {
	var err error
	for _, saver := range n.savers {
		err = errors.Join(err, saver.Save())
	}
	err = errors.Join(err, n.counting.OwnShelf.Save(func(content []byte) error { return files.Replace(n.data.Reservations(), content) }))
	if before := *n.saveError.Swap(&err); err != nil && before == nil {
		n.log.Warn("data_dir", "error", err)
	}
}

func (n *node) expireReservations(ctx context.Context) {
	for ticks := time.Tick(sweepEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			n.counting.Expire(ctx, func(name string) *limits.Rule {
				rule, _ := n.gateway.Limit(name) // nil if it is gone
				return rule
			})
		}
	}
}
