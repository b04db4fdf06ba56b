package gateway

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/routes"
)

const (
	defaultTimeout     = time.Minute
	defaultIdleTimeout = 10 * time.Minute
)

// Plan is settings that have passed every check. It can be committed once.
type Plan struct {
	snapshot *snapshot
}

// Prepare checks a document and builds all that follows from it. It touches no state, file or connection,
// so it is also the dry run. The error lists every problem in the document.
func Prepare(doc *config.Document) (*Plan, error) {
	if doc.At == nil {
		return nil, doc.Report.Err()
	}
	p := planner{Document: doc, snapshot: emptySnapshot(), rules: map[string]*limits.Rule{}}
	p.snapshot.trusted = doc.TrustedProxies
	for name, at := range named(doc.Limits, doc.At.Key("limits")) {
		p.rules[name] = limits.NewRule(name, doc.Limits[name], at)
	}
	lanes := canary.NewLanes(doc.Preview)
	for name, at := range named(doc.Upstreams, doc.At.Key("upstreams")) {
		p.snapshot.services[name] = planService(name, doc.Upstreams[name], lanes, at)
	}
	var matches []routes.Route
	for name, at := range named(doc.Routes, doc.At.Key("routes")) {
		p.snapshot.routes[name] = p.route(name, doc.Routes[name], at)
		matches = append(matches, routes.Route{Name: name, Match: doc.Routes[name].Match, At: at.Key("match")})
	}
	p.snapshot.table = routes.NewTable(matches)
	if len(doc.Routes) == 0 {
		doc.At.Key("routes").Errorf("there are no routes, so every request would get 404; add at least one")
	}
	if err := doc.Report.Err(); err != nil {
		return nil, err
	}
	return &Plan{snapshot: p.snapshot}, nil
}

// named goes through a section's entries in the order of the file, and checks their names.
func named[V any](entries map[string]V, section *check.Field) iter.Seq2[string, *check.Field] {
	return func(yield func(string, *check.Field) bool) {
		names := slices.SortedFunc(maps.Keys(entries), func(a, b string) int {
			return cmp.Or(cmp.Compare(section.Key(a).Line(), section.Key(b).Line()), cmp.Compare(a, b))
		})
		for _, name := range names {
			section.Key(name).CheckName()
			if !yield(name, section.Key(name)) {
				return
			}
		}
	}
}

type planner struct {
	*config.Document
	snapshot *snapshot
	rules    map[string]*limits.Rule
}

func (p *planner) route(name string, settings config.Route, at *check.Field) *route {
	r := &route{
		name: name, pattern: settings.Match.Pattern(), stripPrefix: settings.StripPrefix,
		timeout: settings.Timeout.Or(defaultTimeout), idleTimeout: settings.IdleTimeout.Or(defaultIdleTimeout),
		service: p.snapshot.services[settings.Upstream],
	}
	at.Require("match", "{ prefix: / }")
	if match := at.Key("match"); settings.StripPrefix && match.Known() && !match.Key("prefix").Present() {
		at.Key("strip_prefix").Errorf("there is no prefix to strip; it needs `prefix` in `match`")
	}
	switch {
	case !at.Require("upstream", "NAME"):
	case r.service != nil:
		r.checkParams(r.service.settings.Canary.Selectors(), at.Key("upstream"), at)
	case readable(p.At.Key("upstreams"), len(p.Upstreams)):
		at.Key("upstream").NoSuch("upstream", settings.Upstream, maps.Keys(p.Upstreams))
	}
	listed := map[string]bool{}
	for i, limit := range settings.Limits {
		field, rule := at.Key("limits").Index(i), p.rules[limit]
		switch {
		case rule == nil:
			if readable(p.At.Key("limits"), len(p.Limits)) {
				field.NoSuch("limit", limit, maps.Keys(p.Limits))
			}
			continue
		case listed[limit]:
			field.Errorf("%s is listed twice", field.Word())
		case rule.Scope == limits.Global:
			r.global = append(r.global, rule)
		default:
			r.local = append(r.local, rule)
		}
		listed[limit] = true
		r.checkParams(rule.Key, field, at)
	}
	return r
}

// readable reports whether a section's names are known. If the section as a whole could not be read, that
// has been reported, and every reference into it would only repeat it.
func readable(section *check.Field, entries int) bool { return entries > 0 || section.Known() }

// checkParams reports a param: selector that could never have a value on the route.
func (r *route) checkParams(selectors selector.List, reference, at *check.Field) {
	for _, s := range selectors {
		if params := r.pattern.Params(); s.Kind == selector.Param && at.Key("match").Known() && !slices.Contains(params, s.Name) {
			reference.Errorf("%s selects %s, which this route's path does not have%s",
				reference.Word(), check.Quote("{"+s.Name+"}"), at.DidYouMean(s.Name, slices.Values(params)))
		}
	}
}
