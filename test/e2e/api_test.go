package e2e

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// pingRoute is settings whose one route, ping, answers by itself.
func pingRoute(body string) string { return "routes:\n  ping: " + pingEntry(body) + "\n" }

func pingEntry(body string) string {
	return "{ match: { prefix: /ping }, reply: { body: " + body + " } }"
}

// breakSettings saves a file that the node refuses, and waits until it has.
func breakSettings(t *testing.T, node *harness.Node, content string) {
	t.Helper()
	const rejected = "msg=config.rejected"
	before := strings.Count(node.Stderr.String(), rejected)
	node.Replace([]byte(content))
	harness.Eventually(t, "the edit is refused", func() bool { return strings.Count(node.Stderr.String(), rejected) > before })
}

func TestAWriteNeedsTheETagOfTheLatestSettings(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	expect(t, "Content-Type", node.Call("GET", "/config", "").Header.Get("Content-Type"), "application/yaml")
	document, ifMatch := node.Config()
	edited := strings.Replace(document, "body: one", "body: two", 1)
	for _, call := range [][3]string{{"PUT", "/config", edited}, {"PUT", "/config/routes/ping", pingEntry("two")}, {"DELETE", "/config/routes/ping"}} {
		expectRefusal(t, node.Call(call[0], call[1], call[2]), 428, "if_match_required", "")
		expectRefusal(t, node.Call(call[0], call[1], call[2], `If-Match: "1-other"`), 412, "stale", "")
	}
	for _, query := range []string{"dryrun=true", "dry_run=yes", "dry_run", "dry_run=true;note=x", "dry_run=true%", "dry_run=false&dry_run=true"} {
		expectRefusal(t, node.Call("PUT", "/config?"+query, edited, ifMatch), 422, "invalid", "")
	}
	expect(t, "the reply after those", node.Get("/ping").Body, "one")

	reply := node.Call("PUT", "/config", edited, ifMatch)
	expect(t, "the write", reply.Status, 200)
	expect(t, "the reply as soon as it is acknowledged", node.Get("/ping").Body, "two")
	_, next := node.Config()
	expect(t, "the ETag of the write", "If-Match: "+reply.Header.Get("ETag"), next)
	expectRefusal(t, node.Call("PUT", "/config", document, ifMatch), 412, "stale", "")

	statuses := make([]int, 12)
	var writers sync.WaitGroup
	for i := range statuses {
		writers.Go(func() {
			reply, _ := node.TryCall("PUT", "/config/routes/ping", pingEntry(fmt.Sprint("writer", i)), next)
			statuses[i] = reply.Status
		})
	}
	writers.Wait()
	winner := fmt.Sprint("writer", slices.Index(statuses, 200))
	expect(t, "the statuses of writes on one ETag", fmt.Sprint(slices.Sorted(slices.Values(statuses))), "[200"+strings.Repeat(" 412", 11)+"]")
	expect(t, "the reply", node.Get("/ping").Body, winner)
	expectContains(t, "the file", node.OnDisk(), winner+" ")
}

func TestEntriesAreWrittenSinglyAndWritingBackChangesNoByte(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, `
# Who may call.
consumers:
  acme: { keys: ['typed-in-full'] }   # since May

limits:
  slow:
    rate:   1/h    # on purpose
upstreams: { app: { endpoints: ["http://127.0.0.1:1"] } }
`+pingRoute("one"))
	original := node.OnDisk()
	for _, target := range []string{"/config", "/config/consumers/acme", "/config/limits/slow", "/config/upstreams/app", "/config/routes/ping"} {
		written := node.Write("PUT", target, node.Call("GET", target, "").Body)
		expect(t, "writing back "+target, [2]any{written.Changed, written.Revision}, [2]any{false, 1})
	}
	expect(t, "the file", node.OnDisk(), original)

	const asCurlSends = "Content-Type: application/x-www-form-urlencoded"
	written := node.Write("PUT", "/config/routes/new", `{"match": {"prefix": "/new"}, "reply": {"body": "hi"}, "limits": ["slow"]}`, asCurlSends)
	expect(t, "the summary", written.Summary, "routes.new")
	expect(t, "the new route", node.Statuses(2, "/new"), "200 429")
	expect(t, "the names", strings.TrimSpace(node.Call("GET", "/config/routes", "").Body), `["ping","new"]`)
	expectContains(t, "the file", node.OnDisk(), original)
	expect(t, "explaining as curl sends it", node.Call("POST", "/explain", `{"url": "/new"}`, asCurlSends).Status, 200)

	expectRefusal(t, node.Call("DELETE", "/config/limits/slow", "", "If-Match: *"), 422, "invalid", "")
	expectRefusal(t, node.Call("DELETE", "/config/limits/other", "", "If-Match: *"), 404, "not_found", "")
	expectRefusal(t, node.Call("GET", "/config/limits/other", ""), 404, "not_found", "")
	for _, body := range []string{" ", "{ rate: 1/h }\nadmin: { token: mine }", "{ rate: [", "rate: 1/h\n---\nrate: 2/h"} {
		expectRefusal(t, node.Call("PUT", "/config/limits/other", body, "If-Match: *"), 422, "invalid", "")
	}
	node.Write("DELETE", "/config/routes/new", "")
	expect(t, "the file once the entry is gone", node.OnDisk(), original)
}

