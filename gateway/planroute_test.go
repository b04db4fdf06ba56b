package gateway

import (
	"fmt"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/auth"
)

const (
	oneConsumer = "consumers: { acme: { keys: [hunter2], group: ml } }"
	fromFile    = "consumers_file: c.yaml"
)

// issuer returns a `jwt` section with each pair of texts replaced.
func issuer(pairs ...string) string {
	return strings.NewReplacer(pairs...).Replace("jwt: [{ issuer: login, audience: api, algorithms: [RS256], jwks_url: https://login.test/keys }]")
}

// answering returns settings whose one route has no upstream.
func answering(route string) string {
	if !strings.Contains(route, "match") {
		route += ", match: { prefix: / }"
	}
	return "routes: { all: { " + route + " } }"
}

func expectOneMessage(t *testing.T, text, cause string, others ...string) {
	t.Helper()
	_, err := load(text, env, others...)
	if err == nil || !strings.Contains(err.Error(), cause) || strings.Contains(err.Error(), "\n") || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("%q %q:\n got %v\nwant %s", text, others, err, cause)
	}
}

func TestAMistakeAboutWhoMayCallGetsOneMessage(t *testing.T) {
	for _, c := range [][3]string{
		{oneConsumer, "auth: apikey", `did you mean "api_key"?`},
		{oneConsumer, "auth: []", "would leave the route open"},
		{oneConsumer, "auth: ", "would leave the route open"},
		{oneConsumer, "auth: [], allow: { groups: ml }", "would leave the route open"},
		{oneConsumer, "auth: [], key_header: X-Token", "would leave the route open"},
		{oneConsumer, "auth: [none, api_key]", "cannot be combined"},
		{oneConsumer, "auht: api_key, allow: { groups: ml }", `did you mean "auth"?`},
		{"", "auth: api_key", "`tidegate key new NAME`"},
		{"", "auth: jwt", "needs the top-level `jwt`"},
		{"", "auth: mtls", "needs `tls.client_ca`"},
		{oneConsumer, "key_header: X-Token", "needs `auth: api_key`"},
		{oneConsumer, "auth: api_key, key_header: X Token", "is not a header name"},
		{oneConsumer, "auth: api_key, key_header: x-request-id", "cannot carry a key"},
		{oneConsumer, "auth: api_key, key_header: Host", "cannot carry a key"},
		{oneConsumer, "allow: { groups: ml }", "needs `auth` on the route"},
		{oneConsumer, "auth: api_key, allow: {}", "is empty; give consumers"},
		{oneConsumer, "auth: api_key, allow: ", "has no value"},
		{oneConsumer, "auth: api_key, allow: { consumers: [] }", "is empty; list who"},
		{oneConsumer, "auth: api_key, allow: { consumers: acmee }", `did you mean "acme"?`},
		{oneConsumer, "auth: api_key, allow: { groups: mll }", `no group is named "mll"`},
		{oneConsumer, "auth: api_key, allow: { group: ml }", `did you mean "groups"?`},
		{oneConsumer, "auth: api_key, allow: { claims: { scope: a } }", "needs `auth: jwt`"},
		{issuer(), "auth: jwt, allow: { claims: { scope: [] } }", "list the values"},
		{"", "allow: { networks: 10.0.0.0/33 }", "is not an address or a network"},
		{oneConsumer + "\npreview: [acmee]", "auth: api_key", `did you mean "acme"?`},
		{`consumers: { a: { keys: ["sha256:abc"] } }`, "", "64 hexadecimal digits"},
		{`consumers: { a: { keys: [sha25] } }`, "", "cut short"},
		{`consumers: { a: { keys: ["${EMPTY}"] } }`, "", "is empty"},
		{fmt.Sprintf(`consumers: { a: { keys: ["%s"] } }`, auth.HashKey("")), "", "hash of an empty key"},
		{fmt.Sprintf(`consumers: { a: { keys: [hunter2] }, b: { keys: ["%s"] } }`, auth.HashKey("hunter2")), "", `"a" has the same key`},
		{"consumers: { a: { certificates: x }, b: { certificates: x } }", "", "also has the certificate name"},
		{"consumers: { a: { key: hunter2 } }", "", `did you mean "keys"?`},
		{"auth_failures: { burst: 0 }", "", "a burst is from 1"},
		{"auth_failures: { rate: 5 }", "", "has no unit"},
		{issuer("issuer: login,", ""), "auth: jwt", `"issuer" is missing`},
		{issuer("audience: api,", ""), "auth: jwt", `"audience" is missing`},
		{issuer("audience: api", "audience: []"), "auth: jwt", "tokens for any service"},
		{issuer("algorithms: [RS256],", ""), "auth: jwt", `"algorithms" is missing`},
		{issuer("[RS256]", "[]"), "auth: jwt", "is empty"},
		{issuer("RS256", "none"), "auth: jwt", "is not a signing algorithm"},
		{issuer("RS256", "HS256"), "auth: jwt", "must come from `jwks_file`"},
		{issuer(", jwks_url: https://login.test/keys", ""), "auth: jwt", `"jwks_url" is missing`},
		{issuer("https://", ""), "auth: jwt", "is not a URL"},
		{issuer("jwks_url: https://login.test/keys", "jwks_file: no.json"), "auth: jwt", "cannot be read"},
		{issuer("}]", "}, { issuer: login, audience: a, algorithms: ES256, jwks_url: https://a.test }]"), "auth: jwt", "listed twice"},
	} {
		expectOneMessage(t, file(c[0], "", c[1]), c[2])
	}
}

