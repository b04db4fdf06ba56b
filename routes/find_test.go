package routes

import (
	"maps"
	"strings"
	"testing"
)

func mustBuild(t testing.TB, lines ...string) *Table {
	t.Helper()
	table, err := build(lines...)
	if err != nil {
		t.Fatal(err)
	}
	return table
}

func TestMissingAGuardByMethodOrHeaderNeverFallsThrough(t *testing.T) {
	table := mustBuild(t,
		`root: { prefix: / }`,
		`guard-prefix: { prefix: /orders, methods: [GET, POST] }`,
		`beside: { prefix: /orders, methods: [PATCH] }`,
		`below: { prefix: /orders/public }`,
		`guard-exact: { path: "/users/{id}", methods: [DELETE] }`,
		`guard-regex: { regex: '/items/\d+', methods: [PUT] }`,
		`guard-header: { prefix: /tenant, headers: { X-Tenant: a } }`,
		`guard-both: { prefix: /both, methods: [POST], headers: { X-Tenant: a } }`,
		`guard-host: { host: api.test, prefix: /admin, methods: [POST] }`,
		`guard-wild: { host: "*.test", prefix: /wild, methods: [POST] }`,
		`unguarded: { prefix: /open, methods: [POST] }`,
	)
	for text, want := range map[string]string{
		"HEAD h /orders/1": "guard-prefix", "PATCH h /orders/1": "beside", "PUT h /orders/public": "below",
		"PUT h /orders/1": "missed GET HEAD PATCH POST", "GET h /users/7": "missed DELETE", "GET h /users/7/x": "root",
		"GET h /items/7": "missed PUT", "GET h /items/x": "root",
		"GET h /tenant": "missed", "GET h /tenant X-Tenant=b": "missed", "GET h /tenant X-Tenant=a": "guard-header",
		"POST h /both": "missed", "GET h /both X-Tenant=a": "missed POST",
		"GET api.test /admin/x": "missed POST", "GET other.test /admin/x": "root", "GET api.test /wild": "missed POST",
		"GET h /open": "root",
	} {
		result := table.Find(request(text))
		got := result.Route.Name
		if result.Missed {
			got = strings.Join(append([]string{"missed"}, result.Methods...), " ")
		}
		if got != want {
			t.Errorf("%s: got %q, want %q", text, got, want)
		}
	}
}

func TestARegexGoesBeforeAnyPrefixAndMatchesTheWholeNormalisedPath(t *testing.T) {
	table := mustBuild(t,
		`root: { prefix: / }`,
		`api: { prefix: /api }`,
		`deep: { prefix: /api/v1/files }`,
		`exact: { path: /api/v1/status }`,
		`version: { regex: '^/api/v\d+/.*$' }`,
		`longer: { regex: '/api/v\d+/users/[0-9]+' }`,
		`either: { regex: '/left/a|/right/b' }`,
		`php: { regex: '.*\.php' }`,
		`name: { regex: '/n/[^/]+' }`,
	)
	for path, want := range map[string]string{
		"/api/v2/x": "version", "/api/vx/x": "api", "/api/v1/files/a": "version", "/api/v1/status": "exact",
		"/api/v2/users/7": "longer", "/api/v2/users/7x": "version", "/x/api/v2/x": "root", "/api//v%32/./x": "version",
		"/api/v2/a%0Ab": "version", "/left/a": "either", "/right/b": "either", "/left/ab": "root",
		"/a/b.php": "php", "/api/b.php": "php", "/n/a%2Fb": "name", "/n/a/b": "root",
	} {
		if got := found(table, request("GET h "+path)); got != want {
			t.Errorf("%s: got %s, want %s", path, got, want)
		}
	}
}

func TestNamedGroupsAreBoundAsParams(t *testing.T) {
	var regex Regex
	if err := regex.UnmarshalText([]byte(`/u/(?P<id>[^/]+)(/(?P<tab>\w+))?`)); err != nil {
		t.Fatal(err)
	}
	for raw, want := range map[string]map[string]string{"/u/7/posts": {"id": "7", "tab": "posts"}, "/u/a%2fb%20c": {"id": "a%2Fb c"}} {
		if got := regex.Bind(ParsePath(raw)); !maps.Equal(got, want) {
			t.Errorf("%s: got %v, want %v", raw, got, want)
		}
	}
}
