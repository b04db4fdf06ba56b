package sdks

import (
	"fmt"
	"net/http"
	"sync"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const callerKey = "acme-key-0123456789abcdef"

// start returns the address of a gateway whose budget for the model `scarce` takes one call a second.
func start(t *testing.T, provider string) (url string, p *harness.Provider) {
	t.Helper()
	p = harness.StartProvider(t)
	node := harness.StartNode(t, fmt.Sprintf(`consumers: { acme: { keys: [%s] } }
limits: { budget: { unit: tokens, rate: 1000/s, when: model == "scarce", cost: 900 + output_tokens } }
upstreams: { models: { endpoints: [%s], llm: { provider: %s, api_key: sk-one } } }
routes: { models: { match: { prefix: /v1 }, upstream: models, auth: api_key, limits: [budget] } }
`, callerKey, p.URL, provider))
	return "http://" + node.Address, p
}

// statuses is a transport that notes those that a client gets.
type statuses struct {
	mu   sync.Mutex
	seen []int
}

func (s *statuses) RoundTrip(r *http.Request) (*http.Response, error) {
	res, err := http.DefaultTransport.RoundTrip(r)
	if err == nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.seen = append(s.seen, res.StatusCode)
	}
	return res, err
}

// expectOneWait makes calls until one is refused, which takes two unless the machine is slow. That one must pass at its next try.
func (s *statuses) expectOneWait(t *testing.T, call func() error) {
	t.Helper()
	harness.Eventually(t, "a call is refused", func() bool {
		s.seen = nil
		must(t, call())
		return len(s.seen) > 1
	})
	expect(t, "the tries", s.seen, "[429 200]")
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func expect(t *testing.T, what string, got any, want string) {
	t.Helper()
	if fmt.Sprint(got) != want {
		t.Errorf("%s: got %v, want %s", what, got, want)
	}
}
