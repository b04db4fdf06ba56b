package routes

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

func randomMatchLine(r *rand.Rand, name string) string {
	return fmt.Sprintf("%s: { %s%s%s%s }", name,
		testkit.OneOf(r, "prefix: /", "prefix: /a", "prefix: /a/", "prefix: /a/b", "path: /", "path: /a", "path: /a/", "path: /a/b", `path: "/a/{x}"`, `path: "/{x}/b"`,
			`path: "/{x}/{y}/"`, `regex: "/a/[bc]"`, `regex: "/a/.*"`, `regex: "/.*b/?"`, `regex: "/a/b(/.*)?"`),
		testkit.OneOf(r, "", "", "", ", host: a.test", `, host: "*.test"`, `, host: ["*.a.test", b.test]`),
		testkit.OneOf(r, "", "", ", methods: GET", ", methods: HEAD", ", methods: [GET, PUT]"),
		testkit.OneOf(r, "", "", ", headers: { a: 1 }", ", headers: { A: 1, B: 2 }"))
}

func randomRequestLine(r *rand.Rand) string {
	return fmt.Sprintln(testkit.OneOf(r, "GET", "HEAD", "PUT", "POST"), testkit.OneOf(r, "a.test", "x.a.test", "b.test", ".test", "other"),
		testkit.OneOf(r, "/", "/a", "/a/", "/ab", "/a/b", "/a/b/", "/a//b", "/a/%62", "/a%2Fb", "/a/c", "/c/b", "/a/b/c", "/a/c/../b"),
		testkit.OneOf(r, "", "A=1", "A=2", "A=", "A=1 B=2", "A=2 A=1", "A=1 A=2"))
}

func TestAMatchHasNoMissesExactlyWhenATableFindsIt(t *testing.T) {
	for seed, r := range testkit.Random(300, 5000) {
		line := randomMatchLine(r, "only")
		table, match := mustBuild(t, line), matchOf(t, line)
		for range 60 {
			text := randomRequestLine(r)
			if misses, _ := match.Misses(request(text)); (len(misses) == 0) != (found(table, request(text)) != "") {
				t.Fatalf("seed %d: %s: the table finds %q for %s but the misses are %q", seed, line, found(table, request(text)), text, misses)
			}
		}
	}
}

func TestTheReasonForOutrankingHoldsOfTheWinner(t *testing.T) {
	for _, c := range []struct{ winner, loser, request, want string }{
		{"host: a.test, prefix: /", "path: /a", "GET a.test /a", "a more specific host"},
		{`host: "*.a.test"`, `host: "*.test"`, "GET x.a.test /", "a more specific host"},
		{"path: /a", "regex: /a.*", "GET h /a", "a path, which comes before a regex"},
		{`path: "/a/{x}"`, `path: "/{x}/b"`, "GET h /a/b", "a literal segment where this has a {param}"},
		{"prefix: /a/b", "prefix: /a, methods: GET", "GET h /a/b", "a longer prefix"},
		{"prefix: /a, methods: GET", "prefix: /a, headers: { A: 1 }", "GET h /a A=1", "the method in its match"},
		{"prefix: /a, headers: { A: 1 }", "prefix: /a", "GET h /a A=1", "more headers in its match"},
	} {
		winner, loser, req := "winner: { "+c.winner+" }", "loser: { "+c.loser+" }", request(c.request)
		if got := found(mustBuild(t, winner, loser), req); got != "winner" {
			t.Errorf("%s against %s: the table finds %q", winner, loser, got)
		}
		if got := matchOf(t, winner).Outranks(matchOf(t, loser), req); got != c.want {
			t.Errorf("%s against %s: %q, want %q", winner, loser, got, c.want)
		}
	}
}

func matchOf(t *testing.T, line string) Match {
	t.Helper()
	var matches map[string]Match
	report := check.NewReport("routes")
	if yamldoc.Decode([]byte(line), &matches, report, yamldoc.Options{}); report.Err() != nil {
		t.Fatal(report.Err())
	}
	name, _, _ := strings.Cut(line, ":")
	return matches[name]
}
