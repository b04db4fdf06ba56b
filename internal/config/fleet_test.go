package config

import (
	"bytes"
	"maps"
	"reflect"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

// revision checks that a file's revision is its shared settings, and that a node takes it back unchanged.
func revision(t *testing.T, file []byte) []byte {
	t.Helper()
	content, err := mustLoad(t, file).Revision()
	if err != nil {
		t.Fatalf("%v in\n%s", err, file)
	}
	want := meaning(t, public(t, file))
	maps.DeleteFunc(want, func(key string, _ any) bool { return isNodeKey(key) })
	if bytes.Contains(content, []byte(hidden)) || !reflect.DeepEqual(meaning(t, content), want) {
		t.Fatalf("the revision of\n%s\nis\n%s", file, content)
	}
	doc, _ := LoadFleet("tidegate.yaml", func(string) ([]byte, error) { return file, nil }, nil, Shared{Name: "fleet", Content: content})
	if again, err := doc.Revision(); err != nil || doc.Report.Err() != nil || !bytes.Equal(again, content) {
		t.Fatalf("%v, %v: the revision\n%s\nbecame\n%s", err, doc.Report.Err(), content, again)
	}
	return content
}

func TestAFleetsRevisionHasNoNodeSettingsOrSecrets(t *testing.T) {
	for _, r := range testkit.Random(40, 1000) {
		sections := []pairs{
			{"source", "nats"},
			{"nats", pairs{"url", "nats://" + hidden + "@n"}},
			{"admin", pairs{"token", hidden}},
			{"consumers", pairs{"a", pairs{"keys", hidden + "-key"}}},
			{"routes", pairs{"r", pairs{"reply", pairs{"body", testkit.OneOf(r, bodies...)}}}},
		}
		var settings pairs
		for _, i := range r.Perm(len(sections)) {
			settings = append(settings, sections[i]...)
		}
		revision(t, saved(r, newTypist(r, "note").document(settings)))
	}
}

const fleetNode = "source: nats\nnats: {url: 'nats://n'}\n"

func TestARevisionKeepsWhatItTookFromANodesAnchors(t *testing.T) {
	got := revision(t, []byte(fleetNode+"x-t: &t s3cr3t\nadmin: {token: *t}\ntrusted_proxies: &lan [10.0.0.0/8]\n"+
		"routes: {r: {allow: {networks: *lan}}} # token: s3cr3t-old\n"))
	if !bytes.Contains(got, []byte(`networks: ["10.0.0.0/8"]`)) {
		t.Errorf("got\n%s", got)
	}
}

func TestAFleetRefusesALiteralSecretThatItWouldHaveToStore(t *testing.T) {
	for _, shared := range []string{
		"routes: {r: {request_headers: {set: {Authorization: s3cr3t}}}}",
		"jwt: {jwks_url: 'https://a/?key=s3cr3t'}",
		"consumers: {a: {keys: 's3cr3t${REST}'}}",
		"x-h: &h {Authorization: s3cr3t}\nroutes: {r: {}}",
		"admin: {token: &t s3cr3t}\nroutes: {r: {reply: {body: *t}}}",
	} {
		file := []byte(fleetNode + shared)
		sent, _ := LoadFleet("tidegate.yaml", func(string) ([]byte, error) { return file, nil }, nil, Shared{Name: Sent, Content: file})
		for _, doc := range []*Document{loadText(t, file), sent} {
			err := doc.Report.Err()
			if err == nil {
				_, err = doc.Revision()
			}
			if err == nil || !strings.Contains(err.Error(), "never stores") || strings.Contains(err.Error(), hidden) {
				t.Errorf("%s: got %v", shared, err)
			}
		}
	}
}
