package deploy

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

type service struct {
	Command     []string
	Environment map[string]string
	Ports       []struct {
		HostIP string `json:"host_ip"`
	}
	Volumes []struct{ Type, Source string }
}

func (s service) env() (env []string) {
	for name, value := range s.Environment {
		env = append(env, name+"="+value)
	}
	return env
}

// compose returns the services as Compose makes them of the file and those secrets.
func compose(t *testing.T, secrets string) (map[string]service, error) {
	file := save(t, filepath.Join(t.TempDir(), ".env"), secrets)
	out, err := tool(t, "docker-compose", "-f", "../../deploy/compose/compose.yaml", "--env-file", file, "config", "--format", "json")
	if err != nil {
		return nil, err
	}
	var project struct{ Services map[string]service }
	err = json.Unmarshal(out, &project)
	return project.Services, err
}

// makeSecrets runs a copy of the script in dir, and returns what is then in the file.
func makeSecrets(t *testing.T, dir string) string {
	must(t, exec.Command("sh", save(t, filepath.Join(dir, "make-secrets"), string(read(t, "compose/make-secrets")))).Run())
	secrets, err := os.ReadFile(filepath.Join(dir, ".env"))
	must(t, err)
	return string(secrets)
}

func TestTheStackIsOnLoopbackAndHasNoSecretOfItsOwn(t *testing.T) {
	dir := t.TempDir()
	secrets, others := makeSecrets(t, dir), makeSecrets(t, t.TempDir())
	if info, err := os.Stat(filepath.Join(dir, ".env")); err != nil || info.Mode().Perm() != 0o600 || makeSecrets(t, dir) != secrets {
		t.Errorf("the secrets should be private, and made once (%v)", err)
	}
	for line := range strings.Lines(secrets) {
		name, value, _ := strings.Cut(line, "=")
		if len(value) < 32 || strings.Contains(others, value) {
			t.Errorf("%s is weak", name)
		}
		if _, err := compose(t, strings.Replace(secrets, line, "", 1)); err == nil || !strings.Contains(err.Error(), "run ./make-secrets first") {
			t.Errorf("without %s: %v", name, err)
		}
	}
	services, err := compose(t, secrets)
	must(t, err)
	if len(services) != 8 {
		t.Errorf("there are %d services", len(services))
	}
	for name, s := range services {
		for _, port := range s.Ports {
			if port.HostIP != "127.0.0.1" {
				t.Errorf("%s publishes a port on %q", name, port.HostIP)
			}
		}
		for _, volume := range s.Volumes {
			if _, err := os.Stat(volume.Source); volume.Type == "bind" && err != nil {
				t.Errorf("%s: %v", name, err)
			}
		}
	}
}

