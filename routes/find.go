package routes

import (
	"iter"
	"strings"
)

// Find returns the route that takes the request.
func (t *Table) Find(req *Request) Result {
	for tree := range t.trees(req.Host) {
		if found := tree.find(req); found.Route != nil {
			return found
		}
	}
	return Result{}
}

// trees goes through the trees that serve a host, the most specific first. Some are nil.
func (t *Table) trees(host string) iter.Seq[*node] {
	return func(yield func(*node) bool) {
		if !strings.HasPrefix(host, ".") && !yield(t.hosts[host]) {
			return
		}
		for i := max(1, len(host)-t.longestSuffix); i < len(host); i++ {
			if host[i] == '.' && !yield(t.hosts[host[i:]]) {
				return
			}
		}
		yield(t.hosts[""])
	}
}

func (n *node) find(req *Request) Result {
	if found := n.findExact(req.Path.segments, req); found.Route != nil {
		return found
	}
	if found := n.findDeepest(req.Path.segments, req, (*node).findRegex); found.Route != nil {
		return found
	}
	return n.findDeepest(req.Path.segments, req, (*node).findPrefix)
}

// findExact prefers a literal to a {param} at the first segment where they differ.
func (n *node) findExact(rest []segment, req *Request) Result {
	switch {
	case n == nil:
		return Result{}
	case len(rest) == 0 && req.Path.trailingSlash:
		return n.exactWithSlash.find(req)
	case len(rest) == 0:
		return n.exact.find(req)
	}
	if found := n.literals[rest[0].text].findExact(rest[1:], req); found.Route != nil {
		return found
	}
	return n.param.findExact(rest[1:], req)
}

// findDeepest asks the nodes along the path, from the last to the root.
func (n *node) findDeepest(rest []segment, req *Request, ask func(*node, *Request) Result) Result {
	if n == nil {
		return Result{}
	}
	if len(rest) > 0 {
		if found := n.literals[rest[0].text].findDeepest(rest[1:], req, ask); found.Route != nil {
			return found
		}
	}
	return ask(n, req)
}

func (n *node) findPrefix(req *Request) Result { return n.prefix.find(req) }

func (n *node) findRegex(req *Request) Result {
	if len(n.regexes) == 0 || req.withoutRegexes {
		return Result{}
	}
	path := req.Path.String()
	for _, r := range n.regexes {
		if !r.pattern.regex.MatchString(path) {
			continue
		}
		if found := r.find(req); found.Route != nil {
			return found
		}
	}
	return Result{}
}
