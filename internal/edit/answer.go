package edit

import (
	"cmp"
	"encoding/json"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
	"github.com/tidegate/tidegate/routes"
)

// Answer is a reply that the gateway gives without asking an upstream.
type Answer struct {
	Status int
	Header http.Header
	Body   string
}

// Redirect is a route's `redirect`.
type Redirect struct {
	To     Template `yaml:"to" doc:"A path or URL, as a template. Required."`
	Status int      `yaml:"status" doc:"301, 302, 303, 307 or 308. Default: 307."`
}

// UnmarshalShorthand reads the destination alone.
func (r *Redirect) UnmarshalShorthand(word string) error { return r.To.UnmarshalText([]byte(word)) }

var absolute = regexp.MustCompile(`(?i)^https?://[^/]`)

// paramInHost returns a param that could run on into the name of the destination's host, or "".
func (r *Redirect) paramInHost(params []string) string {
	if !absolute.MatchString(string(r.To)) {
		return ""
	}
	_, rest, _ := strings.Cut(string(r.To), "://")
	for _, found := range placeholder.FindAllString(rest[:strings.IndexAny(rest+"/", "/?#")], -1) {
		if name := strings.Trim(found, "{}"); slices.Contains(params, name) {
			return name
		} else if name == "path" {
			break // it starts with a slash
		}
	}
	return ""
}

// Check reports what is wrong with the settings.
func (r *Redirect) Check(at *check.Field, match routes.Match, matchKnown bool) {
	to := at
	if at.Key("to").Present() || r.To == "" {
		if to = at.Key("to"); !at.Require("to", "https://example.com{path}") {
			return
		}
	}
	switch text, inHost := string(r.To), r.paramInHost(match.Pattern().Params()); {
	case !absolute.MatchString(text) && !strings.HasPrefix(text, "/") && !strings.HasPrefix(text, "{"), strings.HasPrefix(text, "//"):
		to.Errorf("%s is neither a path nor a URL; start it with / or https://", to.Word())
	case inHost != "":
		to.Errorf("%s lets the caller choose the host; put a / before {%s}", to.Word(), inHost)
	case matchKnown:
		r.To.check(to, match)
	}
	if status := at.Key("status"); status.Present() && !slices.Contains([]int{301, 302, 303, 307, 308}, r.Status) {
		status.Errorf("%s is not one of 301, 302, 303, 307, 308", status.Word())
	}
}

// Answer keeps the request's query unless the destination has its own. The default status is one that keeps
// the method and that browsers do not remember.
func (r *Redirect) Answer(s Subject, query string) Answer {
	location := r.To.fill(s)
	if !absolute.MatchString(string(r.To)) {
		location = rooted(location)
	}
	if !strings.Contains(string(r.To), "?") {
		before, fragment, has := strings.Cut(location, "#")
		if location = before + query; has {
			location += "#" + fragment
		}
	}
	return RedirectTo(location, cmp.Or(r.Status, http.StatusTemporaryRedirect))
}

// RedirectTo returns the answer that sends a caller to a location.
func RedirectTo(location string, status int) Answer {
	return Answer{Status: status, Header: http.Header{"Location": {routes.Printable(location)}}}
}

// Reply is a route's `reply`.
type Reply struct {
	Status      int              `yaml:"status" doc:"The reply's status. Default: 200."`
	Body        yamldoc.Verbatim `yaml:"body" doc:"The reply's body. Default: empty."`
	ContentType HeaderValue      `yaml:"content_type" doc:"The body's type. Default: JSON if the body is, or else text."`
}

// Check reports what is wrong with the settings.
func (r *Reply) Check(at *check.Field) {
	switch status := at.Key("status"); {
	case status.Present() && (r.Status < http.StatusOK || r.Status > 599):
		status.Errorf("%s is not a status from 200 to 599", status.Word())
	case r.Body != "" && r.bodiless():
		at.Key("body").Errorf("a %d reply cannot have a body", r.Status)
	}
}

// Answer returns the fixed reply. Its type is JSON if the body is a JSON object or list, and otherwise text.
func (r *Reply) Answer() Answer {
	answer := Answer{Status: cmp.Or(r.Status, http.StatusOK), Header: http.Header{}, Body: string(r.Body)}
	switch start := strings.TrimSpace(answer.Body) + " "; {
	case r.ContentType != "":
		answer.Header.Set("Content-Type", string(r.ContentType))
	case strings.ContainsAny(start[:1], "{[") && json.Valid([]byte(answer.Body)):
		answer.Header.Set("Content-Type", "application/json")
	case answer.Body != "":
		answer.Header.Set("Content-Type", "text/plain; charset=utf-8")
	}
	if !r.bodiless() {
		answer.Header.Set("Content-Length", strconv.Itoa(len(answer.Body)))
	}
	return answer
}

func (r *Reply) bodiless() bool {
	return slices.Contains([]int{http.StatusNoContent, http.StatusResetContent, http.StatusNotModified}, r.Status)
}
