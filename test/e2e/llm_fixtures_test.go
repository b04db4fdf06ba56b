package e2e

import (
	"bufio"
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	chatPath      = "/v1/chat/completions"
	asModelCaller = "Authorization: Bearer acme-key-0123456789abcdef"
	// modelCallers goes with asModelCaller.
	modelCallers = "consumers: { acme: { keys: [acme-key-0123456789abcdef], group: ml } }\n"
)

// modelSettings returns one route, with the budget `budget`, to a provider that has the key sk-one.
func modelSettings(p *harness.Provider, provider, budget, route string) string {
	return modelCallers + fmt.Sprintf(`limits: { budget: { %s } }
upstreams: { models: { endpoints: [%s], llm: { provider: %s, api_key: sk-one } } }
routes: { models: { match: { prefix: / }, upstream: models, auth: api_key, limits: [budget], %s } }
`, budget, p.URL, provider, route)
}

func tokensAnHour(count int) string { return fmt.Sprintf("unit: tokens, rate: %d/h", count) }

// chatCall returns a body with a prompt of about 6 tokens, and any more members.
func chatCall(model string, members ...string) string {
	return fmt.Sprintf(`{"model":%q,"messages":[{"role":"user","content":"Say hello"}]%s}`, model, strings.Join(append([]string{""}, members...), ","))
}

func callModel(node *harness.Node, path, body string, headers ...string) harness.Reply {
	return node.Send(http.MethodPost, path, body, append(headers, asModelCaller, "Content-Type: application/json")...)
}

// loggedCall returns the `llm` of a request's line in the access log.
func loggedCall(t *testing.T, node *harness.Node, requestID string) map[string]any {
	t.Helper()
	call, _ := node.Logged(t, requestID)["llm"].(map[string]any)
	return call
}

// expectModelRefusal holds a reply to OpenAI's shape, and returns its message.
func expectModelRefusal(t *testing.T, reply harness.Reply, status int, reason string) string {
	t.Helper()
	if reply.Status != status {
		t.Fatalf("status %d, want %d: %s", reply.Status, status, reply.Body)
	}
	var body struct {
		Reason string
		Error  struct{ Message, Type, Code string }
	}
	reply.Decode(t, &body)
	expect(t, "the reason", fmt.Sprint(body.Reason, " ", reply.Header.Get("X-Tidegate-Reason")), reason+" "+reason)
	expect(t, "the error has a message, a type and a code", body.Error.Message != "" && body.Error.Type != "" && body.Error.Code != "", true)
	return body.Error.Message
}

// openCall is one that the test may leave.
type openCall struct {
	leave context.CancelFunc
	begun chan *http.Response
}

func beginCall(t *testing.T, node *harness.Node, id, body, behave string) openCall {
	t.Helper()
	ctx, cancel := context.WithCancel(t.Context())
	t.Cleanup(cancel)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://gateway.test"+chatPath, strings.NewReader(body))
	must(t, err)
	name, value, _ := strings.Cut(asModelCaller, ": ")
	req.Header = http.Header{name: {value}, "X-Behave": {behave}, "X-Request-Id": {id}}
	call, client := openCall{cancel, make(chan *http.Response, 1)}, harness.Link{Address: node.Address}.Client(t)
	go func() {
		res, _ := client.HTTP.Do(req) //nolint:bodyclose // its context ends with the test
		call.begun <- res
	}()
	return call
}

func (c openCall) firstLine(t *testing.T) string {
	t.Helper()
	line, err := bufio.NewReader((<-c.begun).Body).ReadString('\n')
	must(t, err)
	return line
}
