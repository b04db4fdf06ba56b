package interop

import (
	"fmt"
	"net/http/httptest"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/net/webdav"

	"github.com/tidegate/tidegate/test/harness"
)

// leastPassed is a little under what x/net/webdav passes by itself, so that two broken runs cannot agree.
const leastPassed = 90

func TestLitmusGivesTheSameResultsThroughTheGateway(t *testing.T) { onBothPaths(t, compareLitmus) }

func compareLitmus(t *testing.T, paths string) {
	direct := litmus(t, serveWebDAV(t))
	passed := 0
	for _, result := range direct {
		if strings.Contains(result, ". pass") || strings.Contains(result, " pass (with") {
			passed++
		}
	}
	t.Logf("%d of %d pass without the gateway", passed, len(direct))
	if passed < leastPassed {
		t.Fatalf("only %d pass without the gateway:\n%s", passed, strings.Join(direct, "\n"))
	}

	gateway := harness.Start(t, fmt.Sprintf("upstreams: { app: { endpoints: [%s] } }\n", serveWebDAV(t))+everythingTo+paths)
	through := litmus(t, "http://"+gateway.Address)
	if len(through) != len(direct) {
		t.Fatalf("%d results, want %d:\n%s", len(through), len(direct), strings.Join(through, "\n"))
	}
	for i := range direct {
		if through[i] != direct[i] {
			t.Errorf("through: %s\ndirect:  %s", through[i], direct[i])
		}
	}
}

func serveWebDAV(t *testing.T) (url string) {
	server := httptest.NewServer(&webdav.Handler{FileSystem: webdav.NewMemFS(), LockSystem: webdav.NewMemLS()})
	t.Cleanup(server.Close)
	return server.URL
}

var (
	// overwritten is what litmus prints while a test runs, and then draws over.
	overwritten = regexp.MustCompile(`(?m)^.*\r`)
	// testResult is a numbered line, and those that continue it.
	testResult = regexp.MustCompile(`(?m)^ ?\d+\. .*(\n {3}.*)*`)
)

// litmus returns each test's name, warnings and result, in order.
func litmus(t *testing.T, url string) []string {
	cmd := exec.Command("litmus", "--keep-going", url+"/")
	cmd.Dir = t.TempDir() // for its logs
	run := harness.Spawn(t, cmd)
	if code := run.Wait(); code != 0 {
		t.Fatalf("exit status %d:\n%s", code, run.Stdout.String())
	}
	output := strings.ReplaceAll(run.Stdout.String(), url, "")
	return testResult.FindAllString(overwritten.ReplaceAllString(output, ""), -1)
}
