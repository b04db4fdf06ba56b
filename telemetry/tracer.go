package telemetry

import (
	"context"
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"net/http"
	"strings"
	"sync/atomic"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/propagation"
	"go.opentelemetry.io/otel/sdk/resource"
	sdk "go.opentelemetry.io/otel/sdk/trace"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidegate/tidegate/internal/queue"
	"github.com/tidegate/tidegate/internal/record"
)

const spanQueue = 4096

// Tracer follows W3C trace context through the gateway. During a request it only handles ids; the spans of a
// sampled request are built from its record afterwards.
type Tracer struct {
	// provider is nil while nothing is exported. The caller's context then passes through untouched.
	provider   *sdk.TracerProvider
	queue      *queue.Queue[*record.Record]
	envSampler sdk.Sampler
	sampler    atomic.Pointer[sdk.Sampler]
	// propagates is false if OTEL_PROPAGATORS leaves out W3C trace context. It is then neither read nor written.
	propagates bool
}

func newTracer(options Options) (*Tracer, error) {
	warn := options.Log.Throttled("tracing", options.Now)
	otel.SetErrorHandler(otel.ErrorHandlerFunc(warn))
	exporter, err := newExporter(options.Tracing.Endpoint)
	propagates, unsupported := propagatorsFromEnv()
	t := &Tracer{propagates: propagates}
	if exporter == nil || err != nil {
		return t, err
	}
	if len(unsupported) > 0 {
		// Not an error: platforms set this variable for every process that they run.
		options.Log.Warn("OTEL_PROPAGATORS names formats that are not supported; their headers pass unread and unchanged",
			"formats", strings.Join(unsupported, ","))
	}
	if t.envSampler, err = samplerFromEnv(); err != nil {
		return nil, err
	}
	service, err := resource.New(context.Background(),
		resource.WithAttributes(semconv.ServiceName("tidegate"), semconv.ServiceVersion(options.Version), semconv.ServiceInstanceID(options.Node)),
		resource.WithTelemetrySDK(), resource.WithFromEnv())
	if err != nil {
		return nil, fmt.Errorf("OTEL_RESOURCE_ATTRIBUTES: %w", err)
	}
	t.provider = sdk.NewTracerProvider(
		sdk.WithResource(service), sdk.WithSampler(sdk.AlwaysSample()), sdk.WithIDGenerator(recordedIDs{}),
		// Blocking here moves all loss to the queue in front, which counts it.
		sdk.WithBatcher(countingExporter{exporter, t}, sdk.WithBlocking()),
	)
	spans := t.provider.Tracer("github.com/tidegate/tidegate", trace.WithSchemaURL(semconv.SchemaURL))
	t.queue = queue.New(spanQueue, func(batch []*record.Record) {
		for _, rec := range batch {
			buildSpans(spans, rec)
		}
	})
	return t, nil
}

func (t *Tracer) configure(settings TracingSettings) {
	sampler := t.envSampler
	if settings.Sample != nil {
		sampler = sdk.ParentBased(sdk.TraceIDRatioBased(float64(*settings.Sample)))
	}
	t.sampler.Store(&sampler)
}

// Begin returns a request's place in a trace, from its headers.
func (t *Tracer) Begin(header http.Header) record.Trace {
	ctx := context.Background()
	if t.propagates && header["Traceparent"] != nil {
		ctx = propagation.TraceContext{}.Extract(ctx, joinedHeaders(header))
	}
	parent := trace.SpanContextFromContext(ctx)
	place := record.Trace{TraceID: record.TraceID(parent.TraceID()), ParentID: record.SpanID(parent.SpanID())}
	if t.provider == nil {
		return place
	}
	if !parent.IsValid() {
		binary.BigEndian.PutUint64(place.TraceID[:8], rand.Uint64()|1)
		binary.BigEndian.PutUint64(place.TraceID[8:], rand.Uint64())
	}
	decision := (*t.sampler.Load()).ShouldSample(sdk.SamplingParameters{ParentContext: ctx, TraceID: trace.TraceID(place.TraceID)})
	place.SpanID, place.TraceState, place.Sampled = newSpanID(), parent.TraceState().String(), decision.Decision == sdk.RecordAndSample
	return place
}

// Propagate writes the context of a new client span to an upstream's headers, and returns the span's id.
func (t *Tracer) Propagate(place record.Trace, header http.Header) record.SpanID {
	if t.provider == nil {
		return record.SpanID{}
	}
	id := newSpanID()
	if t.propagates {
		header.Del("Tracestate")
		propagation.TraceContext{}.Inject(withSpan(place, id), propagation.HeaderCarrier(header))
	}
	return id
}

func (t *Tracer) export(rec *record.Record) { t.queue.Offer(rec) }

func (t *Tracer) dropped() uint64 {
	if t.provider == nil {
		return 0
	}
	return t.queue.Dropped()
}

func (t *Tracer) flushSpans(ctx context.Context) {
	if t.provider != nil {
		t.queue.Close(ctx)
		_ = t.provider.Shutdown(ctx)
	}
}

func newSpanID() (id record.SpanID) {
	binary.BigEndian.PutUint64(id[:], rand.Uint64()|1)
	return id
}

// withSpan returns a context whose current span is the given one of a request's trace.
func withSpan(place record.Trace, id record.SpanID) context.Context {
	state, _ := trace.ParseTraceState(place.TraceState)
	return trace.ContextWithRemoteSpanContext(context.Background(), trace.NewSpanContext(trace.SpanContextConfig{
		TraceID: trace.TraceID(place.TraceID), SpanID: trace.SpanID(id), TraceState: state,
		TraceFlags: trace.TraceFlags(0).WithSampled(place.Sampled),
	}))
}

// joinedHeaders reads a header that is split over several lines as one, as tracestate may be.
type joinedHeaders http.Header

func (h joinedHeaders) Get(name string) string { return strings.Join(http.Header(h).Values(name), ",") }
func (h joinedHeaders) Set(name, value string) { http.Header(h).Set(name, value) }
func (h joinedHeaders) Keys() []string         { return propagation.HeaderCarrier(h).Keys() }

// countingExporter counts the requests whose spans the collector did not take.
type countingExporter struct {
	sdk.SpanExporter
	tracer *Tracer
}

func (e countingExporter) ExportSpans(ctx context.Context, spans []sdk.ReadOnlySpan) error {
	err := e.SpanExporter.ExportSpans(ctx, spans)
	for _, span := range spans {
		if err != nil && span.SpanKind() == trace.SpanKindServer {
			e.tracer.queue.Lost(1)
		}
	}
	return err
}
