package sdks

import (
	"errors"
	"net/http"
	"testing"

	"github.com/anthropics/anthropic-sdk-go/v2"
	"github.com/anthropics/anthropic-sdk-go/v2/option"
)

func anthropicClient(url string, tries *statuses) anthropic.Client {
	return anthropic.NewClient(option.WithBaseURL(url), option.WithAPIKey(callerKey), option.WithHTTPClient(&http.Client{Transport: tries}))
}

func messageTo(model anthropic.Model) anthropic.MessageNewParams {
	return anthropic.MessageNewParams{Model: model, MaxTokens: 100, Messages: []anthropic.MessageParam{anthropic.NewUserMessage(anthropic.NewTextBlock("Hi"))}}
}

// bothWays returns the reply to a call that is not streamed, and to one that is.
func bothWays(t *testing.T, client anthropic.Client, params anthropic.MessageNewParams) []*anthropic.Message {
	t.Helper()
	plain, err := client.Messages.New(t.Context(), params)
	must(t, err)
	var whole anthropic.Message
	stream := client.Messages.NewStreaming(t.Context(), params)
	for stream.Next() {
		must(t, whole.Accumulate(stream.Current()))
	}
	must(t, stream.Err())
	return []*anthropic.Message{plain, &whole}
}

func TestAnthropicsClientChatsAndUsesTools(t *testing.T) {
	t.Parallel()
	url, p := start(t, "anthropic")
	client, params := anthropicClient(url, &statuses{}), messageTo("m")
	for _, reply := range bothWays(t, client, params) {
		expect(t, "the reply", []any{reply.Content[0].Text, reply.StopReason, reply.Usage.OutputTokens}, "[Hello there end_turn 15]")
	}
	expect(t, "the key", p.Last().Key, "sk-one")

	params.Tools = []anthropic.ToolUnionParam{{OfTool: &anthropic.ToolParam{
		Name: "get_weather", InputSchema: anthropic.ToolInputSchemaParam{Properties: map[string]any{"city": map[string]any{"type": "string"}}},
	}}}
	for _, reply := range bothWays(t, client, params) {
		call := reply.Content[0]
		expect(t, "the call", []any{reply.StopReason, call.Name, string(call.Input)}, `[tool_use get_weather {"city":"Oslo"}]`)
		next := params
		next.Messages = append(next.Messages[:1:1], reply.ToParam(), anthropic.NewUserMessage(anthropic.NewToolResultBlock(call.ID, "Rain", false)))
		expect(t, "the answer to its result", bothWays(t, client, next)[1].Content[0].Text, "Hello there")
	}
}

func TestAnthropicsClientWaitsOutABudgetAndGivesUpOnWhatNeverFits(t *testing.T) {
	t.Parallel()
	url, _ := start(t, "anthropic")
	tries, params := &statuses{}, messageTo("scarce")
	client := anthropicClient(url, tries)
	call := func() error { _, err := client.Messages.New(t.Context(), params); return err }
	tries.expectOneWait(t, call)

	tries.seen, params.MaxTokens = nil, 5000
	refusal, found := errors.AsType[*anthropic.Error](call())
	if !found {
		t.Fatal("the client does not read the refusal")
	}
	expect(t, "the refusal", []any{tries.seen, refusal.Type()}, "[[400] invalid_request_error]")
}
