package sentinel

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/routes"
)

// restRoute takes the requests that no rule is about.
const restRoute = "rest"

// resource is what a rule is about. If regex is set, its name is a pattern.
type resource struct {
	name  string
	regex bool
}

// place is the same for any two matches that would tie.
type place struct{ method, form, path string }

var everywhere = place{form: "prefix", path: "/"}

// match is the requests that a resource stands for.
type match struct {
	place  place
	method routes.Method
	// text is the path, the prefix or the regex.
	text   string
	params []string
}

type route struct {
	name     string
	resource resource
	match    match
	limits   []string
	breakers []breakerRule
}

var (
	resourceForm = regexp.MustCompile(`(?s)^(?:([A-Za-z]+):)?(/.*)$`)
	// Gin writes a parameter as :name, and the rest of a path as *name. Spring has /** for that.
	colonParam = regexp.MustCompile(`/:(\w+)`)
	restOfPath = regexp.MustCompile(`/(\*\*|\*\w+)$`)
	anyParam   = regexp.MustCompile(`\{[^/]*\}`)
)

// matchOf returns the match for a resource, which is its route's if it has one, or else why it can have none.
func (d *draft) matchOf(r resource) (match, error) {
	m, err := parseMatch(r)
	existing := d.routeAt[m.place]
	switch {
	case err != nil:
		return match{}, err
	case existing == nil:
		return m, nil
	case existing.match.method != m.method:
		return match{}, fmt.Errorf("a route for GET also takes HEAD, so the resource cannot be told from %q", existing.resource.name)
	}
	return existing.match, nil
}

func parseMatch(r resource) (m match, _ error) {
	name := r.name
	if r.regex {
		name = strings.TrimPrefix(name, "^")
	}
	parts := resourceForm.FindStringSubmatch(name)
	if parts == nil || parts[1] != "" && m.method.UnmarshalText([]byte(parts[1])) != nil {
		return m, errors.New("the resource is not a path or METHOD:path")
	}
	m.place.method, m.text = strings.Replace(string(m.method), "HEAD", "GET", 1), parts[2]
	if r.regex {
		var regex routes.Regex
		if err := regex.UnmarshalText([]byte(m.text)); err != nil {
			return m, fmt.Errorf("the resource %w", err)
		}
		m.place.form, m.place.path = "regex", m.text
		return m, nil
	}
	m.place.form, m.text = "path", colonParam.ReplaceAllString(m.text, "/{$1}")
	if rest := restOfPath.FindStringIndex(m.text); rest != nil {
		m.place.form, m.text = "prefix", "/"+strings.Trim(m.text[:rest[0]], "/")
	}
	var pattern routes.Pattern
	if err := pattern.UnmarshalText([]byte(m.text)); err != nil {
		return m, fmt.Errorf("the resource %w", err)
	}
	if m.params = pattern.Params(); m.place.form == "prefix" && len(m.params) > 0 {
		return m, errors.New("the resource has both parameters and a wildcard")
	}
	m.place.path = routes.ParsePath(anyParam.ReplaceAllString(m.text, "{}")).String()
	return m, nil
}

// route returns the one for a match, which it adds if it is new.
func (d *draft) route(r resource, m match) *route {
	if d.routeAt[m.place] == nil {
		d.routeAt[m.place] = &route{name: d.routeNames.next(r.name, ""), resource: r, match: m}
		d.routes = append(d.routes, d.routeAt[m.place])
	}
	return d.routeAt[m.place]
}

// routeEntry returns a route without its breaker.
func (d *draft) routeEntry(r *route) entry {
	e, conditions := entry{name: r.name}, []field{{r.match.place.form, value(r.match.text)}}
	var limits []string
	if r.match.method != "" {
		conditions = append(conditions, field{"methods", "[" + string(r.match.method) + "]"})
		// A request takes only one route, so this one has to charge the limits that are for any method too.
		general := d.routeAt[place{form: r.match.place.form, path: r.match.place.path}]
		if general != nil && slices.Equal(general.match.params, r.match.params) {
			limits = append(limits, general.limits...)
		} else if general != nil {
			e.note("These requests do not meet the limits of %s, which names its parameters differently.", general.name)
		}
		if general != nil && len(general.breakers) > 0 {
			e.note("These requests do not pass the breaker of %s.", general.name)
		}
	}
	e.set("match", inline(conditions))
	e.set("upstream", upstreamName)
	if limits = append(limits, r.limits...); len(limits) > 0 {
		for i, name := range limits {
			limits[i] = key(name)
		}
		e.set("limits", "["+strings.Join(limits, ", ")+"]")
	}
	return e
}
