package telemetry

import (
	"cmp"
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidegate/tidegate/internal/record"
)

var standardMethods = strings.Fields("GET HEAD POST PUT PATCH DELETE OPTIONS TRACE CONNECT QUERY")

// buildSpans makes a request's server span, with an event for each verdict, and a client span for each attempt.
func buildSpans(tracer trace.Tracer, rec *record.Record) {
	verb, method := rec.Method, semconv.HTTPRequestMethodKey.String(rec.Method)
	if !slices.Contains(standardMethods, rec.Method) {
		verb, method = "HTTP", semconv.HTTPRequestMethodOther
	}
	ctx, server := tracer.Start(withIDs(withSpan(rec.Trace, rec.ParentID), rec.TraceID, rec.SpanID),
		strings.TrimSpace(verb+" "+rec.Pattern),
		trace.WithSpanKind(trace.SpanKindServer), trace.WithTimestamp(rec.Start), trace.WithAttributes(present(
			method, semconv.URLPath(rec.Path), semconv.URLScheme(rec.Scheme), semconv.HTTPRoute(rec.Pattern),
			semconv.ServerAddress(rec.Host), semconv.ClientAddress(rec.Client.String()),
			semconv.NetworkProtocolVersion(strings.Replace(strings.TrimPrefix(rec.Protocol, "HTTP/"), "2.0", "2", 1)),
			attribute.String("tidegate.request_id", rec.RequestID), attribute.Int64("tidegate.revision", int64(rec.Revision)),
			attribute.String("tidegate.route", rec.Route), attribute.String("tidegate.upstream", rec.Upstream),
			attribute.String("tidegate.release", rec.Release), attribute.String("tidegate.release_by", string(rec.Basis)),
			attribute.String("tidegate.ended_by", string(rec.By)), attribute.String("tidegate.reason", string(rec.Reason)),
			attribute.String("tidegate.rule", rec.Rule), attribute.String("tidegate.consumer", rec.Consumer), semconv.GenAIRequestModel(rec.Model()),
		)...))
	if verb != rec.Method {
		server.SetAttributes(semconv.HTTPRequestMethodOriginal(rec.Method))
	}
	if rec.Status != record.StatusClientLeft || rec.Reason != record.ClientLeft {
		server.SetAttributes(semconv.HTTPResponseStatusCode(rec.Status))
	}
	for _, v := range rec.Verdicts {
		server.AddEvent("tidegate.verdict", trace.WithTimestamp(rec.Start), trace.WithAttributes(describeVerdict(v)...))
	}
	for i, attempt := range rec.Attempts {
		_, client := tracer.Start(withIDs(ctx, rec.TraceID, attempt.SpanID), verb,
			trace.WithSpanKind(trace.SpanKindClient), trace.WithTimestamp(attempt.Start), trace.WithAttributes(method))
		if describeAttempt(client, attempt, i); rec.LLM != nil {
			describeCall(client, rec, i)
		}
		client.End(trace.WithTimestamp(attempt.Start.Add(time.Duration(attempt.Duration))))
	}
	// A 4xx is the caller's error, not the server's.
	if rec.Status >= http.StatusInternalServerError || rec.Reason != "" && rec.By == record.Upstream {
		markFailed(server, rec.Reason, rec.Status)
	}
	server.End(trace.WithTimestamp(rec.Start.Add(time.Duration(rec.Duration))))
}

// describeVerdict uses the names of the access log, and like it leaves out what a rule has nothing to say of.
func describeVerdict(v record.Verdict) []attribute.KeyValue {
	attributes := present(
		attribute.String("gate", string(v.Gate)), attribute.String("rule", v.Rule), attribute.String("outcome", string(v.Outcome)),
		attribute.String("cause", v.Cause), attribute.String("unit", string(v.Unit)),
	)
	addIf := func(known bool, a attribute.KeyValue) {
		if known {
			attributes = append(attributes, a)
		}
	}
	addIf(v.Limit != 0, attribute.Int64("limit", v.Limit))
	addIf(v.Used != 0, attribute.Int64("used", v.Used))
	addIf(v.Cost != 0, attribute.Int64("cost", v.Cost))
	addIf(v.Waited != 0, attribute.Float64("waited_ms", v.Waited.Seconds()*1000))
	addIf(v.RetryAfter != 0, attribute.Float64("retry_after_ms", v.RetryAfter.Seconds()*1000))
	addIf(v.Alone, attribute.Bool("alone", true))
	addIf(v.Shadow, attribute.Bool("shadow", true))
	addIf(v.Overridden, attribute.Bool("overridden", true))
	return attributes
}

func describeAttempt(span trace.Span, attempt record.Attempt, resends int) {
	span.SetAttributes(semconv.URLFull(attempt.Endpoint+attempt.Path), attribute.String("tidegate.release", attempt.Release))
	if endpoint, err := url.Parse(attempt.Endpoint); err == nil {
		port, _ := strconv.Atoi(endpoint.Port())
		span.SetAttributes(semconv.ServerAddress(endpoint.Hostname()), semconv.ServerPort(port))
	}
	if resends > 0 {
		span.SetAttributes(semconv.HTTPRequestResendCount(resends))
	}
	if attempt.Status != 0 {
		span.SetAttributes(semconv.HTTPResponseStatusCode(attempt.Status))
	}
	if attempt.Failed() || attempt.Status >= http.StatusBadRequest {
		markFailed(span, attempt.Reason, attempt.Status)
	}
}

func markFailed(span trace.Span, reason record.Reason, status int) {
	span.SetStatus(codes.Error, string(reason))
	span.SetAttributes(semconv.ErrorTypeKey.String(cmp.Or(string(reason), strconv.Itoa(status))))
}

// present leaves out the attributes that are empty strings.
func present(attributes ...attribute.KeyValue) []attribute.KeyValue {
	return slices.DeleteFunc(attributes, func(a attribute.KeyValue) bool {
		return a.Value.Type() == attribute.STRING && a.Value.AsString() == ""
	})
}

// recordedIDs gives a span the ids that were chosen, and already sent upstream, during the request.
type recordedIDs struct {
	trace trace.TraceID
	span  trace.SpanID
}

type idsKey struct{}

func withIDs(ctx context.Context, traceID record.TraceID, spanID record.SpanID) context.Context {
	if spanID == (record.SpanID{}) {
		spanID = newSpanID() // an attempt that failed before it had headers
	}
	return context.WithValue(ctx, idsKey{}, recordedIDs{trace.TraceID(traceID), trace.SpanID(spanID)})
}

func (recordedIDs) NewIDs(ctx context.Context) (trace.TraceID, trace.SpanID) {
	ids, _ := ctx.Value(idsKey{}).(recordedIDs)
	return ids.trace, ids.span
}

func (r recordedIDs) NewSpanID(ctx context.Context, _ trace.TraceID) trace.SpanID {
	_, id := r.NewIDs(ctx)
	return id
}
