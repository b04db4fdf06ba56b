package routes

import (
	"math/rand/v2"
	"net/url"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
)

// refused reports whether a GET on an open route could be read as one for a guarded route.
func refused(t testing.TB, table *Table, raw string, strip bool) bool {
	t.Helper()
	req := Request{Method: "GET", Host: "h", Path: ParsePath(raw)}
	own := table.Find(&req).Route
	if own == nil || own.Guarded {
		t.Fatalf("%s is on no open route", raw)
	}
	var stripped *Pattern
	if strip {
		stripped = new(own.Match.Pattern())
	}
	rivals, ok := table.Rivals(req, stripped)
	return !ok || slices.ContainsFunc(rivals, func(r *Route) bool { return r.Guarded })
}

var openSite = []string{
	`root: { prefix: / }`,
	`files: { prefix: /files }`,
	`api: { prefix: /api }`,
	`guard-admin: { prefix: /admin }`,
	`guard-keys: { prefix: /api/keys }`,
	`guard-exact: { path: /metrics }`,
	`guard-param: { path: "/users/{id}/secrets" }`,
	`guard-regex: { regex: '/reports/\d+' }`,
	`guard-capital: { prefix: /shop.Orders }`,
}

func TestASpellingThatCouldReachAGuardHasItAsARival(t *testing.T) {
	table := mustBuild(t, openSite...)
	for raw := range strings.FieldsSeq(`
		/admin/../files /admin/%2e%2e/files /admin/.%2E/files /files/..%2fadmin /files/%2e%2e%2Fadmin /files/..%5cadmin /files/..\admin
		/admin%2Fusers /admin%5Cusers /admin\users /%2Fadmin /\admin //files/admin /\files/admin /admin//../../files
		/admin;a=b /admin;a=b/users /files/..;/admin /files/.;/..;x/admin /;/admin /admin%3Bx /metrics;a/b
		/Admin /ADMIN/users /%41dmin /adm%C4%B1n /api/Keys /shop.orders/Get /Reports/7 /METRICS/
		/metrics/ /metrics/. /metrics// /users/7/secrets/ /reports/7/ /users/7%2Fsecrets /users/a%2Fb/secrets;x
		/%2561dmin /files/%252e%252e/admin /files/%252e%252e%252fadmin /files/%25252e%25252e/admin /files/%25%32%65%25%32%65/admin
		/admin. /admin%20 /admin%09/x /admin%1F /admin%00.png /metrics%3Fx /metrics%23x /metrics#x /files/..%20/admin
		/files/a%2Fb%5C..%5C..%5Cadmin /FILES/..%5C%41DMIN;x/ /files/a/%2e%2e;x%2f..%2fmetrics/`) {
		if !refused(t, table, raw, false) {
			t.Errorf("%s passes", raw)
		}
	}
	for _, raw := range []string{"/api/..%2fkeys", "/api/..;/..;/keys", "/api//x/keys", `/api/\x/keys`} {
		if !refused(t, table, raw, true) || refused(t, table, raw, false) {
			t.Errorf("%s should be refused only if /api is stripped", raw)
		}
	}
}

func TestOrdinaryPathsHaveNoGuardAsARival(t *testing.T) {
	everything := url.PathEscape("https://example.com//a b/c./d;v=1?q=50%25&r=%2F#top ")
	table := mustBuild(t, openSite...)
	for _, raw := range []string{
		"/", "/administrator", "/metrics/x", "/files/admin", "/Files/ReadMe.MD", "/files/a/../b", "/files/./a", "/files/v1..v2", "/files/wait.../x",
		"/api/v4/projects/group%2Fsub%2Fproject/repository/files/docs%2Findex%2Emd/raw", "/api/@scope%2fpackage",
		"/cart;jsessionid=0A1B.node1", "/api/cars;color=red/2020;trim=x", "/api/fetch/https://example.com/admin//x.png", "/api/" + everything,
		"/caf%C3%A9/%E6%97%A5%E6%9C%AC", "/café", "/My%20Documents/a%20b%20.txt", "/100%25", `/api/DOMAIN%5Cuser`, "/.well-known/x", "/api/Users('a')/$value",
		"/bucket/year%3D2024/a%2Bb//part-0001.snappy.parquet", "/" + strings.Repeat("%E6%97%A5%20", 1000) + ".pdf",
		"/files/" + strings.Repeat(everything+"/", 150), "/api/v1/" + strings.Repeat(everything, 150),
	} {
		if refused(t, table, raw, false) || refused(t, table, raw, true) {
			t.Errorf("%.100s is refused", raw)
		}
	}
}

