// Package policy asks a service outside the gateway whether a request may pass: as forward auth, or through OPA's data API.
// Whatever goes wrong, the request is refused.
package policy

import (
	"context"
	"crypto/tls"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/edit"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
)

// Policy is one route's.
type Policy struct {
	Settings
	route, url string
	// added is AddHeaders in canonical form.
	added []string
	tls   *tls.Config
	tlsID string
}

// Style returns the key that has its URL.
func (p *Policy) Style() string {
	if p.OPA != "" {
		return "opa"
	}
	return "forward_auth"
}

// decision is a service's answer. It never changes, since requests may share it.
type decision struct {
	// refusal is nil if the request is allowed, and cause is a fixed phrase.
	refusal *gate.Refusal
	cause   string
	// headers are for the upstream.
	headers  http.Header
	tier     string
	priority *record.Priority
	cost     *float64
	// personal is set if it may not be kept.
	personal bool
}

func unavailable(cause string) decision {
	return decision{refusal: &gate.Refusal{Reason: record.PolicyUnavailable, RetryAfter: time.Second}, cause: cause, personal: true}
}

func denied() decision { return decision{refusal: &gate.Refusal{Reason: record.PolicyDenied}} }

// Gate applies a policy, and holds nothing.
type Gate struct {
	*Policy
	Asker *Asker
	// Screen removes from a copy of the request's headers what the service must not see or believe.
	Screen func(http.Header)
}

// Admit applies the decision to the request, or refuses.
func (g *Gate) Admit(ctx context.Context, req *gate.Request) (gate.Hold, *gate.Refusal) {
	g.Withhold(req.HTTP.Header)
	verdict := record.Verdict{Gate: record.Policy, Rule: g.route, Outcome: record.Passed}
	if req.Trial != nil {
		verdict.Outcome, verdict.Cause = record.Skipped, "the service is not asked about a trial"
		req.Note(verdict)
		return nil, nil
	}
	began := g.Asker.Now()
	d, cached := g.Asker.decide(ctx, g.Policy, g.question(req))
	if verdict.Cause = d.cause; !cached {
		verdict.Waited = record.Millis(g.Asker.Now().Sub(began))
	} else if d.cause == "" {
		verdict.Cause = "from the cache"
	}
	if d.refusal != nil {
		refusal := *d.refusal
		if refusal.Rule, verdict.Outcome = g.route, record.Refused; ctx.Err() != nil {
			refusal.Reason = gate.Interruption(ctx)
		}
		req.Note(verdict)
		return nil, &refusal
	}
	req.Note(verdict)
	if req.Cost, req.Granted = d.cost, d.headers; d.tier != "" {
		req.Record.Tier = d.tier
	}
	if d.priority != nil {
		req.Record.Priority = *d.priority
	}
	// Limits and canary rules may read them.
	maps.Copy(req.HTTP.Header, d.headers.Clone())
	return nil, nil
}

// Withhold removes the headers that only the policy may give, however they are spelled. It accepts a nil policy.
func (p *Policy) Withhold(header http.Header) {
	if p != nil && len(p.added) > 0 {
		dropSpellings(header, p.added)
	}
}

// dropSpellings removes each header that a CGI-style server would read as one of those names.
func dropSpellings(header http.Header, names []string) {
	maps.DeleteFunc(header, func(name string, _ []string) bool {
		return slices.ContainsFunc(names, func(own string) bool { return strings.EqualFold(selector.Dashed(own), selector.Dashed(name)) })
	})
}

// isReserved reports whether a header frames a message, or is the gateway's word to an upstream.
func isReserved(name string) bool {
	return isFraming(name) || slices.Contains([]string{"Host", "Forwarded", "X-Consumer", "X-Request-Id", "X-Release-Tag"}, name) ||
		strings.HasPrefix(name, "X-Tidegate-") || slices.Contains([]string{"X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"}, name)
}

func isFraming(name string) bool { return edit.IsFraming(name) || name == "Proxy-Authorization" }
