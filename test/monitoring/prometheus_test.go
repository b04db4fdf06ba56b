//go:build monitoring

package monitoring

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// job is not the usual name, so that nothing can depend on that.
const job = "edge"

type labels = map[string]string

// prometheus is a running server that evaluates the alerts.
type prometheus struct {
	address string
	client  *http.Client
}

// startPrometheus scrapes the nodes' admin addresses, and under the usual job a node that has never been up.
func startPrometheus(t *testing.T, nodes ...string) prometheus {
	t.Helper()
	rules, err := filepath.Abs(alertsFile)
	if err != nil {
		t.Fatal(err)
	}
	dir := t.TempDir()
	file := filepath.Join(dir, "prometheus.yaml")
	settings := fmt.Sprintf(`
global: { scrape_interval: 1s, evaluation_interval: 1s }
rule_files: [%q]
scrape_configs:
  - { job_name: %s, static_configs: [{ targets: ["%s"] }] }
  - { job_name: tidegate, static_configs: [{ targets: [%q] }] }
`, rules, job, strings.Join(nodes, `", "`), harness.ReserveAddress(t))
	if err := os.WriteFile(file, []byte(settings), 0o600); err != nil {
		t.Fatal(err)
	}
	p := prometheus{harness.ReserveAddress(t), &http.Client{Timeout: harness.Patience, Transport: &http.Transport{}}}
	server := harness.Spawn(t, exec.Command("prometheus", "--config.file", file, "--storage.tsdb.path", dir, "--web.listen-address", p.address))
	harness.Eventually(t, "Prometheus is ready", func() bool {
		return server.Exited() || strings.Contains(server.Stderr.String(), "Server is ready")
	})
	if server.Exited() {
		t.Fatal("Prometheus exited")
	}
	return p
}

// query returns the labels of each series in the answer, unless its value is not a number.
func (p prometheus) query(expr string) (answer []labels, err error) {
	var data struct {
		Result []struct {
			Metric labels
			Value  [2]any
		}
	}
	err = p.call("query", url.Values{"query": {expr}}, &data)
	for _, sample := range data.Result {
		if sample.Value[1] != "NaN" {
			answer = append(answer, sample.Metric)
		}
	}
	return answer, err
}

// series returns those that a selector has matched at any time.
func (p prometheus) series(selector string) (found []labels, err error) {
	err = p.call("series", url.Values{"match[]": {selector}}, &found)
	return found, err
}

func (p prometheus) call(name string, form url.Values, data any) error {
	response, err := p.client.PostForm("http://"+p.address+"/api/v1/"+name, form)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	reply := struct {
		Error string
		Data  any
	}{Data: data}
	if err := json.NewDecoder(response.Body).Decode(&reply); err != nil || response.StatusCode == http.StatusOK {
		return err
	}
	return fmt.Errorf("%s: %s", response.Status, reply.Error)
}
