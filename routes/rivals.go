package routes

import (
	"cmp"
	"slices"
	"strings"
)

// Rivals returns the routes that an upstream might take the request to be for, were it to read the path in
// another way: with or without dot segments, doubled or encoded slashes, backslashes, parameters, letter
// case or a final slash. They may include the request's own route. stripped, unless nil, is a prefix that the
// upstream will not see. It returns false if the path has too many readings to tell.
func (t *Table) Rivals(req Request, stripped *Pattern) ([]*Route, bool) {
	if raw := req.Path.raw; t.folded == t && !t.slashMatters && plain(raw) && !strings.ContainsFunc(raw, mayFold) {
		return nil, true
	}
	return t.rivals(req, stripped)
}

func mayFold(r rune) bool { return 'A' <= r && r <= 'Z' || r > '~' }

func (t *Table) rivals(req Request, stripped *Pattern) ([]*Route, bool) {
	all, ok := t.readingsThatMatter(&req, stripped)
	if !ok {
		return nil, false
	}
	var rivals []*Route
	for _, reading := range all {
		path := literally(reading, decode)
		rivals = t.appendRivals(rivals, t, req, path)
		if t.folded == t && fold(reading) == reading && !strings.Contains(reading, "%") {
			continue
		}
		req.Path = literally(reading, decodeAndFold)
		rivals = t.appendRivals(rivals, t.folded, req, req.Path)
		// Regexes that differ only by case do not tie in the folded table, where one hides the other.
		if route := t.Find(&req).Route; route != nil && route.Match.Regex.regex != nil && route.tellsFrom(path) {
			rivals = append(rivals, route)
		}
	}
	return slices.Compact(rivals), true
}

func (t *Table) readingsThatMatter(req *Request, stripped *Pattern) ([]string, bool) {
	raw := req.Path.raw
	if plain(raw) {
		return []string{raw}, true
	}
	// If no route looks further than every reading agrees, the rest may be as long and as odd as it likes.
	if head := steadyHead(raw); !t.folded.looksPast(req.Host, literally(head, fold)) && !mayClimb(raw) {
		return []string{head}, true
	}
	all, ok := readings(raw)
	if ok && stripped != nil {
		// To the upstream the prefix is the root, above which ".." cannot lead.
		var rests []string
		rests, ok = readings(cmp.Or(stripped.Rest(req.Path), "/"))
		for _, rest := range rests {
			all = append(all, stripped.Prefix()+rest)
		}
	}
	return all, ok
}

// steadyHead returns the leading segments that only a later ".." could change, with the slash after them.
func steadyHead(raw string) string {
	end := 0
	for {
		next := strings.IndexByte(raw[end+1:], '/')
		if next < 0 || !plain(raw[end:end+next+2]) {
			return raw[:end+1]
		}
		end += next + 1
	}
}

// looksPast reports whether the route of a path that starts with head may depend on what follows.
func (t *Table) looksPast(host string, head Path) bool {
	for tree := range t.trees(host) {
		if tree.looksPast(head.segments) {
			return true
		}
	}
	return false
}

func (n *node) looksPast(head []segment) bool {
	switch {
	case n == nil:
		return false
	case len(n.regexes) > 0:
		return true
	case len(head) == 0:
		return len(n.literals) > 0 || n.exact.taken() || n.exactWithSlash.taken() || n.param != nil
	}
	return n.literals[head[0].text].looksPast(head[1:]) || n.param.looksPast(head[1:])
}

// appendRivals adds what a table, t or its folded one, has for the path with and without a final slash.
func (t *Table) appendRivals(rivals []*Route, table *Table, req Request, path Path) []*Route {
	req.Path = path
	found := table.Find(&req).Route
	if rivals = found.appendWithTwins(rivals); found != nil && found.Match.Regex.regex != nil {
		// A broad regex, such as one for all images, is no exception to a prefix that is more specific.
		displaced := req
		displaced.withoutRegexes = true
		if prefix := table.Find(&displaced).Route; prefix != nil && len(prefix.Match.Pattern().parts) > len(found.Match.Regex.parts) {
			rivals = prefix.appendWithTwins(rivals)
		}
	}
	if !t.slashMatters || len(path.segments) == 0 {
		return rivals
	}
	req.Path.trailingSlash, req.Path.normal = !path.trailingSlash, false
	if route := table.Find(&req).Route; route != nil && route.tellsFrom(path) {
		rivals = route.appendWithTwins(rivals)
	}
	return rivals
}

// tellsFrom reports whether a route that takes a variant of the path would not take the path itself. If it
// takes both, the path's own route is an exception to it, as an open /health is to a guarded /, and no rival.
func (r *Route) tellsFrom(path Path) bool {
	if regex := r.Match.Regex.regex; regex != nil {
		return !regex.MatchString(path.String())
	}
	return !r.Match.IsPrefix()
}

func (r *Route) appendWithTwins(routes []*Route) []*Route {
	switch {
	case r == nil:
		return routes
	case r.twins != nil:
		return append(routes, *r.twins...)
	}
	return append(routes, r)
}

// literally splits a reading without normalising it.
func literally(reading string, transform func(string) string) Path {
	trimmed, trailingSlash := strings.CutSuffix(reading, "/")
	path := Path{raw: reading, trailingSlash: trailingSlash, segments: make([]segment, 0, strings.Count(trimmed, "/"))}
	if trimmed != "" {
		for piece := range strings.SplitSeq(trimmed[1:], "/") {
			path.segments = append(path.segments, segment{text: transform(piece)})
		}
	}
	return path
}

// fold goes through upper case so that letters such as ı and ſ meet i and s.
func fold(text string) string { return strings.ToLower(strings.ToUpper(text)) }

func decodeAndFold(segment string) string { return fold(decode(segment)) }
