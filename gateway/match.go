package gateway

import (
	"net/http"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/routes"
)

// checkCaps refuses a request that is past a stated limit, or that no route could take.
func (req *request) checkCaps() *gate.Refusal {
	r := req.HTTP
	const perLine = len(": \r\n")
	size := len("Host") + len(r.Host) + perLine
	for name, values := range r.Header {
		for _, value := range values {
			size += len(name) + len(value) + perLine
		}
	}
	switch {
	case len(r.RequestURI) > listen.MaxTarget:
		return &gate.Refusal{Reason: record.TargetTooLong}
	case size > listen.MaxHeaders:
		return &gate.Refusal{Reason: record.HeadersTooLarge}
	case strings.Contains(r.RequestURI, " ") || !origin.ValidHost(r.Host) || req.listener.readsTwoWays(r.Header):
		// HTTP/2 lets a space through, which in HTTP/1 would end the target.
		return &gate.Refusal{Reason: record.BadRequest}
	case !strings.HasPrefix(req.target.path, "/") || r.Method == http.MethodConnect:
		return &gate.Refusal{Reason: record.NoRoute}
	}
	return nil
}

// readsTwoWays reports whether a header that picks a guarded route is repeated or oddly spelled, so that an
// upstream might read another value from it than the route table does.
func (l *listener) readsTwoWays(header http.Header) bool {
	if len(l.guardHeaders) == 0 {
		return false
	}
	for name, values := range header {
		if proper, picks := l.guardHeaders[http.CanonicalHeaderKey(selector.Dashed(name))]; picks && (name != proper || len(values) > 1) {
			return true
		}
	}
	return false
}

// match finds the request's route, and makes sure that no other reading of its path would find a stricter one.
func (req *request) match() *gate.Refusal {
	req.path = req.room.segments.Parse(req.target.path)
	req.room.query = req.query(req.path)
	query := &req.room.query
	var found routes.Result
	if asked := edit.Asks(req.HTTP); asked != "" {
		preflight := *query
		preflight.Method, preflight.Model = asked, nil
		preflight.Grants = func(r *routes.Route) bool { return req.snapshot.routes[r.Name].cors.Grants(req.HTTP) }
		found = req.listener.table.Find(&preflight)
		req.preflight = found.Route != nil && found.Route.CORS
	}
	if !req.preflight {
		found = req.listener.table.Find(query)
	}
	if req.call != nil && req.call.unreadable != nil {
		return req.call.unreadable
	}
	if found.Route == nil && req.Record.LLM != nil {
		return &gate.Refusal{Reason: record.NoRoute, Detail: "No route takes this model on this path."}
	}
	if found.Route == nil {
		return &gate.Refusal{Reason: record.NoRoute}
	}
	r := req.snapshot.routes[found.Route.Name]
	req.route, req.Record.Route, req.Record.Pattern, req.Record.Upstream = r, r.name, r.pattern.String(), r.Upstream
	req.Record.Priority = r.Priority
	switch {
	case req.preflight && (found.Missed || !r.cors.Grants(req.HTTP)):
		return &gate.Refusal{Reason: record.CORSRefused, Rule: r.name}
	case req.preflight:
		return nil
	case len(found.Methods) > 0:
		req.writer.Header().Set("Allow", strings.Join(found.Methods, ", "))
		return &gate.Refusal{Reason: record.MethodNotAllowed, Rule: r.name}
	case found.Missed:
		return &gate.Refusal{Reason: record.NoRoute, Rule: r.name}
	}
	req.Path, req.Params = req.path.String(), r.pattern.Bind(req.path)
	return req.checkReadings(query)
}

func (req *request) query(path routes.Path) routes.Request {
	// Some servers take "delete" for DELETE, so it must meet the same guards.
	query := routes.Request{Method: strings.ToUpper(req.HTTP.Method), Host: req.host, Path: path, Header: req.HTTP.Header}
	if req.listener.routesByModel {
		query.Model = req.modelToRouteBy
	}
	return query
}

func (req *request) checkReadings(query *routes.Request) *gate.Refusal {
	r := req.route
	if r.service == nil {
		return nil // nobody else will read the path
	}
	var contained bool
	if req.upstreamPath, contained = r.Rewrite.Target(req.subject()); !contained || (r.callsModels() || r.policy != nil) && routes.Climbs(req.upstreamPath) {
		return &gate.Refusal{Reason: record.AmbiguousPath, Rule: r.name}
	}
	if !req.listener.guarded {
		return nil
	}
	var stripped *routes.Pattern
	if r.Rewrite.ReplacesPrefix() || r.Rewrite.Path != "" && r.Match.IsPrefix() {
		stripped = &r.pattern
	}
	rivals, ok := req.listener.table.Rivals(*query, stripped)
	if !ok {
		return &gate.Refusal{Reason: record.AmbiguousPath, Rule: r.name}
	}
	for _, rival := range rivals {
		if other := req.snapshot.routes[rival.Name]; other != r && r.lacksGuardOf(other) {
			return &gate.Refusal{Reason: record.AmbiguousPath, Rule: other.name}
		}
	}
	return nil
}

// lacksGuardOf reports whether the route would let in a request that the other would not, or charge it less.
// A route that replies with an error is there to keep requests out, so it counts as a guard. No policy stands in for
// another, even with the same settings, since the service is told the route and may decide by it.
func (r *route) lacksGuardOf(other *route) bool {
	return len(other.methods) > 0 && !auth.Within(r.methods, other.methods) ||
		!r.Allow.Implies(other.Allow) || other.policy != nil ||
		slices.ContainsFunc(other.Limits, func(name string) bool { return !slices.Contains(r.Limits, name) }) ||
		other.fixed != nil && other.fixed.Status >= http.StatusBadRequest
}

func (req *request) subject() edit.Subject {
	host := req.host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	return edit.Subject{Pattern: req.route.pattern, Path: req.path, Params: req.Params, Host: host}
}