func TestADryRunGivesTheMistakesOrTheDiffAndTheResetsThatFollow(t *testing.T) {
	t.Parallel()
	app := harness.StartUpstream(t, "app").URL
	node := harness.StartNode(t, fmt.Sprintf(`limits:
  kept: { rate: 1/h, burst: 1 }
  slowed: { rate: 2/h, burst: 1 }
  rekeyed: { key: ip, rate: 1/h, burst: 1 }
  moved: { key: "header:X-Old", rate: 1/h, burst: 1 }
  oldname: { rate: 1/h, burst: 1 }
upstreams:
  tuned: { endpoints: [%[1]s], %[2]s }
  freed: { %[2]s, endpoints: [%[1]s] }
routes:
  kept: { match: { prefix: /kept }, reply: { status: 200 }, limits: kept }
  slowed: { match: { prefix: /slowed }, reply: { status: 200 }, limits: slowed }
  rekeyed: { match: { prefix: /rekeyed }, reply: { status: 200 }, limits: rekeyed }
  moved: { match: { prefix: /moved }, reply: { status: 200 }, limits: moved }
  renamed: { match: { prefix: /renamed }, reply: { status: 200 }, limits: oldname }
  tuned: { match: { prefix: /tuned }, upstream: tuned }
  freed: { match: { prefix: /freed }, upstream: freed }
`, app, touchyBreaker))
	admitted := func() (names []string) {
		for _, name := range []string{"kept", "slowed", "rekeyed", "moved", "renamed", "tuned", "freed"} {
			if status := node.Get("/"+name+"/fail", "X-Old: 7", "X-New: 7").Status; status != 429 && status != 503 {
				names = append(names, name)
			}
		}
		node.AwaitIdle()
		return names
	}
	expect(t, "routes that admit at first", len(admitted()), 7)
	document, _ := node.Config()
	original := node.OnDisk()

	reply := node.Call("PUT", "/config?dry_run=true", strings.NewReplacer("2/h", "2/year", "upstream: freed", "upstream: fred").Replace(document))
	expectRefusal(t, reply, 422, "invalid", "")
	var refusal struct{ Problems []struct{ Line, Column int } }
	reply.Decode(t, &refusal)
	expect(t, "where the mistakes are", fmt.Sprint(refusal.Problems), "[{5 19} {19 49}]")

	edited := strings.NewReplacer("2/h", "1/h", "key: ip", `key: "header:X-New"`, "X-Old", "X-New", "oldname", "newname",
		"{ "+touchyBreaker+", ", "{ ", "open_for: 1h", "open_for: 2h").Replace(document)
	trial := node.Write("PUT", "/config?dry_run=true", edited)
	expectContains(t, "the diff", trial.Diff, "\n-  slowed: { rate: 2/h", "\n+  slowed: { rate: 1/h")
	var resets []string
	for _, reset := range trial.Resets {
		resets = append(resets, reset.Kind+" "+strings.Split(reset.Name, "/")[0])
	}
	expect(t, "the resets", strings.Join(resets, ", "), "breaker freed, limit moved, limit oldname, limit rekeyed")
	expect(t, "after the dry run", [3]any{node.OnDisk(), node.Status().Config.Revision, len(admitted())}, [3]any{original, 1, 0})

	written := node.Write("PUT", "/config", edited)
	expect(t, "the write's diff and resets", fmt.Sprint(written.Diff, written.Resets), fmt.Sprint(trial.Diff, trial.Resets))
	expect(t, "routes that admit again", strings.Join(admitted(), " "), "rekeyed renamed freed")
	expectContains(t, "what is said of the limit whose value was the same", written.Resets[1].Why, "a value that both keys give keeps its count")
}

func TestAWriteFollowsALinkKeepsTheModeAndLeavesAReadOnlyFile(t *testing.T) {
	t.Parallel()
	target, link := settingsFile(t, pingRoute("one")), filepath.Join(t.TempDir(), "tidegate.yaml")
	must(t, os.Chmod(target, 0o664))
	must(t, os.Symlink(target, link))
	node := harness.NewNode(harness.StartFile(t, link))
	node.Write("PUT", "/config/routes/ping", pingEntry("two"))
	leadsTo, err := os.Readlink(link)
	must(t, err)
	info, err := os.Stat(target)
	must(t, err)
	beside, err := os.ReadDir(filepath.Dir(target))
	must(t, err)
	expect(t, "the link, the mode and the files in the folder", [3]any{leadsTo, info.Mode().Perm(), len(beside)}, [3]any{target, os.FileMode(0o664), 1})
	expectContains(t, "the file", node.OnDisk(), "body: two")

	must(t, os.Chmod(target, 0o444))
	expectRefusal(t, node.Call("PUT", "/config/routes/ping", pingEntry("three"), "If-Match: *"), 409, "read_only", "")
	expectRefusal(t, node.Call("POST", "/config/rollback", "{}"), 409, "read_only", "")
	expectContains(t, "the session", node.Call("GET", "/session", "").Body, "is read-only")
	expectContains(t, "a dry run", node.Write("PUT", "/config/routes/ping?dry_run=true", pingEntry("three")).Diff, "three")
	expect(t, "the reply", node.Get("/ping").Body, "two")

	must(t, os.Remove(target))
	expectRefusal(t, node.Call("PUT", "/config/routes/ping", pingEntry("three"), "If-Match: *"), 409, "conflict", "")
}

