package gateway

import (
	"errors"
	"strings"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/limits/llm"
	"github.com/tidegate/tidegate/limits/llm/dialect"
	"github.com/tidegate/tidegate/limits/llm/provider"
)

// wording is a call as one upstream is to get it.
type wording struct {
	provider    *provider.Provider
	model, path string
	// body is nil for one that passes unread.
	body [][]byte
	// translated is nil unless the provider speaks another dialect than the caller.
	translated *dialect.Call
	// hidesUsage is set if the gateway has asked for a stream's usage, and the caller has not.
	hidesUsage bool
	price      *llm.Price
}

var translators = map[provider.Dialect]func([]byte, dialect.Options) (*dialect.Call, error){
	provider.Anthropic: dialect.ToAnthropic, provider.DashScope: dialect.ToDashScope,
}

// wordFor makes the wording for an upstream, and keeps it.
func (req *request) wordFor(s *service) (*wording, *gate.Refusal) {
	c, settings, model := req.call, s.settings.LLM, req.Record.LLM.Model
	if c.wordings == nil {
		c.wordings = map[*service]*wording{}
	}
	c.wordings[s] = nil
	w := &wording{provider: s.provider}
	if model != "" {
		w.model = settings.Rename(model)
	}
	w.path, w.price = settings.Path(llm.PathFor(req.upstreamPath, w.model)), req.snapshot.llm.PriceOf(w.model, model)
	switch translate := translators[s.provider.Dialect]; {
	case c.api == llm.Chat && translate != nil:
		if !c.memory.Grow(int64(len(c.body))) {
			return nil, new(errNoCallMemory)
		}
		var err error
		if w.translated, err = translate(c.body, settings.Translating(w.model, req.gateway.Now())); err != nil {
			return nil, untranslatable(err, s)
		}
		w.path, w.body = settings.Path(w.translated.Path), [][]byte{w.translated.Body}
	case c.parsed != nil:
		inBody := w.model
		if inPath, _ := llm.ModelInPath(w.path); inPath != "" && c.parsed.Model == "" {
			inBody = ""
		} else if inPath != "" && strings.HasPrefix(c.parsed.Model, "models/") {
			inBody = "models/" + inBody // as Gemini has it in a body
		}
		w.hidesUsage = c.api != nil && settings.AsksUsage() && c.parsed.LacksUsage(c.api)
		w.body = c.parsed.Body(inBody, w.hidesUsage)
	}
	c.wordings[s] = w
	return w, nil
}

func untranslatable(err error, s *service) *gate.Refusal {
	refusal := &gate.Refusal{Reason: record.Untranslatable, Rule: s.name}
	if why, found := errors.AsType[*dialect.Refusal](err); found {
		refusal.Detail = why.Message
	}
	return refusal
}

// canCarryTo reports whether a fallback's provider can take the call with nothing lost.
func (req *request) canCarryTo(s *service) bool {
	c, own := req.call, req.route.service.provider
	if w, tried := c.wordings[s]; tried {
		return w != nil
	}
	if c.api != llm.Chat && s.provider != own && s.provider.Dialect != req.dialect() {
		return false
	}
	_, refusal := req.wordFor(s)
	return refusal == nil
}

func (w *wording) describe(call *record.LLM) {
	call.Provider, call.ProviderModel, call.Translated = string(w.provider.Name), "", w.translated != nil
	if w.model != call.Model {
		call.ProviderModel = w.model
	}
}

// letGo accepts nil.
func (w *wording) letGo() {
	if w == nil {
		return
	}
	// The proxy has the same slice.
	if clear(w.body); w.translated != nil {
		w.translated.Body = nil
	}
}
