// Package telemetry turns records into an access log, spans, metrics and events.
//
// Nothing here blocks a request. Counts are taken at once and in full; whatever does I/O is behind a bounded
// queue, and what that drops is counted.
package telemetry

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry/events"
)

// Options is what a Reporter needs to start.
type Options struct {
	Fleet, Node, Version string
	// NATSDir holds the embedded NATS store.
	NATSDir string
	NATS    events.Settings
	Tracing TracingSettings
	Log     *NodeLog
	// Status is read on each scrape.
	Status func() status.Node
	Now    func() time.Time
}

// Reporter is where every record and every change of state goes.
type Reporter struct {
	*Tracer
	log       *NodeLog
	accessLog *accessLog
	metrics   *metrics
	// bus is nil for a moment at the start, when the bus itself may already have something to announce.
	bus atomic.Pointer[events.Bus]
}

// Open starts a reporter whose access log is off until Prepare's commit.
func Open(options Options) (*Reporter, error) {
	tracer, err := newTracer(options)
	if err != nil {
		return nil, err
	}
	r := &Reporter{Tracer: tracer, log: options.Log, accessLog: newAccessLog(), metrics: newMetrics(options.Status)}
	warn := throttled(options.Log.Logger, "nats", options.Now)
	bus, err := events.Open(options.NATS, events.Options{
		Fleet: options.Fleet, Node: options.Node, Dir: options.NATSDir, Now: options.Now,
		OnChange: func(change events.NATSChanged) { r.Announce(change) },
		OnError:  warn,
	})
	if err != nil {
		r.Close(context.Background())
		return nil, err
	}
	r.bus.Store(bus)
	return r, nil
}

// Prepare opens the access log, and returns the function that puts the settings into use. Opening it anew on
// every reload is what lets a rotated file go.
func (r *Reporter) Prepare(accessLog LogTarget, tracing TracingSettings) (commit func(live func(Series) bool), err error) {
	out, err := accessLog.open()
	if err != nil {
		return nil, err
	}
	return func(live func(Series) bool) {
		r.accessLog.use(out)
		r.configure(tracing)
		r.metrics.retain(live)
	}, nil
}

// ReopenAccessLog lets a rotated file go when there are no new settings to commit. If the target cannot be
// opened, the old file stays in use.
func (r *Reporter) ReopenAccessLog(target LogTarget) {
	out, err := target.open()
	if err != nil {
		r.log.Warn("the access log was not reopened", "error", err)
		return
	}
	r.accessLog.use(out)
}

// Report takes a finished record, which must not change afterwards.
func (r *Reporter) Report(rec *record.Record) {
	r.metrics.count(rec)
	r.bus.Load().Count(rec)
	r.accessLog.offer(rec)
	r.export(rec)
}

// Announce logs and publishes a change of state.
func (r *Reporter) Announce(change events.Change) {
	level := slog.LevelInfo
	if change.Trouble() {
		level = slog.LevelWarn
	}
	r.log.Log(context.Background(), level, change.Kind(), logFields(change)...)
	if rejected, ok := change.(events.ConfigRejected); ok {
		r.log.Print(rejected.Problems)
	}
	if bus := r.bus.Load(); bus != nil {
		bus.Announce(change)
	}
}

// logFields returns an event's data under the names that it has in JSON.
func logFields(change events.Change) []any {
	var data map[string]any
	if encoded, err := json.Marshal(change); err != nil || json.Unmarshal(encoded, &data) != nil {
		return nil
	}
	var fields []any
	for _, name := range slices.Sorted(maps.Keys(data)) {
		fields = append(fields, name, data[name])
	}
	return fields
}

// Metrics returns the handler of /metrics.
func (r *Reporter) Metrics() http.Handler { return r.metrics.handler() }

// NATS returns the state of the event bus.
func (r *Reporter) NATS() status.Service { return r.bus.Load().Status() }

// Dropped returns what each queue has failed to deliver.
func (r *Reporter) Dropped() map[string]uint64 {
	return map[string]uint64{"access_log": r.accessLog.queue.Dropped(), "spans": r.dropped(), "events": r.bus.Load().Dropped()}
}

// Close delivers what is queued, until ctx is done. One stuck output does not hold up the others.
func (r *Reporter) Close(ctx context.Context) {
	var closing sync.WaitGroup
	closing.Go(func() { r.accessLog.close(ctx) })
	closing.Go(func() { r.flushSpans(ctx) })
	if bus := r.bus.Load(); bus != nil {
		closing.Go(func() { bus.Close(ctx) })
	}
	closing.Wait()
}