func TestAWriteNeverDestroysAnEditToTheFile(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	for i := range 5 {
		byHand := fmt.Sprint("hand", i)
		_, ifMatch := node.Config()
		must(t, os.WriteFile(node.File, harness.Settings(pingRoute(byHand)), 0o600))
		expectRefusal(t, node.Call("PUT", "/config/routes/ping", pingEntry("api"), ifMatch), 412, "stale", "")
		harness.Eventually(t, "the edit serves", func() bool { return node.Get("/ping").Body == byHand })
	}

	broken := node.OnDisk() + "limitz: {}\n"
	breakSettings(t, node, broken)
	expectRefusal(t, node.Call("PUT", "/config/routes/ping", pingEntry("api"), "If-Match: *"), 409, "conflict", "")
	expect(t, "the file", node.OnDisk(), broken)
	node.Write("PUT", "/config/routes/ping?force=true", pingEntry("api"))
	expect(t, "after force", [3]string{node.Get("/ping").Body, node.Status().Config.Error, node.OnDisk()}, [3]string{"api", "", string(harness.Settings(pingRoute("api")))})

	breakSettings(t, node, broken)
	serving, _ := node.Config()
	expectContains(t, "writing what serves", node.Call("PUT", "/config", serving, "If-Match: *").Body, `"changed":false`, "use force")
	expect(t, "the summary of forcing it", node.Write("PUT", "/config?force=true", serving).Summary, "overwrote a refused edit")
	expect(t, "after forcing what serves", [2]string{node.Status().Config.Error, node.OnDisk()}, [2]string{"", string(harness.Settings(pingRoute("api")))})
}

func TestTheWatcherNeverUndoesQuickWrites(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("w1"))
	revision := 1
	// The writes span several of the watcher's looks, and two of every three repeat an earlier content.
	for until := time.Now().Add(time.Second); revision < 20 || time.Now().Before(until); {
		revision++
		body := fmt.Sprint("w", revision%3)
		expect(t, "the revision", node.Write("PUT", "/config/routes/ping", pingEntry(body)).Revision, revision)
		expect(t, "the reply", node.Get("/ping").Body, body)
	}
	node.Replace(harness.Settings(pingRoute("last")))
	harness.Eventually(t, "an edit to the file serves", func() bool { return node.Get("/ping").Body == "last" })
	expect(t, "its revision", node.Status().Config.Revision, revision+1)
}

func TestAnOversizeBodyIsRefusedWithoutBeingRead(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	for _, line := range []string{"PUT /api/v1/config", "PUT /api/v1/config/routes/ping", "POST /api/v1/explain", "POST /api/v1/config/rollback"} {
		conn, err := net.Dial("tcp", node.AdminAddress)
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		must(t, conn.SetDeadline(time.Now().Add(harness.Patience)))
		_, err = fmt.Fprintf(conn, "%s HTTP/1.1\r\nHost: localhost\r\n%s\r\nIf-Match: *\r\nContent-Length: %d\r\n\r\n", line, adminBearer, 16<<20+1)
		must(t, err)
		reply, err := harness.ReadReply(http.ReadResponse(bufio.NewReader(conn), nil)) //nolint:bodyclose // ReadReply closes it
		must(t, err)
		expectRefusal(t, reply, 413, "body_too_large", "")
	}

	request, err := http.NewRequestWithContext(t.Context(), http.MethodPut, "http://"+node.AdminAddress+"/api/v1/config", io.LimitReader(endlessBytes{}, 16<<20+1))
	must(t, err)
	request.Header = http.Header{"Authorization": {"Bearer " + harness.AdminToken}, "If-Match": {"*"}}
	reply, err := harness.ReadReply(harness.Link{Address: node.AdminAddress}.Client(t).HTTP.Do(request)) //nolint:bodyclose // ReadReply closes it
	must(t, err)
	expectRefusal(t, reply, 413, "body_too_large", "")
}

func TestHEADGivesTheETagOfTheSettings(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	_, ifMatch := node.Config()
	reply := node.Call(http.MethodHead, "/config", "")
	expect(t, "the reply", [2]any{reply.Status, "If-Match: " + reply.Header.Get("ETag")}, [2]any{http.StatusOK, ifMatch})
}
