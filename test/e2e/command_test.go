package e2e

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func TestSuccessIsStatusZeroAndStdoutAlone(t *testing.T) {
	t.Parallel()
	file, secretive := settingsFile(t, allToEcho(t)), settingsFile(t, "redis: { url: \"${UNSET_URL}\" }\n"+allToEcho(t))
	for want, args := range map[string][]string{
		"tidegate":         {"version"},
		file + ": ok":      {"check", "-c", file},
		secretive + ": ok": {"check", "--no-env", "-c", secretive},
	} {
		code, stdout, stderr := runToExit(t, nil, args...)
		expect(t, "exit status and stderr of "+args[0], [2]any{code, stderr}, [2]any{0, ""})
		expectContains(t, "stdout", stdout, want)
	}
	entries, err := os.ReadDir(filepath.Dir(file))
	must(t, err)
	expect(t, "files in the folder after a check", len(entries), 1)
}

func TestFailureIsStatusOneAndStderrAlone(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	broken := settingsFile(t, allTo(app.URL)+"  typo: { match: { prefix: /a }, upstream: ap }\nredis: { url: \"${UNSET_URL}\" }\n")
	taken := settingsFile(t, "listen: "+strings.TrimPrefix(app.URL, "http://")+"\nadmin: { listen: 127.0.0.1:0 }\n"+allToEcho(t))
	problems := []string{broken + ":6:", `"app"`, broken + ":7:", "UNSET_URL"}
	for _, c := range []struct{ args, want []string }{
		{[]string{"check", "-c", broken}, problems},
		{[]string{"run", "-c", broken}, problems},
		{[]string{"check", "-c", broken + ".missing"}, []string{broken + ".missing"}},
		{[]string{"run", "-c", taken}, []string{"listen: ", "in use"}},
		{[]string{"check", broken}, []string{"-c"}},
		{[]string{"run", "--unknown"}, []string{"--unknown"}},
		{[]string{"chek"}, []string{"check"}},
	} {
		code, stdout, stderr := runToExit(t, nil, c.args...)
		expect(t, "exit status and stdout of "+strings.Join(c.args, " "), [2]any{code, stdout}, [2]any{1, ""})
		expectContains(t, "stderr", stderr, c.want...)
	}
}

func TestSIGTERMFinishesRequestsAndTunnelsAndExitsZero(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app")
	node := harness.StartNode(t, allTo(app.URL))
	held := sendAside(t, node, "/hold", "order")
	stream, tunnel := beginExchange(t, node, "/stream", ""), openTunnel(t, node, "/tunnel")
	app.AwaitRequests(t, 3)

	node.Signal(syscall.SIGTERM)
	node.AwaitStderr("node.stopping")
	expect(t, "/readyz while draining", node.Admin("/readyz").Status, http.StatusServiceUnavailable)
	expect(t, "/healthz while draining", node.Admin("/healthz").Status, http.StatusOK)
	tunnel.expectEcho(t)

	app.Release()
	expect(t, "the body of the request in flight", held().Echo(t).Body, "order")
	stream.expectWholeStream(t)
	tunnel.expectEcho(t)
	must(t, tunnel.Close())
	expect(t, "exit status", node.Wait(), 0)
	expectContains(t, "the access log", node.Stdout.String(), `"/hold"`, `"/stream"`, `"/tunnel"`)
	expectLacks(t, "stderr", node.Stderr.String(), "level=WARN")
}

func TestSecondSignalEndsTheDrain(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, allToEcho(t))
	stream := beginExchange(t, node, "/stream", "")
	node.Signal(syscall.SIGTERM)
	node.AwaitStderr("node.stopping")
	node.Signal(syscall.SIGTERM)
	expect(t, "exit status of a process ended by a signal", node.Wait(), -1)
	_, err := io.ReadAll(stream.body)
	expect(t, "the end of the stream", err, io.ErrUnexpectedEOF)
}
