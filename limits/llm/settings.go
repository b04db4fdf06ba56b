// Package llm reads calls to language models and their replies, far enough to route, meter and price them.
//
// It keeps no prompt or completion beyond the call, and nothing that it returns quotes one.
package llm

import (
	"cmp"
	"errors"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/modelname"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/limits/llm/dialect"
	"github.com/tidegate/tidegate/limits/llm/provider"
)

const (
	defaultMaxBody, defaultMemory = 64 << 20, 512 << 20
	defaultMaxTokens              = 4096
)

// Settings is an upstream's `llm`.
type Settings struct {
	Provider        provider.Name       `yaml:"provider" doc:"Whose API the endpoints speak. Required."`
	Keys            []secret.Text       `yaml:"api_key" doc:"The provider's key, or several to spread calls over. Default: none is sent."`
	Models          map[string]string   `yaml:"models" doc:"What this provider calls each model. A final * matches the rest of a name. Default: the same."`
	BasePath        string              `yaml:"base_path" doc:"What stands for a leading /v1 at this provider, such as /openai/v1. Default: /v1."`
	StreamUsage     *bool               `yaml:"stream_usage" doc:"Ask for a stream's usage with stream_options. Default: where the provider needs that."`
	MaxTokens       int64               `yaml:"max_tokens" doc:"The cap for a translated call that has none, at a provider that needs one. Default: 4096."`
	Multimodal      []modelname.Pattern `yaml:"multimodal" doc:"The models that DashScope serves only by multimodal generation, even for text. Default: none."`
	BreakerPerModel bool                `yaml:"breaker_per_model" doc:"Give each model a breaker of its own. Default: false."`
}

// Check reports what is wrong with the settings.
func (s *Settings) Check(at *check.Field) {
	at.Require("provider", "openai")
	CheckKeys(s.Keys, at.Key("api_key"))
	seen := map[string]string{}
	for _, pattern := range slices.Sorted(maps.Keys(s.Models)) {
		field := at.Key("models").Key(pattern)
		checkPattern(pattern, seen, field)
		CheckModel(s.Models[pattern], field)
	}
	if field := at.Key("base_path"); field.Present() && field.Known() && (!strings.HasPrefix(s.BasePath, "/") || strings.ContainsFunc(s.BasePath, func(r rune) bool {
		return r <= ' ' || r > '~' || r == '?' || r == '#'
	})) {
		field.Errorf("%s is not a path; write one like /openai/v1", field.Word())
	}
	if field := at.Key("multimodal"); field.Present() && at.Key("provider").Known() && s.Provider != "dashscope" {
		field.KeyErrorf(`"multimodal" has no effect, since only the provider dashscope has an API for that`)
	}
	if field, d := at.Key("stream_usage"), provider.Of(s.Provider).Dialect; field.Present() && (d == provider.Anthropic || d == provider.DashScope) {
		field.KeyErrorf(`"stream_usage" has no effect, since this provider's streams always have their usage`)
	}
	if field := at.Key("max_tokens"); field.Present() && field.Known() {
		if s.Provider != "anthropic" {
			field.KeyErrorf(`"max_tokens" has no effect, since only the provider anthropic needs a cap`)
		} else if s.MaxTokens < 1 {
			field.Errorf("%s is too small; give 1 or more", field.Word())
		}
	}
}

// CheckKeys reports keys that cannot be sent, without showing them.
func CheckKeys(keys []secret.Text, at *check.Field) {
	if at.Present() && at.Known() && len(keys) == 0 {
		at.Errorf("is empty; give a key, or remove this for a server that needs none")
	}
	for i, key := range keys {
		switch field, text := at.Index(i), strings.TrimSpace(string(key)); {
		case !field.Known():
		case text == "":
			field.Errorf("is empty; give a key, or remove this for a server that needs none")
		case strings.ContainsAny(text, " ,") || !httpguts.ValidHeaderFieldValue(text):
			field.Errorf("has a space, a comma or a control character; give the key alone, without Bearer, and several as a list")
		case slices.Contains(keys[:i], key):
			field.Errorf("is the same as an earlier key")
		}
	}
}

// CheckModel reports a name that cannot be asked of a provider.
func CheckModel(name string, at *check.Field) {
	if at.Present() && at.Known() && (!usableModel(name) || name == "" || strings.Contains(name, "*")) {
		at.Errorf("%s is not the name of one model", at.Word())
	}
}

func checkPattern(pattern string, seen map[string]string, at *check.Field) {
	if err := new(modelname.Pattern).UnmarshalText([]byte(pattern)); err != nil {
		at.KeyErrorf("%s %v", check.Quote(pattern), err)
	}
	if other, twice := seen[strings.ToLower(pattern)]; twice {
		at.KeyErrorf("%s is the same as %s; the names of models ignore case", check.Quote(pattern), check.Quote(other))
	}
	seen[strings.ToLower(pattern)] = pattern
}

