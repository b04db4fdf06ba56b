package provider

import (
	"net/http"
	"net/url"
	"slices"
	"strings"
)

// Headers by which a request names an account, or a part of one to bill.
var credentialHeaders = []string{
	"authorization", "proxy-authorization", "cookie", "x-api-key", "api-key", "ocp-apim-subscription-key",
	"openai-organization", "openai-project", "anthropic-organization-id", "anthropic-workspace-id",
	"x-goog-api-key", "x-goog-user-project", "x-goog-quota-user", "x-goog-iam-authorization-token",
	"x-goog-iam-authority-selector", "x-dashscope-workspace", "groq-organization", "appid",
}

// Headers that make a provider take a call for another than the gateway did. With an Origin, Anthropic takes it for a
// browser's and refuses the key.
var misleadingHeaders = []string{"x-http-method-override", "x-http-method", "x-method-override", "origin"}

// The parameters of a query that do what those two kinds of header do.
var privateParameters = []string{
	"key", "api-key", "api_key", "subscription-key", "access_token", "oauth_token", "bearer_token", "userproject", "quotauser", "httpmethod",
}

// How the names begin of the headers in which a reply tells of the account.
var accountPrefixes = []string{
	"ratelimit", "x-ratelimit", "x-rate-limit", "x-tokenlimit", "anthropic-ratelimit-", "anthropic-priority-",
	"anthropic-fast-", "anthropic-organization", "anthropic-workspace", "openai-organization", "openai-project",
	"groq-organization", "x-goog-user-project", "x-dashscope-workspace", "set-cookie",
}

// Authorize removes every credential and account selector that a caller could send to any provider, and then sets
// key, unless it is empty. openAIPath says that the request is to an OpenAI-like path.
func (p *Provider) Authorize(header http.Header, key string, openAIPath bool) {
	for name := range header {
		if folded := fold(name); slices.Contains(credentialHeaders, folded) || slices.Contains(misleadingHeaders, folded) {
			delete(header, name)
		}
	}
	switch {
	case key == "":
	case p.Dialect == Anthropic:
		header.Set("X-Api-Key", key)
	case p.KeyHeader == "", p.Dialect == Gemini && openAIPath:
		header.Set("Authorization", "Bearer "+key)
	default:
		header.Set(p.KeyHeader, key)
	}
}

// CleanQuery does for a query, with its ?, what Authorize does for the headers. Google takes a name after a $ too.
func CleanQuery(query string) string {
	parameters := strings.Split(strings.TrimPrefix(query, "?"), "&")
	kept := slices.DeleteFunc(slices.Clone(parameters), func(parameter string) bool {
		name, _, _ := strings.Cut(parameter, "=")
		name, _ = url.QueryUnescape(name)
		return slices.Contains(privateParameters, strings.TrimPrefix(strings.ToLower(name), "$"))
	})
	if len(kept) == len(parameters) {
		return query
	}
	return strings.TrimSuffix("?"+strings.Join(kept, "&"), "?")
}

// Hide removes from a reply all that tells of the shared account. Advice on retrying stays.
// Call it after Read, and before adding the caller's own RateLimit fields.
func Hide(header http.Header) {
	for name := range header {
		folded := fold(name)
		if slices.ContainsFunc(accountPrefixes, func(prefix string) bool { return strings.HasPrefix(folded, prefix) }) {
			delete(header, name)
		}
	}
}

// fold spells a header's name as the servers see it that take an underscore for a hyphen.
func fold(name string) string {
	return strings.ReplaceAll(strings.ToLower(name), "_", "-")
}
