package e2e

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	pb "github.com/envoyproxy/go-control-plane/envoy/service/ratelimit/v3"

	"github.com/tidegate/tidegate/test/harness"
)

// buildService builds testdata/service outside both of the project's modules. Its flags share the cache of `make test`.
func buildService(t *testing.T) (program string) {
	folder := t.TempDir()
	root, err := filepath.Abs("../..")
	must(t, err)
	must(t, os.CopyFS(folder, os.DirFS("testdata/service")))
	must(t, os.WriteFile(filepath.Join(folder, "go.mod"), []byte("module example.test/service\n\ngo 1.26.0\n"), 0o600))
	must(t, os.WriteFile(filepath.Join(folder, "go.work"), fmt.Appendf(nil, "go 1.26.0\n\nuse (\n\t.\n\t%q\n)\n", root), 0o600))
	run := func(args ...string) string {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = folder
		output, err := cmd.CombinedOutput()
		if err != nil {
			t.Fatalf("go %s: %v\n%s", args[0], err, output)
		}
		return string(output)
	}
	run("build", "-race", "-tags=nomsgpack", "-o", "service", ".")
	if imports := run("list", "-deps", "."); strings.Contains(imports, "nats-io") || strings.Contains(imports, "tidegate/web") || !strings.Contains(imports, "ginlimit") {
		t.Errorf("the service imports:\n%s", imports)
	}
	return filepath.Join(folder, "service")
}

// It runs alone, since the build takes every core.
func TestTheLibrariesShareTheFleetsRedis(t *testing.T) {
	program, app := buildService(t), harness.StartUpstream(t, "app")
	start := func(t *testing.T, quota int) (node *harness.Node, rules string) {
		rules = patientRedis(harness.StartRedis(t)) + "limits: { monthly: { scope: global, key: consumer, quota: " + fmt.Sprint(quota) + ", " + distantMonth() + " } }\n"
		return startOnRedis(t, rules+"access_log: off\nrls: { listen: 127.0.0.1:0 }\nconsumers: { acme: { keys: [key-of-acme] } }\n"+
			strings.Replace(allTo(app.URL), "upstream: app", "upstream: app, auth: api_key, limits: [monthly]", 1)), rules
	}

	t.Run("one budget is spent through the gateway, the rate limit service and a service", func(t *testing.T) {
		const budget, offeredEach = 1500, 1000
		node, rules := start(t, budget)
		address := harness.ReserveAddress(t)
		harness.Spawn(t, exec.Command(program, "serve", address, rules+"trusted_proxies: [127.0.0.1]"))
		service, sidecar := harness.Link{Address: address}.Client(t), dialRLS(t, node, nil)
		harness.Eventually(t, "the service is up", func() bool { _, err := service.Try(http.MethodGet, "/ready", ""); return err == nil })
		passed := func(reply harness.Reply, err error) bool {
			if err != nil || reply.Status != http.StatusOK && reply.Status != http.StatusTooManyRequests {
				t.Errorf("%d %s: %v", reply.Status, reply.Body, err)
			}
			return reply.Status == http.StatusOK
		}
		layers := []func() bool{
			func() bool { return passed(node.Try(http.MethodGet, "/", "", "X-Api-Key: key-of-acme")) },
			func() bool { return passed(service.Try(http.MethodGet, "/", "", "X-Consumer: acme")) },
			func() bool {
				return sidecar.ask("mesh", "tidegate_limit", "monthly", "consumer", "acme").GetOverallCode() == pb.RateLimitResponse_OK
			},
		}
		var admitted [3]atomic.Int64
		var callers sync.WaitGroup
		for caller := range 4 {
			callers.Go(func() {
				for n := range 3 * offeredEach / 4 {
					if layer := (n + caller) % 3; layers[layer]() {
						admitted[layer].Add(1)
					}
				}
			})
		}
		callers.Wait()
		each := []int64{admitted[0].Load(), admitted[1].Load(), admitted[2].Load()}
		t.Logf("admitted %v of %d", each, budget)
		if total := each[0] + each[1] + each[2]; total > budget || total < budget*99/100 || min(each[0], each[1], each[2]) < budget/5 {
			t.Errorf("admitted %v, want %d in all", each, budget)
		}
	})

	t.Run("a job runs on a reservation", func(t *testing.T) {
		node, _ := start(t, 12)
		job := harness.Spawn(t, exec.Command(program, "job", "http://"+node.AdminAddress, harness.AdminToken, "http://"+node.Address, "key-of-acme"))
		expect(t, "the exit status", job.Wait(), 0)
		expect(t, "the job's account", job.Stdout.String(), "false 2 true 429 quota_exhausted true\n"+strings.Repeat("200 <nil>\n", 3)+"3 settled\nreleased\n")
		expect(t, "what is used", limitUsed(t, node, "monthly", "acme"), "5")
	})
}
