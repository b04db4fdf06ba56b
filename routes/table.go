package routes

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/check"
)

const (
	// maxRegexes bounds the expressions that a request is tried against at one segment.
	maxRegexes = 64
	// maxEntries bounds a table's memory. A route makes an entry for each of its hosts, models and methods together.
	maxEntries = 250_000
)

// Route is what a table is built from.
type Route struct {
	Name  string
	Match Match
	// Guarded keeps a request that misses the route only by its method or a header from going on to a less
	// specific path.
	Guarded bool
	// CORS marks a route that answers preflights.
	CORS bool
	// At is the route's `match` key.
	At *check.Field

	// twins is set only in a folded table, where it holds the route and those that differ from it by case.
	twins *[]*Route
}

func (r *Route) tiesWith(rival *Route) {
	if r.twins == nil {
		r.At.Errorf("ties with route %q on line %d: one request can match both, and neither is more specific", rival.Name, rival.At.Line())
	} else if r.twins != rival.twins {
		*rival.twins = append(*rival.twins, *r.twins...)
		for _, twin := range *r.twins {
			twin.twins = rival.twins
		}
	}
}

// Request is what routes match on.
type Request struct {
	Method string
	// Host is the result of CanonicalHost.
	Host   string
	Path   Path
	Header http.Header
	// Model returns the one that the request asks for, or "". It is called only at a path where that matters, since it may
	// have to read the body. It may be nil.
	Model func() string
	// Grants is set for a CORS preflight, and says whether a route's policy grants it. Method is then the one
	// that it asks for.
	Grants func(*Route) bool

	withoutRegexes bool
}

// unannounced is the headers that a page can send without naming them in its preflight.
var unannounced = []string{"Accept", "Accept-Language", "Content-Language", "Content-Type"}

// mayFollowWith reports whether the request that follows a preflight may have the header.
func (r *Request) mayFollowWith(header string) bool {
	return slices.Contains(unannounced, header) || r.Header[header] != nil ||
		httpguts.HeaderValuesContainsToken(r.Header["Access-Control-Request-Headers"], header)
}

// Result is the outcome of a search.
type Result struct {
	// Route is nil if nothing matches.
	Route *Route
	// Missed means that Route is guarded and does not take the request, and that no other route may.
	Missed bool
	// Methods is those that the path takes, if the request missed by its method.
	Methods []string
}

// Table finds the route for a request. It is safe for concurrent use.
type Table struct {
	// hosts holds a tree for each exact host, each wildcard's suffix from its dot, and "" for any host.
	hosts map[string]*node
	// longestSuffix bounds how much of a host is tried against wildcards.
	longestSuffix int
	// folded is the same routes as a server that ignores letter case sees them. It is the table itself if
	// no pattern has a capital.
	folded *Table
	// slashMatters is false if no pattern depends on a final slash.
	slashMatters bool
}

// node is a path segment in one host's tree.
type node struct {
	literals map[string]*node
	param    *node
	// The routes whose pattern ends here.
	prefix, exact, exactWithSlash place
	// regexes are in order of precedence.
	regexes []*regexChoices
}

type regexChoices struct {
	pattern Pattern
	place
}

// NewTable builds a table, reporting invalid matches and routes that tie.
func NewTable(routes []Route) *Table {
	t := &Table{hosts: map[string]*node{}}
	t.folded = t
	if slices.ContainsFunc(routes, func(r Route) bool { return r.Match.Pattern().dependsOnCase() }) {
		t.folded = &Table{hosts: map[string]*node{}}
	}
	entries := 0
	for _, route := range routes {
		if entries += max(1, len(route.Match.Hosts)) * max(1, len(route.Match.Methods)) * max(1, len(route.Match.Models)); entries > maxEntries {
			route.At.Errorf("takes the routes past 250,000 combinations of host and method; a wildcard host needs only one")
			return t
		}
	}
	for _, route := range routes {
		if !route.Match.check(route.At) {
			continue
		}
		pattern := route.Match.Pattern()
		t.add(&route, pattern)
		if t.folded != t {
			twin := route
			twin.twins = &[]*Route{&twin}
			folded := pattern.folded()
			twin.Match.Regex.regex = folded.regex
			t.folded.add(&twin, folded)
		}
		t.slashMatters = t.slashMatters || route.Match.Path.text != "" || pattern.regex != nil
	}
	return t
}

func (t *Table) add(route *Route, pattern Pattern) {
	hosts := route.Match.Hosts
	if len(hosts) == 0 {
		hosts = []Host{""}
	}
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
		case pattern.regex != nil:
			end.addRegex(route, pattern)
		case route.Match.Path.text == "":
			end.prefix.add(route)
		case pattern.trailingSlash:
			end.exactWithSlash.add(route)
		default:
			end.exact.add(route)
		}
	}
}

// addRegex puts longer expressions first. Whether two can match the same path is not worked out, so only
// equal ones tie.
func (n *node) addRegex(route *Route, pattern Pattern) {
	i, found := slices.BinarySearchFunc(n.regexes, pattern.text, func(r *regexChoices, text string) int {
		return cmp.Or(cmp.Compare(len(text), len(r.pattern.text)), cmp.Compare(r.pattern.text, text))
	})
	if !found {
		if len(n.regexes) == maxRegexes {
			route.At.Errorf("at most %d regexes can start with the same segments; start this one with more of its path", maxRegexes)
			return
		}
		n.regexes = slices.Insert(n.regexes, i, &regexChoices{pattern: pattern})
	}
	n.regexes[i].add(route)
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
