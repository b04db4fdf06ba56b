package gateway

import (
	"cmp"
	"maps"
	"net/http"
	"slices"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
)

// fallbackHeader marks a reply that stands in for the route's own, and gives the reason.
const fallbackHeader = "X-Tidegate-Fallback"

// troubles has the reasons that a fallback can be for. A caller's own mistakes are not among them.
var troubles = map[record.Reason]config.Trouble{
	record.Overloaded: config.Shed, record.ProviderThrottled: config.Shed, record.BreakerOpen: config.BreakerOpen,
	record.UpstreamUnreachable: config.Failed, record.UpstreamBroke: config.Failed, record.UpstreamTimeout: config.Failed,
	record.UpstreamFailed: config.Failed, record.NoEndpoint: config.Failed, record.ProviderKeyRefused: config.Failed,
	record.RateLimited: config.Limited, record.QuotaExhausted: config.Limited, record.ConcurrencyLimited: config.Limited, record.LimitUnavailable: config.Limited,
}

// fallback has one of a service and a fixed answer.
type fallback struct {
	service *service
	fixed   *edit.Answer
}

func (p *planner) fallbacks(r *route, routeAt *check.Field) {
	r.fallbacks = map[config.Trouble]*fallback{}
	for i, settings := range r.Fallbacks {
		field, f := routeAt.Key("fallback").Index(i), &fallback{service: p.snapshot.services[settings.Upstream]}
		switch name := field.Key("upstream"); {
		case settings.Reply != nil && name.Present():
			name.KeyErrorf(`"upstream" cannot be used with ` + "`reply`; keep one of them")
		case settings.Reply != nil:
			settings.Reply.Check(field.Key("reply"))
			f.fixed = new(settings.Reply.Answer())
		case !field.Known() || !field.Require("upstream", "NAME"):
		case settings.Upstream == r.Upstream:
			name.Errorf("%s is the route's own upstream; `retries` tries that again", name.Word())
		case f.service != nil:
			r.checkParams(f.service.selectors(), name, routeAt)
			if r.service != nil && r.callsModels() != (f.service.provider != nil) {
				name.Errorf("%s cannot stand in for %s, since only one of them has `llm`", name.Word(), check.Quote(r.Upstream))
			}
		case readable(p.At.Key("upstreams"), len(p.Upstreams)):
			name.NoSuch("upstream", settings.Upstream, maps.Keys(p.Upstreams))
		}
		on := settings.On
		if !field.Key("on").Present() {
			on = []config.Trouble{config.Shed, config.BreakerOpen, config.Failed}
		} else if len(on) == 0 {
			field.Key("on").Errorf("is empty; list some of shed, breaker_open, failed and limited")
		}
		for _, trouble := range slices.DeleteFunc(slices.Clone(on), func(t config.Trouble) bool { return t == "" }) {
			if r.fallbacks[trouble] != nil && r.fallbacks[trouble] != f {
				field.Errorf("an earlier fallback is also for %s; say with `on` what each is for", trouble)
				break
			}
			r.fallbacks[trouble] = f
		}
	}
}

// fallbackFor returns the one that can stand in for an ending, or nil. A fallback has none of its own. Another
// upstream gets only a request that may be sent again, and a gRPC caller could not read a fixed reply.
func (req *request) fallbackFor(reason record.Reason, sent bool) *fallback {
	f := req.route.fallbacks[troubles[reason]]
	if f == nil || req.fellBack || req.replying || req.messages.refused() != nil || f.service != nil && !req.repeatable(sent) || f.fixed != nil && problem.IsGRPC(req.HTTP) {
		return nil
	}
	if f.service != nil && f.service.provider != nil && !req.canCarryTo(f.service) {
		return nil
	}
	return f
}

// fallBack returns the refusal unless the route has a fallback for it.
func (req *request) fallBack(refusal *gate.Refusal) *gate.Refusal {
	f := req.fallbackFor(refusal.Reason, req.ended.Sent)
	if f == nil {
		return refusal
	}
	// A call that a limit has refused has no meter yet.
	if f.service != nil && req.messages == nil {
		if unmetered := req.meterMessages(); unmetered != nil {
			return unmetered
		}
	}
	// After a retreat, the record keeps why the assigned release did not serve.
	cause := cmp.Or(req.Record.Fallback, &record.Fallback{Reason: refusal.Reason, Rule: refusal.Rule})
	req.fellBack, req.Record.Fallback = true, &record.Fallback{Reason: cause.Reason, Rule: cause.Rule}
	if f.fixed != nil {
		if refusal.RetryAfter > 0 && f.fixed.Status >= http.StatusBadRequest {
			req.writer.Header().Set("Retry-After", problem.RetryAfter(refusal.RetryAfter))
		}
		req.answer(*f.fixed, req.route.name)
		return nil
	}
	choice := f.service.splitter.Assign(&req.Request)
	req.Record.Fallback.Upstream, req.Record.Fallback.Release = f.service.name, choice.Release
	return req.forward(f.service, choice)
}

// markFallback comes after the route's own edits, which are meant for its usual replies: a cache must not go on serving
// a fixed one once the trouble is over.
func markFallback(f *record.Fallback, header http.Header) {
	if f == nil {
		return
	}
	if header.Set(fallbackHeader, string(f.Reason)); f.Upstream == "" {
		header.Set("Cache-Control", "no-store")
	}
}
