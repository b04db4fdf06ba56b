package edit

import (
	"net/http"
	"testing"
)

func policyOf(t *testing.T, settings string) *CORS {
	r := routeOf(t, "cors: {"+settings+"}")
	return r.CORS.New(r.at.Key("cors"))
}

func TestAPreflightIsGrantedByOriginMethodAndHeaders(t *testing.T) {
	const narrow = "origins: https://a.test, methods: [GET, PUT], headers: [X-B, x-a]"
	for _, c := range []struct {
		settings, origin, method, headers string
		want                              bool
	}{
		{`origins: "*"`, "null", "PATCH", "authorization", true},
		{`origins: "https://A.test:443/"`, "https://a.test", "DELETE", "", true},
		{`origins: https://a.test`, "http://a.test", "GET", "", false},
		{`origins: https://a.test`, "https://a.test:8443", "GET", "", false},
		{`origins: https://a.test`, "https://a.test.evil.test", "GET", "", false},
		{`origins: https://a.test`, "null", "GET", "", false},
		{`origins: "https://*.a.test"`, "https://x.y.a.test", "GET", "", true},
		{`origins: "https://*.a.test"`, "https://a.test", "GET", "", false},
		{`origins: "https://*.a.test"`, "https://evila.test", "GET", "", false},
		{narrow, "https://a.test", "PUT", "X-B, x-a,\tX-A", true},
		{narrow, "https://a.test", "HEAD", "", true},
		{narrow, "https://a.test", "DELETE", "", false},
		{narrow, "https://a.test", "PUT", "x-a,x-c", false},
	} {
		header := headerOf("Origin: " + c.origin + "|Access-Control-Request-Method: " + c.method + "|Access-Control-Request-Headers: " + c.headers)
		if policyOf(t, c.settings).Grants(&http.Request{Method: http.MethodOptions, Header: header}) != c.want {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}

func TestAReplyHasThePolicysHeadersOnceAndNotTheUpstreams(t *testing.T) {
	const exposed = "Expose-Headers: X-Total, Ratelimit, Ratelimit-Policy, X-Ratelimit-Limit, X-Ratelimit-Remaining, X-Ratelimit-Reset, " +
		"Retry-After, X-Release-Tag, X-Request-Id, X-Tidegate-Reason, X-Tidegate-Fallback"
	policy := policyOf(t, "origins: https://a.test, methods: [GET], credentials: true, expose: x-total")
	for _, c := range [][3]string{
		{"Origin: https://a.test", "Access-Control-Allow-Origin: *|Vary: Cookie, origin", "Allow-Credentials: true|Allow-Origin: https://a.test|" + exposed + "|Vary: Cookie, origin"},
		{"Origin: https://b.test", "Access-Control-Allow-Origin: *|Vary: Cookie", "Vary: Cookie|Vary: Origin"},
		{"", "", "Vary: Origin"},
	} {
		header := headerOf(c[1])
		if policy.Apply(&http.Request{Method: http.MethodPost, Header: headerOf(c[0])}, header); linesOf(header) != c[2] {
			t.Errorf("%q: got %s", c, linesOf(header))
		}
	}
}
