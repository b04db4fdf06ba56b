package edit

import (
	"fmt"
	"testing"
)

func TestARedirectKeepsTheQueryAndNeverLetsTheCallerChooseTheHost(t *testing.T) {
	const prefix, group = "match: { prefix: /old }", `match: { regex: "/go/(?P<to>.*)" }`
	for _, c := range [][5]string{
		{prefix, "/new{rest}", "/old/a%2fb", "?x=1", "/new/a%2fb?x=1"},
		{prefix, "https://new.test/{rest}", "/old/a", "", "https://new.test/a"},
		{prefix, "https://www.{host}{path}", "/old", "?", "https://www.api.test/old?"},
		{prefix, "/new#top", "/old", "?x=1", "/new?x=1#top"},
		{prefix, "/login?next={path}", "/old/a&admin=1", "?x=1", "/login?next=/old/a%26admin%3D1"},
		{prefix, "/né w", "/old", "?é", "/n%C3%A9%20w?%C3%A9"},
		{prefix, "{rest}", "/old", "", "/"},
		{prefix, "{rest}", "/old//evil.test", "", "/evil.test"},
		{prefix, "/{rest}", `/old/\/evil.test`, "", "/evil.test"},
		{prefix, "{path}", "//evil.test/../old", "", "/evil.test/../old"},
		{group, "{to}", "/go/https://evil.test", "", "/https:/evil.test"},
		{group, "/{to}", "/go/%09%2F%5Cevil.test%0D%0A", "", "/%09%2F%5Cevil.test%0D%0A"},
		{group, "https://new.test/{to}", "/go/@evil.test", "", "https://new.test/@evil.test"},
	} {
		r := routeOf(t, fmt.Sprintf("%s, redirect: %q", c[0], c[1]))
		if got := r.Redirect.Answer(r.subject(c[2]), c[3]); got.Status != 307 || got.Header.Get("Location") != c[4] {
			t.Errorf("%q: got %+v", c, got)
		}
	}
}

func TestAFixedReplyGetsTheTypeAndLengthOfItsBody(t *testing.T) {
	for settings, want := range map[string]string{
		``:                                   "200 Content-Length: 0",
		`status: 204`:                        "204 ",
		`status: 410, body: "gone\n"`:        "410 Content-Length: 5|Content-Type: text/plain; charset=utf-8",
		`body: ' {"a": 1}'`:                  "200 Content-Length: 9|Content-Type: application/json",
		`body: "[é"`:                         "200 Content-Length: 3|Content-Type: text/plain; charset=utf-8",
		`body: <p>, content_type: text/html`: "200 Content-Length: 3|Content-Type: text/html",
	} {
		r := routeOf(t, "reply: {"+settings+"}")
		if answer := r.Reply.Answer(); fmt.Sprint(answer.Status, " ", linesOf(answer.Header)) != want {
			t.Errorf("%s: got %+v", settings, answer)
		}
	}
}