func TestWhatWouldPassForSomethingElseGetsOneMessage(t *testing.T) {
	expectOneMessage(t, file(`consumers: { a: { keys: [$A_KEY] } }`, "", ""), "without its braces")
	expectOneMessage(t, file("jwt: { issuer: i, audience: a, algorithms: RS256, jwks_url: http://login.test/k }", "", ""), "allow_http")
	expectOneMessage(t, file("", "", "request_headers: { set: { X-Ip: $remote_addr } }"), "looks like a variable")
}

func TestAMistakeInAKeySetFileGetsOneMessage(t *testing.T) {
	secret := `{"keys": [{"kty": "oct", "k": "` + strings.Repeat("A", 43) + `"}]}`
	for content, cause := range map[string]string{
		"-----BEGIN PUBLIC KEY-----":                      "is not a JSON Web Key Set",
		`{"keys": []}`:                                    "has no signing key",
		strings.Replace(secret, "}", `,"use": "enc"}`, 1): "has no signing key",
		`{"keys": [{"kty": "oct", "k": "hunter2A"}]}`:     "under 32 bytes",
	} {
		expectOneMessage(t, file(issuer("jwks_url: https://login.test/keys", "jwks_file: k.json"), "", ""), cause, "k.json", content)
	}
	expectOneMessage(t, file(issuer("}", ", jwks_file: k.json }"), "", ""), "cannot be used with `jwks_url`", "k.json", secret)
}

func TestAMistakeInTheConsumersFileIsReportedAtItsOwnLine(t *testing.T) {
	text := file(oneConsumer+"\n"+fromFile, "", "auth: api_key, allow: { consumers: b }")
	for content, cause := range map[string]string{
		"":                                       "c.yaml:1:1: the file is empty",
		"consum":                                 "c.yaml:1:1: expected `key: value` entries",
		"# ours\nconsumers:\n":                   "c.yaml:2:1: consumers: has no entries",
		"consumers:\n  b: { keys: [\"sha256:9f":  "c.yaml:2:",
		"consumers:\n  b:\n    keys: sha256:9f":  "c.yaml:3:11: consumers.b.keys.0: the value is not a hash",
		"consumers:\n  b:\n    keys: sha":        "c.yaml:3:11: consumers.b.keys.0: the value is a hash that has been cut short",
		"consumers:\n  b: { teir: gold }":        `c.yaml:2:8: consumers.b: unknown key "teir"; did you mean "tier"?`,
		"consumers:\n  b: {}\n  acme: {}":        `c.yaml:3:3: consumers: "acme" is also defined in the main file`,
		"consumers:\n  b: { keys: [hunter2] }\n": `c.yaml:2:15: consumers.b.keys.0: consumer "acme" has the same key`,
		"b: { keys: [x] }":                       `c.yaml:1:1: unknown key "b"; the keys here are consumers`,
	} {
		expectOneMessage(t, text, cause, "c.yaml", content)
	}
	expectOneMessage(t, text, `t.yaml:2:17: consumers_file: "c.yaml" cannot be read`)
}

func TestANameThatIsGoneFromTheConsumersFileDoesNotHoldUpItsRevocation(t *testing.T) {
	text := file(fromFile+"\npreview: [gone]", "", "auth: api_key, allow: { consumers: gone, groups: emptied }")
	if _, err := load(text, env, "c.yaml", "consumers: {}"); err != nil {
		t.Error(err)
	}
}

