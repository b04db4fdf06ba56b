package routes

import (
	"cmp"
	"maps"
	"net/http"
	"slices"
)

// maxShapes bounds the look-ups that a request costs on one path.
const maxShapes = 32

// choices is the routes that share a host, a path and a model. The method "" stands for any.
type choices struct {
	byMethod map[Method][]*shape
	// guard is one of the routes that is Guarded, with CORS if any has it, so that a page can read the refusal.
	// guardsAnyMethod is set if one takes any method.
	guard           *Route
	guardsAnyMethod bool
}

// shape is the routes that test the same header names, found by their values in one look-up.
type shape struct {
	names  []string
	routes map[string]*Route
	// cors is those that answer preflights. A preflight has the names but not the values, so any one may.
	cors []*Route
	// overlaps holds, for each other shape with as many names, this one's routes by their values for the
	// names that both test. Routes that agree on those values tie.
	overlaps map[*shape]map[string]*Route
}

func (c *choices) add(route *Route) {
	if c.byMethod == nil {
		c.byMethod = map[Method][]*shape{}
	}
	methods := slices.Clone(route.Match.Methods)
	switch {
	case len(methods) == 0:
		methods = []Method{""}
	case slices.Contains(methods, http.MethodGet):
		methods = append(methods, http.MethodHead)
	}
	for _, method := range methods {
		c.byMethod[method] = addToShapes(c.byMethod[method], route)
		if route.Guarded {
			c.guardsAnyMethod = c.guardsAnyMethod || method == ""
		}
	}
	if route.Guarded && (c.guard == nil || route.CORS && !c.guard.CORS) {
		c.guard = route
	}
}

// addToShapes keeps the shapes ordered by their number of names, most first.
func addToShapes(shapes []*shape, route *Route) []*shape {
	wanted := route.wantedHeaders()
	names := slices.Sorted(maps.Keys(wanted))
	index := slices.IndexFunc(shapes, func(s *shape) bool { return slices.Equal(s.names, names) })
	if index < 0 {
		if len(shapes) == maxShapes {
			route.At.Errorf("routes on one host and path can test at most %d different sets of header names", maxShapes)
			return shapes
		}
		index = len(shapes)
		shapes = append(shapes, &shape{names: names, routes: map[string]*Route{}})
	}
	own := shapes[index]
	for _, other := range shapes {
		if len(other.names) != len(names) {
			continue
		}
		common := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return !slices.Contains(other.names, name) })
		key := string(appendValues(nil, common, wanted))
		if rival := other.overlapWith(own, common)[key]; rival != nil && rival != route {
			route.tiesWith(rival)
		}
		own.overlapWith(other, common)[key] = route
	}
	own.routes[string(appendValues(nil, names, wanted))] = route
	if route.CORS {
		own.cors = append(own.cors, route)
	}
	slices.SortStableFunc(shapes, func(a, b *shape) int { return cmp.Compare(len(b.names), len(a.names)) })
	return shapes
}

func (s *shape) overlapWith(other *shape, common []string) map[string]*Route {
	if other == s {
		return s.routes
	}
	if s.overlaps == nil {
		s.overlaps = map[*shape]map[string]*Route{}
	}
	if s.overlaps[other] == nil {
		s.overlaps[other] = map[string]*Route{}
		for _, route := range s.routes {
			s.overlaps[other][string(appendValues(nil, common, route.wantedHeaders()))] = route
		}
	}
	return s.overlaps[other]
}

func (r *Route) wantedHeaders() http.Header {
	wanted := http.Header{}
	for name, value := range r.Match.Headers {
		wanted.Set(name, string(value))
	}
	return wanted
}

// find returns a zero result if the search should go on to less specific paths.
func (c *choices) find(req *Request) Result {
	if len(c.byMethod) == 0 {
		return Result{}
	}
	var stack [128]byte
	var refusing *Route
	for _, method := range [...]Method{Method(req.Method), ""} {
		for _, s := range c.byMethod[method] {
			if route := s.routes[string(appendValues(stack[:0], s.names, req.Header))]; route != nil {
				return Result{Route: route}
			}
			if req.Grants == nil || len(s.cors) == 0 || slices.ContainsFunc(s.names, func(name string) bool { return !req.mayFollowWith(name) }) {
				continue
			}
			if i := slices.IndexFunc(s.cors, req.Grants); i >= 0 {
				return Result{Route: s.cors[i]}
			}
			refusing = s.cors[0]
		}
	}
	if refusing != nil || c.guard == nil {
		return Result{Route: refusing}
	}
	missed := Result{Route: c.guard, Missed: true}
	if !c.guardsAnyMethod && len(c.byMethod[Method(req.Method)]) == 0 {
		for _, method := range slices.Sorted(maps.Keys(c.byMethod)) {
			if method != "" {
				missed.Methods = append(missed.Methods, string(method))
			}
		}
	}
	return missed
}

// appendValues joins the first value of each named header with a byte that no header value can hold.
func appendValues(key []byte, names []string, header http.Header) []byte {
	for _, name := range names {
		if values := header[name]; len(values) > 0 {
			key = append(key, values[0]...)
		}
		key = append(key, '\n')
	}
	return key
}
