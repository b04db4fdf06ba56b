package llm

import (
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/limits/llm/provider"
)

// API is a kind of call that can be metered.
type API struct {
	// Name is for records, and Operation for spans.
	Name, Operation string
	Dialect         provider.Dialect
	// ending is how its path ends.
	ending string
	// caps are the fields that bound its output, and copies those that multiply it.
	caps, copies []string
	// alwaysStreams is set if the path says so, and takesStreamOptions if its streams report usage only when asked.
	alwaysStreams, takesStreamOptions bool
}

// Generates reports whether the call has output tokens.
func (a *API) Generates() bool { return len(a.caps) > 0 }

// Chat is OpenAI's chat completions, which can be translated for other providers.
var Chat = &API{
	Name: "chat", Operation: "chat", ending: "/chat/completions", Dialect: provider.OpenAI,
	caps: []string{"max_tokens", "max_completion_tokens"}, copies: []string{"n", "best_of"}, takesStreamOptions: true,
}

var geminiCaps, geminiCopies = []string{"generationConfig.maxOutputTokens"}, []string{"generationConfig.candidateCount"}

// apis is in the order in which the endings are tried.
var apis = []*API{
	Chat,
	{Name: "completions", Operation: "text_completion", ending: "/completions", Dialect: provider.OpenAI, caps: []string{"max_tokens"}, copies: Chat.copies, takesStreamOptions: true},
	{Name: "responses", Operation: "chat", ending: "/responses", Dialect: provider.OpenAI, caps: []string{"max_output_tokens"}},
	{Name: "embeddings", Operation: "embeddings", ending: "/embeddings", Dialect: provider.OpenAI},
	{Name: "messages", Operation: "chat", ending: "/messages", Dialect: provider.Anthropic, caps: []string{"max_tokens"}},
	{Name: "generate_content", Operation: "generate_content", ending: ":generateContent", Dialect: provider.Gemini, caps: geminiCaps, copies: geminiCopies},
	{Name: "generate_content", Operation: "generate_content", ending: ":streamGenerateContent", Dialect: provider.Gemini, caps: geminiCaps, copies: geminiCopies, alwaysStreams: true},
	{Name: "embeddings", Operation: "embeddings", ending: ":embedContent", Dialect: provider.Gemini},
	{Name: "embeddings", Operation: "embeddings", ending: ":batchEmbedContents", Dialect: provider.Gemini},
	{Name: "generation", Operation: "chat", ending: "/text-generation/generation", Dialect: provider.DashScope, caps: []string{"parameters.max_tokens"}, copies: []string{"parameters.n"}},
	{Name: "generation", Operation: "chat", ending: "/multimodal-generation/generation", Dialect: provider.DashScope, caps: []string{"parameters.max_tokens"}, copies: []string{"parameters.n"}},
	{Name: "embeddings", Operation: "embeddings", ending: "/text-embedding/text-embedding", Dialect: provider.DashScope},
}

var encodedColon = strings.NewReplacer("%3A", ":", "%3a", ":")

// APIOf returns nil for a call that cannot be metered. That includes a path with escapes or parameters, which a
// provider might read as another.
func APIOf(method, path string) *API {
	path = strings.TrimSuffix(encodedColon.Replace(path), "/")
	if method != http.MethodPost || strings.ContainsAny(path, `%;\`) {
		return nil
	}
	for _, api := range apis {
		if strings.EqualFold(path[max(0, len(path)-len(api.ending)):], api.ending) {
			return api
		}
	}
	return nil
}

// modelSegment finds Gemini's model and Azure's deployment, which count whatever the body says.
var modelSegment = regexp.MustCompile(`(?i)/models/([^/]+)(?::|%3a)[a-z]+/?$|/deployments/([^/]+)/`)

func findModel(path string) (start, end int) {
	match := modelSegment.FindStringSubmatchIndex(path)
	if match == nil {
		return 0, 0
	}
	return max(match[2], match[4]), max(match[3], match[5])
}

// ModelInPath returns "" for a path that names none. The error is a Mistake.
func ModelInPath(path string) (string, error) {
	start, end := findModel(path)
	model, err := url.PathUnescape(path[start:end])
	if err != nil || !usableModel(model) {
		return "", errBadModel
	}
	return model, nil
}

// PathFor returns a path that names a model with another in its place, and any other as it is.
func PathFor(path, model string) string {
	if start, end := findModel(path); end > 0 && model != path[start:end] {
		return path[:start] + url.PathEscape(model) + path[end:]
	}
	return path
}
