package gateway

import (
	"maps"
	"net/http"
	"strings"

	"github.com/tidegate/tidegate/gateway/proxy"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits/llm"
	"github.com/tidegate/tidegate/limits/llm/provider"
)

// turn is an attempt's use of a provider's account.
type turn struct {
	*provider.Use
	// meter is nil unless the provider has taken on a call that can be metered.
	meter *llm.Meter
	// answered is set once the provider's status has come, and settled once the call has been accounted for.
	answered, settled bool
	// faulted is set by an error within the reply that counts against the provider.
	faulted bool
}

// metering and end accept nil.
func (t *turn) metering() bool { return t != nil && t.meter != nil }

func (t *turn) end() {
	if t != nil {
		t.End()
	}
}

// address makes a call the provider's.
func (a *attempt) address(call *proxy.Call) {
	call.Body, call.Host, call.Query = a.errand.body, a.route.Rewrite.HostFor("", a.use.Endpoint), provider.CleanQuery(call.Query)
	call.GRPC = call.GRPC && !a.call.metered()
	if a.errand.translated != nil {
		call.Query = ""
	}
}

func (a *attempt) authorize(header http.Header) {
	e := a.errand
	e.provider.Authorize(header, a.turn.Key, strings.Contains(e.path, "/openai/") || a.call.metered() && a.call.api.Dialect == provider.OpenAI)
	if e.body != nil {
		for _, name := range []string{"Content-Digest", "Content-Md5", "Digest"} {
			header.Del(name)
		}
	}
	if a.call.metered() {
		llm.Accept(header, e.hidesUsage || e.translated != nil)
		if !strings.Contains(header.Get("Content-Type"), "json") {
			header.Set("Content-Type", "application/json")
		}
	}
	if e.translated != nil {
		header.Del("Accept")
		maps.Copy(header, e.translated.Header.Clone())
	}
}

// Receive implements proxy.Hooks. It learns what the reply says of the account, and has its usage read as it passes.
func (a *attempt) Receive(res *http.Response) error {
	e, t := a.errand, a.turn
	if a.messages.watch(res); e == nil {
		return nil
	}
	var failure []byte
	if res.StatusCode >= http.StatusBadRequest {
		failure = llm.PeekError(res)
		llm.MaskKey(res, failure, t.Key)
	}
	t.answered, e.reading, e.tried = true, e.provider.Read(res.StatusCode, res.Header, failure, a.gateway.Now()), append(e.tried, t.Label)
	t.Observe(e.reading, a.gateway.Now())
	provider.Hide(res.Header)
	if !a.call.metered() {
		return nil
	}
	meter := &llm.Meter{API: a.call.api, Now: a.gateway.Now}
	if res.StatusCode/100 == 2 {
		t.meter, meter.OnError = meter, func(data []byte) {
			t.faulted = t.faulted || e.provider.AtFault(data)
			t.Observe(e.provider.Read(http.StatusOK, nil, data, a.gateway.Now()), a.gateway.Now())
		}
	}
	switch {
	case e.translated != nil:
		return meter.Translate(res, e.translated.NewReply())
	case t.meter != nil:
		meter.Follow(res, e.hidesUsage)
	}
	return nil
}

// beginReply frees the body, which will not be sent again, and has the holds end as soon as the provider's reply is whole.
// A caller who has the last bytes then finds their budget settled.
func (a *attempt) beginReply(result gate.Result) {
	if a.errand.body != nil {
		// The proxy's copies of the request share the reader.
		a.call.again.Reset(nil)
		a.call.letGo()
	}
	if !a.turn.metering() {
		return
	}
	result.EndedBy, result.Provisional = record.Upstream, false
	a.turn.meter.OnEnd = func() {
		a.account()
		a.holds.Done(a.turn.judged(result))
		a.endHolds(result)
	}
	if a.turn.meter.Ended {
		a.turn.meter.OnEnd()
	}
}

// judged counts against the upstream a reply that it began well and then failed in.
func (t *turn) judged(result gate.Result) gate.Result {
	if t.metering() && (t.faulted || result.Reason.Party() == record.Upstream && result.Reason != "" && !t.meter.Ended) {
		result.Status = http.StatusBadGateway
	}
	return result
}

// concludeTurn comes when the proxy has returned.
func (a *attempt) concludeTurn() {
	e, t := a.errand, a.turn
	if reason := e.refusedFor(); reason != "" && a.result.Reason == record.UpstreamFailed {
		a.result.Reason = reason
	}
	if !a.result.Sent {
		e.unreached = append(e.unreached, a.use.Dial)
		return
	}
	if !t.answered {
		e.tried = append(e.tried, t.Label)
	}
	if a.result = t.judged(a.result); a.call.metered() {
		a.account()
	}
}

// account puts what the call has used in its record. Of several attempts, the last that was sent counts.
func (a *attempt) account() {
	t, call, likely := a.turn, a.Record.LLM, a.Forecast.Likely
	if t.settled {
		return
	}
	used, by := record.Tokens{}, record.Refunded
	switch t.settled = true; {
	case t.meter != nil:
		used, by = t.meter.Tokens(likely.Input)
		if first := t.meter.FirstOutput; !first.IsZero() {
			call.FirstToken = record.Millis(first.Sub(a.Record.Start))
		}
	case t.answered:
	case call.Stream || !a.call.api.Generates():
		used, by = record.Tokens{Input: likely.Input}, record.Estimated
	default:
		by = record.Reserved
	}
	if by == record.Reserved {
		used = record.Tokens{Input: likely.Input, Output: likely.Output}
		// Without a cap, more than was reserved may have passed before the reply broke off.
		if t.meter != nil && call.Cap == 0 && t.meter.Seen() > used.Output {
			used.Output, by = t.meter.Seen(), record.Estimated
		}
	}
	if call.Tokens, call.MeteredBy = a.errand.price.Apply(used), by; by == record.Reported && t.meter.Ended && call.Cap == 0 && a.call.api.Generates() {
		a.route.service.outputs.Learn(call.Model, used.Output/a.call.copies)
	}
}

func (a *attempt) describeTurn(tried *record.Attempt) {
	if tried.Account = a.turn.Label; a.errand.body != nil {
		a.Record.BytesIn = a.HTTP.ContentLength
	}
	if a.turn.faulted && tried.Reason == "" {
		tried.Reason, tried.Cause = record.UpstreamFailed, "an error within the reply"
	}
}
