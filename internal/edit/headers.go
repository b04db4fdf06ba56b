// Package edit is what a route can do to a request and its reply besides passing them on: change headers and
// paths, answer CORS, redirect, reply by itself and compress.
package edit

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/internal/selector"
)

// Headers is a route's `request_headers` or `reply_headers`.
type Headers struct {
	Set    map[string]HeaderValue `yaml:"set" doc:"Headers to add or replace, by name."`
	Remove []string               `yaml:"remove" doc:"Names of headers to remove."`
}

// HeaderValue is the value of a header. It may be a credential.
type HeaderValue string

var variable = regexp.MustCompile(`^(\{\w+\}|\$(host|scheme|(remote|request|proxy|http|server)_[a-z_]+))$`)

// Secret implements yamldoc.Secret. What goes on a reply is no secret, since callers get it.
func (HeaderValue) Secret(path []string, typed string) bool {
	return len(path) > 2 && path[len(path)-3] == "request_headers" && secret.InHeader(path[len(path)-1], typed)
}

// UnmarshalText refuses what would end the header's line.
func (v *HeaderValue) UnmarshalText(text []byte) error {
	if !httpguts.ValidHeaderFieldValue(string(text)) {
		return errors.New("has a line break or a control character, which a header cannot have")
	}
	if variable.Match(text) {
		return errors.New("looks like a variable, but a header is set to its text as it stands; X-Forwarded-For, -Proto, -Host and X-Request-Id are sent without asking")
	}
	*v = HeaderValue(text)
	return nil
}

// IsFraming reports whether a canonical name is of a header that belongs to one connection, or says where a message ends.
func IsFraming(name string) bool {
	return slices.Contains([]string{"Connection", "Content-Length", "Expect", "Keep-Alive", "Proxy-Connection", "Te", "Trailer", "Transfer-Encoding", "Upgrade"}, name)
}

// Check reports names that cannot be edited.
func (h Headers) Check(at *check.Field) {
	problem := func(name string) string {
		switch canonical := http.CanonicalHeaderKey(name); {
		case !httpguts.ValidHeaderFieldName(name) || strings.Contains(name, "*"):
			return "is not a header name"
		case canonical == "Host":
			return "is changed with `rewrite.host`"
		case IsFraming(canonical):
			return "belongs to the connection, and the gateway sets it"
		}
		return ""
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(h.Set)) {
		field := at.Key("set").Key(name)
		if wrong := problem(name); wrong != "" {
			field.KeyErrorf("%s %s", check.Quote(name), wrong)
		} else if seen[strings.ToLower(name)] {
			field.KeyErrorf("duplicate header %s; header names ignore case", check.Quote(name))
		}
		seen[strings.ToLower(name)] = true
	}
	for i, name := range h.Remove {
		if field, wrong := at.Key("remove").Index(i), problem(name); wrong != "" {
			field.Errorf("%s %s", field.Word(), wrong)
		}
	}
}

// Withhold removes every header that is to be set or removed, and its spellings with "_" for "-", which some
// servers would read as the same.
func (h Headers) Withhold(header http.Header) {
	if len(h.Remove)+len(h.Set) == 0 {
		return
	}
	for name := range header {
		same := func(edited string) bool { return strings.EqualFold(selector.Dashed(edited), selector.Dashed(name)) }
		edited := slices.ContainsFunc(h.Remove, same)
		for set := range h.Set {
			edited = edited || same(set)
		}
		if edited {
			delete(header, name)
		}
	}
}

// Apply removes, then sets.
func (h Headers) Apply(header http.Header) {
	h.Withhold(header)
	h.Suppress(header)
	for name, value := range h.Set {
		header.Set(name, string(value))
	}
}

// Suppress keeps net/http from adding its own value for a removed header, as it would for User-Agent and Date.
func (h Headers) Suppress(header http.Header) {
	for _, name := range h.Remove {
		header[http.CanonicalHeaderKey(name)] = nil
	}
}

func addVary(header http.Header, name string) {
	if !httpguts.HeaderValuesContainsToken(header["Vary"], name) {
		header.Add("Vary", name)
	}
}
