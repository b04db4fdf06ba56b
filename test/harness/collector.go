package harness

import (
	"context"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"

	collector "go.opentelemetry.io/proto/otlp/collector/trace/v1"
	common "go.opentelemetry.io/proto/otlp/common/v1"
	trace "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/grpc"
	"google.golang.org/grpc/metadata"
	"google.golang.org/protobuf/proto"
)

// Span is a span as a collector received it. Ids are in hexadecimal, and attributes are text.
type Span struct {
	Name, TraceID, ID, ParentID, TraceState string
	// Kind is SERVER or CLIENT.
	Kind                 string
	Failed               bool
	Start, End           uint64
	Attributes, Resource map[string]string
	// Events holds each event's attributes, with its name under "name".
	Events []map[string]string
	// Via is "grpc" or the path that was posted to, and Header is what came with the export.
	Via    string
	Header http.Header
}

// Collector is an OTLP receiver that takes protobuf over HTTP, and gRPC, on one port.
type Collector struct {
	collector.UnimplementedTraceServiceServer
	URL   string
	t     testing.TB
	mu    sync.Mutex // guards spans
	spans []Span
}

// StartCollector returns a running receiver.
func StartCollector(t testing.TB) *Collector {
	c, rpc := &Collector{t: t}, grpc.NewServer()
	collector.RegisterTraceServiceServer(rpc, c)
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.Header.Get("Content-Type"), "application/grpc") {
			rpc.ServeHTTP(w, r)
			return
		}
		var export collector.ExportTraceServiceRequest
		if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, &export) != nil {
			w.WriteHeader(http.StatusBadRequest)
			return
		}
		c.add(&export, r.URL.Path, r.Header)
	}))
	server.Config.Protocols = new(http.Protocols)
	server.Config.Protocols.SetHTTP1(true)
	server.Config.Protocols.SetUnencryptedHTTP2(true)
	server.Start()
	t.Cleanup(server.Close)
	c.URL = server.URL
	return c
}

// Export implements the gRPC service.
func (c *Collector) Export(ctx context.Context, export *collector.ExportTraceServiceRequest) (*collector.ExportTraceServiceResponse, error) {
	incoming, _ := metadata.FromIncomingContext(ctx)
	header := http.Header{}
	for name, values := range incoming {
		header[http.CanonicalHeaderKey(name)] = values
	}
	c.add(export, "grpc", header)
	return &collector.ExportTraceServiceResponse{}, nil
}

func (c *Collector) add(export *collector.ExportTraceServiceRequest, via string, header http.Header) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, resource := range export.GetResourceSpans() {
		for _, scope := range resource.GetScopeSpans() {
			for _, received := range scope.GetSpans() {
				span := plainSpan(received)
				span.Resource, span.Via, span.Header = plainAttributes(resource.GetResource().GetAttributes()), via, header
				c.spans = append(c.spans, span)
			}
		}
	}
}

func plainSpan(s *trace.Span) Span {
	span := Span{
		Name: s.GetName(), Kind: strings.TrimPrefix(s.GetKind().String(), "SPAN_KIND_"), TraceState: s.GetTraceState(),
		TraceID: hex.EncodeToString(s.GetTraceId()), ID: hex.EncodeToString(s.GetSpanId()), ParentID: hex.EncodeToString(s.GetParentSpanId()),
		Failed: s.GetStatus().GetCode() == trace.Status_STATUS_CODE_ERROR, Start: s.GetStartTimeUnixNano(), End: s.GetEndTimeUnixNano(),
		Attributes: plainAttributes(s.GetAttributes()),
	}
	for _, event := range s.GetEvents() {
		attributes := plainAttributes(event.GetAttributes())
		attributes["name"] = event.GetName()
		span.Events = append(span.Events, attributes)
	}
	return span
}

func plainAttributes(attributes []*common.KeyValue) map[string]string {
	plain := map[string]string{}
	for _, a := range attributes {
		switch value := a.GetValue().GetValue().(type) {
		case *common.AnyValue_StringValue:
			plain[a.GetKey()] = value.StringValue
		case *common.AnyValue_IntValue:
			plain[a.GetKey()] = strconv.FormatInt(value.IntValue, 10)
		default:
			plain[a.GetKey()] = a.GetValue().String()
		}
	}
	return plain
}

// Spans returns all that has arrived.
func (c *Collector) Spans() []Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.Clone(c.spans)
}

// Await waits for a request's server span, and returns it with its children, which are exported before it.
func (c *Collector) Await(requestID string) (server Span, children []Span) {
	c.t.Helper()
	Eventually(c.t, "the span of request "+requestID+" arrives", func() bool {
		spans := c.Spans()
		i := slices.IndexFunc(spans, func(s Span) bool { return s.Attributes["tidegate.request_id"] == requestID })
		if i >= 0 {
			server = spans[i]
			children = slices.DeleteFunc(spans, func(s Span) bool { return s.ParentID != server.ID })
		}
		return i >= 0
	})
	return server, children
}
