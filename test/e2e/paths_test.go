package e2e

import (
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

func startGuardedSite(t *testing.T) *harness.Wire {
	node := harness.StartNode(t, threeConsumers+echoAsApp(t)+`limits: { slow: { rate: 1000/s } }
routes:
  open: { match: { prefix: / }, upstream: app }
  auth: { match: { prefix: /admin }, upstream: app, auth: api_key }
  health: { match: { path: /admin/health }, upstream: app }
  stricter: { match: { prefix: /admin/root }, upstream: app, auth: api_key, allow: { consumers: qa } }
  allow: { match: { path: /metrics }, upstream: app, allow: { networks: 192.0.2.0/24 } }
  limit: { match: { regex: '/reports/\d+' }, upstream: app, limits: slow }
  wall: { match: { prefix: /.git }, reply: { status: 404 } }
  strip: { match: { prefix: /s }, upstream: app, strip_prefix: true }
  under-strip: { match: { prefix: /s/keys }, upstream: app, auth: api_key }
  template: { match: { prefix: /t }, upstream: app, rewrite: { path: "{rest}" } }
  under-template: { match: { prefix: /t/keys }, upstream: app, auth: api_key }
  rewrite: { match: { prefix: /r }, upstream: app, rewrite: { prefix: /public } }
`)
	return harness.Link{Address: node.Address}.Open(t)
}

func TestNoSpellingOfAPathGetsPastAGuard(t *testing.T) {
	t.Parallel()
	wire := startGuardedSite(t)
	for rule, spellings := range map[string]string{
		"auth": `/admin/../x /admin/%2e%2e/x /x/..%2fadmin /x/%2E%2E%5Cadmin /x/..\admin /admin%2fusers /admin\users /%2fadmin //x/admin
			/admin;a=b/users /x/..;/admin /Admin /%41DMIN/x /%2561dmin /x/%252e%252e%252fadmin /admin. /admin%20 /admin%00 /admin#x
			/X/..%5C%41dmin;a/ /admin//health /admin/x/../health /admin/%68ealth http://gateway.test/x/..%2fadmin`,
		"stricter":       `/admin/Root /admin/root;x /admin/x/..%2froot`,
		"allow":          `/metrics/ /METRICS /metrics;x /metrics/. /metrics%3F`,
		"limit":          `/reports/7/ /Reports/7 /reports%2F7 /reports/7;x`,
		"wall":           `/.GIT/config /.git%2fconfig`,
		"under-strip":    `/s/..%2fkeys /s//x/keys /s/Keys`,
		"under-template": `/t//x/keys`,
		"rewrite":        `/r/..%2fsecret /r/..;/secret /r/%252e%252e/secret`,
	} {
		for path := range strings.FieldsSeq(spellings) {
			reply := wire.Get(path, asAcme)
			if expect(t, path, reply.Status, 400); reply.Status == 400 {
				expectRefusal(t, reply, 400, "ambiguous_path", rule)
			}
		}
	}
	for _, path := range []string{"//admin", "/x/../admin", "/x/%2e%2e/admin/", "/%61dmin", "/./admin", "/admin/health/"} {
		expectRefusal(t, wire.Get(path), 401, "unauthenticated", "auth")
	}
	expectRefusal(t, wire.Get("/"+strings.Repeat(`%252e./..;a\%2F/`, 900)), 400, "ambiguous_path", "open")
}

func TestOrdinaryPathsAreForwardedByteForByte(t *testing.T) {
	t.Parallel()
	wire := startGuardedSite(t)
	long := "/bucket/" + strings.Repeat("%E6%97%A5%20a%2Fb%3B%2520.//", 500)
	for path := range strings.FieldsSeq(long + `
		/api/v4/projects/group%2Fproject/repository/files/docs%2findex%2Emd/raw?ref=../admin /@scope%2fpackage
		/cart;jsessionid=0A1B.node1 /fetch/https://example.com/admin//a.png /fetch/https%3A%2F%2Fexample.com%2Fa%3Fb%3Dc%23d
		/café/日本 /caf%C3%A9 /My%20Documents/a%20b.txt /100%25 /bucket/year%3D2024/a+b//part.0.parquet /Files/ReadMe.MD /a/../b /a/./b/
		/compare/v1...v2 /Users('a')/$value /DOMAIN%5Cuser /administrator /metrics/x /admin/health /admin/Users/a%2Fb;c /reports/7`) {
		expect(t, "the target", wire.Get(path, asAcme).Echo(t).Target, path)
	}
	for _, prefix := range []string{"/s", "/t"} {
		expect(t, "the target", wire.Get(prefix+long).Echo(t).Target, long)
	}
	expect(t, "the target", wire.Get("/r"+long).Echo(t).Target, "/public"+long)
}
