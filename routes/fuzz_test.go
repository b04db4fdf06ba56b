package routes

import (
	"net/url"
	"path"
	"slices"
	"strings"
	"testing"
)

func segmentsOf(p Path) (texts []string) {
	for _, s := range p.segments {
		texts = append(texts, s.text)
	}
	return texts
}

func FuzzAPathHasOneNormalForm(f *testing.F) {
	for _, seed := range []string{"", "a/b/", "a//b/./../c", "%61/%2e%2E/b%2Fc", "100%", "%zz%41", "%2541", "a/..", "a/.", "é/\xff", "1/2/3/4/5/6/7/8/9/10"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		raw := "/" + text
		parsed := ParsePath(raw)
		normal := parsed.String()
		for _, same := range []string{normal, Escape(normal), "/" + raw, "/." + raw, "/x/%2e%2E" + raw, "/.." + raw} {
			if again := ParsePath(same); again.String() != normal || !slices.Equal(segmentsOf(again), segmentsOf(parsed)) {
				t.Fatalf("%q is %q, and %q is %q", raw, normal, same, again)
			}
		}
		// Where no escape hides a slash or stands for itself, the standard library is the reference.
		if decoded, err := url.PathUnescape(raw); err == nil && strings.Count(decoded, "/") == strings.Count(raw, "/") && !strings.Contains(decoded, "%") {
			if want := path.Clean(decoded); strings.TrimSuffix(normal, "/") != strings.TrimSuffix(want, "/") {
				t.Fatalf("%q is %q, not %q", raw, normal, want)
			}
		}
		if strings.Contains(normal, "//") || strings.Contains(normal+"/", "/../") || strings.Contains(normal+"/", "/./") {
			t.Fatalf("%q is %q, which is not normal", raw, normal)
		}
		if plain(raw) && slices.ContainsFunc(habits, func(habit func(string) string) bool { return habit(raw) != raw }) {
			t.Fatalf("%q passes for plain, and some server reads it otherwise", raw)
		}
	})
}

// takes is the reference for matching: it compares a pattern's text with a path's segments, one by one.
func takes(pattern string, exact bool, p Path) (params map[string]string, ok bool) {
	wanted, segments := strings.FieldsFunc(pattern, func(r rune) bool { return r == '/' }), segmentsOf(p)
	if len(segments) < len(wanted) || exact && (len(segments) > len(wanted) || strings.HasSuffix(pattern, "/") != p.trailingSlash) {
		return nil, false
	}
	params = map[string]string{}
	for i, word := range wanted {
		if strings.HasPrefix(word, "{") {
			params[strings.Trim(word, "{}")] = segments[i]
		} else if decode(word) != segments[i] {
			return nil, false
		}
	}
	return params, true
}

func FuzzARouteTakesThePathsThatItsPatternDescribes(f *testing.F) {
	f.Add("/users/{id}/files", "users/a%2Fb/files", true)
	f.Add("/api/", "/api/./v1/../x%20y/", false)
	f.Add("/caf%C3%A9", "café", true)
	f.Add("/a", "a/b/../../a/c", false)
	f.Add("/a", "ab", false)
	f.Add("/", "..", true)
	f.Fuzz(func(t *testing.T, text, target string, exact bool) {
		var pattern Pattern
		if pattern.UnmarshalText([]byte(text)) != nil || !exact && len(pattern.Params()) > 0 {
			return
		}
		route, table := Route{Match: Match{Prefix: pattern}}, &Table{hosts: map[string]*node{}}
		if exact {
			route.Match = Match{Path: pattern}
		}
		table.add(&route, pattern)
		req := Request{Method: "GET", Path: ParsePath("/" + target)}
		params, want := takes(text, exact, req.Path)
		if got := table.Find(&req).Route != nil; got != want {
			t.Fatalf("%q (exact: %t) takes %q: %t", text, exact, req.Path.raw, got)
		} else if !got {
			return
		}
		bound := pattern.Bind(req.Path)
		for name, value := range params {
			if decode(bound[name]) != value || strings.Contains(bound[name], "/") {
				t.Fatalf("%q binds {%s} of %q to %q", text, name, req.Path.raw, bound[name])
			}
		}
		// What is left after the prefix is stripped must name the same resource below it.
		if rest := pattern.Rest(req.Path); !exact && (!strings.HasSuffix(req.Path.raw, rest) || ParsePath(pattern.Prefix()+rest).String() != req.Path.String()) {
			t.Fatalf("%q leaves %q of %q", text, rest, req.Path.raw)
		}
	})
}
