package llm

import (
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/limits/llm/provider"
)

// Unseen names what a call asks for that would keep its usage out of the reply, or returns "".
func (c *Call) Unseen(api *API, query string, header http.Header) string {
	switch {
	case api.Name == "responses" && c.background:
		return "background"
	case api.Dialect == provider.DashScope && header["X-Dashscope-Async"] != nil:
		return "X-DashScope-Async"
	case api.Dialect != provider.Gemini:
		return ""
	case header["X-Goog-Fieldmask"] != nil:
		return "X-Goog-FieldMask"
	}
	// Google's other parameters can choose a reply's fields and its format.
	for parameter := range strings.SplitSeq(strings.TrimPrefix(provider.CleanQuery(query), "?"), "&") {
		plain, err := url.QueryUnescape(parameter)
		plain = strings.TrimSuffix(strings.TrimPrefix(plain, "$"), ";enum-encoding=int")
		if err != nil || !slices.Contains([]string{"", "alt=sse", "alt=json", "prettyPrint=false", "prettyPrint=true"}, plain) {
			return "a query other than alt=sse or alt=json"
		}
	}
	return ""
}
