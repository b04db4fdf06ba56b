package bench

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

var tidegate = tidegateWith("Tidegate", "")

// tidegateWith is a plain proxy with one more line of settings.
func tidegateWith(name, more string) product {
	return product{name, func(b *testing.B, d duty) server {
		return serverOf(startGateway(b, render(b, `listen: [{ address: "{{.Address}}"{{with .TLS}}, tls: { cert: "{{.CertFile}}", key: "{{.KeyFile}}" }{{end}} }]
admin: { listen: 127.0.0.1:0, token: `+harness.AdminToken+` }
access_log: {{if .Logging}}access.log{{else}}off{{end}}
upstreams: { app: { endpoints: ["{{if .H2C}}h2c{{else}}http{{end}}://{{.Upstream}}"] } }
routes: { all: { match: { prefix: / }, upstream: app } }
`, d.setup(b))+more))
	}}
}

// startGateway runs a node on the proxy's core. In the end it tells of any work that the node dropped, and so did not pay for.
func startGateway(b *testing.B, settings string) *harness.Node {
	file, profile := writeFile(b, "tidegate.yaml", string(harness.Settings(settings))), profileSetting(b)
	node := harness.NewNode(harness.Await(b, harness.Spawn(b, onProxyCore(harness.Command(b, profile, "run", "-c", file))), file))
	b.Cleanup(func() {
		if node.Exited() {
			return
		}
		reportDropped(b, node)
		if profile != nil {
			node.Stop()
		}
	})
	return node
}

// reportDropped uses no client of the harness, whose requests are cancelled before a cleanup.
func reportDropped(b *testing.B, node *harness.Node) {
	metrics, err := harness.ReadReply(http.Get("http://" + node.AdminAddress + "/metrics")) //nolint:bodyclose // ReadReply closes it
	check(b, err)
	for line := range strings.Lines(metrics.Body) {
		if strings.HasPrefix(line, "tidegate_dropped_total") && !strings.HasSuffix(line, " 0\n") {
			fmt.Print("Tidegate left work undone: ", line)
		}
	}
}

func serverOf(node *harness.Node) server { return server{node.Process, node.Address} }

var profilesOfRow = map[string]int{}

// profileSetting returns the environment that has a row's first gateway write ROW.pprof in BENCH_PROFILE, and its next ROW-2.pprof.
func profileSetting(b *testing.B) []string {
	folder := os.Getenv("BENCH_PROFILE")
	if folder == "" {
		return nil
	}
	check(b, os.MkdirAll(folder, 0o750))
	parts := strings.Split(b.Name(), "/")
	name := parts[min(1, len(parts)-1)]
	if profilesOfRow[name]++; profilesOfRow[name] > 1 {
		name = fmt.Sprint(name, "-", profilesOfRow[name])
	}
	return []string{"TIDEGATE_CPU_PROFILE=" + filepath.Join(folder, name+".pprof")}
}
