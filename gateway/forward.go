package gateway

import (
	"time"

	"github.com/tidegate/tidegate/canary"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/retry"
	"github.com/tidegate/tidegate/internal/upstream"
)

const (
	defaultTimeout     = time.Minute
	defaultIdleTimeout = 10 * time.Minute
	// generationTimeout is for a model, which sends no headers for a whole reply until it has written it.
	generationTimeout = 10 * time.Minute
)

// passage is a request's attempts at one upstream.
type passage struct {
	*request
	service *service
	release *release
	choice  canary.Choice
	// gates are passed for each attempt.
	gates gate.Chain
	want  upstream.Want
	// left is what remains of the route's timeout. The time that an upload keeps moving is not taken off it.
	left time.Duration
	// errand is nil unless the upstream has `llm`.
	errand *errand
}

// forward passes the request to the release that has been chosen, and tries again as far as it may.
func (req *request) forward(s *service, choice canary.Choice) *gate.Refusal {
	p := &req.room.passage
	if p.request != nil {
		p = new(passage)
	} else {
		p.want.Tried = req.room.tried[:0]
	}
	p.request, p.service, p.release, p.choice, p.left = req, s, s.releases[choice.Release], choice, req.route.timeout()
	if p.gates = req.gatesTo(s, p.release); s.provider != nil {
		p.errand = &errand{wording: req.call.wordings[s]}
	}
	if hash := s.settings.Hash; len(hash) > 0 {
		if key, found := hash.Key("", &req.Request); found {
			p.want.Key = new(key)
		}
	}
	if req.body == nil && req.Trial == nil && retry.Idempotent(req.HTTP.Method) {
		req.HTTP, req.body = retry.Keep(req.HTTP)
	}
	for {
		a := &req.room.attempt
		if a.passage != nil {
			a = new(attempt)
		}
		a.passage = p
		refusal := a.run()
		if !a.result.Retried {
			return refusal
		}
		pause := min(retry.Backoff(len(p.want.Tried)-1), p.left/2)
		select {
		case <-time.After(pause):
			p.left -= pause
		case <-req.HTTP.Context().Done():
			return req.interrupted()
		}
	}
}

func (req *request) interrupted() *gate.Refusal {
	return &gate.Refusal{Reason: gate.Interruption(req.HTTP.Context()), Rule: req.route.name}
}

// repeatable reports whether the request can be sent once more, after an attempt that did or did not send any of it.
func (req *request) repeatable(sent bool) bool {
	return !sent || req.call.metered() || retry.Idempotent(req.HTTP.Method) && (req.HTTP.ContentLength == 0 || req.body.Whole())
}

// mayRetry reports whether an attempt that went so could be followed by another, budget aside. Without `retries`, only
// another address is worth a try.
func (p *passage) mayRetry(result gate.Result) bool {
	settings := p.route.Retries
	want := p.want
	want.Again = settings != nil
	return len(want.Tried) <= settings.Most(!result.Sent && p.release.pool.HasNames()) && p.repeatable(result.Sent) &&
		p.left-result.Latency > time.Millisecond && p.release.pool.Offers(want)
}

// retries decides on a retry, and charges it to the budget. It returns a cause if only the budget stood in the way.
func (p *passage) retries(result gate.Result) (yes bool, cause string) {
	if p.errand != nil {
		return p.failsOver(result)
	}
	settings := p.route.Retries
	switch result.Reason {
	case "":
		yes = settings.Covers(result.Status)
	case record.UpstreamUnreachable, record.UpstreamBroke:
		yes = true
	case record.UpstreamTimeout:
		yes = settings.TryTimeout() > 0
	}
	if !yes || !p.mayRetry(result) {
		return false, ""
	}
	p.want.Again = settings != nil
	return p.affordsRetry(result)
}

func (p *passage) affordsRetry(result gate.Result) (yes bool, cause string) {
	if result.Sent && !p.service.budget.Spend(p.gateway.Now(), result.Reason == record.UpstreamBroke) {
		return false, "the retry budget is spent"
	}
	return true, ""
}
