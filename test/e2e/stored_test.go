package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// describeFolder covers everything under a folder, so that any change to it shows.
func describeFolder(folder string) (string, error) {
	var state strings.Builder
	err := filepath.Walk(folder, func(path string, info fs.FileInfo, err error) error {
		if err == nil {
			fmt.Fprintln(&state, path, info.Size(), info.Mode(), info.ModTime())
		}
		return err
	})
	return state.String(), err
}

func folderState(t *testing.T, folder string) string {
	t.Helper()
	state, err := describeFolder(folder)
	must(t, err)
	return state
}

// trafficCounted reports whether the traffic history can be read, and has the route.
func trafficCounted(node *harness.Node, route string) bool {
	reply := node.Call("GET", "/traffic", "")
	return reply.Status == 200 && strings.Contains(reply.Body, `"`+route+`"`)
}

func TestADataDirTakesOneProcessAndNoNewerFormat(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	code, _, stderr := node.Run("run")
	expect(t, "a second process's exit status", code, 1)
	expectContains(t, "its error", stderr, node.DataDir(), "in use by another tidegate process")
	expectContains(t, "the first node's status", node.MustRun("status"), "ready")
	node.Stop()

	must(t, os.WriteFile(filepath.Join(node.DataDir(), "format"), []byte("2\n"), 0o600))
	before := folderState(t, node.DataDir())
	code, _, stderr = node.Run("run")
	expect(t, "the exit status", code, 1)
	expectContains(t, "the error", stderr, node.DataDir(), `format "2"`, "newer", "untouched")
	expect(t, "the folder", folderState(t, node.DataDir()), before)
}

func TestANewerFormatInRedisIsRefusedAndLeftUntouched(t *testing.T) {
	t.Parallel()
	redis := harness.StartRedis(t)
	redis.Do("SET", "tidegate:format", "2")
	code, _, stderr := runToExit(t, nil, "run", "-c", settingsFile(t, patientRedis(redis)+pingRoute("one")))
	expect(t, "the exit status", code, 1)
	expectContains(t, "the error", stderr, "Redis", "tidegate:format", `format "2"`, "newer", "untouched")
	expect(t, "the keys, the mark and its life", fmt.Sprintf("%v %v %v", redis.Do("DBSIZE"), redis.Do("GET", "tidegate:format"), redis.Do("TTL", "tidegate:format")), "1 2 -1")
}

func TestADataDirWithoutAFormatOpensWhole(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, adminWith("")+pingRoute("one"))
	node.Get("/ping")
	node.Stop()
	in := func(name string) string { return filepath.Join(node.DataDir(), name) }
	for _, name := range []string{"format", "revisions", "last-known", "admin-url"} {
		must(t, os.RemoveAll(in(name)))
	}
	must(t, os.WriteFile(in("admin-token"), []byte(harness.AdminToken+"\n"), 0o600))
	must(t, os.MkdirAll(in("acme"), 0o700))
	must(t, os.WriteFile(in("acme/account.key"), []byte("key"), 0o600))
	acme := folderState(t, in("acme"))

	node = startAgain(t, node)
	expect(t, "the history, by the earlier token", historyOf(t, node, ""), "1 file: the first settings")
	expect(t, "the earlier traffic is there", trafficCounted(node, "ping"), true)
	expect(t, "the ACME folder", folderState(t, in("acme")), acme)
	format, err := os.ReadFile(in("format"))
	must(t, err)
	expect(t, "the format", string(format), "1\n")
}

// limitFileSize makes the process's writes past that many bytes of a file fail, as they do on a full disk.
func limitFileSize(t *testing.T, node *harness.Node, limit string) {
	t.Helper()
	p := harness.Spawn(t, exec.Command("prlimit", "--pid", fmt.Sprint(node.PID()), "--fsize="+limit+":"))
	expect(t, "prlimit's exit status", p.Wait(), 0)
}

