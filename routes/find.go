package routes

import "strings"

// Find returns the route that takes the request.
func (t *Table) Find(req *Request) Result {
	if !strings.HasPrefix(req.Host, ".") {
		if found := t.hosts[req.Host].find(req); found.Route != nil {
			return found
		}
	}
	for i := max(1, len(req.Host)-t.longestSuffix); i < len(req.Host); i++ {
		if req.Host[i] == '.' {
			if found := t.hosts[req.Host[i:]].find(req); found.Route != nil {
				return found
			}
		}
	}
	return t.hosts[""].find(req)
}

func (n *node) find(req *Request) Result {
	if found := n.findExact(req.Path.segments, req); found.Route != nil {
		return found
	}
	return n.findPrefix(req.Path.segments, req)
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

func (n *node) findPrefix(rest []segment, req *Request) Result {
	if n == nil {
		return Result{}
	}
	if len(rest) > 0 {
		if found := n.literals[rest[0].text].findPrefix(rest[1:], req); found.Route != nil {
			return found
		}
	}
	if len(n.regexes) > 0 {
		path := req.Path.String()
		for _, r := range n.regexes {
			if !r.pattern.regex.MatchString(path) {
				continue
			}
			if found := r.find(req); found.Route != nil {
				return found
			}
		}
	}
	return n.prefix.find(req)
}
