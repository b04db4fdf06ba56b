package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"

	"github.com/tidegate/tidegate/test/harness"
)

func TestInitWritesAFileThatPassesCheckAndNeverOverwritesOne(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "tidegate.yaml")
	for _, verb := range []string{"init", "check"} {
		code, stdout, stderr := runToExit(t, nil, verb, "-c", file)
		expect(t, verb, [2]any{code, stderr}, [2]any{0, ""})
		expectContains(t, verb, stdout, file)
	}
	_, _, stderr := runToExit(t, nil, "status", "-c", file, "--admin", harness.ReserveAddress(t))
	expectContains(t, "status before any run", stderr, "start one with `tidegate run`")
	must(t, os.WriteFile(file, []byte("mine"), 0o600))
	code, _, stderr := runToExit(t, nil, "init", "-c", file)
	content, err := os.ReadFile(file)
	must(t, err)
	expect(t, "a second init", [2]any{code, string(content)}, [2]any{1, "mine"})
	expectContains(t, "its error", stderr, "already exists")
}

func TestSettingsAreFetchedAppliedComparedAndRolledBackByCommands(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "limits: { spare: { rate: 1/h } }\n"+pingRoute("one"))
	original := node.OnDisk()
	document := node.MustRun("config")
	file, write := fileWriter(t, "new.yaml", document)
	expectContains(t, "applying what was fetched", node.MustRun("apply", file), "No change")

	write(strings.NewReplacer("body: one", "body: two", "spare", "other").Replace(document))
	removed, added := "\n-  ping: "+pingEntry("one"), "\n+  ping: "+pingEntry("two")
	_, stdout, stderr := node.Run("apply", file, "--dry-run")
	expectContains(t, "a dry run", stdout, removed, added, "Resets limit spare")
	expectContains(t, "its note", stderr, "nothing was changed")
	expect(t, "diff of the file", node.MustRun("diff", file), stdout)
	expect(t, "the file so far", node.OnDisk(), original)
	expect(t, "apply", node.MustRun("apply", file, "-m", "launch", "--if-revision", "1"), stdout+"Revision 2 is live: limits.other, limits.spare, routes.ping\n")
	expect(t, "the reply", node.Get("/ping").Body, "two")
	code, _, stderr := node.Run("apply", file, "--if-revision", "1")
	expect(t, "applying over a later revision", code, 1)
	expectContains(t, "the error", stderr, "now at revision 2")

	expectContains(t, "diff", node.MustRun("diff"), "Revision 2, by admin", "(launch)", removed, added)
	expectContains(t, "diff backwards", node.MustRun("diff", "2", "1"), "\n+  ping: "+pingEntry("one"))
	expect(t, "an earlier revision", node.MustRun("config", "1"), document)
	expectContains(t, "rollback", node.MustRun("rollback"), "\n+  ping: "+pingEntry("one"), "Revision 3 is live")
	expect(t, "the file after it", node.OnDisk(), original)
	expectContains(t, "history", unaligned(node.MustRun("history")), "\n3 ", "admin rolled back to revision 1", "routes.ping (launch)", "file the first settings")
	status := node.Status()
	expectContains(t, "status", unaligned(node.MustRun("status")), "revision 3 from "+node.File, status.ID+" "+status.Version+" ready 3 none embedded")

	for field, args := range map[string][]string{
		"nodes": {"status"}, "document": {"config"}, "changes": {"history"}, "diff": {"diff"}, "losers": {"explain", "/"},
		"resets": {"rollback", "--dry-run"}, "etag": {"apply", file}, "reason": {"config", "9"},
	} {
		code, stdout, _ := node.Run(append(args, "--json")...)
		var fields map[string]any
		must(t, json.Unmarshal([]byte(stdout), &fields))
		expect(t, args[0]+" --json has "+field+", and fails", [2]bool{fields[field] != nil, code == 1}, [2]bool{true, field == "reason"})
	}
}

func TestCommandsSayWhatIsWrongAndExitWithOne(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	broken, _ := fileWriter(t, "broken.yaml", string(harness.Settings(pingRoute("one")+"limitz: {}\n")))
	expectError := func(says string, args ...string) {
		t.Helper()
		code, stdout, stderr := node.Run(args...)
		expect(t, strings.Join(args, " "), [2]any{code, stdout}, [2]any{1, ""})
		expectContains(t, "the error of "+strings.Join(args, " "), stderr, says)
	}
	expectError(broken+`:5:1: unknown key "limitz"`, "apply", broken)
	expectError("name one file to apply", "apply")
	expectError("no such file", "apply", broken+".missing")
	expectError("no earlier revision", "rollback")
	expectError("revision 9 is not in the history", "diff", "9")
	expectError("not the number of a revision", "rollback", "last")
	expectError("usage: tidegate why REQUEST_ID", "why")
	expectError("usage: tidegate status", "status", "extra")
	expectError("no valid token", "status", "--token", "wrong")
	expectError("is from --token", "status", "--token", "wrong")
	expectError("is it the admin listener", "status", "--admin", node.Address)
	for _, withoutPort := range []string{"localhost", "9901", "[::1]"} {
		expectError("address is not one like", "status", "--admin", withoutPort)
	}
	sound, _ := fileWriter(t, "sound.yaml", string(harness.Settings(pingRoute("two"))))
	breakSettings(t, node, node.OnDisk()+"limitz: {}\n")
	expectError("use --force to overwrite it", "apply", sound)
	node.Stop()
	expectError("no answer from a node at http://"+node.AdminAddress, "status")
}

