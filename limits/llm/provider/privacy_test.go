package provider

import (
	"net/http"
	"reflect"
	"testing"
)

func TestAuthorize(t *testing.T) {
	for _, c := range []struct {
		provider   Name
		key        string
		openAIPath bool
		want       []string
	}{
		{"openai", "k", true, []string{"Authorization: Bearer k"}},
		{"dashscope", "k", false, []string{"Authorization: Bearer k"}},
		{"azure", "k", true, []string{"Api-Key: k"}},
		{"anthropic", "k", false, []string{"X-Api-Key: k"}},
		{"gemini", "k", false, []string{"X-Goog-Api-Key: k"}},
		{"gemini", "k", true, []string{"Authorization: Bearer k"}},
		{"vllm", "", true, nil},
	} {
		header := headers("Anthropic-Version: 1")
		for _, name := range []string{
			"Authorization", "X-Api-Key", "x_api_key", "Api-Key", "Api_key", "X-Goog-Api-Key", "Cookie", "OpenAI-Organization",
			"Openai_project", "X-Goog-User-Project", "X-Dashscope-Workspace", "Anthropic-Workspace-Id", "Origin", "X-Http-Method-Override",
		} {
			header[name] = []string{"the caller's", "and another"}
		}
		Of(c.provider).Authorize(header, c.key, c.openAIPath)
		if want := headers(append(c.want, "Anthropic-Version: 1")...); !reflect.DeepEqual(header, want) {
			t.Errorf("%s: got %v, want %v", c.provider, header, want)
		}
	}
}

func TestHide(t *testing.T) {
	kept := []string{"Retry-After: 1", "retry-after-ms: 900", "x-should-retry: true", "X-Request-Id: r", "Content-Type: a/b"}
	header := headers(append([]string{
		"RateLimit: x", "RateLimit-Policy: x", "Set-Cookie: x", "openai-organization: x", "openai-project: x",
		"anthropic-organization-id: x", "x-ratelimit-tokens-query-cost: x", "x-ratelimit-limit-dynamic: x",
	}, kept...)...)
	if Hide(header); !reflect.DeepEqual(header, headers(kept...)) {
		t.Errorf("got %v", header)
	}
}

func TestEveryChoiceIsDescribed(t *testing.T) {
	for _, name := range Name("").Choices() {
		if p := Of(Name(name)); string(p.Name) != name || p.GenAIName == "" || p.KeyHeader != http.CanonicalHeaderKey(p.KeyHeader) {
			t.Errorf("%s: %+v", name, p)
		}
	}
	if got := Of("").Name; got != "compatible" {
		t.Errorf("no name gives %s", got)
	}
}

func TestCleanQuery(t *testing.T) {
	for query, want := range map[string]string{"": "", "?": "?", "?KEY=k": "", "?%24key=k&alt=sse&$httpMethod=POST&keys=1": "?alt=sse&keys=1"} {
		if got := CleanQuery(query); got != want {
			t.Errorf("%q: got %q, want %q", query, got, want)
		}
	}
}
