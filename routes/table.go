package routes

import (
	"net/http"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
)

// Route is what a table is built from.
type Route struct {
	Name  string
	Match Match
	// At is the route's `match` key.
	At *check.Field
}

// Request is what routes match on.
type Request struct {
	Method string
	// Host is the result of CanonicalHost.
	Host   string
	Path   Path
	Header http.Header
}

// Table finds the route for a request. It is safe for concurrent use.
type Table struct {
	// hosts holds a tree for each exact host, each wildcard's suffix from its dot, and "" for any host.
	hosts map[string]*node
	// longestSuffix bounds how much of a host is tried against wildcards.
	longestSuffix int
}

// node is a path segment in one host's tree.
type node struct {
	literals map[string]*node
	param    *node
	// The routes whose pattern ends here.
	prefix, exact, exactWithSlash choices
}

// NewTable builds a table, reporting invalid matches and routes that tie.
func NewTable(routes []Route) *Table {
	t := &Table{hosts: map[string]*node{}}
	for i := range routes {
		if route := &routes[i]; route.Match.check(route.At) {
			t.add(route)
		}
	}
	return t
}

func (t *Table) add(route *Route) {
	hosts := route.Match.Hosts
	if len(hosts) == 0 {
		hosts = []Host{""}
	}
	pattern := route.Match.Pattern()
	for _, host := range hosts {
		key, wildcard := strings.CutPrefix(string(host), "*")
		if wildcard {
			t.longestSuffix = max(t.longestSuffix, len(key))
		}
		if t.hosts[key] == nil {
			t.hosts[key] = &node{}
		}
		end := t.hosts[key].grow(pattern.parts)
		switch {
		case route.Match.Path.text == "":
			end.prefix.add(route)
		case pattern.trailingSlash:
			end.exactWithSlash.add(route)
		default:
			end.exact.add(route)
		}
	}
}

func (n *node) grow(parts []part) *node {
	for _, part := range parts {
		if part.param {
			if n.param == nil {
				n.param = &node{}
			}
			n = n.param
			continue
		}
		if n.literals == nil {
			n.literals = map[string]*node{}
		}
		if n.literals[part.text] == nil {
			n.literals[part.text] = &node{}
		}
		n = n.literals[part.text]
	}
	return n
}

// Find returns the route that takes the request, or nil.
func (t *Table) Find(req *Request) *Route {
	if !strings.HasPrefix(req.Host, ".") {
		if route := t.hosts[req.Host].find(req); route != nil {
			return route
		}
	}
	for i := max(1, len(req.Host)-t.longestSuffix); i < len(req.Host); i++ {
		if req.Host[i] == '.' {
			if route := t.hosts[req.Host[i:]].find(req); route != nil {
				return route
			}
		}
	}
	return t.hosts[""].find(req)
}

func (n *node) find(req *Request) *Route {
	if route := n.findExact(req.Path.segments, req); route != nil {
		return route
	}
	return n.findPrefix(req.Path.segments, req)
}

// findExact prefers a literal to a {param} at the first segment where they differ.
func (n *node) findExact(rest []segment, req *Request) *Route {
	switch {
	case n == nil:
		return nil
	case len(rest) == 0 && req.Path.trailingSlash:
		return n.exactWithSlash.find(req)
	case len(rest) == 0:
		return n.exact.find(req)
	}
	if route := n.literals[rest[0].text].findExact(rest[1:], req); route != nil {
		return route
	}
	return n.param.findExact(rest[1:], req)
}

func (n *node) findPrefix(rest []segment, req *Request) *Route {
	if n == nil {
		return nil
	}
	if len(rest) > 0 {
		if route := n.literals[rest[0].text].findPrefix(rest[1:], req); route != nil {
			return route
		}
	}
	return n.prefix.find(req)
}
