package e2e

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// fileWriter returns a new file's path, and a function that replaces the file as a whole.
func fileWriter(t *testing.T, name, content string) (string, func(content string)) {
	path := filepath.Join(t.TempDir(), name)
	write := func(content string) {
		must(t, os.WriteFile(path+".next", []byte(content), 0o600))
		must(t, os.Rename(path+".next", path))
	}
	write(content)
	return path, write
}

func TestANewKeyWorksWhenItsEntryIsPasted(t *testing.T) {
	t.Parallel()
	code, stdout, _ := runToExit(t, nil, "key", "new", "ops@example.com")
	expect(t, "exit status", code, 0)
	key, entry := regexp.MustCompile(`tg_\w+`).FindString(stdout), regexp.MustCompile(`(?s)consumers:\n.*`).FindString(stdout)
	expectLacks(t, "the entry", entry, key)

	var second struct{ Consumer, Key, Hash string }
	_, stdout, _ = runToExit(t, nil, "key", "new", "007", "--json")
	must(t, json.Unmarshal([]byte(stdout), &second))
	node := harness.StartNode(t, entry+"  "+second.Consumer+": { keys: "+second.Hash+" }\n"+echoAsApp(t)+
		"routes: { all: { match: { prefix: / }, upstream: app, auth: api_key } }\n")
	expect(t, "the first key's consumer", consumerSeen(t, node.Get("/", "X-Api-Key: "+key)), "ops@example.com")
	expect(t, "the second key's consumer", consumerSeen(t, node.Get("/", "X-Api-Key: "+second.Key)), "007")
	expect(t, "the hash as a key", node.Statuses(1, "/", "X-Api-Key: "+second.Hash), "401")

	code, _, stderr := runToExit(t, nil, "key", "new", "two words")
	expect(t, "exit status", code, 1)
	expectContains(t, "stderr", stderr, "is not a usable name")
}

func TestTheConsumersFileIsLiveAndABrokenOneChangesNothing(t *testing.T) {
	t.Parallel()
	path, write := fileWriter(t, "consumers.yaml", threeConsumers)
	settings := "consumers_file: " + path + "\n" + echoAsApp(t) +
		"routes: { all: { match: { prefix: / }, upstream: app, auth: api_key, allow: { consumers: [acme, solo, late] } } }\n"
	node := harness.StartNode(t, settings)
	for _, c := range [][2]string{
		{"", ":1:1: the file is empty"},
		{"consumers:\n", ":1:1: consumers: has no entries"},
		{threeConsumers[:len(threeConsumers)/2], ":3:"},
	} {
		write(c[0])
		harness.Eventually(t, "the error names "+c[1], func() bool { return strings.Contains(node.Status().Config.Error, path+c[1]) })
		expect(t, "the last consumer", node.Statuses(1, "/", asSolo), "200")
	}

	write("consumers: { solo: { keys: " + soloSecret + " }, late: { keys: late-key } }")
	node.AwaitRevision(2)
	expect(t, "revoked, kept and added", node.Statuses(1, "/", asAcme)+node.Statuses(1, "/", asSolo)+node.Statuses(1, "/", "X-Api-Key: late-key"), "401200200")

	node.Replace(harness.Settings(settings + "mistake: 1\n"))
	harness.Eventually(t, "the settings are refused", func() bool { return node.Status().Config.Error != "" })
	write("consumers: {}")
	node.AwaitRevision(3)
	expect(t, "revoked while the settings are broken", node.Statuses(1, "/", asSolo), "401")
}
