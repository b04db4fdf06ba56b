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
	"time"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry/callers"
	"github.com/tidegate/tidegate/telemetry/events"
	"github.com/tidegate/tidegate/telemetry/recent"
	"github.com/tidegate/tidegate/telemetry/traffic"
)

// Options is what a Reporter needs to start.
type Options struct {
	Fleet, Node, Version string
	Link                 *broker.Link
	Tracing              TracingSettings
	Log                  *NodeLog
	// Status is read on each scrape.
	Status func() status.Node
	Now    func() time.Time
}

// Reporter is where every record and every change of state goes.
type Reporter struct {
	*Tracer
	Callers callers.Tally
	Recent  *recent.Store
	Archive *traffic.Archive
	Live    *traffic.Live

	log       *NodeLog
	now       func() time.Time
	accessLog *accessLog
	metrics   *metrics
	models    *modelNames
	tally     events.Tally
	bus       *events.Bus
	closing   chan struct{}
	ticking   sync.WaitGroup
}

// Open starts a reporter whose access log is off until Prepare's commit.
func Open(options Options) (*Reporter, error) {
	tracer, err := newTracer(options)
	if err != nil {
		return nil, err
	}
	models := newModelNames()
	r := &Reporter{
		Tracer: tracer, Recent: recent.NewStore(), Archive: traffic.NewArchive(options.Link, options.Now), Live: traffic.NewLive(options.Link, options.Now),
		log: options.Log, now: options.Now, accessLog: newAccessLog(), metrics: newMetrics(options.Status, models), models: models,
		bus: events.NewBus(options.Link, options.Now), closing: make(chan struct{}),
	}
	options.Link.Watch(func(up bool) { r.Announce(events.NATSChanged{Up: up}) })
	r.ticking.Go(func() { r.summarise(options.Node) })
	return r, nil
}

// summarise passes on each second's counts once it is over.
func (r *Reporter) summarise(node string) {
	for open := true; open; {
		now, current := r.now(), time.Time{}
		select {
		case <-time.After(now.Truncate(time.Second).Add(time.Second).Sub(now)):
			current = r.now()
		case <-r.closing:
			open = false
		}
		for _, summary := range r.tally.Take(current.Unix()) {
			r.bus.Summarise(summary)
			r.Live.Add(node, summary)
			r.Archive.Add(summary)
		}
		r.Archive.Tick(current)
	}
}

// Prepare opens the access log, and returns the function that puts the settings into use and the one that gives
// them up instead. Opening it anew on every reload is what lets a rotated file go.
func (r *Reporter) Prepare(accessLog LogTarget, tracing TracingSettings) (commit func(live func(Series) bool), abort func(), err error) {
	out, err := accessLog.open()
	if err != nil {
		return nil, nil, err
	}
	return func(live func(Series) bool) {
		r.accessLog.use(out)
		r.configure(tracing)
		r.metrics.retain(live)
	}, func() { release(out) }, nil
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

// Report takes a finished record, and keeps it. The caller may still read its ending.
func (r *Reporter) Report(rec *record.Record) {
	r.metrics.count(rec)
	r.Callers.Add(rec)
	r.tally.Add(rec, r.now)
	if rec.LLM != nil {
		row := events.ModelRowOf(rec, r.models.of(rec))
		r.metrics.models.count(rec, row)
		r.tally.AddCall(row, r.now)
	}
	if rec.Sampled {
		// Spans need what the store drops.
		whole := new(*rec)
		whole.Attempts = slices.Clone(rec.Attempts)
		r.export(whole)
	}
	r.Recent.Add(rec)
	r.accessLog.offer(rec)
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
	r.bus.Announce(change)
}

// logFields returns an event's data under the names that it has in JSON.
func logFields(change events.Change) []any {
	var data map[string]any
	if encoded, err := json.Marshal(change); err != nil || json.Unmarshal(encoded, &data) != nil {
		return nil
	}
	return fieldsOf(data)
}

func fieldsOf(object map[string]any) (fields []any) {
	for _, name := range slices.Sorted(maps.Keys(object)) {
		if inner, nested := object[name].(map[string]any); nested {
			fields = append(fields, slog.Group(name, fieldsOf(inner)...))
		} else {
			fields = append(fields, name, object[name])
		}
	}
	return fields
}

// Metrics returns the handler of /metrics.
func (r *Reporter) Metrics() http.Handler { return r.metrics.handler() }

// Dropped returns what each queue has failed to deliver.
func (r *Reporter) Dropped() map[string]uint64 {
	return map[string]uint64{"access_log": r.accessLog.queue.Dropped(), "spans": r.dropped(), "events": r.bus.Dropped(), "traffic": r.Archive.Dropped()}
}

// Close delivers what is queued, until ctx is done. One stuck output does not hold up the others.
func (r *Reporter) Close(ctx context.Context) {
	close(r.closing)
	r.ticking.Wait()
	var closing sync.WaitGroup
	closing.Go(func() { r.accessLog.close(ctx) })
	closing.Go(func() { r.flushSpans(ctx) })
	closing.Go(func() { r.bus.Close(ctx) })
	closing.Go(func() { r.Archive.Close(ctx) })
	closing.Wait()
}
