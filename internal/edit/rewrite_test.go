package edit

import (
	"net/http"
	"testing"

	"github.com/tidegate/tidegate/internal/upstream"
)

const (
	stripAPI = "match: { prefix: /api }, strip_prefix: true"
	apiToV2  = "match: { prefix: /api }, rewrite: { prefix: /v2 }"
)

func TestARewriteKeepsTheCallersBytesAndStaysUnderItsPrefix(t *testing.T) {
	const (
		byParam = `match: { path: "/u/{id}" }, rewrite: { path: "/users/{id}/card" }`
		byGroup = `match: { regex: "/img(?P<name>.*)" }, rewrite: { path: "/static/{name}" }`
		refused = "refused"
	)
	for _, c := range [][3]string{
		{"match: { prefix: /api }", "/api//a/../%7e", "/api//a/../%7e"},
		{stripAPI, "/api/a%2fb;x", "/a%2fb;x"}, {stripAPI, "/api/", "/"},
		{apiToV2, "/api", "/v2"}, {apiToV2, "/api/", "/v2/"}, {apiToV2, "/api/a..b/%2F", "/v2/a..b/%2F"},
		{apiToV2, "/api/..%2fadmin", refused}, {apiToV2, "/api/..;/admin", refused}, {apiToV2, `/api/%252e%252e\admin`, refused},
		{"match: { prefix: /api }, rewrite: { prefix: /v2/ }", "/api", "/v2/"},
		{"match: { prefix: / }, rewrite: { prefix: /v2 }", "/a", "/v2/a"}, {"match: { prefix: / }, rewrite: { prefix: /v2 }", "/../a", refused},
		{`match: { prefix: /api }, rewrite: { path: "/v2{rest}" }`, "/api/a%2fb", "/v2/a%2fb"},
		{`match: { prefix: /api }, rewrite: { path: "/v2/{rest}" }`, "/api/a", "/v2/a"},
		{`match: { prefix: /api }, rewrite: { path: "/{host}/{path}" }`, "/api/a", "/api.test/api/a"},
		{byParam, "/u/7", "/users/7/card"}, {byParam, "/u/a%2fb%3F%25%20", "/users/a%2Fb%3F%25%20/card"}, {byParam, "/u/..%2F..", refused},
		{byGroup, "/img/a/b", "/static/a/b"}, {byGroup, "/img../secret", refused},
	} {
		r := routeOf(t, c[0])
		got, contained := r.Rewrite.Target(r.subject(c[1]))
		if !contained {
			got = refused
		}
		if got != c[2] {
			t.Errorf("%s with %s: got %s, want %s", c[1], c[0], got, c[2])
		}
	}
}

func TestOnlyALocationThatLeadsBackIsCorrectedAndOnlyOnce(t *testing.T) {
	const (
		rootToV2 = "match: { prefix: / }, rewrite: { prefix: /v2 }"
		deeper   = "match: { prefix: /api }, rewrite: { prefix: /api/v2 }"
		named    = "match: { prefix: /api }, rewrite: { host: app.internal }"
	)
	target := upstream.Target{Endpoint: upstream.Endpoint{Protocol: upstream.HTTP, Address: "app:3000"}, Dial: "10.0.0.1:3000"}
	for _, c := range [][3]string{
		{stripAPI, "/login?next=/a#b", "/api/login?next=/a#b"}, {stripAPI, "/", "/api/"}, {stripAPI, "/apiary", "/api/apiary"},
		{stripAPI, "/api/login", ""}, {stripAPI, "login", ""}, {stripAPI, "../a", ""}, {stripAPI, "?page=2", ""},
		{stripAPI, "http://api.test/a%2Fb", "https://api.test/api/a%2Fb"}, {stripAPI, "//API.test/a", "https://api.test/api/a"},
		{stripAPI, "https://api.test:443/a", "https://api.test/api/a"}, {stripAPI, "http://api.test:3000/a", "https://api.test/api/a"},
		{stripAPI, "http://app:3000", "https://api.test/api"}, {stripAPI, "http://10.0.0.1:3000?a", "https://api.test/api?a"},
		{stripAPI, "https://login.test/a", ""}, {stripAPI, "//login.test/a", ""}, {stripAPI, "https://api.test:8443/a", ""},
		{stripAPI, "https://api.test@login.test/a", ""}, {stripAPI, "myapp://api.test/a", ""},
		{apiToV2, "/v2/a", "/api/a"}, {apiToV2, "/v2?a", "/api?a"}, {apiToV2, "/v20/a", ""}, {apiToV2, "/other", ""},
		{deeper, "/api/v2/a", "/api/a"}, {deeper, "/api/a", ""},
		{rootToV2, "/v2", "/"}, {rootToV2, "/v2//evil.test", "/evil.test"}, {rootToV2, `/v2/\evil.test`, "/evil.test"},
		{named, "http://app.internal/api/a", "https://api.test/api/a"}, {named, "http://app.internal:3000/a", "https://api.test/a"}, {named, "/a", ""},
		{"match: { prefix: /api }", "http://app:3000/a", ""},
	} {
		r, header, want := routeOf(t, c[0]), http.Header{"Location": {c[1]}}, c[2]
		if want == "" {
			want = c[1]
		}
		if r.Rewrite.CorrectLocation(header, r.Match.Pattern(), Origin{"https", "api.test"}, target); header.Get("Location") != want {
			t.Errorf("%s with %s: got %s, want %s", c[1], c[0], header.Get("Location"), want)
		}
	}
}

func TestTheHiddenPrefixIsAnnouncedAfterAProxys(t *testing.T) {
	for _, c := range [][3]string{
		{stripAPI, "", "X-Forwarded-Prefix: /api"}, {apiToV2, "X-Forwarded-Prefix: /edge/", "X-Forwarded-Prefix: /edge/api"},
		{"match: { prefix: /api }", "", ""}, {"match: { prefix: / }, rewrite: { prefix: /v2 }", "", ""},
	} {
		r, header := routeOf(t, c[0]), headerOf(c[1])
		if r.Rewrite.Announce(r.Match.Pattern(), header); linesOf(header) != c[2] {
			t.Errorf("%q: got %v", c, header)
		}
	}
}

func TestAnEditedHeaderLosesEverySpellingOfItsOldValue(t *testing.T) {
	header := headerOf("X-Role: a|X-Role: b|x_role: c|X.Role: d|X-Debug: 1|X_Debug: 1|X-Roles: kept")
	routeOf(t, "headers: { set: { x-role: guest }, remove: [x-debug] }").Headers.Apply(header)
	if got := linesOf(header); got != "X-Role: guest|X-Roles: kept" {
		t.Errorf("got %s", got)
	}
}
