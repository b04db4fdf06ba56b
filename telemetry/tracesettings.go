package telemetry

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"strconv"
	"strings"

	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracegrpc"
	"go.opentelemetry.io/otel/exporters/otlp/otlptrace/otlptracehttp"
	sdk "go.opentelemetry.io/otel/sdk/trace"

	"github.com/tidegate/tidegate/internal/units"
)

// TracingSettings is the `tracing` section. What it gives wins over the OTEL_* variables.
type TracingSettings struct {
	Endpoint CollectorURL `yaml:"endpoint" doc:"The base URL of an OTLP receiver. Without it, nothing is traced."`
	// Sample is the share of new traces to keep. A caller's own decision is followed.
	Sample *units.Percent `yaml:"sample" doc:"The share of new traces to keep. Default: 100%."`
}

// CollectorURL is the base URL of an OTLP receiver.
type CollectorURL string

const tracesPath = "/v1/traces"

// UnmarshalText takes host:port for http://host:port, and a URL with or without /v1/traces.
func (c *CollectorURL) UnmarshalText(raw []byte) error {
	text := string(raw)
	if !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https":
		return errors.New("is not an OTLP endpoint; write one like http://127.0.0.1:4318")
	case u.User != nil || u.RawQuery != "":
		return errors.New("has credentials or a query; pass credentials in OTEL_EXPORTER_OTLP_HEADERS")
	}
	*c = CollectorURL(strings.TrimSuffix(strings.TrimSuffix(text, "/"), tracesPath))
	return nil
}

func otelEnv(name string) string {
	return strings.ToLower(strings.TrimSpace(os.Getenv("OTEL_" + name)))
}

// newExporter returns nil if nothing is to be exported. The exporters read the other OTEL_EXPORTER_OTLP_*
// variables themselves.
func newExporter(endpoint CollectorURL) (sdk.SpanExporter, error) {
	switch exporter := otelEnv("TRACES_EXPORTER"); {
	case otelEnv("SDK_DISABLED") == "true", exporter == "none":
		return nil, nil
	case endpoint == "" && otelEnv("EXPORTER_OTLP_ENDPOINT")+otelEnv("EXPORTER_OTLP_TRACES_ENDPOINT") == "":
		return nil, nil
	case exporter != "" && exporter != "otlp":
		return nil, fmt.Errorf("OTEL_TRACES_EXPORTER is %q; use otlp or none", exporter)
	}
	if endpoint == "" {
		if err := checkEnvEndpoint(); err != nil {
			return nil, err
		}
	}
	switch protocol := cmp.Or(otelEnv("EXPORTER_OTLP_TRACES_PROTOCOL"), otelEnv("EXPORTER_OTLP_PROTOCOL")); protocol {
	case "grpc":
		var options []otlptracegrpc.Option
		if endpoint != "" {
			options = append(options, otlptracegrpc.WithEndpointURL(string(endpoint)))
		}
		return otlptracegrpc.New(context.Background(), options...)
	case "", "http/protobuf", "http/json":
		var options []otlptracehttp.Option
		if endpoint != "" {
			options = append(options, otlptracehttp.WithEndpointURL(string(endpoint)+tracesPath))
		}
		return otlptracehttp.New(context.Background(), options...)
	default:
		return nil, fmt.Errorf("OTEL_EXPORTER_OTLP_PROTOCOL is %q; use http/protobuf, http/json or grpc", protocol)
	}
}

// checkEnvEndpoint refuses an endpoint that the exporters would replace with their default, or read as having
// no host.
func checkEnvEndpoint() error {
	name := "EXPORTER_OTLP_TRACES_ENDPOINT"
	if otelEnv(name) == "" {
		name = "EXPORTER_OTLP_ENDPOINT"
	}
	if u, err := url.Parse(otelEnv(name)); err != nil || u.Host == "" && u.Scheme != "unix" {
		return fmt.Errorf("OTEL_%s is not a URL; write one like http://127.0.0.1:4318", name)
	}
	return nil
}

// propagatorsFromEnv reads OTEL_PROPAGATORS, which the SDK does not. It returns whether W3C trace context is
// among them, and the formats that the gateway cannot speak. Baggage passes like any other header.
func propagatorsFromEnv() (traceContext bool, unsupported []string) {
	for name := range strings.SplitSeq(cmp.Or(otelEnv("PROPAGATORS"), "tracecontext"), ",") {
		switch name = strings.TrimSpace(name); name {
		case "tracecontext":
			traceContext = true
		case "baggage", "none", "":
		default:
			unsupported = append(unsupported, name)
		}
	}
	return traceContext, unsupported
}

// samplerFromEnv reads OTEL_TRACES_SAMPLER. The SDK does too, but does not share the result, and here the
// decision is made before any span exists.
func samplerFromEnv() (sdk.Sampler, error) {
	name, parentBased := strings.CutPrefix(cmp.Or(otelEnv("TRACES_SAMPLER"), "parentbased_always_on"), "parentbased_")
	var sampler sdk.Sampler
	switch name {
	case "always_on":
		sampler = sdk.AlwaysSample()
	case "always_off":
		sampler = sdk.NeverSample()
	case "traceidratio":
		ratio, err := strconv.ParseFloat(cmp.Or(otelEnv("TRACES_SAMPLER_ARG"), "1"), 64)
		if err != nil || !(ratio >= 0 && ratio <= 1) {
			return nil, errors.New("OTEL_TRACES_SAMPLER_ARG is not a number from 0 to 1")
		}
		sampler = sdk.TraceIDRatioBased(ratio)
	default:
		return nil, fmt.Errorf("OTEL_TRACES_SAMPLER is %q; use always_on, always_off or traceidratio, each with or without parentbased_", otelEnv("TRACES_SAMPLER"))
	}
	if parentBased {
		sampler = sdk.ParentBased(sampler)
	}
	return sampler, nil
}
