package gateway

import (
	"maps"
	"net/http"
	"slices"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/selector"
)

// forwardingKeys are the keys of a route that mean nothing without an upstream.
var forwardingKeys = []string{"strip_prefix", "rewrite", "request_headers", "compress", "max_body", "timeout", "idle_timeout", "retries", "breaker", "fallback", "model", "free"}

// loggedHeaders are those whose values go into a request's record.
var loggedHeaders = []string{"Host", problem.RequestIDHeader}

func (p *planner) route(name string, settings config.Route, at *check.Field) *route {
	r := &route{Route: settings, name: name, pattern: settings.Match.Pattern()}
	at.Require("match", "{ prefix: / }")
	p.guards(r, at)
	r.policy = r.Policy.Load(name, at.Key("policy"), p.Files)
	p.destination(r, at)
	p.limits(r, at)
	p.models(r, at)
	if r.CORS != nil {
		var credentials []string
		if len(r.methods) > 0 {
			credentials = r.keyHeaders
		}
		r.cors = r.CORS.New(at.Key("cors"), credentials...)
	}
	r.ReplyHeaders.Check(at.Key("reply_headers"))
	return r
}

func (p *planner) guards(r *route, at *check.Field) {
	field, open := at.Key("auth"), slices.Contains(r.Auth, auth.None)
	switch {
	case field.Present() && len(r.Auth) == 0:
		field.Errorf("is empty, which would leave the route open; give a method, or write `none`")
		return
	case open && len(r.Auth) > 1:
		field.Errorf(`"none" cannot be combined with a method`)
	case slices.Contains(r.Auth, auth.JWT) && len(p.JWT) == 0 && p.At.Key("jwt").Known():
		field.Errorf(`"jwt" needs the top-level ` + "`jwt` section, which says whose tokens to accept")
	case slices.Contains(r.Auth, auth.APIKey) && !p.At.Key("consumers").Present() && !p.At.Key("consumers_file").Present():
		field.Errorf(`"api_key" needs ` + "`consumers` or `consumers_file`; `tidegate key new NAME` makes an entry")
	}
	if !open {
		r.methods = r.Auth
	}
	r.keyHeaders = auth.KeyHeaders()
	if own := http.CanonicalHeaderKey(string(r.KeyHeader)); own != "" {
		p.takeKeysIn(own, r)
		switch header := at.Key("key_header"); {
		case field.Known() && !slices.Contains(r.methods, auth.APIKey):
			header.Errorf("needs `auth: api_key` on the route")
		case slices.Contains(loggedHeaders, own):
			header.Errorf("%s is logged, so it cannot carry a key", header.Word())
		}
	}
	if r.Allow != nil && field.Known() {
		known := p.allConsumers
		if r.takesUnlistedCallers() {
			known = nil
		}
		r.Allow.Check(at.Key("allow"), r.methods, known)
	}
}

func (p *planner) takeKeysIn(header string, r *route) {
	if r.keyHeaders = append(r.keyHeaders, header); !slices.Contains(p.snapshot.keyHeaders, header) {
		p.snapshot.keyHeaders = append(p.snapshot.keyHeaders, header)
	}
}

// takesUnlistedCallers reports whether a token or a certificate can name a consumer or group that no file does.
func (r *route) takesUnlistedCallers() bool {
	return slices.Contains(r.methods, auth.JWT) || slices.Contains(r.methods, auth.MTLS)
}

func (p *planner) destination(r *route, at *check.Field) {
	given := slices.DeleteFunc([]string{"upstream", "redirect", "reply"}, func(key string) bool { return !at.Key(key).Present() })
	if len(given) > 1 {
		at.Key(given[1]).KeyErrorf("%q cannot be used with `%s`; keep one of them", given[1], given[0])
	}
	if len(given) == 0 || given[0] == "upstream" {
		p.forwarding(r, at)
		return
	}
	for _, key := range forwardingKeys {
		if at.Key(key).Present() {
			at.Key(key).KeyErrorf("%q has no effect on a route with `%s`", key, given[0])
		}
	}
	if r.Redirect != nil && at.Key("redirect").Known() {
		r.Redirect.Check(at.Key("redirect"), r.Match, at.Key("match").Known())
	}
	if r.Reply != nil {
		r.Reply.Check(at.Key("reply"))
		r.fixed = new(r.Reply.Answer())
	}
}

func (p *planner) forwarding(r *route, at *check.Field) {
	r.service = p.snapshot.services[r.Upstream]
	r.Rewrite = r.Rewrite.WithStrip(r.StripPrefix, r.Match, at)
	r.RequestHeaders.Check(at.Key("request_headers"))
	r.Retries.Check(at.Key("retries"), r.timeout())
	if r.Breaker != nil {
		r.Breaker.Check(at.Key("breaker"))
	}
	p.fallbacks(r, at)
	switch {
	case !at.Require("upstream", "NAME"):
	case r.service != nil:
		r.checkParams(r.service.selectors(), at.Key("upstream"), at)
	case readable(p.At.Key("upstreams"), len(p.Upstreams)):
		at.Key("upstream").NoSuch("upstream", r.Upstream, maps.Keys(p.Upstreams))
	}
}

func (p *planner) limits(r *route, at *check.Field) {
	listed := map[string]bool{}
	for i, name := range r.Limits {
		field, rule := at.Key("limits").Index(i), p.snapshot.rules[name]
		switch _, defined := p.Limits[name]; {
		case !defined:
			if readable(p.At.Key("limits"), len(p.Limits)) {
				field.NoSuch("limit", name, maps.Keys(p.Limits))
			}
			continue
		case listed[name]:
			field.Errorf("%s is listed twice", field.Word())
		case rule.IsOnStreams() && (!at.Key("upstream").Present() || r.callsModels()):
			field.Errorf("%s counts %s within gRPC calls, which this route does not forward", field.Word(), rule.Policy.Unit)
		default:
			r.rules = append(r.rules, rule)
		}
		listed[name] = true
		r.checkParams(rule.Key, field, at)
	}
}

// checkParams reports a param: selector that could never have a value on the route.
func (r *route) checkParams(selectors selector.List, reference, at *check.Field) {
	for _, s := range selectors {
		if params := r.pattern.Params(); s.Kind == selector.Param && at.Key("match").Known() && !slices.Contains(params, s.Name) {
			reference.Errorf("%s selects %s, which this route's path does not have%s",
				reference.Word(), check.Quote("{"+s.Name+"}"), at.DidYouMean(s.Name, slices.Values(params)))
		}
	}
}
