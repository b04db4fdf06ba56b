package gateway

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"unicode/utf16"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/config"
)

func env(name string) (string, bool) {
	value, ok := map[string]string{"TOKEN": "a: #b ${HOST}", "HOST": "127.0.0.1", "EMPTY": "", "SECRET": "hunter2", "LINE": "abc\n"}[name]
	return value, ok
}

// document decodes the text as t.yaml, beside the other files given as name and content.
func document(text string, env config.Env, others ...string) *config.Document {
	files := fstest.MapFS{"t.yaml": {Data: []byte(text)}}
	for pair := range slices.Chunk(others, 2) {
		files[pair[0]] = &fstest.MapFile{Data: []byte(pair[1])}
	}
	doc, _ := config.Load("t.yaml", files.ReadFile, env)
	return doc
}

func load(text string, env config.Env, others ...string) (config.Settings, error) {
	doc := document(text, env, others...)
	_, err := Prepare(doc)
	return doc.Settings, err
}

const clean = `limits:
  each: { key: [ip], rate: 5/m, burst: 10 }
upstreams:
  app:
    endpoints: [http://127.0.0.1:3000]
routes:
  one:
    match: { prefix: /one, methods: [GET] }
    upstream: app
    limits: [each]
    strip_prefix: true
  two:
    match: { prefix: /two }
    upstream: app
    limits: [each]
`

func TestAFileAsPeopleSaveItMeansTheSameAsACleanOne(t *testing.T) {
	want, err := load(clean, env)
	if err != nil {
		t.Fatal(err)
	}
	wide := []byte{0xff, 0xfe}
	for _, unit := range utf16.Encode([]rune(clean)) {
		wide = append(wide, byte(unit), byte(unit>>8))
	}
	respelled := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, text := range map[string]string{
		"a BOM and CRLF":     "\ufeff" + respelled("\n", "\r\n"),
		"UTF-16":             string(wide),
		"document markers":   "---\n" + clean + "...\n",
		"a final ---":        clean + "---\n# nothing more\n",
		"no final newline":   strings.TrimSpace(clean),
		"comments":           "# 网关 — шлюз 🌊\n" + respelled("true\n", "true # بوابة\n"),
		"an empty section":   clean + "redis:\n  # url: redis://127.0.0.1\n",
		"no scheme":          respelled("http://", ""),
		"a final slash":      respelled(":3000", ":3000/"),
		"a variable":         respelled("[http://127.0.0.1:3000]", `["${HOST}:3000"]`),
		"a rate in words":    respelled("5/m", "5 / minute"),
		"single values":      respelled("[ip]", "ip", "[each]", "each", "[GET]", "get"),
		"quoted everything":  respelled("10", `"10"`, "true", `'yes'`),
		"anchors and merges": "x-base: &base { upstream: app, limits: [each], match: { prefix: /other } }\n" + respelled("    upstream: app\n    limits: [each]\n", "    <<: *base\n"),
		"JSON": `{
	"x-note": "\ud83c\udf0a \\ud83c",
	"limits": {"each": {"key": ["ip"], "rate": "5\/m", "burst": 10}},
	"upstreams": {"app": {"endpoints": ["http://127.0.0.1:3000"]}},
	"routes": {
		"one": {"match": {"prefix": "/one", "methods": ["GET"]}, "upstream": "app", "limits": ["each"], "strip_prefix": true},
		"two":{"match":{"prefix":"/two"},"upstream":"app","limits":["each"]}
	}
}`,
	} {
		if got, err := load(text, env); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v", name, got, err)
		}
	}
}

