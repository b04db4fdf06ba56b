// Package provider holds what differs between LLM providers, reads their quotas into one form, and spreads calls
// over accounts by those readings. It does no I/O, and the clock is passed in.
package provider

import "slices"

// Name is a provider as the settings spell it.
type Name string

// Choices lists the names that Of knows.
func (Name) Choices() []string {
	names := make([]string, len(providers))
	for i, p := range providers {
		names[i] = string(p.Name)
	}
	return names
}

// Dialect is a family of request and reply formats.
type Dialect int

// The dialects.
const (
	OpenAI Dialect = iota
	Anthropic
	Gemini
	DashScope
)

// Provider describes one provider. It is shared, and must not be changed.
type Provider struct {
	Name    Name
	Dialect Dialect
	// AsksUsage is set if a stream in its own dialect needs and accepts stream_options.include_usage.
	AsksUsage bool
	// KeyHeader is where its SDKs send a key besides Authorization and X-Api-Key, in canonical form, or "".
	KeyHeader string
	// GenAIName is the value of gen_ai.provider.name.
	GenAIName string

	quota quotaHeaders
	// codes are its own error codes. They outrank the status and the common codes.
	codes map[string]Verdict
	// adapt reads whatever else it alone says in a failure.
	adapt func(*Reading, *failure)
}

// Of returns the provider of that name. One that it does not know is taken as "compatible".
func Of(name Name) *Provider {
	if i := slices.IndexFunc(providers, func(p *Provider) bool { return p.Name == name }); i >= 0 {
		return providers[i]
	}
	return compatible
}

var compatible = &Provider{Name: "compatible", GenAIName: "openai_compatible", quota: openAIQuota}

var providers = []*Provider{
	{Name: "openai", AsksUsage: true, GenAIName: "openai", quota: openAIQuota},
	{Name: "azure", AsksUsage: true, KeyHeader: "Api-Key", GenAIName: "azure.ai.openai", quota: openAIQuota},
	{Name: "vllm", AsksUsage: true, GenAIName: "vllm", quota: openAIQuota},
	{Name: "deepseek", AsksUsage: true, GenAIName: "deepseek", quota: openAIQuota},
	{Name: "groq", GenAIName: "groq", quota: groqQuota},
	{Name: "mistral", GenAIName: "mistral_ai", quota: mistralQuota, codes: map[string]Verdict{
		"1300": Throttled, "rate_limited": Throttled,
	}},
	{Name: "zhipu", GenAIName: "zhipu", quota: openAIQuota, codes: map[string]Verdict{
		"1302": Throttled, "1303": Throttled, "1305": Throttled, "1304": Exhausted, "1113": Exhausted,
	}},
	{Name: "baichuan", GenAIName: "baichuan", quota: openAIQuota},
	{Name: "qianfan", GenAIName: "qianfan", quota: openAIQuota, codes: map[string]Verdict{
		"18": Throttled, "336501": Throttled, "336502": Throttled, "17": Exhausted, "336100": Overloaded,
	}},
	{Name: "spark", GenAIName: "spark", quota: openAIQuota, codes: map[string]Verdict{
		"11201": Exhausted, "11202": Throttled, "11203": Throttled,
	}},
	{Name: "together", GenAIName: "together", quota: togetherQuota, adapt: adaptTogether, codes: map[string]Verdict{
		"dynamic_request_limited": Throttled, "dynamic_token_limited": Throttled,
	}},
	{Name: "openrouter", GenAIName: "openrouter", quota: openRouterQuota, adapt: adaptOpenRouter},
	compatible,
	{Name: "anthropic", Dialect: Anthropic, GenAIName: "anthropic", quota: anthropicQuota, codes: map[string]Verdict{
		"enforced_spend_limit_reached": Exhausted,
	}},
	{Name: "gemini", Dialect: Gemini, KeyHeader: "X-Goog-Api-Key", GenAIName: "gcp.gemini", adapt: adaptGemini,
		codes: map[string]Verdict{"API_KEY_INVALID": KeyRefused, "RESOURCE_EXHAUSTED": Throttled}},
	// DashScope words its limit on tokens a minute as a quota.
	{Name: "dashscope", Dialect: DashScope, GenAIName: "dashscope", quota: openAIQuota, codes: map[string]Verdict{
		"Throttling": Throttled, "Throttling.RateQuota": Throttled, "Throttling.AllocationQuota": Throttled,
		"insufficient_quota": Throttled,
	}},
}
