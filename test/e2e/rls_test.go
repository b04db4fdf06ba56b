package e2e

import (
	"crypto/tls"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	common "github.com/envoyproxy/go-control-plane/envoy/extensions/common/ratelimit/v3"
	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/grpc/status"

	"github.com/tidegate/tidegate/test/harness"
)

// sidecar calls the rate limit service as Envoy does.
type sidecar struct {
	*grpc.ClientConn
	t *testing.T
}

func dialRLS(t *testing.T, node *harness.Node, secure *tls.Config) sidecar {
	transport := insecure.NewCredentials()
	if secure != nil {
		transport = credentials.NewTLS(secure)
	}
	conn, err := grpc.NewClient("passthrough:///"+node.RLSAddress(), grpc.WithTransportCredentials(transport))
	must(t, err)
	t.Cleanup(func() { _ = conn.Close() })
	return sidecar{conn, t}
}

// try sends one descriptor, of keys and values in pairs.
func (s sidecar) try(domain string, pairs ...string) (*pb.RateLimitResponse, error) {
	descriptor := &common.RateLimitDescriptor{}
	for pair := range slices.Chunk(pairs, 2) {
		descriptor.Entries = append(descriptor.Entries, &common.RateLimitDescriptor_Entry{Key: pair[0], Value: pair[1]})
	}
	return pb.NewRateLimitServiceClient(s).ShouldRateLimit(s.t.Context(), &pb.RateLimitRequest{Domain: domain, Descriptors: []*common.RateLimitDescriptor{descriptor}})
}

func (s sidecar) ask(domain string, pairs ...string) *pb.RateLimitResponse {
	answer, err := s.try(domain, pairs...)
	if err != nil {
		s.t.Error(err)
	}
	return answer
}

func (s sidecar) passing(times int, domain string, pairs ...string) (passed int) {
	for range times {
		if s.ask(domain, pairs...).GetOverallCode() == pb.RateLimitResponse_OK {
			passed++
		}
	}
	return passed
}

// yearly returns rules whose window does not end within a test.
func yearly(domain string, count int) []byte {
	return fmt.Appendf(nil, "domain: %s\ndescriptors: [{ key: path, value: /a/*, rate_limit: { unit: year, requests_per_unit: %d } }]\n", domain, count)
}

// startRLS runs a node on a folder of rules, with nothing else but the settings given.
func startRLS(t *testing.T, rules []byte, within, settings string) (node *harness.Node, folder string) {
	file := filepath.Join(t.TempDir(), "tidegate.yaml")
	folder = filepath.Join(filepath.Dir(file), "rules")
	must(t, os.Mkdir(folder, 0o700))
	must(t, os.WriteFile(filepath.Join(folder, "mesh.yaml"), rules, 0o600))
	must(t, os.WriteFile(file, fmt.Appendf(nil, "admin: { listen: 127.0.0.1:0, token: %s }\nrls: { listen: 127.0.0.1:0, rules: rules, %s }\n%s", harness.AdminToken, within, settings), 0o600))
	return harness.NewNode(harness.StartFile(t, file)), folder
}

func TestANodeCanBeOnlyARateLimitService(t *testing.T) {
	t.Parallel()
	node, _ := startRLS(t, yearly("mesh", 2), "", "")
	envoy := dialRLS(t, node, nil)
	expect(t, "its listeners", node.Address, `""`)
	expect(t, "the calls that pass", envoy.passing(3, "mesh", "path", "/a/1"), 2)
	_, err := envoy.try("")
	expect(t, "the code without a domain", status.Code(err), codes.InvalidArgument)

	const rule = "rls/mesh/path=/a/*"
	node.AwaitStdout(`"rule":"` + rule + `"`)
	expect(t, "the refusals", node.Metrics()[`tidegate_request_reasons_total{reason="rate_limited",release="",route="rls/mesh",rule="`+rule+`",upstream=""}`], 1)
	expectContains(t, "the limits", node.MustRun("limits"), rule)
	expectContains(t, "the keys refused", node.MustRun("limits", "top", rule), "/a/1")
	expectContains(t, "the status", node.MustRun("status"), node.RLSAddress())
	node.MustRun("limits", "override", rule, "/a/1", "--to", "5", "--for", "1h")
	harness.Eventually(t, "the override holds", func() bool { return envoy.passing(1, "mesh", "path", "/a/1") == 1 })
	expect(t, "what is used", limitUsed(t, node, url.PathEscape(rule), "/a/1"), "4")

	plain := harness.Link{Address: node.RLSAddress()}.Client(t)
	const call = `{"domain": "mesh", "descriptors": [{"entries": [{"key": "path", "value": "/a/2"}]}]}`
	fromPage, _ := plain.Try(http.MethodPost, "/json", call, "Origin: http://page.test")
	reply, _ := plain.Try(http.MethodPost, "/json", call)
	expect(t, "the statuses", fmt.Sprint(fromPage.Status, reply.Status, plain.Get("/healthcheck").Status), "403 200 200")
	expectContains(t, "the answer", strings.ReplaceAll(reply.Body, " ", ""), `"limitRemaining":1`)

	reflection, err := reflectionpb.NewServerReflectionClient(envoy).ServerReflectionInfo(t.Context())
	must(t, err)
	must(t, reflection.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: &reflectionpb.ServerReflectionRequest_FileContainingSymbol{FileContainingSymbol: pb.RateLimitService_ServiceDesc.ServiceName}}))
	described, err := reflection.Recv()
	must(t, err)
	expect(t, "the service is described", len(described.GetFileDescriptorResponse().GetFileDescriptorProto()) > 0, true)
	watch, err := healthpb.NewHealthClient(envoy).Watch(t.Context(), &healthpb.HealthCheckRequest{Service: "ratelimit"})
	must(t, err)
	health, err := watch.Recv()
	must(t, err)
	expect(t, "its health", health.GetStatus(), healthpb.HealthCheckResponse_SERVING)
	node.Stop() // with both streams open
}