func TestEveryMistakeIsReportedOnceWithItsPlaceAndWhatWasMeant(t *testing.T) {
	text := `lisen: :80
admin: { token: "${UNSET}" }
limits:
  per-ip: { key: hedaer:X-User, rate: 50, scope: globl }
upstreams:
  orders:
    endpoints: [http://127.0.0.1:3000]
    endpoints: [http://127.0.0.1:3001]
    shed: adaptiv
routes:
  a:
    match: { prefix: /a, methods: [GTE] }
    upstream: ordres
    limits: [perip]
    timeout: 30
  b:
    match: { prefix: /b }
    upstraem: orders
---
more: 1
`
	want := `t.yaml:1:1: unknown key "lisen"; did you mean "listen"?
t.yaml:2:17: admin.token: the environment variable ${UNSET} is not set
t.yaml:4:18: limits.per-ip.key.0: "hedaer:X-User" is not a selector; use ip, consumer, group, route, method, path, model, grpc_service, grpc_method, stream, header:NAME, cookie:NAME, query:NAME, claim:NAME or param:NAME; did you mean "header:X-User"?
t.yaml:4:39: limits.per-ip.rate: "50" has no unit; add /s, /m, /h or /d
t.yaml:4:50: limits.per-ip.scope: "globl" is not one of local, global; did you mean "global"?
t.yaml:8:5: upstreams.orders: duplicate key "endpoints"; it is already on line 7
t.yaml:9:11: upstreams.orders.shed: "adaptiv" is not a way to shed; write ` + "`adaptive`" + `, or remove the key; did you mean "adaptive"?
t.yaml:12:36: routes.a.match.methods.0: "GTE" is not an HTTP method; did you mean "GET"?
t.yaml:13:15: routes.a.upstream: no upstream is named "ordres"; did you mean "orders"?
t.yaml:14:14: routes.a.limits.0: no limit is named "perip"; did you mean "per-ip"?
t.yaml:15:14: routes.a.timeout: "30" has no unit; add ms, s, m or h
t.yaml:18:5: routes.b: unknown key "upstraem"; did you mean "upstream"?
t.yaml:19:1: "---" starts a second document; the settings must be one document`
	for _, saved := range []string{text, "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n")} {
		if _, err := load(saved, env); err == nil || err.Error() != want {
			t.Errorf("got\n%v\nwant\n%s", err, want)
		}
	}
}

// file returns settings with one upstream and one route, each with the given entries, after a line of others.
func file(top, upstream, route string) string {
	if !strings.Contains(upstream, "endpoints") {
		upstream += ", endpoints: [127.0.0.1:3000]"
	}
	if !strings.Contains(route, "match") {
		route += ", match: { prefix: / }"
	}
	return fmt.Sprintf("%s\nupstreams:\n  app: { %s }\nroutes:\n  all: { upstream: app, %s }\n",
		top, strings.TrimPrefix(upstream, ", "), strings.TrimPrefix(route, ", "))
}

const twoReleases = "releases: { stable: { endpoints: [a:1] }, v2: { endpoints: [b:1] } }"

