package edit

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/routes"
)

// Template is a path or a URL with {placeholders}.
type Template string

var (
	placeholder = regexp.MustCompile(`\{[^{}]*\}`)
	afterSlash  = regexp.MustCompile(`/?` + placeholder.String())
	otherSyntax = regexp.MustCompile(`\$(\d|[a-z_]*uri\b|host\b)`)
)

// UnmarshalText percent-encodes what a URL cannot hold as it is.
func (t *Template) UnmarshalText(raw []byte) error {
	text := string(raw)
	switch {
	case strings.ContainsAny(placeholder.ReplaceAllString(text, ""), "{}"):
		return errors.New("has a { or } without its partner")
	case otherSyntax.MatchString(text):
		return errors.New("has a $ variable; use {path}, {rest}, {host}, or {name} for a param or a named group")
	}
	*t = Template(routes.Printable(text))
	return nil
}

func (t Template) check(at *check.Field, match routes.Match) {
	names := append(match.Pattern().Params(), "path", "host")
	if match.IsPrefix() {
		names = append(names, "rest")
	}
	for _, found := range placeholder.FindAllString(string(t), -1) {
		if name := strings.Trim(found, "{}"); !slices.Contains(names, name) {
			at.Errorf("%s has %s, which this route does not give; it gives %s", at.Word(), check.Quote(found), strings.Join(names, ", "))
		}
	}
}

// Subject is the request that templates are filled from.
type Subject struct {
	Pattern routes.Pattern
	Path    routes.Path
	Params  map[string]string
	// Host is the request's, without its port.
	Host string
}

// fill encodes each value for where it stands, so that none can add a segment's or a query's syntax. A slash
// typed before a value that starts with one, as in /v2/{rest}, is not doubled.
func (t Template) fill(s Subject) string {
	path, query, hasQuery := strings.Cut(string(t), "?")
	path = afterSlash.ReplaceAllStringFunc(path, func(found string) string {
		if found[0] == '/' {
			return "/" + strings.TrimPrefix(s.value(found[1:]), "/")
		}
		return s.value(found)
	})
	if !hasQuery {
		return path
	}
	return path + "?" + placeholder.ReplaceAllStringFunc(query, func(found string) string { return inQuery.Replace(s.value(found)) })
}

func (s Subject) value(placeholder string) string {
	switch name := strings.Trim(placeholder, "{}"); {
	case slices.Contains(s.Pattern.Params(), name):
		return routes.Escape(s.Params[name])
	case name == "host":
		return s.Host
	case name == "rest":
		return s.Pattern.Rest(s.Path)
	}
	return s.Path.Raw()
}

var inQuery = strings.NewReplacer("&", "%26", "=", "%3D", "+", "%2B", ";", "%3B", "#", "%23")

// rooted keeps a path from being read as another host's URL.
func rooted(path string) string { return "/" + strings.TrimLeft(path, `/\`) }
