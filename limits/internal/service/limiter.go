// Package service applies limits and shedding within a Go service. It is what ginlimit and grpclimit share.
package service

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"reflect"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/global"
	"github.com/tidegate/tidegate/limits/shed"
)

const (
	sweepEvery  = 5 * time.Second
	maxOwedKeys = 1 << 16
)

// Limiter has the counters and the learned limit, which outlive any rules.
type Limiter struct {
	counting *limits.Counting
	shedder  *shed.Shedder
	redis    *global.Store // nil without Redis
	current  atomic.Pointer[rules]
	stop     func()

	mu sync.Mutex // orders updates, and guards wanted
	// wanted is the names that some Selection has.
	wanted map[string]bool
}

// New starts a limiter on the text of its rules.
func New(text string) (*Limiter, error) {
	first, err := parse(text)
	if err != nil {
		return nil, err
	}
	table := limits.NewTable(limits.DefaultMaxKeys, time.Now)
	l := &Limiter{counting: &limits.Counting{Local: table, Global: table, Now: time.Now}, wanted: map[string]bool{}}
	l.shedder = shed.New("shed", time.Now, func(s shed.Status) {
		slog.Info("tidegate: shedding has changed", "shedding", s.Shedding, "limit", s.Limit, "why", s.Why)
	})
	l.commit(first, &rules{})
	if first.Redis.URL != "" {
		if err := l.openRedis(first); err != nil {
			return nil, err
		}
	}
	ctx, cancel := context.WithCancel(context.Background())
	var sweeping sync.WaitGroup
	sweeping.Go(func() { sweep(ctx, table) })
	l.stop = sync.OnceFunc(func() {
		cancel()
		if sweeping.Wait(); l.redis != nil {
			l.redis.Close()
		}
	})
	return l, nil
}

func (l *Limiter) openRedis(r *rules) (err error) {
	var once sync.Once
	l.redis, err = global.Open(r.Redis, global.Options{
		Fleet: string(cmp.Or(r.Fleet, units.DefaultFleet)), Node: "service-" + rand.Text()[:10], TLS: func() *tls.Config { return l.current.Load().redisTLS },
		Alone: l.counting.Local, Owed: limits.NewTable(maxOwedKeys, time.Now), Nodes: func() int { return 1 }, Now: time.Now,
		OnError: func(cause error) { once.Do(func() { slog.Warn("tidegate: Redis has a bad key", "error", cause) }) },
		OnChange: func(cause error) {
			if cause == nil {
				slog.Info("tidegate: Redis is back")
			} else {
				slog.Warn("tidegate: Redis is failing, so this process keeps to its share of each global limit", "error", cause)
			}
		},
	})
	if err == nil {
		l.counting.Global, l.counting.SharedShelf = l.redis, l.redis.Shelf
	}
	return err
}

func sweep(ctx context.Context, table *limits.Table) {
	for ticks := time.Tick(sweepEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			table.Sweep()
		}
	}
}

// Update replaces the rules, or changes nothing.
func (l *Limiter) Update(text string) error {
	next, err := parse(text)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	previous := l.current.Load()
	if cmp.Or(next.Fleet, units.DefaultFleet) != cmp.Or(previous.Fleet, units.DefaultFleet) || !reflect.DeepEqual(next.Redis, previous.Redis) {
		return errors.New("rules: `fleet` and `redis` cannot change while the limiter runs; make a new one")
	}
	for name := range l.wanted {
		if next.named[name] == nil {
			return fmt.Errorf("rules: the limit %q is gone, and a middleware or an interceptor still names it", name)
		}
	}
	l.commit(next, previous)
	return nil
}

func (l *Limiter) commit(next, previous *rules) {
	if next.Shed != nil {
		l.shedder.Configure(*next.Shed)
	}
	limits.CarryActivity(next.named, previous.named)
	l.current.Store(next)
	l.counting.Revise(next.named, previous.named)
}

// Close gives back what has been leased from Redis. It may be called more than once.
func (l *Limiter) Close() { l.stop() }
