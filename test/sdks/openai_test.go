package sdks

import (
	"errors"
	"net/http"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"
	"github.com/openai/openai-go/v3/responses"
)

func openAIClient(url string, tries *statuses) openai.Client {
	return openai.NewClient(option.WithBaseURL(url+"/v1"), option.WithAPIKey(callerKey), option.WithHTTPClient(&http.Client{Transport: tries}))
}

func chatWith(model string) openai.ChatCompletionNewParams {
	return openai.ChatCompletionNewParams{
		Model: model, MaxCompletionTokens: openai.Int(100), Messages: []openai.ChatCompletionMessageParamUnion{openai.SystemMessage("Be brief"), openai.UserMessage("Hi")},
	}
}

func streamChat(t *testing.T, client openai.Client, params openai.ChatCompletionNewParams) *openai.ChatCompletion {
	t.Helper()
	var whole openai.ChatCompletionAccumulator
	stream := client.Chat.Completions.NewStreaming(t.Context(), params)
	for stream.Next() {
		chunk := stream.Current()
		expect(t, "a chunk fits the rest", whole.AddChunk(chunk), "true")
		expect(t, "a chunk has a choice, unless usage was asked for", len(chunk.Choices) > 0 || params.StreamOptions.IncludeUsage.Value, "true")
	}
	must(t, stream.Err())
	return &whole.ChatCompletion
}

func TestOpenAIsClientChatsWithEveryDialect(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"openai", "anthropic", "dashscope"} {
		url, p := start(t, provider)
		client := openAIClient(url, &statuses{})
		plain, err := client.Chat.Completions.New(t.Context(), chatWith("m"))
		must(t, err)
		expect(t, provider+": the key", p.Last().Key, "sk-one")
		counted := chatWith("m")
		counted.StreamOptions.IncludeUsage = openai.Bool(true)
		for _, reply := range []*openai.ChatCompletion{plain, streamChat(t, client, counted)} {
			expect(t, provider+": the reply", []any{reply.Choices[0].Message.Content, reply.Choices[0].FinishReason, reply.Usage.TotalTokens}, "[Hello there stop 40]")
		}
		expect(t, provider+": usage that was not asked for", streamChat(t, client, chatWith("m")).Usage.TotalTokens, "0")
	}
}

func TestOpenAIsClientUsesTools(t *testing.T) {
	t.Parallel()
	for _, provider := range []string{"openai", "anthropic", "dashscope"} {
		url, _ := start(t, provider)
		client, params := openAIClient(url, &statuses{}), chatWith("m")
		params.Tools = []openai.ChatCompletionToolUnionParam{openai.ChatCompletionFunctionTool(openai.FunctionDefinitionParam{
			Name: "get_weather", Parameters: openai.FunctionParameters{"type": "object", "properties": map[string]any{"city": map[string]any{"type": "string"}}},
		})}
		plain, err := client.Chat.Completions.New(t.Context(), params)
		must(t, err)
		for _, reply := range []*openai.ChatCompletion{plain, streamChat(t, client, params)} {
			choice := reply.Choices[0]
			call := choice.Message.ToolCalls[0]
			expect(t, provider+": the call", []any{choice.FinishReason, call.Function.Name, call.Function.Arguments}, `[tool_calls get_weather {"city":"Oslo"}]`)
			next := params
			next.Messages = append(next.Messages[:2:2], choice.Message.ToParam(), openai.ToolMessage("Rain", call.ID))
			expect(t, provider+": the answer to its result", streamChat(t, client, next).Choices[0].Message.Content, "Hello there")
		}
	}
}

func TestOpenAIsClientGetsResponsesAndEmbeddings(t *testing.T) {
	t.Parallel()
	url, _ := start(t, "openai")
	client, params := openAIClient(url, &statuses{}), responses.ResponseNewParams{Model: "m", Input: responses.ResponseNewParamsInputUnion{OfString: openai.String("Hi")}}
	response, err := client.Responses.New(t.Context(), params)
	must(t, err)
	expect(t, "the response", response.OutputText(), "Hello there")
	var events []string
	stream := client.Responses.NewStreaming(t.Context(), params)
	for stream.Next() {
		events = append(events, stream.Current().Type)
	}
	must(t, stream.Err())
	expect(t, "the events", events, "[response.created response.output_text.delta response.output_text.done response.completed]")
	embedded, err := client.Embeddings.New(t.Context(), openai.EmbeddingNewParams{Model: "m", Input: openai.EmbeddingNewParamsInputUnion{OfString: openai.String("Hi")}})
	must(t, err)
	expect(t, "the embedding", embedded.Data[0].Embedding, "[0.25 -0.5]")
}

func TestOpenAIsClientWaitsOutABudgetAndGivesUpOnWhatNeverFits(t *testing.T) {
	t.Parallel()
	url, _ := start(t, "openai")
	tries, params := &statuses{}, chatWith("scarce")
	client := openAIClient(url, tries)
	call := func() error { _, err := client.Chat.Completions.New(t.Context(), params); return err }
	tries.expectOneWait(t, call)

	tries.seen, params.MaxCompletionTokens = nil, openai.Int(5000)
	refusal, found := errors.AsType[*openai.Error](call())
	if !found {
		t.Fatal("the client does not read the refusal")
	}
	expect(t, "the refusal", []any{tries.seen, refusal.Type, refusal.Code}, "[[400] invalid_request_error never_fits]")
}