// The containers' processes run here with their own commands, variables and files. Only addresses and folders are changed.
func TestTheStacksProcessesWorkTogether(t *testing.T) {
	services, err := compose(t, makeSecrets(t, t.TempDir()))
	must(t, err)
	// The shop's ports are fixed, so it gets a loopback address that no other run has.
	shopHost := fmt.Sprintf("127.77.%d.%d", os.Getpid()>>7&0xff, os.Getpid()&0x7f+1)
	if l, err := net.Listen("tcp", shopHost+":0"); err != nil {
		t.Skipf("this system has only one loopback address: %v", err)
	} else {
		_ = l.Close()
	}

	redisCommand := services["redis"].Command
	redis, collector := harness.RedisAccess{Password: redisCommand[len(redisCommand)-1]}.Start(t), harness.StartCollector(t)
	t.Setenv("NATS_TOKEN", services["nats"].Environment["NATS_TOKEN"])
	nats := harness.StartNATS(t, strings.NewReplacer(`listen: "0.0.0.0:4222"`, "", "/data", t.TempDir()).Replace(string(read(t, "compose/nats.conf"))))

	var nodes []*harness.Node
	shopCommand := strings.Replace(strings.Join(services["shop"].Command, " "), "0.0.0.0", shopHost, 1)
	for _, name := range []string{"gateway-1", "gateway-2"} {
		env, shipped := services[name].env(), filepath.Join(services[name].Volumes[0].Source, "tidegate.yaml")
		expectValid(t, shipped, env...)
		settings, err := os.ReadFile(shipped)
		must(t, err)
		// On a starved machine the node would protect itself, and a rollout could end before its releases are asked for.
		node := harness.StartNode(t, "protect: off\npreview: anyone\n"+strings.NewReplacer(
			" :8080", " 127.0.0.1:0", " :9901", " 127.0.0.1:0", "/var/lib/tidegate", t.TempDir(), "shop:", shopHost+":",
			"redis:6379", redis.Address, "nats:4222", nats.Address, "http://jaeger:4318", collector.URL,
		).Replace(string(settings)), env...)
		nodes, shopCommand = append(nodes, node), strings.Replace(shopCommand, name+":8080", node.Address, 1)
		harness.Eventually(t, name+" has Redis and the fleet's settings", func() bool {
			var status harness.NodeStatus
			out, err := harness.Command(t, env, "status", "--json", "-c", node.File).Output()
			return err == nil && json.Unmarshal(out, &status) == nil && status.Config.Revision == 1 && status.Redis.External && status.Redis.Up && status.NATS.Up
		})
	}

	shop := harness.Spawn(t, harness.Command(t, services["shop"].env(), strings.Fields(shopCommand+" --for 5m")...))
	harness.Eventually(t, "the shop is open", func() bool { return strings.Contains(shop.Stdout.String(), "A normal day") })
	for _, path := range []string{"/reviews", "/basket"} {
		for _, release := range []string{"stable", "v2"} {
			harness.Eventually(t, path+" is served by "+release, func() bool {
				reply := nodes[0].Get(path, "X-Release-Tag: "+release)
				return reply.Status < http.StatusMultipleChoices && reply.Header.Get("X-Release-Tag") == release
			})
		}
	}
	for i, node := range nodes {
		// As a scraper names it, and as a page that has pointed its own name here would.
		if got := node.Admin("/metrics", fmt.Sprintf("Host: gateway-%d:9901", i+1)).Status; got != http.StatusOK || node.Admin("/metrics", "Host: example.com").Status != http.StatusForbidden {
			t.Errorf("a scrape got %d, or any name is taken", got)
		}
		for _, route := range []string{"products", "search", "checkout", "pay", "chat"} {
			served := regexp.MustCompile(`(?m)^tidegate_requests_total\{[^}]*code="2[^}]*route="` + route + `"`)
			harness.Eventually(t, "the shop's traffic has passed "+route, func() bool { return served.MatchString(node.Admin("/metrics").Body) })
		}
	}
	harness.Eventually(t, "traces arrive", func() bool { return len(collector.Spans()) > 0 })
	call := `{"model":"tide-mini","messages":[{"role":"user","content":"Hello"}]}`
	if got := nodes[0].Send(http.MethodPost, "/v1/chat/completions", call, "X-Api-Key: demo-key-of-helpdesk", "Content-Type: application/json"); got.Status != http.StatusUnauthorized {
		t.Errorf("the key that everybody knows got %d", got.Status)
	}
	if shop.Signal(syscall.SIGTERM); shop.Wait() != 0 || !strings.Contains(shop.Stdout.String(), "Totals after") {
		t.Errorf("the shop ended with %s%s", &shop.Stdout, &shop.Stderr)
	}
}

func TestTheDemoRefusesAGatewayOrHostThatMakesNoSense(t *testing.T) {
	for args, want := range map[string]string{
		"--shop-host 127.0.0.2":                         "--shop-host needs --gateway",
		"--gateway 127.0.0.1:1":                         "is not an address like",
		"--gateway http://127.0.0.1:1/shop":             "is not an address like",
		"--gateway http://127.0.0.1:1 --shop-host shop": "is not an IP address",
	} {
		if out, err := harness.Command(t, nil, strings.Fields("demo --for 1s "+args)...).CombinedOutput(); err == nil || !strings.Contains(string(out), want) {
			t.Errorf("%s: %v: %s", args, err, out)
		}
	}
}