func expectStoresAgain(t *testing.T, node *harness.Node) {
	t.Helper()
	node.Write("PUT", "/config/routes/later", "{ match: { prefix: /later }, reply: { status: 200 } }")
	harness.Eventually(t, "new traffic is stored", func() bool { return node.Get("/later").Status == 200 && trafficCounted(node, "later") })
	harness.Eventually(t, "no problem is left", func() bool { return !strings.Contains(node.Call("GET", "/status", "").Body, `"problems"`) })
	expectRefusal(t, node.Call("DELETE", "/state/kind/name", ""), 404, "not_found", "")
	expectLacks(t, "the history", node.Call("GET", "/history", "").Body, "incomplete")
}

func TestAFullDiskFailsOnlyWritesAndOnlyUntilThereIsRoom(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	original := node.OnDisk()
	harness.Eventually(t, "traffic is stored", func() bool { return node.Get("/ping").Status == 200 && trafficCounted(node, "ping") })
	// The larger limit has room for the settings file, and none for its revision.
	for _, limit := range []string{fmt.Sprint(len(original)), "0"} {
		limitFileSize(t, node, limit)
		expectRefusal(t, node.Call("PUT", "/config/routes/ping", pingEntry("two"), "If-Match: *"), 507, "disk_full", "")
		expect(t, "after the write", [3]any{node.Get("/ping").Body, node.OnDisk(), node.Status().Config.Revision}, [3]any{"one", original, 1})
	}
	staged, err := filepath.Glob(filepath.Join(filepath.Dir(node.File), ".*"))
	must(t, err)
	expect(t, "files left behind", len(staged), 0)

	node.Reload(pingRoute("three"))
	expect(t, "an edit to the file", node.Get("/ping").Body, "three")
	harness.Eventually(t, "the status names both stores", func() bool {
		var status struct{ Problems []string }
		node.Call("GET", "/status", "").Decode(t, &status)
		return node.Get("/ping").Status == 200 && len(status.Problems) > 1 && strings.Contains(status.Problems[0], "revision 2 is not in the history yet")
	})
	expect(t, "readiness", node.Admin("/readyz").Status, 200)

	limitFileSize(t, node, "unlimited")
	expectStoresAgain(t, node)
	node.Kill()
	expect(t, "the history", historyOf(t, startAgain(t, node), ""), "3 admin: routes.later; 2 file: routes.ping; 1 file: the first settings")
}

func TestANodeStartsOnAFullDisk(t *testing.T) {
	t.Parallel()
	for name, prepare := range map[string]func(t *testing.T, file string){
		"for the first time": func(*testing.T, string) {},
		"again":              func(t *testing.T, file string) { harness.NewNode(harness.StartFile(t, file)).Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := settingsFile(t, adminWith("")+pingRoute("one"))
			prepare(t, file)
			run := harness.Command(t, nil, "run", "-c", file)
			limited := exec.Command("prlimit", append([]string{"--fsize=0:"}, run.Args...)...)
			limited.Env = run.Env
			node := harness.NewNode(harness.Await(t, harness.Spawn(t, limited), file))
			expect(t, "the reply and readiness", [2]any{node.Get("/ping").Body, node.Admin("/readyz").Status}, [2]any{"one", 200})

			limitFileSize(t, node, "unlimited")
			harness.Eventually(t, "the address and the token are stored", func() bool {
				address, _ := os.ReadFile(filepath.Join(node.DataDir(), "admin-url"))
				return strings.Contains(string(address), node.AdminAddress) && fileExists(filepath.Join(node.DataDir(), "admin-token"))
			})
			expectContains(t, "history", node.MustRun("history"), "the first settings")
			node.Replace(harness.Settings(pingRoute("two")))
			harness.Eventually(t, "the usual token works", func() bool { return node.Call("GET", "/status", "").Status == 200 })
			expectStoresAgain(t, node)
		})
	}
}