// byModel finds the entry of that name, or else that of the longest pattern, and gives its rank.
func byModel[T any](entries map[string]T, model string) (entry T, best int) {
	for pattern, candidate := range entries {
		if rank := modelname.Pattern(pattern).Rank(model); rank > best {
			entry, best = candidate, rank
		}
	}
	return entry, best
}

// Rename returns what the provider calls a model.
func (s *Settings) Rename(model string) string {
	name, _ := byModel(s.Models, model)
	return cmp.Or(name, model)
}

// Path returns where the provider has what is usually at that path.
func (s *Settings) Path(usual string) string {
	if rest, found := strings.CutPrefix(usual, "/v1/"); found && s.BasePath != "" {
		return strings.TrimSuffix(s.BasePath, "/") + "/" + rest
	}
	return usual
}

// AsksUsage reports whether a stream's usage is asked for.
func (s *Settings) AsksUsage() bool {
	if s.StreamUsage != nil {
		return *s.StreamUsage
	}
	return provider.Of(s.Provider).AsksUsage
}

// Translating returns the options for a call to a model, as the provider names it.
func (s *Settings) Translating(model string, now time.Time) dialect.Options {
	multimodal := slices.ContainsFunc(s.Multimodal, func(p modelname.Pattern) bool { return p.Rank(model) > 0 })
	return dialect.Options{Model: model, MaxTokens: cmp.Or(s.MaxTokens, defaultMaxTokens), Multimodal: multimodal, Now: now}
}

// Shared is the top-level `llm`.
type Shared struct {
	MaxBody units.Size       `yaml:"max_body" doc:"The largest call that is read. Default: 64MiB."`
	Memory  units.Size       `yaml:"memory" doc:"What all calls that wait for a reply may hold together. Default: 512MiB."`
	Prices  map[string]Price `yaml:"prices" doc:"By model, for a million tokens. A final * matches the rest of a name. Default: none."`
}

// Bounds returns the sizes of one body and of all.
func (s Shared) Bounds() Bounds {
	return Bounds{Body: cmp.Or(int64(s.MaxBody), defaultMaxBody), All: cmp.Or(int64(s.Memory), max(defaultMemory, memoryPerBody*int64(s.MaxBody)))}
}

// Check reports what is wrong with the settings.
func (s Shared) Check(at *check.Field) {
	if bounds := s.Bounds(); bounds.All < memoryPerBody*bounds.Body {
		at.Key("memory").Errorf("must be at least %d times `max_body`, which is %d MiB", memoryPerBody, (bounds.Body+1<<20-1)>>20)
	}
	seen := map[string]string{}
	for _, pattern := range slices.Sorted(maps.Keys(s.Prices)) {
		field := at.Key("prices").Key(pattern)
		if checkPattern(pattern, seen, field); field.Known() {
			field.Require("input", "2.50")
			field.Require("output", "10")
		}
	}
}

// PriceOf returns that of the first of the names that has one of its own, or else that of every model.
func (s Shared) PriceOf(names ...string) *Price {
	var general *Price
	for _, name := range names {
		if price, rank := byModel(s.Prices, name); rank > modelname.Every {
			return &price
		} else if rank == modelname.Every {
			general = &price
		}
	}
	return general
}

// Price is what a million tokens of each kind cost, in any one currency.
type Price struct {
	Input      Money  `yaml:"input" doc:"For input. Required."`
	Output     Money  `yaml:"output" doc:"For output, with reasoning. Required."`
	Cached     *Money `yaml:"cached" doc:"For input that is read from the provider's cache. Default: as input."`
	CacheWrite *Money `yaml:"cache_write" doc:"For input that is written to it. Default: as input."`
}

// Money is an amount without its currency.
type Money float64

// UnmarshalText reads 2.50 or $2.50.
func (m *Money) UnmarshalText(text []byte) error {
	amount, err := strconv.ParseFloat(strings.Trim(string(text), " $€£¥"), 64)
	if err != nil || !(amount >= 0) || amount > 1e6 {
		return errors.New("is not a price; write a number from 0 to 1000000 with a point for decimals, such as 2.50")
	}
	*m = Money(amount)
	return nil
}

// Apply returns the tokens with what they cost. A nil price leaves that unknown.
func (p *Price) Apply(t record.Tokens) record.Tokens {
	if p == nil {
		return t
	}
	cached, written := cmp.Or(p.Cached, &p.Input), cmp.Or(p.CacheWrite, &p.Input)
	millionths := Money(max(0, t.Input-t.Cached-t.CacheWrite))*p.Input + Money(t.Cached)**cached + Money(t.CacheWrite)**written + Money(t.Output)*p.Output
	t.Spend = new(math.Round(float64(millionths)*1e3) / 1e9)
	return t
}
