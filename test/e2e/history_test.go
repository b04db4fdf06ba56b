package e2e

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

type keptRevision struct {
	Revision                              int
	Time                                  time.Time
	Author, Summary, Note, Diff, Document string
}

func revisionOf(t *testing.T, node *harness.Node, target string) (revision keptRevision) {
	t.Helper()
	reply := node.Call("GET", "/config/revisions/"+target, "")
	expect(t, "the status of revision "+target, reply.Status, 200)
	reply.Decode(t, &revision)
	return revision
}

// historyOf returns the history, the latest first, as in "2 file: routes.ping".
func historyOf(t *testing.T, node *harness.Node, query string) string {
	t.Helper()
	var trail struct{ Changes []keptRevision }
	node.Call("GET", "/history"+query, "").Decode(t, &trail)
	var lines []string
	for _, change := range trail.Changes {
		lines = append(lines, fmt.Sprintf("%d %s: %s", change.Revision, change.Author, change.Summary))
	}
	return strings.Join(lines, "; ")
}

func startAgain(t *testing.T, node *harness.Node) *harness.Node {
	t.Helper()
	return harness.NewNode(harness.StartFile(t, node.File))
}

func TestEveryRevisionIsKeptWithItsAuthorTimeAndDiff(t *testing.T) {
	t.Parallel()
	began := time.Now()
	node := harness.StartNode(t, namedTokens+pingRoute("one"))
	node.Write("PUT", "/config/routes/ping?note=for+the+launch", pingEntry("two"), withToken("deploy-s3cret"))
	node.Reload(namedTokens + pingRoute("three"))
	_, ifMatch := node.Config()
	node.Stop()
	node = startAgain(t, node)
	_, afterRestart := node.Config()
	expect(t, "the ETag after a restart", afterRestart, ifMatch)
	node.Stop()
	node.Replace([]byte(namedTokens + pingRoute("four")))
	node = startAgain(t, node)

	expect(t, "the history", historyOf(t, node, ""), "4 file: routes.ping; 3 file: routes.ping; 2 deploy: routes.ping; 1 file: the first settings")
	expect(t, "a page", historyOf(t, node, "?limit=1&offset=2"), "2 deploy: routes.ping")
	bodies := []string{"one", "two", "three", "four"}
	for i, body := range bodies[1:] {
		revision := revisionOf(t, node, fmt.Sprint(i+2))
		expectContains(t, "the diff", revision.Diff, "\n-  ping: "+pingEntry(bodies[i]), "\n+  ping: "+pingEntry(body))
		expect(t, "its time is after the one before", revision.Time.After(began) && revision.Time.Before(time.Now()), true)
		began = revision.Time
	}
	expect(t, "the note", revisionOf(t, node, "2").Note, "for the launch")
	expectContains(t, "a diff against another", revisionOf(t, node, "4?against=1").Diff, "\n-  ping: "+pingEntry("one"))
	expectRefusal(t, node.Call("GET", "/config/revisions/5", ""), 404, "not_found", "")
	expectRefusal(t, node.Call("GET", "/config/revisions/4?against=5", ""), 404, "not_found", "")
}

func TestADamagedRevisionCostsOnlyItself(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	node.Write("PUT", "/config/routes/ping", pingEntry("two"))
	node.Stop()
	must(t, os.Truncate(filepath.Join(node.DataDir(), "revisions", "00000002.gz"), 20))
	node = startAgain(t, node)
	expect(t, "the history", historyOf(t, node, ""), "3 file: the first settings; 1 file: the first settings")
	node.Write("POST", "/config/rollback", "{}")
	expect(t, "the reply after a rollback", node.Get("/ping").Body, "one")
}

func TestARollbackIsOneCallAndLeavesKeysTokensAndSecretsAsTheyAre(t *testing.T) {
	t.Parallel()
	first := namedTokens + echoAsApp(t) + `consumers:
  acme: { keys: [leaked-key] }
  gone: { keys: [gone-key] }
routes:
  all: { match: { prefix: / }, upstream: app, auth: api_key, request_headers: { set: { X-Edition: one, X-Secret: old-secret } } }
`
	node := harness.StartNode(t, first)
	expectRefusal(t, node.Call("POST", "/config/rollback", "{}"), 409, "conflict", "")
	node.Reload(strings.NewReplacer("leaked-key", "fresh-key", "  gone: { keys: [gone-key] }\n", "", "X-Edition: one", "X-Edition: two",
		"old-secret", "new-secret", "    deploy: { role: admin, token: deploy-s3cret }\n", "").Replace(first))
	expectRefusal(t, node.Call("POST", "/config/rollback", `{"revision": 9}`), 404, "not_found", "")
	expectRefusal(t, node.Call("POST", "/config/rollback", `{"revison": 1}`), 422, "invalid", "")
	expectRefusal(t, node.Call("POST", "/config/rollback", "{}", `If-Match: "1-other"`), 412, "stale", "")

	var written harness.Written
	node.Call("POST", "/config/rollback", "{}").Decode(t, &written)
	expect(t, "the revision", written.Revision, 3)
	expectContains(t, "the summary", written.Summary, "rolled back to revision 1")
	expect(t, "what was kept", strings.Join(written.Kept, " "), "consumers.acme.keys consumers.gone.keys admin")
	sent := node.Get("/", "X-Api-Key: fresh-key").Echo(t).Header
	expect(t, "what the upstream gets", sent.Get("X-Edition")+" "+sent.Get("X-Secret"), "one new-secret")
	expect(t, "the revoked keys", node.Statuses(1, "/", "X-Api-Key: leaked-key")+" "+node.Statuses(1, "/", "X-Api-Key: gone-key"), "401 401")
	expect(t, "the revoked token", node.Call("GET", "/status", "", withToken("deploy-s3cret")).Status, 401)

	node.Write("PUT", "/config/routes/all", "{ match: { prefix: / }, upstream: app }")
	reply := node.Call("POST", "/config/rollback", `{"revision": 1}`)
	expectRefusal(t, reply, 422, "invalid", "")
	expectContains(t, "a rollback to a secret that is gone", reply.Body, "X-Secret", "tidegate config 1")
}
