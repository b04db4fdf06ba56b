package telemetry

import (
	"slices"
	"strings"
	"time"

	"go.opentelemetry.io/otel/attribute"
	semconv "go.opentelemetry.io/otel/semconv/v1.41.0"
	"go.opentelemetry.io/otel/trace"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits/llm/provider"
)

// describeCall makes the span of a call's attempt one of OpenTelemetry's conventions for generative AI. Only the last attempt
// that was sent has the usage, so a sum over spans counts it once.
func describeCall(span trace.Span, rec *record.Record, index int) {
	call, attempt, later := rec.LLM, rec.Attempts[index], rec.Attempts[index+1:]
	if span.SetAttributes(present(attribute.String("tidegate.account", attempt.Account))...); call.Operation == "" {
		return
	}
	span.SetName(call.Operation)
	span.SetAttributes(semconv.GenAIOperationNameKey.String(call.Operation))
	if call.Stream {
		span.SetAttributes(semconv.GenAIRequestStream(true))
	}
	if call.Cap > 0 {
		span.SetAttributes(semconv.GenAIRequestMaxTokensKey.Int64(call.Cap))
	}
	// The record names the provider of the last upstream alone.
	if last := rec.Attempts[len(rec.Attempts)-1]; !last.Fallback || attempt.Fallback && attempt.Endpoint == last.Endpoint {
		span.SetAttributes(present(
			semconv.GenAIProviderNameKey.String(provider.Of(provider.Name(call.Provider)).GenAIName), semconv.GenAIRequestModel(providersModel(call)),
		)...)
	}
	// Backends index spans by name, so a model that may be made up stays out of it.
	if tookOn(attempt) {
		span.SetName(strings.TrimSpace(call.Operation + " " + providersModel(call)))
	}
	if attempt.Sent && call.MeteredBy != "" && !slices.ContainsFunc(later, func(a record.Attempt) bool { return a.Sent }) {
		span.SetAttributes(usageAttributes(call, attempt.Start.Sub(rec.Start))...)
	}
}

// usageAttributes is for an attempt that began so long after its request.
func usageAttributes(call *record.LLM, delay time.Duration) []attribute.KeyValue {
	attributes := []attribute.KeyValue{attribute.String("tidegate.metered_by", string(call.MeteredBy))}
	if call.MeteredBy == record.Refunded {
		return attributes
	}
	attributes = append(attributes, semconv.GenAIUsageInputTokensKey.Int64(call.Input), semconv.GenAIUsageOutputTokensKey.Int64(call.Output))
	if call.Cached > 0 {
		attributes = append(attributes, semconv.GenAIUsageCacheReadInputTokensKey.Int64(call.Cached))
	}
	if call.CacheWrite > 0 {
		attributes = append(attributes, semconv.GenAIUsageCacheCreationInputTokensKey.Int64(call.CacheWrite))
	}
	if call.Spend != nil {
		attributes = append(attributes, attribute.Float64("tidegate.spend", *call.Spend))
	}
	if call.FirstToken > 0 {
		attributes = append(attributes, semconv.GenAIResponseTimeToFirstChunk((time.Duration(call.FirstToken) - delay).Seconds()))
	}
	return attributes
}