func TestAnOpenExceptionToAGuardIsReachedByItsOwnSpellingOnly(t *testing.T) {
	table := mustBuild(t,
		`guard-root: { prefix: / }`, `guard-api: { regex: '/api/.*' }`, `guard-lower: { regex: '/n/[a-z]+' }`, `guard-twin: { prefix: /twin }`,
		`health: { path: /health }`, `status: { path: /api/status }`, `docs: { prefix: /Docs }`, `slash: { path: /about/ }`,
		`avatar: { path: "/avatars/{id}" }`, `image: { regex: '/img/\w+\.png' }`, `upper: { regex: '/n/[A-Z]+' }`, `twin: { prefix: /Twin }`,
	)
	for raw, want := range map[string]bool{
		"/health": false, "/api/status": false, "/Docs": false, "/Docs/a%2Fb;c": false, "/about/": false, "/avatars/A%20b": false, "/img/A.png": false,
		"//health": true, "/x/../health": true, "/%68ealth": true, "/avatars/a%2Fb": true, "/Docs/..%2Fx": true, "/n/X": true, "/Twin": true,
	} {
		if got := refused(t, table, raw, false); got != want {
			t.Errorf("%s: refused is %t", raw, got)
		}
	}
}

func unescape(text string) string {
	if decoded, err := url.PathUnescape(text); err == nil {
		return decoded
	}
	return text
}

var (
	matrix     = regexp.MustCompile(`;[^/]*`)
	encodedDot = regexp.MustCompile(`(?i)%2e`)
	finalJunk  = regexp.MustCompile(`([^/. ])[. ]+(/|$)`)
)