func TestOneMistakeGetsOneMessageThatNamesItsCause(t *testing.T) {
	for _, c := range []struct{ text, cause string }{
		{"", "the file is empty"},
		{"# only a comment\n", "the file is empty"},
		{"just some words", "expected `key: value` entries"},
		{"upstreams: { app: { endpoints: [a:1] } }\nroutes: {}", "there are no routes"},
		{"routes:\n\tall: {}", "2:1: not valid YAML: found character that cannot start any token while scanning for the next token; indent with spaces"},
		{"a: 1\n# caf\xe9\n", "2:6: incomplete UTF-8 octet sequence; save the file as UTF-8"},
		{file("listen:\u00a0:80", "", ""), "line 1 has a no-break space"},
		{"```yaml\n" + clean + "```", "Markdown fence"},
		{file("admin: { token: ${TOKEN} }", "", ""), `put "${NAME}" in quotes`},
		{file("", "", "match: { host: *.example.com }"), "put a host that starts with * in quotes"},
		{file("", "", "match: { path: /u/{id} }"), "put a path with {params} in quotes"},
		{file("", "", "match: { prefix: /api/* }"), "`prefix` already matches"},
		{file("", "", "match: { prefix: api }"), "does not start with /"},
		{file("", "", `match: { prefix: "/{id}" }`), "only `path`"},
		{file("", "", "match: { prefix: /a, path: /b }"), "keep one of them"},
		{file("", "", "match: { methods: [] }"), "nothing would match"},
		{file("", "", "match: {}"), "has no condition"},
		{file("", "", "match: { path: /a }, strip_prefix: true"), "no prefix to strip"},
		{file("", "", "timeout: 0s"), "out of range"},
		{file("", "", "timeout: "), "has no value"},
		{file("", "", "timeout: !long 5s"), "YAML tag"},
		{file("limits: { l: { rate: 1/s } }", "", "limits: [l, l]"), "listed twice"},
		{file("limits: { l: { rate: 1/s, burst: 0 } }", "", ""), "a burst is from 1"},
		{file("limits: { l: { burst: 5 } }", "", ""), `"rate" is missing`},
		{file("limits: { l: { rate: 1/s, key: [header: X-User] } }", "", ""), `did you mean "header:X-User"?`},
		{file("limits: { l: { rate: 1/s, key: param:di } }", "", `limits: [l], match: { path: "/{id}" }`), `did you mean "id"?`},
		{file("limts: { l: { rate: 1/s } }", "", "limits: [l]"), `did you mean "limits"?`},
		{file(`limits: { "a b\e[2J": { rate: 1/s } }`, "", ""), `"a b\x1b[2J" is not a usable name`},
		{file("", "endpoints: []", ""), "add an endpoint"},
		{file("", "endpoints: [api.test:443]", ""), "ambiguous on port 443"},
		{file("", "endpoints: [3000]", ""), "not an endpoint"},
		{file("", "endpoints: [http://a/v1]", ""), "has a path"},
		{file("", "breaker: { failure_ratio: 0.5 }", ""), "has no unit"},
		{file("", "canary: { baseline: stable }", ""), "needs `releases`"},
		{file("", twoReleases, ""), `"canary" is missing`},
		{rolling("steps: [5%]"), `"candidate" is missing`},
		{rolling("candidate: stable"), "is the baseline"},
		{rolling("candidate: v2, steps: [5, 100%]"), "has no unit"},
		{rolling("candidate: v2, steps: [25%, 25%, 50%]"), "not above the step before"},
		{rolling("candidate: v2, steps: [0%, 100%]"), "start: manual"},
		{rolling("candidate: v2, steps: [100%]"), "no baseline to compare with"},
		{rolling("candidate: v2, steps: []"), "needs from 1 to"},
		{rolling("candidate: v2, margins: { errors: 0% }"), "no evidence can exclude all harm"},
		{rolling("candidate: v2, id: 'a:b'"), "not a usable name"},
		{split("weights: { stable: 1 }, rollout: { candidate: v2 }"), "keep one of the two"},
		{split("rules: [{ release: v2 }]"), `"when" is missing`},
		{split("rules: [{ when: 'true', release: v3 }]"), "no release is named"},
		{split("experiments: { e: { groups: { a: 1, b: 1 } } }"), `"control" is missing`},
		{split("experiments: { e: { groups: { control: 1 } } }"), "needs from 2 to"},
		{split("experiments: { e: { groups: { control: 1, grün: 1 } } }"), "cannot go in a header"},
		{split("goals: [order, order]"), "listed twice"},
		{split("goals: [{ name: order, status: 201 }]"), `"when" is missing`},
		{split(`goals: [{ name: order, when: "true", status: [] }]`), "no reply would count"},
		{split("goals: [order], sticky: none"), "leaves no user"},
		{file("", twoReleases+", canary: { baseline: stabel }", ""), `did you mean "stable"?`},
		{file("", twoReleases+", canary: { baseline: stable, weights: { stable: 0, v2: 0 } }", ""), "every weight is 0"},
		{file("", twoReleases+", canary: { baseline: stable, weights: { v2: 5 } }", ""), "weights are relative"},
		{file("", twoReleases+", canary: { baseline: stable, weights: { stable: 95%, v2: 10% } }", ""), "add up to 105"},
		{file("listen: 8080", "", ""), "has no host"},
		{file("listen: :9901", "", ""), "different ports"},
		{file("access_log: on", "", ""), "does not say where"},
		{file(`redis: { url: "${EMPTY}" }`, "", ""), "is empty"},
		{file(`admin: { token: "${TOKEN:-x}" }`, "", ""), "no default or modifier"},
		{file(`admin: { token: "${TOKEN" }`, "", ""), "closing brace"},
		{file("limits: { l: { rate: 1/s, key: } }", "", ""), "one counter that all callers share"},
		{file("limits: { l: { rate: 1/s, key: 'query:a, ip' } }", "", ""), "write several as a list"},
		{file("", "", `match: { host: "a.test:80, b.test" }`), "write several as a list"},
		{file("", "endpoints: [localhost:8080]", ""), "where the gateway itself listens"},
		{file("x-a: &a [*a]", "", ""), "expands the file beyond"},
	} {
		_, err := load(c.text, env)
		if err == nil || !strings.Contains(err.Error(), c.cause) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q:\n got %v\nwant %s", c.text, err, c.cause)
		}
	}
}

