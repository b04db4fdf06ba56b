package gateway

import (
	"bytes"
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits/llm"
	"github.com/tidegate/tidegate/limits/llm/provider"
)

// modelCall is what a request has to do with a language model. The methods that a request calls accept nil.
type modelCall struct {
	memory llm.Claim
	// read is set once the whole body has come. body and parsed are dropped when the reply begins.
	read   bool
	body   []byte
	parsed *llm.Call
	// again is the request's body once that has been read.
	again bytes.Reader
	// routed is set if the model was needed to find the route. It is then asked, unless the call is unreadable.
	routed     bool
	asked      string
	unreadable *gate.Refusal

	// api is nil for a call that cannot be metered.
	api *llm.API
	// copies is how many completions it asks for.
	copies int64
	// wordings has the call as each upstream is to get it, or nil for one that cannot take it.
	wordings map[*service]*wording
}

func (req *request) openCall() *modelCall {
	if req.call == nil {
		req.call = &modelCall{memory: llm.Claim{Memory: &req.gateway.callMemory, Limit: req.snapshot.llm.Bounds().All}}
	}
	return req.call
}

func (c *modelCall) metered() bool { return c != nil && c.api != nil }
func (c *modelCall) wasRead() bool { return c != nil && c.read }

// letGo frees the body's memory.
func (c *modelCall) letGo() {
	if c == nil {
		return
	}
	c.memory.Release()
	c.body, c.parsed = nil, nil
	for _, w := range c.wordings {
		w.letGo()
	}
}

// modelAt returns the model that the call asks for if it is sent to that path.
func (c *modelCall) modelAt(path string) (string, *gate.Refusal) {
	model, err := llm.ModelInPath(path)
	if err != nil {
		return "", mistaken(err)
	}
	if model == "" && c.parsed != nil {
		model = c.parsed.Model
	}
	return model, nil
}

// prepareCall reads a call to a model, once the caller has been let in, and forecasts what it will use.
func (req *request) prepareCall() *gate.Refusal {
	r := req.route
	if req.call != nil {
		if req.call.memory.Vouch(); req.call.unreadable != nil {
			return req.call.unreadable
		}
	}
	if !r.callsModels() {
		return nil
	}
	c := req.openCall()
	c.api = llm.APIOf(req.HTTP.Method, req.upstreamPath)
	if refusal := req.completeCall(); refusal != nil {
		return refusal
	}
	if c.api != nil && req.mustBeMetered() {
		if what := c.parsed.Unseen(c.api, req.target.query, req.HTTP.Header); what != "" {
			return &gate.Refusal{Reason: record.Unmetered, Rule: r.budget, Detail: "The route has a budget, and a call with " + what + " cannot be metered."}
		}
	}
	asked, refusal := c.modelAt(req.upstreamPath)
	if refusal != nil {
		return refusal
	}
	// The route may have rewritten the path into one that is read otherwise.
	if routedBy, _ := c.modelAt(req.target.path); c.routed && routedBy != c.asked {
		return mistaken(llm.Mistake("the body is JSON, and its Content-Type says otherwise"))
	}
	call := &record.LLM{Model: cmp.Or(r.Model, asked)}
	if req.Record.LLM = call; c.api != nil {
		call.API, call.Operation, call.Stream = c.api.Name, c.api.Operation, c.streams(req.HTTP.Header)
	}
	w, refusal := req.wordFor(r.service)
	if refusal != nil {
		return refusal
	}
	if w.describe(call); c.api != nil {
		req.forecast(w)
	}
	return nil
}

// completeCall reads the body of a call that can be metered or is to be renamed, and refuses one that would escape a budget.
func (req *request) completeCall() *gate.Refusal {
	c, r := req.call, req.route
	if c.api == nil && req.mustBeMetered() {
		return &gate.Refusal{Reason: record.Unmetered, Rule: r.budget}
	}
	renames := r.Model != "" || len(r.service.settings.LLM.Models) > 0
	named := renames && req.HTTP.Method == http.MethodPost && req.HTTP.ContentLength != 0 && strings.Contains(strings.ToLower(req.HTTP.Header.Get("Content-Type")), "json")
	if c.read || c.api == nil && !named {
		return nil
	}
	if most := req.snapshot.llm.Bounds().Body; r.MaxBody == 0 || int64(r.MaxBody) > most {
		return req.readBody(most, "llm.max_body")
	}
	return req.readBody(int64(r.MaxBody), r.name)
}

func (req *request) mustBeMetered() bool {
	return req.route.budget != "" && !slices.ContainsFunc(req.route.Free, func(f llm.FreePath) bool { return f.Covers(req.HTTP.Method, req.target.path) })
}

func (c *modelCall) streams(header http.Header) bool {
	return c.parsed.Streams(c.api) || c.api.Dialect == provider.DashScope &&
		(strings.EqualFold(header.Get("X-Dashscope-Sse"), "enable") || strings.Contains(header.Get("Accept"), "text/event-stream"))
}

func (req *request) forecast(w *wording) {
	c, call := req.call, req.Record.LLM
	call.Cap, c.copies = c.parsed.Output(c.api)
	least := record.Tokens{Input: c.parsed.Input(), Output: call.Cap * c.copies}
	likely := least
	if call.Cap == 0 && c.api.Generates() {
		least.Output, likely.Output = c.copies, c.copies*req.route.service.outputs.Expect(call.Model)
	}
	req.Forecast = &gate.Forecast{Least: w.price.Apply(least), Likely: w.price.Apply(likely)}
}

// dialect returns the one that the caller speaks, as far as that can be told.
func (req *request) dialect() provider.Dialect {
	if api := llm.APIOf(http.MethodPost, cmp.Or(req.upstreamPath, req.target.path)); api != nil {
		return api.Dialect
	}
	if req.route.callsModels() {
		return req.route.service.provider.Dialect
	}
	return provider.OpenAI
}

// errorShape returns nil unless the caller is taken to be a provider's client.
func (req *request) errorShape() problem.Shape {
	if req.route.callsModels() || req.call != nil && (req.call.asked != "" || req.call.unreadable != nil) {
		return llm.Shape(req.dialect())
	}
	return nil
}
