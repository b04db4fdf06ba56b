package e2e

import (
	"encoding/json"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"unicode"

	"github.com/tidegate/tidegate/test/harness"
)

func TestAccessLogIsOneJSONLineForEachRequestAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, twoAnHour(t))
	secrets := []string{"Authorization: Bearer s3cret", "Cookie: session=s3cret", "X-User: s3cret", "Referer: http://a.test/?k=s3cret"}
	passed := node.Send(http.MethodPost, "/orders?key=s3cret", "s3cret", append(secrets, "Host: shop.test")...)
	node.Get("/drop?key=s3cret", secrets...)
	refused := node.Get("/?s3cret", secrets...)
	forged := node.Get("/a%0A%1B%5B31m", `X-Request-Id: "}{"status":1`)
	expect(t, "a target with a password", beginExchange(t, node, "http://user:s3cret@shop.test/\xc2\x9b\xff", "").status, http.StatusOK)
	node.Admin("/healthz")
	node.Stop()

	lines := map[any]map[string]any{}
	for text := range strings.Lines(node.Stdout.String()) {
		var line map[string]any
		must(t, json.Unmarshal([]byte(text), &line))
		expect(t, "an unprintable character in "+text, strings.ContainsFunc(strings.TrimSpace(text), func(r rune) bool { return !unicode.IsPrint(r) }), false)
		lines[line["request_id"]] = line
	}
	expect(t, "lines", strings.Count(node.Stdout.String(), "\n"), 5)
	expectFields(t, "a request that passed", lines[passed.RequestID()], map[string]any{
		"method": "POST", "host": "shop.test", "path": "/orders", "client": "127.0.0.1", "route": "all", "upstream": "app",
		"status": 200, "ended_by": "upstream", "revision": 1, "bytes_in": 6, "bytes_out": len(passed.Body),
	})
	expectFields(t, "a refusal", lines[refused.RequestID()], map[string]any{"status": 429, "ended_by": "gateway", "reason": "rate_limited", "rule": "plan"})
	expectFields(t, "a caller's text", lines[forged.RequestID()], map[string]any{"status": 200, "path": "/a%0A%1B%5B31m"})
	expectLacks(t, "the output", node.Stdout.String()+node.Stderr.String(), "s3cret")
}

func awaitLoggedIn(t *testing.T, file string, reply harness.Reply) {
	t.Helper()
	harness.Eventually(t, "the request is logged in "+file, func() bool {
		content, _ := os.ReadFile(file)
		return strings.Contains(string(content), reply.RequestID())
	})
}

func TestAccessLogFileIsReopenedOnSIGHUPEvenWithBrokenSettings(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "access_log: access.log\n"+allToEcho(t))
	file := filepath.Join(filepath.Dir(node.File), "access.log")
	awaitLoggedIn(t, file, node.Get("/"))
	rotate := func(message string) {
		t.Helper()
		said := strings.Count(node.Stderr.String(), message)
		must(t, os.Rename(file, file+".1"))
		node.Signal(syscall.SIGHUP)
		harness.Eventually(t, "the signal is handled", func() bool { return strings.Count(node.Stderr.String(), message) > said })
		awaitLoggedIn(t, file, node.Get("/"))
	}
	rotate("config.applied")
	node.Replace([]byte("["))
	node.AwaitStderr("config.rejected")
	rotate("config.rejected")
	expect(t, "stdout", node.Stdout.String(), "")
}

func TestAccessLogCanBeTurnedOffAndOn(t *testing.T) {
	t.Parallel()
	routes := allToEcho(t)
	node := harness.StartNode(t, "access_log: off\n"+routes)
	node.Get("/unlogged")
	node.AwaitIdle()
	node.Reload(routes)
	node.Logged(t, node.Get("/").RequestID())
	expectLacks(t, "stdout", node.Stdout.String(), "/unlogged")
	expect(t, "dropped lines", node.Status().Dropped["access_log"], 0)
}

func TestAccessLogOnAPipeWithNoReaderIsRefusedAndHangsNothing(t *testing.T) {
	t.Parallel()
	routes := allToEcho(t)
	node := harness.StartNode(t, routes)
	must(t, syscall.Mkfifo(filepath.Join(filepath.Dir(node.File), "pipe"), 0o600))
	node.Replace(harness.Settings("access_log: pipe\n" + routes))
	node.AwaitStderr("config.rejected")
	expectContains(t, "the status", node.Status().Config.Error, "access_log")
	node.Stop()
}

// startOnPipe returns a node, and the other end of its stdout.
func startOnPipe(t *testing.T) (*harness.Node, *os.File) {
	t.Helper()
	reader, writer, err := os.Pipe()
	must(t, err)
	t.Cleanup(func() { _ = reader.Close() })
	defer writer.Close()
	file := settingsFile(t, allToEcho(t))
	cmd := harness.Command(t, nil, "run", "-c", file)
	cmd.Stdout = writer
	return harness.NewNode(harness.Await(t, harness.Spawn(t, cmd), file)), reader
}

func TestBlockedStdoutBlocksNeitherRequestsNorTheExit(t *testing.T) {
	t.Parallel()
	node, _ := startOnPipe(t)
	// These lines are several times what a pipe holds.
	const requests = 200
	expect(t, "traffic", node.Statuses(requests, "/"+strings.Repeat("x", 1000))+" ", strings.Repeat("200 ", requests))
	node.Signal(syscall.SIGHUP)
	node.AwaitApplied(2)
	node.Stop()
}

func TestClosedStdoutCostsOnlyCountedLines(t *testing.T) {
	t.Parallel()
	node, reader := startOnPipe(t)
	must(t, reader.Close())
	expect(t, "traffic", node.Statuses(3, "/"), "200 200 200")
	harness.Eventually(t, "the drops are counted", func() bool { return node.Status().Dropped["access_log"] == 3 })
	node.Stop()
}