func split(keys string) string {
	return file("", twoReleases+", canary: { baseline: stable, "+keys+" }", "")
}

func rolling(keys string) string { return split("rollout: { " + keys + " }") }

func TestVariablesAreExpandedOnceAndAfterParsing(t *testing.T) {
	for typed, want := range map[string]auth.Token{
		"${TOKEN}": "a: #b ${HOST}", "pa$word": "pa$word", "$HOST": "$HOST", "$${HOST}": "${HOST}", "x${HOST}y${HOST}": "x127.0.0.1y127.0.0.1",
		"${LINE}": "abc", "007": "007",
	} {
		if got, err := load(file("admin:\n  token: "+typed, "", ""), env); err != nil || got.Admin.Token != want {
			t.Errorf("%s: got %q, %v", typed, got.Admin.Token, err)
		}
	}
}

func TestNoMessageShowsASecret(t *testing.T) {
	_, err := load(file("redis: { url: \"redis://:hunter2@host:x\" }\nnats: { url: \"http://a:hunter2@host\" }\n"+
		"fleet: a ${SECRET}\nadmin: { token: [hunter2] }", "endpoints: [http://me:hunter2@host]", `timeout: "${SECRET}"`), env)
	if err == nil || strings.Count(err.Error(), "\n") != 5 || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v", err)
	}
	for _, line := range []string{
		"admin: { token: !hunter2 }", "admin: { token: *hunter2 }", "admin: { token:hunter2 }", `tracing: { endpoint: "http://a/?k=hunter2" }`,
		`consumers: { a: { keys: ["hunter2 x"] } }`, "consumers: { a: { keys: [hunter2] }, b: { keys: [hunter2] } }",
	} {
		if _, err := load(file(line, "", ""), env); err == nil || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v", line, err)
		}
	}
}

func TestWithoutTheEnvironmentOnlyItsValuesGoUnchecked(t *testing.T) {
	text := file(`redis: { url: "${A}" }`+"\n"+`limits: { l: { rate: "${B}", burst: "${C}" } }`,
		twoReleases+`, canary: { baseline: "${D}", weights: { stable: "${E}", v2: 0 } }`, `limits: ["${F}"], match: { host: "${G}" }`)
	if _, err := load(text, nil); err != nil {
		t.Error(err)
	}
	if _, err := load(strings.Replace(text, "upstream: app", "upstream: ap", 1), nil); err == nil {
		t.Error("a wrong reference passed")
	}
}

func TestAHugeFileOrOneThatAliasesBlowUpIsRefused(t *testing.T) {
	bomb := "x-0: &a0 [lol, lol]\n"
	for i := 1; i < 100; i++ {
		bomb += fmt.Sprintf("x-%d: &a%[1]d [*a%d, *a%[2]d, *a%[2]d]\n", i, i-1)
	}
	for _, text := range []string{
		bomb + clean, clean + "#" + strings.Repeat("x", 16<<20),
		"x-a: &a [" + strings.Repeat("a,", 2000) + "]\nx-b: [" + strings.Repeat("*a,", 2000) + "]\n" + clean,
	} {
		if _, err := load(text, env); err == nil || !strings.Contains(err.Error(), "limit of 16 MiB") {
			t.Errorf("got %.200v", err)
		}
	}
}

func FuzzPrepare(f *testing.F) {
	f.Add(clean)
	f.Add(file("preview: [anyone]\nx-a: &a { shed: adaptive }", twoReleases+", <<: *a, canary: { baseline: stable, sticky: none }", `match: { path: "/{a}" }`))
	f.Fuzz(func(t *testing.T, text string) {
		if _, err := load(text, env); err != nil && !strings.HasPrefix(err.Error(), "t.yaml:") {
			t.Errorf("an error without a place: %v", err)
		}
	})
}

// BenchmarkPrepare shows that the time for each route stays level as the file grows.
func BenchmarkPrepare(b *testing.B) {
	for _, size := range []int{1000, 10_000, 100_000} {
		var text strings.Builder
		text.WriteString(clean)
		for i := range size {
			fmt.Fprintf(&text, "  r%d:\n    match: { prefix: /r%[1]d }\n    upstream: app\n    limits: [each]\n", i)
		}
		b.Run(fmt.Sprint(size), func(b *testing.B) {
			for b.Loop() {
				if _, err := load(text.String(), env); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*size), "µs/route")
		})
	}
}