func TestAMistakeInWhatARouteEditsGetsOneMessage(t *testing.T) {
	for route, cause := range map[string]string{
		`match: { regex: "/a(" }`:                  "missing closing )",
		`match: { regex: "/a(?!b)" }`:              "RE2 syntax",
		`match: { regex: 'a\.php' }`:               "can never match",
		`match: { regex: /a, prefix: /a }`:         "keep one of them",
		`match: { regex: /a }, strip_prefix: true`: "no prefix to strip",
		`cors: {}`:                                          `"origins" is missing`,
		`cors: true`:                                        "expected `key: value` entries",
		`cors: { origins: [] }`:                             "list the origins",
		`cors: { origins: app.test }`:                       "is not an origin",
		`cors: { origins: https://a.test/app }`:             "is not an origin",
		`cors: { origins: "*", credentials: true }`:         "any site could then act as a user",
		`cors: { origins: "*", methods: [] }`:               "remove the key to allow all",
		`cors: { origins: "*", headers: [] }`:               "remove the key to allow all",
		`cors: { origins: "*", headers: "X-A, X-B" }`:       "write several as a list",
		`cors: { origins: "*", max_age: 600 }`:              "has no unit",
		`request_headers: { X-A: b }`:                       "the keys here are remove, set",
		`request_headers: { set: { Host: a } }`:             "`rewrite.host`",
		`request_headers: { set: { X-A: "hunter2\nX" } }`:   "has a line break",
		`request_headers: { set: { X-A: a, x-a: b } }`:      "duplicate header",
		`reply_headers: { remove: [Content-Length] }`:       "belongs to the connection",
		`reply_headers: { remove: ["X-*"] }`:                "is not a header name",
		`strip_prefix: true, rewrite: { prefix: /b }`:       "use only one of",
		`rewrite: { prefix: /a, path: /b }`:                 "use only one of",
		`rewrite: { prefix: b }`:                            "does not start with /",
		`rewrite: { prefix: "/{id}" }`:                      "use `rewrite.path`",
		`match: { path: /a }, rewrite: { prefix: /b }`:      "no prefix to replace",
		`rewrite: { path: b }`:                              "is not a path",
		`rewrite: { path: "/b?c=d" }`:                       "the query passes unchanged",
		`rewrite: { path: "/b/$1" }`:                        "has a $ variable",
		`rewrite: { path: "/b/{id" }`:                       "without its partner",
		`rewrite: { path: "/b/{id}" }`:                      "it gives path, host, rest",
		`rewrite: { path: "/b/../c" }`:                      "has a .. segment",
		`match: { path: /a }, rewrite: { path: "/{rest}" }`: "does not give",
		`rewrite: { host: "http://a" }`:                     "is not a host",
		`compress: gzip`:                                    "is not true or false",
		`max_body: lots`:                                    "size",
		`redirect: /b`:                                      "cannot be used with `upstream`",
	} {
		expectOneMessage(t, file("", "", route), cause)
	}
	for route, cause := range map[string]string{
		`redirect: example.com`:             "neither a path nor a URL",
		`redirect: //example.com`:           "neither a path nor a URL",
		`redirect: { status: 301 }`:         `"to" is missing`,
		`redirect: { to: /b, status: 200 }`: "is not one of 301",
		`redirect: "https://$host/"`:        "has a $ variable",
		`redirect: "/{id}"`:                 "does not give",
		`redirect: /b, reply: {}`:           "keep one of them",
		`redirect: /b, compress: true`:      "has no effect on a route with `redirect`",
		`reply: { status: 99 }`:             "from 200 to 599",
		`reply: { status: 204, body: a }`:   "cannot have a body",
		`reply: { body: { a: 1, b: 2 } }`:   "expected a single value",
		`reply: {}, rewrite: { host: a }`:   "has no effect on a route with `reply`",

		`match: { path: "/{id}" }, redirect: "https://a.test{id}"`:  "lets the caller choose the host",
		`match: { path: "/{id}" }, redirect: "https://{host}.{id}"`: "lets the caller choose the host",
	} {
		expectOneMessage(t, answering(route), cause)
	}
}

func BenchmarkPrepareTenThousandConsumers(b *testing.B) {
	var consumers strings.Builder
	consumers.WriteString("consumers:\n")
	for i := range 10_000 {
		fmt.Fprintf(&consumers, "  c%d: { keys: [\"%s\"], group: g%d, tier: gold }\n", i, auth.HashKey(fmt.Sprint(i)), i%100)
	}
	for b.Loop() {
		if _, err := load(file(fromFile, "", "auth: api_key"), env, "c.yaml", consumers.String()); err != nil {
			b.Fatal(err)
		}
	}
}
