package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	callerTrace     = "4bf92f3577b34da6a3ce929d0e0e4736"
	callerSpan      = "00f067aa0ba902b7"
	sampledParent   = "00-" + callerTrace + "-" + callerSpan + "-01"
	unsampledParent = "00-" + callerTrace + "-" + callerSpan + "-00"
)

// exported stops the node, and returns the paths of the server spans that it has exported.
func exported(node *harness.Node, collector *harness.Collector) string {
	node.Stop()
	var paths []string
	for _, span := range collector.Spans() {
		if span.Kind == "SERVER" {
			paths = append(paths, span.Attributes["url.path"])
		}
	}
	return strings.Join(paths, " ")
}

func TestSpansJoinTheCallersTraceAndParentTheUpstreams(t *testing.T) {
	t.Parallel()
	collector, app := harness.StartCollector(t), harness.StartUpstream(t, "app")
	node := harness.StartNode(t, tracingTo(collector.URL)+fmt.Sprintf(`
upstreams: { app: { endpoints: [%s] } }
routes: { order: { match: { path: "/orders/{id}" }, upstream: app } }
`, app.URL), quickSpans)
	reply := node.Send(http.MethodPost, "/orders/7?key=s3cret", "s3cret", "Host: shop.test", "Authorization: Bearer s3cret",
		"Traceparent: "+sampledParent, "Tracestate: a=1", "Tracestate: b=2", "Baggage: user=s3cret")
	server, children := collector.Await(reply.RequestID())
	if len(children) != 1 {
		t.Fatalf("%d client spans, want 1", len(children))
	}
	client, upstreamGot := children[0], reply.Echo(t).Header

	expect(t, "the server span", [5]string{server.Kind, server.Name, server.TraceID, server.ParentID, server.TraceState},
		[5]string{"SERVER", "POST /orders/{id}", callerTrace, callerSpan, "a=1,b=2"})
	expect(t, "the client span", [3]string{client.Kind, client.Name, client.TraceID}, [3]string{"CLIENT", "POST", callerTrace})
	expect(t, "the client span lies within the server span", server.Start <= client.Start && client.Start < client.End && client.End <= server.End+1e6, true)
	expectFields(t, "the upstream's headers", upstreamGot, map[string]any{
		"Traceparent": "[00-" + callerTrace + "-" + client.ID + "-01]", "Tracestate": "[a=1,b=2]", "Baggage": "[user=s3cret]",
	})
	expectFields(t, "the server span", server.Attributes, map[string]any{
		"http.request.method": "POST", "url.path": "/orders/7", "url.scheme": "http", "http.route": "/orders/{id}",
		"http.response.status_code": 200, "server.address": "shop.test", "client.address": "127.0.0.1",
		"network.protocol.version": "1.1", "tidegate.route": "order", "tidegate.upstream": "app",
	})
	expectFields(t, "the client span", client.Attributes, map[string]any{
		"http.request.method": "POST", "url.full": app.URL + "/orders/7", "http.response.status_code": 200,
		"server.address": "127.0.0.1", "server.port": strings.TrimPrefix(app.URL, "http://127.0.0.1:"),
	})
	expect(t, "service.name", server.Resource["service.name"], "tidegate")
	expectFields(t, "the access log", node.Logged(t, reply.RequestID()), map[string]any{"trace_id": callerTrace, "span_id": server.ID})
	expectLacks(t, "the spans", fmt.Sprint(collector.Spans()), "s3cret")

	reply = node.Get("/orders/8", "Traceparent: nonsense", "Tracestate: a=1")
	root, _ := collector.Await(reply.RequestID())
	expect(t, "the parent after an invalid traceparent", root.ParentID, "")
	expectContains(t, "the new traceparent", reply.Echo(t).Header.Get("Traceparent"), "00-"+root.TraceID+"-")
	expect(t, "the tracestate of an invalid traceparent", reply.Echo(t).Header.Get("Tracestate"), "")
}

