package routes

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

// A path with more readings than this, or more bytes in them, is not worth working out: it is ambiguous.
const (
	maxReadings     = 256
	maxReadingBytes = 128 << 10
)

var (
	escape          = regexp.MustCompile(`%[0-9a-fA-F]{2}`)
	needlessEscape  = regexp.MustCompile(`(?i)%(2[de]|3[0-9]|[46][1-9a-f]|[57][0-9a]|5f|7e)`)
	parameters      = regexp.MustCompile(`;[^/]*`)
	repeatedSlashes = regexp.MustCompile(`//+`)
	authority       = regexp.MustCompile(`^//+[^/]*/?`)
	terminated      = regexp.MustCompile(`(?s)[?#\x00].*`)
	padding         = regexp.MustCompile(`/[\x00- ]+|[\x00- ]+(?:/|$)`)
	finalDots       = regexp.MustCompile(`([^/.])\.+(/|$)`)
)

// habits are the things that one server or another does to a path before it routes. Servers stack them in
// every order, some twice, so the readings of a path are all that can be reached by applying them.
var habits = []struct {
	// needs is the characters of which a path must have one for the habit to change it.
	needs string
	apply func(path string) string
}{
	{"%", func(p string) string { return escape.ReplaceAllStringFunc(p, decode) }},
	{"%", func(p string) string { return needlessEscape.ReplaceAllStringFunc(p, decode) }},
	{"%", func(p string) string { return needlessEscape.ReplaceAllString(p, "%25$1") }}, // not decoding at all
	{`\`, func(p string) string { return strings.ReplaceAll(p, `\`, "/") }},
	{";", func(p string) string { return parameters.ReplaceAllString(p, "") }},
	{";", func(p string) string { before, _, _ := strings.Cut(p, ";"); return before }},
	{"/", func(p string) string { return repeatedSlashes.ReplaceAllString(p, "/") }},
	{"/", func(p string) string { return authority.ReplaceAllString(p, "/") }},
	{".", removeDotSegments},
	{".", func(p string) string { return finalDots.ReplaceAllString(p, "$1$2") }},
	{"?#\x00", func(p string) string { return terminated.ReplaceAllString(p, "") }},
	{" \t\r\n\v\f", func(p string) string {
		return padding.ReplaceAllStringFunc(p, func(m string) string { return strings.Repeat("/", strings.Count(m, "/")) })
	}},
}

// plain reports whether no habit can change the path.
func plain(path string) bool {
	return !strings.ContainsAny(path, "%\\;?#\x00 \t") && !strings.Contains(path, "//") &&
		!strings.Contains(path, "./") && !strings.HasSuffix(path, ".")
}

// readings returns every way in which a server might read the path, or false if there are too many.
func readings(raw string) ([]string, bool) {
	all := []string{raw}
	if plain(raw) {
		return all, true
	}
	seen, size := map[string]bool{raw: true}, len(raw)
	for i := 0; i < len(all); i++ {
		for _, habit := range habits {
			if !strings.ContainsAny(all[i], habit.needs) {
				continue
			}
			if next := habit.apply(all[i]); !seen[next] {
				seen[next], all, size = true, append(all, next), size+len(next)
			}
		}
		if len(all) > maxReadings || size > maxReadingBytes {
			return nil, false
		}
	}
	return all, true
}

// removeDotSegments follows RFC 3986, in which an empty segment counts as one.
func removeDotSegments(path string) string {
	var kept []string
	segments := strings.Split(path[1:], "/")
	for i, text := range segments {
		if text == ".." {
			kept = kept[:max(len(kept)-1, 0)]
		}
		if text != "." && text != ".." {
			kept = append(kept, text)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}

// literally splits a reading without normalising it.
func literally(reading string, transform func(string) string) Path {
	trimmed, trailingSlash := strings.CutSuffix(reading, "/")
	path := Path{raw: reading, trailingSlash: trailingSlash}
	for _, piece := range strings.Split(trimmed, "/")[1:] {
		path.segments = append(path.segments, segment{text: transform(piece)})
	}
	return path
}

// fold goes through upper case so that letters such as ı and ſ meet i and s.
func fold(text string) string { return strings.ToLower(strings.ToUpper(text)) }

// Rivals returns the routes that an upstream might take the request to be for, were it to read the path in
// another way: with or without dot segments, doubled or encoded slashes, backslashes, parameters, letter
// case or a final slash. They may include the request's own route. stripped, unless nil, is a prefix that the
// upstream will not see. It returns false if the path has too many readings to tell.
func (t *Table) Rivals(req Request, stripped *Pattern) ([]*Route, bool) {
	all, ok := readings(req.Path.raw)
	if ok && stripped != nil && !plain(req.Path.raw) {
		// To the upstream the prefix is the root, above which ".." cannot lead.
		var rests []string
		rests, ok = readings(cmp.Or(stripped.Rest(req.Path), "/"))
		for _, rest := range rests {
			all = append(all, stripped.Prefix()+rest)
		}
	}
	if !ok {
		return nil, false
	}
	var rivals []*Route
	search := func(table *Table, path Path) {
		req.Path = path
		if found := table.Find(&req).Route; found != nil && found.twins != nil {
			rivals = append(rivals, *found.twins...)
		} else if found != nil {
			rivals = append(rivals, found)
		}
	}
	withAndWithoutSlash := func(table *Table, path Path) {
		search(table, path)
		if t.slashMatters && len(path.segments) > 0 {
			path.trailingSlash = !path.trailingSlash
			search(table, path)
		}
	}
	for _, reading := range all {
		withAndWithoutSlash(t, literally(reading, decode))
		if t.folded != t || fold(reading) != reading || strings.Contains(reading, "%") {
			withAndWithoutSlash(t.folded, literally(reading, func(piece string) string { return fold(decode(piece)) }))
		}
	}
	return slices.Compact(rivals), true
}

// Climbs reports whether some server might read a dot segment in the path as leading to its parent.
func Climbs(raw string) bool {
	all, ok := readings(raw)
	return !ok || slices.ContainsFunc(all, func(reading string) bool { return strings.Contains(reading+"/", "/../") })
}
