package routes

import (
	"fmt"
	"math/rand/v2"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

// build makes a table from lines of "name: { match }". A route whose name starts with "guard" is Guarded.
func build(lines ...string) (*Table, error) {
	var matches map[string]Match
	report := check.NewReport("routes")
	at := yamldoc.Decode([]byte(strings.Join(lines, "\n")), &matches, report, yamldoc.Options{})
	var routes []Route
	for _, line := range lines {
		name, _, _ := strings.Cut(line, ":")
		routes = append(routes, Route{Name: name, Match: matches[name], Guarded: strings.HasPrefix(name, "guard"), At: at.Key(name)})
	}
	return NewTable(routes), report.Err()
}

// request reads "METHOD HOST PATH [Name=value]…".
func request(text string) *Request {
	words := strings.Fields(text)
	req := &Request{Method: words[0], Host: origin.CanonicalHost(words[1]), Path: ParsePath(words[2]), Header: http.Header{}}
	for _, word := range words[3:] {
		name, value, _ := strings.Cut(word, "=")
		req.Header.Add(name, value)
	}
	return req
}

func TestPrecedenceDoesNotDependOnTheOrderOfTheFile(t *testing.T) {
	lines := []string{
		`root: { prefix: / }`,
		`search: { prefix: /search }`,
		`deep: { prefix: /search/books/ }`,
		`exact: { path: /search/books }`,
		`slash: { path: /search/books/ }`,
		`user: { path: "/users/{id}" }`,
		`me: { path: /users/me }`,
		`left: { path: "/a/b/{y}" }`,
		`right: { path: "/a/{x}/c" }`,
		`far: { path: "/a/{x}/c/d" }`,
		`read: { prefix: /search, methods: [get] }`,
		`tenant: { prefix: /search, headers: { x-tenant: a } }`,
		`both: { prefix: /search, headers: { X-Tenant: a, X-Beta: "1" } }`,
		`host: { host: API.Example.com., prefix: /only }`,
		`wild: { host: "*.example.com" }`,
		`narrow: { host: "*.eu.example.com" }`,
		`idn: { host: [bücher.test, "[::1]:80"] }`,
		`accent: { prefix: /café }`,
	}
	cases := map[string]string{
		"PUT h /search": "search", "PUT h /search/x": "search", "PUT h /searchable": "root", "PUT h /Search": "root",
		"GET h /search": "read", "HEAD h /search": "read", "GET h /search X-Tenant=a": "read",
		"PUT h /search X-Tenant=a": "tenant", "PUT h /search X-Tenant=a X-Beta=1": "both", "PUT h /search X-Tenant=b": "search",
		"GET h /search/books": "exact", "GET h /search/books/": "slash", "GET h /search/books/1": "deep",
		"GET h /users/7": "user", "GET h /users/me": "me", "GET h /users/": "root", "GET h /users/7/x": "root", "GET h /users/a%2Fb": "user",
		"GET h /a/b/c": "left", "GET h /a/z/c": "right", "GET h /a/b/c/d": "far",
		"GET api.example.com:8443 /only": "host", "GET API.EXAMPLE.COM. /only": "host", "GET api.example.com /search/books": "wild",
		"GET a.b.example.com /": "wild", "GET x.eu.example.com /": "narrow", "GET example.com /": "root",
		"GET badexample.com /": "root", "GET .example.com /": "root", "GET xn--bcher-kva.test /": "idn", "GET [::1]:8080 /": "idn",
		"GET h /caf%C3%A9/x": "accent", "PUT h /%73earch": "search", "PUT h //search": "search", "PUT h /x/../search": "search",
		"PUT h /search/..": "root", "PUT h /search/%2e%2e/users/me": "me", "PUT h /search%2Fx": "root",
	}
	for _, r := range testkit.Random(5, 50) {
		r.Shuffle(len(lines), func(i, j int) { lines[i], lines[j] = lines[j], lines[i] })
		table, err := build(lines...)
		if err != nil {
			t.Fatal(err)
		}
		for text, want := range cases {
			if got := found(table, request(text)); got != want {
				t.Fatalf("%s: got %+v, want %s", text, got, want)
			}
		}
	}
}

func TestRoutesThatOneRequestCanMatchEquallyAreRefused(t *testing.T) {
	for _, pair := range [][2]string{
		{`prefix: /a`, `prefix: /a/`},
		{`host: a.test`, `host: "A.test.:80", prefix: /`},
		{`path: "/u/{id}"`, `path: "/u/{name}"`},
		{`methods: [GET, PUT]`, `methods: [PUT]`},
		{`methods: [GET]`, `methods: [HEAD]`},
		{`headers: { a: x }`, `headers: { A: x }`},
		{`headers: { a: x }`, `headers: { b: y }`},
		{`headers: { a: x, b: y }`, `headers: { a: x, c: z }`},
	} {
		if _, err := build("one: {"+pair[0]+"}", "two: {"+pair[1]+"}"); err == nil || !strings.Contains(err.Error(), `two: ties with route "one" on line 1`) {
			t.Errorf("%q: got %v", pair, err)
		}
	}
}

// candidate is a route as the reference sees it.
type candidate struct {
	name, line, method string
	headers            map[string]string
	rank               int
}

func randomCandidate(r *rand.Rand, name string) candidate {
	depth := r.IntN(2)
	c := candidate{name: name, method: []string{"", "GET", "PUT"}[r.IntN(3)], headers: map[string]string{}}
	c.line = fmt.Sprintf("%s: { prefix: %s, headers: {", name, []string{"/p", "/p/q"}[depth])
	for _, header := range []string{"A", "B"} {
		if value := r.IntN(3); value > 0 {
			c.headers[header] = fmt.Sprint(value)
			c.line += fmt.Sprintf("%s: %d, ", header, value)
		}
	}
	c.line, c.rank = c.line+"}", 100*depth+len(c.headers)
	if c.method != "" {
		c.line, c.rank = c.line+", methods: "+c.method, c.rank+10
	}
	c.line += " }"
	return c
}

// scan is the reference: it tries every route, and notes whether two that match rank the same.
func scan(candidates []candidate, req *Request) (best string, tie bool) {
	var ranks []int
	for _, c := range candidates {
		matches := c.method == "" || c.method == req.Method
		for name, value := range c.headers {
			matches = matches && req.Header.Get(name) == value
		}
		if matches {
			tie = tie || slices.Contains(ranks, c.rank)
			if ranks = append(ranks, c.rank); c.rank == slices.Max(ranks) {
				best = c.name
			}
		}
	}
	return best, tie
}

// found returns the name of the route that takes a request, or "".
func found(table *Table, req *Request) string {
	if route := table.Find(req).Route; route != nil {
		return route.Name
	}
	return ""
}

func TestATableAgreesWithAScanOfItsRoutes(t *testing.T) {
	var requests []*Request
	for _, method := range []string{"GET", "PUT", "POST"} {
		for _, a := range []string{"", "A=1", "A=2"} {
			for _, b := range []string{"", "B=1", "B=2"} {
				requests = append(requests, request(method+" h /p/q "+a+" "+b))
			}
		}
	}
	for seed, r := range testkit.Random(300, 5000) {
		candidates, lines := make([]candidate, 4), make([]string, 4)
		for i := range candidates {
			candidates[i] = randomCandidate(r, fmt.Sprint("r", i))
			lines[i] = candidates[i].line
		}
		table, err := build(lines...)
		anyTie := false
		for _, req := range requests {
			want, tie := scan(candidates, req)
			if anyTie = anyTie || tie; err == nil && found(table, req) != want {
				t.Fatalf("seed %d: %q gave %q for %+v, want %q", seed, lines, found(table, req), req, want)
			}
		}
		if anyTie != (err != nil) {
			t.Fatalf("seed %d: %q: tie is %v, but the error is %v", seed, lines, anyTie, err)
		}
	}
}

func TestStrippingAPrefixKeepsTheOtherBytes(t *testing.T) {
	var prefix Pattern
	if err := prefix.UnmarshalText([]byte("/api/v1")); err != nil {
		t.Fatal(err)
	}
	for raw, want := range map[string]string{
		"/api/v1": "", "/api/v1/": "/", "/api/v1/%2F/x%20y": "/%2F/x%20y", "/api/v1//a//": "//a//",
		"/%61pi//v1/a": "/a", "/api/v1/../v1/a": "/a", "/x/../api/v1/a/../b": "/a/../b",
	} {
		if got := prefix.Rest(ParsePath(raw)); got != want {
			t.Errorf("%s: got %s, want %s", raw, got, want)
		}
	}
}

// BenchmarkFind reports the time of a match among 10,000 routes as a ratio to that among 10.
func BenchmarkFind(b *testing.B) {
	for name, form := range map[string][2]string{
		"prefixes": {"r%d: { prefix: /api/s%[1]d }", "GET h /api/s5/items/7"},
		"params":   {`r%d: { path: "/s%[1]d/{id}" }`, "GET h /s5/7"},
		"hosts":    {`r%d: { host: "*.t%[1]d.test" }`, "GET a.t5.test /"},
		"headers":  {"r%d: { headers: { X-Tenant: t%[1]d } }", "GET h / X-Tenant=t5"},
	} {
		var small float64
		for _, size := range []int{10, 10_000} {
			var lines []string
			for i := range size {
				lines = append(lines, fmt.Sprintf(form[0], i))
			}
			table, err := build(lines...)
			req := request(form[1])
			if err != nil || found(table, req) != "r5" {
				b.Fatal(err)
			}
			b.Run(fmt.Sprint(name, "/", size), func(b *testing.B) {
				for b.Loop() {
					table.Find(req)
				}
				each := float64(b.Elapsed()) / float64(b.N)
				if size == 10 {
					small = each
				}
				b.ReportMetric(each/small, "×10-routes")
			})
		}
	}
}