// servers are models of how upstreams read a path. They share no code with the habits.
var servers = map[string]func(raw string) string{
	"verbatim":         func(p string) string { return p },
	"decodes":          unescape,
	"decodes, cleans":  func(p string) string { return path.Clean(unescape(p)) },
	"cleans, decodes":  func(p string) string { return unescape(path.Clean(p)) },
	"decodes twice":    func(p string) string { return path.Clean(unescape(path.Clean(unescape(p)))) },
	"servlet":          func(p string) string { return path.Clean(unescape(matrix.ReplaceAllString(p, ""))) },
	"proxy to servlet": func(p string) string { return path.Clean(matrix.ReplaceAllString(path.Clean(unescape(p)), "")) },
	"windows": func(p string) string {
		return strings.ToLower(finalJunk.ReplaceAllString(path.Clean(strings.ReplaceAll(unescape(p), `\`, "/")), "$1$2"))
	},
	"keeps %2F": func(p string) string {
		return path.Clean(strings.ReplaceAll(unescape(strings.NewReplacer("%2f", "%252f", "%2F", "%252F").Replace(p)), `\`, "/"))
	},
	"browser's URL": func(p string) string {
		if p = strings.ReplaceAll(encodedDot.ReplaceAllString(p, "."), `\`, "/"); strings.HasPrefix(p, "//") {
			p = "/" + strings.Join(strings.Split(strings.TrimLeft(p, "/"), "/")[1:], "/")
		}
		return (&url.URL{Path: "/"}).ResolveReference(&url.URL{Path: p}).Path
	},
}

// guardedOnOpenSite is the guards of openSite, for a server that ignores case and a final slash.
var guardedOnOpenSite = regexp.MustCompile(`(?is)^(/(admin|api/keys)(/.*)?|(/metrics|/users/[^/]+/secrets|/reports/\d+)/?)$`)

func randomSpelling(r *rand.Rand) string {
	pick := func(words string) string { all := strings.Fields(words); return all[r.IntN(len(all))] }
	raw := pick("/ /files/ /api/")
	for range 1 + r.IntN(4) {
		raw += pick(`admin Admin %61dmin %2561dmin api keys KEYS metrics users/7 secrets reports 7 files x .. .. .. . %2e%2e .%2E %252e%252e`)
		if r.IntN(5) == 0 {
			raw += pick(`; ;a %3Ba . %20`)
		}
		raw += pick(`/ / / / // %2f %2F %252f \ %5c`)
	}
	return raw + pick("admin keys metrics secrets 7 x . ..")
}

func TestNoSpellingGetsPastAGuardToAnyModelServer(t *testing.T) {
	table := mustBuild(t, openSite...)
	passed, dangerous := 0, 0
	for seed, r := range testkit.Random(1500, 50_000) {
		raw, strip := randomSpelling(r), r.IntN(2) == 0
		own := table.Find(&Request{Method: "GET", Path: ParsePath(raw)}).Route
		if own.Guarded {
			continue
		}
		prefix, sent := "", raw
		if strip {
			prefix, sent = own.Match.Pattern().Prefix(), "/"+strings.TrimPrefix(own.Match.Pattern().Rest(ParsePath(raw)), "/")
		}
		stopped := refused(t, table, raw, strip)
		if !stopped {
			passed++
		}
		for name, read := range servers {
			if !guardedOnOpenSite.MatchString(prefix + read(sent)) {
				continue
			}
			if dangerous++; !stopped {
				t.Fatalf("seed %d: %s (strip: %t) passes, and the server %q reads it as %s", seed, raw, strip, name, prefix+read(sent))
			}
		}
	}
	if passed < 300 || dangerous < 300 {
		t.Errorf("only %d spellings passed and %d readings were guarded", passed, dangerous)
	}
}

func FuzzRivals(f *testing.F) {
	for _, seed := range []string{"", "files/..%2fadmin", "%", "%25%32%65./;\\", "/a//b/. ./%00?#", "api/\xff%ff/..;", "files/x/%20..%09"} {
		f.Add(seed)
	}
	table := mustBuild(f, openSite...)
	f.Fuzz(func(t *testing.T, text string) {
		raw := "/" + text
		req := Request{Method: "GET", Path: ParsePath(raw)}
		own := table.Find(&req).Route
		own.Match.Pattern().Bind(req.Path)
		if own.Match.IsPrefix() {
			table.Rivals(req, new(own.Match.Pattern()))
		}
		// The short cuts must agree with working out every reading.
		rivals, _ := table.Rivals(req, nil)
		all, _ := readings(raw)
		for _, reading := range all {
			req.Path = literally(reading, decode)
			if strings.Contains(reading+"/", "/../") && !Climbs(raw) || !slices.Contains(rivals, table.Find(&req).Route) {
				t.Fatalf("%q can be read as %q", raw, reading)
			}
		}
	})
}

// BenchmarkRivals includes the costliest paths that fit in a 16 KiB target.
func BenchmarkRivals(b *testing.B) {
	table := mustBuild(b, openSite...)
	fill := func(start, unit string) string { return start + strings.Repeat(unit, (16<<10-len(start))/len(unit)) }
	for name, raw := range map[string]string{
		"plain":                "/api/v1/orders/7",
		"encoded":              "/api/v4/projects/group%2Fproject/files/a%20b%2Emd",
		"16KiB/ordinary":       fill("/files/", "%E6%97%A5%20"),
		"16KiB/every-habit":    fill("/", `%252e./..;a\%2F/ /`),
		"16KiB/nested-escapes": fill("/%", "25"),
		"16KiB/most-segments":  fill("/reports/", "A/"),
		"16KiB/most-readings":  fill("/reports/a%5Cb/./", "É"),
		"2KiB/most-readings":   `/reports/a\b;c/./` + strings.Repeat("É/", 400),
	} {
		b.Run(name, func(b *testing.B) {
			req := Request{Method: "GET", Path: ParsePath(raw)}
			for b.Loop() {
				table.Rivals(req, &Root)
			}
		})
	}
}
