package gateway

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/limits/llm/provider"
)

// usualFailovers is how many other accounts a call may go on to, on a route without `retries`.
const usualFailovers = 3

// errand is a passage's dealings with a provider.
type errand struct {
	*wording
	// tried has the accounts that the call has been sent to, and unreached the addresses that it could not be sent to.
	tried, unreached []string
	// reading is that of the last attempt's reply.
	reading provider.Reading
}

// refusedFor returns the reason if the provider turned the last attempt's account away. It accepts nil.
func (e *errand) refusedFor() record.Reason {
	switch {
	case e == nil:
	case e.reading.Verdict == provider.KeyRefused:
		return record.ProviderKeyRefused
	case e.reading.Verdict == provider.Throttled, e.reading.Verdict == provider.Exhausted:
		return record.ProviderThrottled
	}
	return ""
}

// wantedAccount may wait for a name to be looked up, until ctx is done.
func (p *passage) wantedAccount(ctx context.Context) provider.Want {
	endpoints := p.release.pool.InService(ctx, p.errand.unreached)
	want := provider.Want{
		Model: p.errand.model, Tried: p.errand.tried, Hash: (*[16]byte)(p.want.Key),
		Manner: provider.MannerOf(p.errand.path+provider.CleanQuery(p.target.query), p.HTTP.Header), Aside: !p.call.metered(),
		InService: func(endpoint string) bool { return slices.Contains(endpoints, endpoint) },
	}
	if p.Forecast != nil {
		want.Tokens = p.Forecast.Likely.Total()
	}
	return want
}

// takeTurn picks an account, and returns what to ask of the pool for it. It leaves the turn nil if no endpoint is in service.
func (a *attempt) takeTurn(ctx context.Context) (upstream.Want, *gate.Refusal) {
	accounts, want, now := a.release.accounts, a.wantedAccount(ctx), a.gateway.Now()
	var use *provider.Use
	var wait time.Duration
	if a.errand.describe(a.Record.LLM); a.Trial != nil {
		_, wait = accounts.Offers(want, now)
	} else {
		use, wait = accounts.Pick(want, now)
	}
	switch a.errand.reading = (provider.Reading{}); {
	case use != nil:
		a.turn = &turn{Use: use}
		return upstream.Want{Key: a.want.Key, Tried: a.errand.unreached, Only: use.Endpoint}, nil
	case wait == 0:
		return upstream.Want{}, nil
	case accounts.AllRefused(want):
		return upstream.Want{}, &gate.Refusal{Reason: record.ProviderKeyRefused, Rule: a.service.name}
	}
	return upstream.Want{}, &gate.Refusal{Reason: record.ProviderThrottled, Rule: a.service.name, RetryAfter: wait}
}

// failsOver is retries for a call to a model, which may be made again whatever its method. It goes to another account, or
// with `retries` to the same ones once all have been tried.
func (p *passage) failsOver(result gate.Result) (yes bool, cause string) {
	e, settings, most := p.errand, p.route.Retries, usualFailovers
	if settings != nil {
		most = settings.Count
	}
	switch result.Reason {
	case "":
		yes = e.refusedFor() != "" || e.reading.Verdict == provider.Overloaded || settings.Covers(result.Status) ||
			result.Status >= http.StatusInternalServerError && (settings == nil || settings.Statuses == nil)
	case record.UpstreamUnreachable, record.UpstreamBroke:
		yes = true
	case record.UpstreamTimeout:
		yes = settings.TryTimeout() > 0
	}
	if !yes || len(p.want.Tried) > most || !p.repeatable(result.Sent) || p.left-result.Latency <= time.Millisecond {
		return false, ""
	}
	if !p.hasAccount() {
		// Without `retries`, that is only for a connection that broke, as an idle one does when the provider closes it.
		if e.tried, e.unreached = nil, nil; settings == nil && (result.Reason != record.UpstreamBroke || len(p.want.Tried) > 1) || !p.hasAccount() {
			return false, ""
		}
	}
	// An account that is turned away rests, so going on from it adds no load.
	if e.refusedFor() != "" {
		return true, ""
	}
	return p.affordsRetry(result)
}

func (p *passage) hasAccount() bool {
	// The attempt has waited for the names already.
	ctx, cancel := context.WithCancel(p.HTTP.Context())
	cancel()
	offered, _ := p.release.accounts.Offers(p.wantedAccount(ctx), p.gateway.Now())
	return offered
}
