package config

import (
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

// rollBack takes two files through a rollback as a node does, and checks what must stay as it is now.
func rollBack(t *testing.T, then, now []byte) (after *Document, kept []string) {
	t.Helper()
	content, kept, err := RollBack(public(t, then), public(t, now), nil)
	if err != nil {
		t.Fatalf("%v, from\n%s\nto\n%s", err, now, then)
	}
	after, earlier, current := mustLoad(t, Unmask(content, now)), mustLoad(t, then), mustLoad(t, now)
	for name, want := range earlier.Consumers.Consumers {
		got := after.Consumers.Consumers[name]
		if !slices.Equal(got.Keys, current.Consumers.Consumers[name].Keys) || got.Tier != want.Tier {
			t.Fatalf("%s has other keys than now, or another tier than then, in\n%s", name, content)
		}
	}
	after.CheckReloadable(&current.Settings)
	if err := after.Report.Err(); err != nil || !reflect.DeepEqual(after.Admin, current.Admin) || len(after.Consumers.Consumers) != len(earlier.Consumers.Consumers) {
		t.Fatalf("%v: admin or the consumers are wrong in\n%s", err, content)
	}
	return after, kept
}

func TestARollbackKeepsTheCurrentKeysInAnyFile(t *testing.T) {
	for _, r := range testkit.Random(40, 1000) {
		file := func(body string) []byte {
			consumers := pairs{}
			for _, name := range []string{"a", "b", "c"}[r.IntN(2):] {
				keys := testkit.OneOf[any](r, nil, list{}, hidden+name+body, list{hidden + name, hidden + name + body})
				consumers = append(consumers, name, testkit.OneOf[any](r, nil, pairs{"tier", body}, pairs{"keys", keys}, pairs{"keys", keys, "tier", body}))
			}
			settings := pairs{"routes", pairs{"r", pairs{"reply", pairs{"body", body}}}, "consumers", consumers}
			settings = append(settings, testkit.OneOf(r, nil, pairs{"redis", pairs{"url", "redis://:" + hidden + body + "@cache"}})...)
			settings = append(settings, testkit.OneOf(r, nil, pairs{"admin", pairs{"token", hidden + body}}, pairs{"admin", pairs{"hosts", body}})...)
			return saved(r, newTypist(r, "note").document(settings))
		}
		if after, _ := rollBack(t, file("then"), file("now")); after.Routes["r"].Reply.Body != "then" {
			t.Fatalf("the route was not rolled back in\n%s", after.Public())
		}
	}
}

func TestAliasesDoNotBringBackARevokedKeyOrToken(t *testing.T) {
	const now = "x-t: &t ${NEW}\nadmin: {token: *t, hosts: now}\nconsumers: {a: {keys: s3cr3t-new}, b: {}}\n"
	for name, then := range map[string]string{
		"list":             "x-k: &k [s3cr3t]\nconsumers: {a: {keys: *k}}\n",
		"consumer":         "x-c: &c {keys: s3cr3t, tier: gold}\nconsumers: {a: *c, gone: *c}\n",
		"merged keys":      "x-c: &c {keys: s3cr3t, tier: gold}\nconsumers:\n  gone:\n    <<: *c\n",
		"merged consumer":  "x-c: &c {a: {keys: s3cr3t}}\nconsumers: {<<: *c}\n",
		"section":          "x-c: &c {a: {keys: s3cr3t}}\nconsumers: *c\n",
		"merged section":   "x-c: &c {consumers: {a: {keys: s3cr3t}}}\n<<: *c\n",
		"from a neighbour": "consumers:\n  a: &a {tier: &g gold}\n  b: {<<: *a}\nroutes: {r: {allow: {groups: *g}}}\n",
		"same anchor":      "x-t: &t ${OLD}\nadmin: {token: *t}\n",
		"anchor in admin":  "admin: {hosts: &h then}\nroutes: {r: {match: {host: *h}}}\n",
	} {
		t.Run(name, func(t *testing.T) {
			after, _ := rollBack(t, []byte(then), []byte(now))
			if token := meaning(t, after.Public())["admin"].(map[string]any)["token"]; token != "${NEW}" {
				t.Errorf("the token is %v", token)
			}
		})
	}
}

func TestARollbackSaysWhatItKeptAndUsesCurrentSecrets(t *testing.T) {
	const route = "routes: {r: {request_headers: {set: {X-Token: s3cr3t-"
	after, kept := rollBack(t,
		[]byte("fleet: a\nconsumers: {a: {keys: s3cr3t-1}, b: {keys: s3cr3t-2}}\n"+route+"old}}}}"),
		[]byte("fleet: b\nconsumers: {b: {keys: s3cr3t-2}}\n"+route+"new}}}}"))
	if got := after.Routes["r"].RequestHeaders.Set["X-Token"]; got != "s3cr3t-new" || !slices.Equal(kept, []string{"consumers.a.keys", "fleet"}) {
		t.Errorf("got %q, and kept %v", got, kept)
	}
}

func TestARollbackGivesNoIssuerTheKeysOfAnother(t *testing.T) {
	const a, b = "- {issuer: a, jwks_url: 'https://a/?key=s3cr3t'}\n", "- {issuer: b, jwks_url: 'https://b/?key=s3cr3t'}\n"
	if after, _ := rollBack(t, []byte("jwt:\n"+a+b), []byte("jwt:\n"+b+a)); !strings.HasPrefix(string(after.JWT[0].JWKSURL), "https://a/") {
		t.Errorf("got %v", after.JWT)
	}
	if content, _, err := RollBack(public(t, []byte("jwt:\n"+a)), public(t, []byte("jwt:\n"+b)), nil); err == nil {
		t.Errorf("got\n%s", content)
	}
}