func TestSpansSayHowARequestEnded(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector(t)
	node := harness.StartNode(t, tracingTo(collector.URL)+fmt.Sprintf(`
limits: { one: { key: "header:X-Api-Key", rate: 1/h } }
upstreams:
  app: { endpoints: [%[1]s] }
  half: { endpoints: [%[2]s, %[1]s] }
routes:
  app: { match: { prefix: /app }, upstream: app }
  half: { match: { prefix: /half }, upstream: half }
  scarce: { match: { prefix: /scarce }, upstream: app, limits: [one] }
`, harness.StartUpstream(t, "app").URL, harness.ReserveAddress(t)), quickSpans)

	node.Get("/scarce", "X-Api-Key: s3cret")
	server, children := collector.Await(node.Get("/scarce", "X-Api-Key: s3cret").RequestID())
	if len(server.Events) != 1 || len(children) != 0 || server.Failed {
		t.Fatalf("a 429 has %+v and the children %+v; want one event, no error and no child", server, children)
	}
	expectFields(t, "a 429", server.Attributes, map[string]any{"tidegate.reason": "rate_limited", "tidegate.rule": "one"})
	expectFields(t, "its verdict", server.Events[0], map[string]any{"name": "tidegate.verdict", "gate": "local_limit", "rule": "one", "outcome": "refused", "limit": 1})

	server, children = collector.Await(node.Get("/app/fail").RequestID())
	expect(t, "a 500 fails both spans", server.Failed && len(children) == 1 && children[0].Failed, true)
	expect(t, "error.type", server.Attributes["error.type"], "500")

	server, children = collector.Await(node.Get("/half").RequestID())
	if len(children) != 2 || server.Failed {
		t.Fatalf("a retry has %+v and the children %+v; want no error and two children", server, children)
	}
	expect(t, "the first attempt", children[0].Attributes["error.type"], "upstream_unreachable")
	expect(t, "the second attempt", children[1].Attributes["http.request.resend_count"], "1")

	server, _ = collector.Await(node.Send("BREW", "/coffee", "").RequestID())
	expect(t, "the name for an unknown method and no route", server.Name, "HTTP")
	expectFields(t, "an unknown method", server.Attributes, map[string]any{"http.request.method": "_OTHER", "http.request.method_original": "BREW"})
	expectLacks(t, "the spans", fmt.Sprint(collector.Spans()), "s3cret")
}

func TestSampleDecidesNewTracesAndTheCallerDecidesItsOwn(t *testing.T) {
	t.Parallel()
	collector, routes := harness.StartCollector(t), allToEcho(t)
	settings := func(sample string) string {
		return fmt.Sprintf("tracing: { endpoint: %s, sample: %s }\n", collector.URL, sample) + routes
	}
	node := harness.StartNode(t, settings("0%"), "OTEL_TRACES_SAMPLER=always_on")
	flags := func(reply harness.Reply) string {
		return reply.Echo(t).Header.Get("Traceparent")[len(sampledParent)-2:]
	}
	expect(t, "a new trace at 0%", flags(node.Get("/new-at-0")), "00")
	expect(t, "a sampled caller at 0%", flags(node.Get("/sampled", "Traceparent: "+sampledParent)), "01")
	node.Reload(settings("100%"))
	expect(t, "a new trace at 100%", flags(node.Get("/new-at-100")), "01")
	expect(t, "an unsampled caller at 100%", flags(node.Get("/unsampled", "Traceparent: "+unsampledParent)), "00")
	expect(t, "exported", exported(node, collector), "/sampled /new-at-100")
}

func TestSpansAreFlushedAtExit(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector(t)
	node := harness.StartNode(t, tracingTo(collector.URL)+allToEcho(t), "OTEL_BSP_SCHEDULE_DELAY=3600000")
	node.Get("/last")
	node.AwaitIdle()
	expect(t, "spans before the exit", len(collector.Spans()), 0)
	expect(t, "exported", exported(node, collector), "/last")
}

func TestOTELVariablesSetUpTheExport(t *testing.T) {
	t.Parallel()
	for via, variables := range map[string]string{
		"/v1/traces": "OTEL_EXPORTER_OTLP_ENDPOINT=%s",
		"/own/path":  "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=%s/own/path",
		"grpc":       "OTEL_EXPORTER_OTLP_ENDPOINT=%s OTEL_EXPORTER_OTLP_PROTOCOL=grpc",
	} {
		t.Run(via, func(t *testing.T) {
			t.Parallel()
			collector := harness.StartCollector(t)
			node := harness.StartNode(t, allToEcho(t), append(strings.Fields(fmt.Sprintf(variables, collector.URL)), quickSpans,
				"OTEL_EXPORTER_OTLP_HEADERS=x-team-key=s3cret", "OTEL_SERVICE_NAME=edge", "OTEL_RESOURCE_ATTRIBUTES=region=north")...)
			span, _ := collector.Await(node.Get("/").RequestID())
			expect(t, "the way in", span.Via, via)
			expect(t, "the export's header", span.Header.Get("X-Team-Key"), "s3cret")
			expectFields(t, "the resource", span.Resource, map[string]any{"service.name": "edge", "region": "north"})
		})
	}
}