func TestCommandsAskForATokenThatOnlyTheNodeCanRead(t *testing.T) {
	t.Parallel()
	for _, settings := range []string{
		adminWith("token: ${NODES_OWN}"), adminWith(`tokens: { ci: { role: admin, token: "${NODES_OWN}" } }`),
		adminWith("token: sha256:" + strings.Repeat("ab", 32)), adminWith("") + "data_dir: ${NODES_OWN}\n",
	} {
		_, _, stderr := runToExit(t, nil, "status", "-c", settingsFile(t, settings+pingRoute("one")))
		expectContains(t, settings, stderr, "variables that are not set here; set TIDEGATE_ADMIN_TOKEN")
	}
}

func TestTheVariableNamesTheFileForInitAndCheck(t *testing.T) {
	t.Parallel()
	file := filepath.Join(t.TempDir(), "edge.yaml")
	for _, verb := range []string{"init", "check"} {
		_, stdout, _ := runToExit(t, []string{"TIDEGATE_CONFIG=" + file}, verb)
		expectContains(t, verb, stdout, file)
	}
}

func TestTailFailsIfItsOutputDoesUnlessTheReaderHasLeft(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, pingRoute("one"))
	node.Get("/ping")
	reader, abandoned, err := os.Pipe()
	must(t, err)
	defer abandoned.Close()
	must(t, reader.Close())
	readOnly, err := os.Open(node.File)
	must(t, err)
	defer readOnly.Close()
	for output, code := range map[*os.File]int{abandoned: 0, readOnly: 1} {
		tail := harness.Command(t, nil, "tail", "-c", node.File)
		tail.Stdout = output
		_ = tail.Run() // its status is what counts
		expect(t, "the exit status on "+output.Name(), tail.ProcessState.ExitCode(), code)
	}
}

func TestTheSchemaIsPrintedWithoutANodeAndServedToViewers(t *testing.T) {
	t.Parallel()
	code, printed, stderr := runToExit(t, nil, "schema")
	expect(t, "schema", [2]any{code, stderr}, [2]any{0, ""})
	var schema struct {
		Dialect    string `json:"$schema"`
		Properties map[string]any
	}
	must(t, json.Unmarshal([]byte(printed), &schema))
	expectContains(t, "its dialect", schema.Dialect, "json-schema.org")
	for _, key := range []string{"listen", "admin", "limits", "upstreams", "routes"} {
		expect(t, "it has "+key, schema.Properties[key] != nil, true)
	}

	reply := harness.StartNode(t, namedTokens+pingRoute("one")).Call("GET", "/schema", "", withToken("on-call-s3cret"))
	expect(t, "its type", reply.Header.Get("Content-Type"), "application/schema+json")
	expect(t, "it is the printed one", reply.Body == printed, true)
}

func TestCompletionOffersCommandsAndTheNodesOwnNames(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, threeConsumers+pingRoute("one"))
	for words, offer := range map[string]string{
		"ro": "rollback\t", "tail --route ": "ping\n", "tail --reason ": "rate_limited\n", "explain / --as ": "acme\nqa\nsolo\n", "rollback ": "1\tthe first settings\n",
	} {
		_, stdout, _ := runToExit(t, []string{"TIDEGATE_CONFIG=" + node.File}, append([]string{"__complete"}, strings.Split(words, " ")...)...)
		expectContains(t, "the offers after "+words, stdout, offer)
	}
	_, script, _ := runToExit(t, nil, "completion", "bash")
	expectContains(t, "the script", script, "__start_tidegate")
}

func TestNobodysTextCanActOnTheTerminal(t *testing.T) {
	t.Parallel()
	key := edTokenKey(t, "ed")
	keys, _ := fileWriter(t, "keys.json", keySetOf(key))
	node := harness.StartNode(t, echoAsApp(t)+"jwt: { issuer: login, audience: api, algorithms: EdDSA, jwks_file: "+keys+" }\n"+
		"routes:\n  all: { match: { prefix: / }, upstream: app, auth: jwt }\n")
	token := key.bearer(`"ada"`, `"ada\u009b2J\u202e"`)
	reply := node.Get("/%1B[2J\u009b\u202e", token, "X-Request-Id: id\u009b2J")
	node.AwaitIdle()
	node.Write("PUT", "/config?note=%1B]0%3Btitle%07%0Aforged%C2%9B", node.OnDisk()+"# a comment\u202e\n")
	breakSettings(t, node, node.OnDisk()+`"key\e[2J": 1`+"\n")

	tail := harness.Spawn(t, harness.Command(t, nil, "tail", "-c", node.File))
	harness.Eventually(t, "tail shows the request", func() bool { return strings.HasSuffix(tail.Stdout.String(), "\n") })
	_, offers, _ := runToExit(t, []string{"TIDEGATE_CONFIG=" + node.File}, "__complete", "diff", "")
	shown := tail.Stdout.String() + offers
	for _, args := range [][]string{
		{"why", reply.RequestID()}, {"why", reply.RequestID(), "--json"}, {"explain", "/", "-H", token, "--as", "\x1b[2J"}, {"history"}, {"history", "--json"},
		{"diff"}, {"config", "--json"}, {"status"}, {"rollback", "--dry-run"}, {"apply", node.File}, {"check"}, {"diff", "\x1b[2J"},
	} {
		_, stdout, stderr := node.Run(args...)
		shown += stdout + stderr
	}
	expectContains(t, "the output", shown, `\x1b]0;title\a\nforged\u009b`, `a comment\u202e`, `/%1B%5B2J`, `key\x1b[2J`)
	for line := range strings.Lines(shown) {
		if strings.ContainsFunc(line, func(r rune) bool { return !unicode.IsGraphic(r) && r != '\n' && r != '\t' }) {
			t.Errorf("a line has a control character: %q", line)
		}
	}
}
