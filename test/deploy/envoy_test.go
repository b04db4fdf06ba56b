package deploy

import (
	"bytes"
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	bootstrap "github.com/envoyproxy/go-control-plane/envoy/config/bootstrap/v3"
	core "github.com/envoyproxy/go-control-plane/envoy/config/core/v3"
	route "github.com/envoyproxy/go-control-plane/envoy/config/route/v3"
	local "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/local_ratelimit/v3"
	global "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/ratelimit/v3"
	_ "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/http/router/v3"
	manager "github.com/envoyproxy/go-control-plane/envoy/extensions/filters/network/http_connection_manager/v3"
	upstream "github.com/envoyproxy/go-control-plane/envoy/extensions/upstreams/http/v3"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/anypb"
	istio "istio.io/api/networking/v1alpha3"
	"sigs.k8s.io/yaml"

	"github.com/tidegate/tidegate/test/harness"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func read(t *testing.T, name string) []byte {
	content, err := os.ReadFile(filepath.Join("../../deploy", name))
	must(t, err)
	return content
}

type validated interface {
	proto.Message
	ValidateAll() error
}

// decode refuses an unknown field, as Envoy does, and what breaks a rule of the type.
func decode[T validated](t *testing.T, text []byte, into T) T {
	t.Helper()
	must(t, protojson.Unmarshal(text, into))
	must(t, into.ValidateAll())
	return into
}

func unpack[T validated](t *testing.T, packed *anypb.Any, into T) T {
	t.Helper()
	must(t, packed.UnmarshalTo(into))
	must(t, into.ValidateAll())
	return into
}

func TestEnvoysConfigLimitsLocallyAndThroughTidegate(t *testing.T) {
	t.Parallel()
	text, err := yaml.YAMLToJSONStrict(read(t, "envoy/envoy.yaml"))
	must(t, err)
	resources := decode(t, text, new(bootstrap.Bootstrap)).GetStaticResources()
	inbound := unpack(t, resources.GetListeners()[0].GetFilterChains()[0].GetFilters()[0].GetTypedConfig(), new(manager.HttpConnectionManager))
	if !inbound.GetUseRemoteAddress().GetValue() {
		t.Error("remote_address would send nothing")
	}
	service := expectEnforced(t, inbound.GetHttpFilters(), inbound.GetRouteConfig().GetVirtualHosts()[0])
	for _, cluster := range resources.GetClusters() {
		if cluster.GetName() != service.GetClusterName() {
			continue
		}
		options := unpack(t, cluster.GetTypedExtensionProtocolOptions()["envoy.extensions.upstreams.http.v3.HttpProtocolOptions"], new(upstream.HttpProtocolOptions))
		port := cluster.GetLoadAssignment().GetEndpoints()[0].GetLbEndpoints()[0].GetEndpoint().GetAddress().GetSocketAddress().GetPortValue()
		if options.GetExplicitHttpConfig().GetHttp2ProtocolOptions() != nil && port == 8081 {
			return
		}
	}
	t.Error("no cluster speaks HTTP/2 to the service's port")
}

func TestIstiosFiltersLimitLocallyAndThroughTidegate(t *testing.T) {
	t.Parallel()
	var filters []*manager.HttpFilter
	var host *route.VirtualHost
	for document := range bytes.SplitSeq(read(t, "istio/envoyfilters.yaml"), []byte("\n---\n")) {
		var resource struct {
			APIVersion, Kind string
			Metadata         struct{ Name string }
			Spec             json.RawMessage
		}
		var spec istio.EnvoyFilter
		must(t, yaml.UnmarshalStrict(document, &resource))
		must(t, protojson.Unmarshal(resource.Spec, &spec))
		for _, patch := range spec.GetConfigPatches() {
			value := patch.GetPatch().GetValue()
			if patch.GetMatch().GetContext() != istio.EnvoyFilter_SIDECAR_INBOUND {
				t.Errorf("%s patches another context", resource.Metadata.Name)
			}
			if patch.GetApplyTo() == istio.EnvoyFilter_VIRTUAL_HOST {
				// A patch is merged into a virtual host that has these.
				text, _ := json.Marshal(map[string]any{"name": "inbound", "domains": []string{"*"}, "rate_limits": value.AsMap()["rate_limits"]})
				host = decode(t, text, new(route.VirtualHost))
				continue
			}
			text, _ := value.MarshalJSON()
			filters = append(filters, decode(t, text, new(manager.HttpFilter)))
		}
	}
	if service := expectEnforced(t, filters, host); !strings.HasSuffix(service.GetClusterName(), "|8081||"+service.GetAuthority()) {
		t.Errorf("the service is %v", service)
	}
}

// expectEnforced makes each descriptor as Envoy would for a request with every header, and has the binary, on the settings
// that go with the file, refuse it in the end.
func expectEnforced(t *testing.T, filters []*manager.HttpFilter, host *route.VirtualHost) *core.GrpcService_EnvoyGrpc {
	first, second := unpack(t, filters[0].GetTypedConfig(), new(local.LocalRateLimit)), unpack(t, filters[1].GetTypedConfig(), new(global.RateLimit))
	if first.GetTokenBucket() == nil || first.GetFilterEnabled().GetDefaultValue().GetNumerator() != 100 || first.GetFilterEnforced().GetDefaultValue().GetNumerator() != 100 {
		t.Errorf("the local limit is not enforced: %v", first)
	}
	rules, err := filepath.Abs("../../deploy/envoy/mesh-limits.yaml")
	must(t, err)
	node := harness.StartNode(t, strings.Replace(string(read(t, "envoy/tidegate.yaml")), "  rules: [mesh-limits.yaml]", "  listen: 127.0.0.1:0\n  rules: ["+rules+"]", 1))
	service := harness.Link{Address: node.RLSAddress()}.Client(t)
	if len(host.GetRateLimits()) != 2 {
		t.Fatalf("there are %d descriptors", len(host.GetRateLimits()))
	}
	for _, limit := range host.GetRateLimits() {
		var entries []map[string]string
		for _, action := range limit.GetActions() {
			entry := map[string]string{"key": "remote_address", "value": "192.0.2.1"}
			if generic := action.GetGenericKey(); generic != nil {
				entry = map[string]string{"key": generic.GetDescriptorKey(), "value": generic.GetDescriptorValue()}
			} else if header := action.GetRequestHeaders(); header != nil {
				entry = map[string]string{"key": header.GetDescriptorKey(), "value": "acme"}
			}
			entries = append(entries, entry)
		}
		call, _ := json.Marshal(map[string]any{"domain": second.GetDomain(), "hits_addend": 500, "descriptors": []any{map[string]any{"entries": entries}}})
		var statuses []int
		for range 6 {
			reply, err := service.Try(http.MethodPost, "/json", string(call))
			must(t, err)
			statuses = append(statuses, reply.Status)
		}
		if statuses[0] != http.StatusOK || !slices.Contains(statuses, http.StatusTooManyRequests) {
			t.Errorf("%s got %v", call, statuses)
		}
	}
	return second.GetRateLimitService().GetGrpcService().GetEnvoyGrpc()
}