func TestOTELSamplerDecidesWhereTheFileDoesNot(t *testing.T) {
	t.Parallel()
	for sampler, want := range map[string]string{"always_off": "", "parentbased_traceidratio": "/sampled"} {
		collector := harness.StartCollector(t)
		node := harness.StartNode(t, tracingTo(collector.URL)+allToEcho(t), "OTEL_TRACES_SAMPLER="+sampler, "OTEL_TRACES_SAMPLER_ARG=0")
		node.Get("/new")
		node.Get("/sampled", "Traceparent: "+sampledParent)
		expect(t, "exported under "+sampler, exported(node, collector), want)
	}
}

func expectContextUntouched(t *testing.T, node *harness.Node) {
	t.Helper()
	for _, parent := range []string{sampledParent, "nonsense"} {
		got := node.Get("/", "Traceparent: "+parent, "Tracestate: a=1 ,b=2").Echo(t).Header
		expectFields(t, "the upstream's headers", got, map[string]any{"Traceparent": []string{parent}, "Tracestate": "[a=1 ,b=2]"})
	}
	expect(t, "traceparent headers that the caller did not send", len(node.Get("/").Echo(t).Header["Traceparent"]), 0)
}

func TestTracingOffPassesContextUntouchedAndInventsNone(t *testing.T) {
	t.Parallel()
	expectContextUntouched(t, harness.StartNode(t, allToEcho(t)))
	for _, variable := range []string{"OTEL_SDK_DISABLED=true", "OTEL_TRACES_EXPORTER=none"} {
		collector := harness.StartCollector(t)
		node := harness.StartNode(t, tracingTo(collector.URL)+allToEcho(t), variable)
		expectContextUntouched(t, node)
		expect(t, "exported under "+variable, exported(node, collector), "")
	}
}

func TestOTELPropagatorsWithoutTraceContextLeaveItAlone(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector(t)
	node := harness.StartNode(t, tracingTo(collector.URL)+allToEcho(t), quickSpans, "OTEL_PROPAGATORS=none")
	expectContextUntouched(t, node)
	span, _ := collector.Await(node.Get("/", "Traceparent: "+sampledParent).RequestID())
	expect(t, "the span starts a trace of its own", span.ParentID == "" && span.TraceID != callerTrace, true)
}

func TestOTELPropagatorsThatAreNotSupportedAreNamed(t *testing.T) {
	t.Parallel()
	collector := harness.StartCollector(t)
	node := harness.StartNode(t, tracingTo(collector.URL)+allToEcho(t), quickSpans, "OTEL_PROPAGATORS=tracecontext, baggage, b3")
	expectContains(t, "stderr", node.Stderr.String(), "OTEL_PROPAGATORS", "formats=b3\n")
	reply := node.Get("/", "Traceparent: "+sampledParent, "B3: 1")
	span, _ := collector.Await(reply.RequestID())
	expect(t, "the span's parent", span.ParentID, callerSpan)
	expect(t, "the upstream's B3", reply.Echo(t).Header.Get("B3"), "1")
}

func TestUnusableOTELVariableStopsTheStartByName(t *testing.T) {
	t.Parallel()
	collector, file := harness.StartCollector(t), settingsFile(t, allToEcho(t))
	for _, variable := range []string{
		"OTEL_EXPORTER_OTLP_ENDPOINT=" + strings.TrimPrefix(collector.URL, "http://"),
		"OTEL_EXPORTER_OTLP_PROTOCOL=udp", "OTEL_TRACES_EXPORTER=zipkin", "OTEL_TRACES_SAMPLER=sometimes",
	} {
		code, _, stderr := runToExit(t, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL, variable}, "run", "-c", file)
		name, _, _ := strings.Cut(variable, "=")
		expect(t, "exit status under "+variable, code, 1)
		expectContains(t, "stderr", stderr, name)
	}
}

func TestDeadCollectorCostsOnlyCountedSpans(t *testing.T) {
	t.Parallel()
	for name, endpoint := range map[string]string{
		"refusing": harness.ReserveAddress(t), "silent": harness.StartUpstream(t, "collector").URL + "/hold",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			node := harness.StartNode(t, allToEcho(t), quickSpans, "OTEL_BSP_EXPORT_TIMEOUT=200",
				"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=http://"+strings.TrimPrefix(endpoint, "http://"))
			expect(t, "traffic", node.Statuses(3, "/"), "200 200 200")
			harness.Eventually(t, "the drops are counted", func() bool { return node.Metrics()[`tidegate_dropped_total{queue="spans"}`] == 3 })
			node.AwaitStderr("level=WARN msg=tracing")
			node.Stop()
		})
	}
}