func TestRuleFilesReloadLive(t *testing.T) {
	t.Parallel()
	node, folder := startRLS(t, yearly("mesh", 2), "", "")
	envoy := dialRLS(t, node, nil)
	limitOf := func(domain string) uint32 {
		return envoy.ask(domain, "path", "/a/probe").GetStatuses()[0].GetCurrentLimit().GetRequestsPerUnit()
	}
	envoy.passing(1, "mesh", "path", "/a/1")
	must(t, os.WriteFile(filepath.Join(folder, "mesh.yaml"), yearly("mesh", 3), 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "new.yml"), yearly("new", 7), 0o600))
	harness.Eventually(t, "both files serve", func() bool { return limitOf("mesh") == 3 && limitOf("new") == 7 })
	must(t, os.WriteFile(filepath.Join(folder, "mesh.yaml"), []byte("domain: mesh\ndescriptors: [{ kye: a }]"), 0o600))
	node.AwaitStderr("mesh.yaml:2:17")
	expect(t, "the calls that pass", envoy.passing(5, "mesh", "path", "/a/1"), 2)
}

func TestTheRateLimitServiceLeasesFromRedisAndOutlivesIt(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	first, _ := startRLS(t, yearly("mesh", 20_000), "", patientRedis(redis)+"access_log: off")
	small, _ := startRLS(t, yearly("small", 5), "", patientRedis(redis))
	other, _ := startRLS(t, yearly("small", 5), "", patientRedis(redis))
	for _, node := range []*harness.Node{first, small, other} {
		awaitRedis(t, node, true)
	}
	expect(t, "two nodes admit", dialRLS(t, small, nil).passing(3, "small", "path", "/a/1")+dialRLS(t, other, nil).passing(9, "small", "path", "/a/1"), 5)

	envoy := dialRLS(t, first, nil)
	before := first.Metrics()["tidegate_redis_calls_total"]
	expect(t, "the calls that pass", envoy.passing(600, "mesh", "path", "/a/1"), 600)
	if calls := first.Metrics()["tidegate_redis_calls_total"] - before; calls < 1 || calls > 200 {
		t.Errorf("%v calls to Redis", calls)
	}
	outage := dialRLS(t, other, nil)
	redis.Kill()
	awaitRedis(t, other, false)
	expect(t, "the calls that pass without Redis", envoy.passing(50, "mesh", "path", "/a/1"), 50)
	expect(t, "those of a key that was used up", outage.passing(5, "small", "path", "/a/1"), 0)
}

func TestTheRateLimitServiceCanRequireACertificate(t *testing.T) {
	t.Parallel()
	ca := harness.NewCA(t)
	own := ca.Issue("127.0.0.1")
	node, _ := startRLS(t, yearly("mesh", 9), fmt.Sprintf("tls: { cert: %q, key: %q, client_ca: %q }", own.CertFile, own.KeyFile, ca.File), "")
	for name, secure := range map[string]*tls.Config{
		"cleartext": nil, "no certificate": {RootCAs: ca.Pool()},
		"a stranger's": {RootCAs: ca.Pool(), Certificates: []tls.Certificate{harness.NewCA(t).Issue("envoy").TLS}},
	} {
		if _, err := dialRLS(t, node, secure).try("mesh", "path", "/a/1"); err == nil {
			t.Errorf("%s was served", name)
		}
	}
	answer := dialRLS(t, node, &tls.Config{RootCAs: ca.Pool(), Certificates: []tls.Certificate{ca.Issue("envoy").TLS}}).ask("mesh", "path", "/a/1")
	expect(t, "what is left", answer.GetStatuses()[0].GetLimitRemaining(), 8)
	both := &http.Client{Transport: &http.Transport{ForceAttemptHTTP2: true, TLSClientConfig: &tls.Config{RootCAs: ca.Pool(), Certificates: []tls.Certificate{ca.Issue("curl").TLS}}}}
	defer both.CloseIdleConnections()
	reply, err := harness.ReadReply(both.Get("https://" + node.RLSAddress() + "/healthcheck")) //nolint:bodyclose // ReadReply closes it
	must(t, err)
	expect(t, "the status for a client that offers both versions", reply.Status, http.StatusOK)
}
