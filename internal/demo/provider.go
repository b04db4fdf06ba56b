package demo

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	chance "math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// A word is a token, and an answer without a cap has usualAnswer of them.
	usualAnswer, longestAnswer = 60, 1000
	wordsPerChunk              = 10
	chunkTime                  = 20 * time.Millisecond
	// A prompt of cachedFrom tokens or more is found half in the cache.
	cachedFrom   = 100
	maxCallBytes = 1 << 20
)

// thinkingTimes has each model's usual time to its first token.
var thinkingTimes = map[string]time.Duration{"tide-mini": 80 * time.Millisecond, "tide-large": 350 * time.Millisecond, "tide-reasoner": 900 * time.Millisecond}

// allowance is requests and tokens for a minute.
type allowance struct{ requests, tokens int }

// providerKeys has what each key may use of each model.
var providerKeys = map[string]allowance{"sk-demo-first": {500, 60_000}, "sk-demo-second": {250, 30_000}}

// provider stands in for one of language models, and speaks OpenAI's chat completions.
type provider struct {
	now func() time.Time
	// secret follows each of providerKeys.
	secret string

	mu     sync.Mutex // guards the fields below
	minute time.Time
	// used is by key and model, both of which are checked first.
	used map[[2]string]allowance
}

type chatCall struct {
	Model         string
	Messages      json.RawMessage
	MaxTokens     int `json:"max_tokens"`
	Stream        bool
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options"`
}

type object = map[string]any

func (p *provider) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var call chatCall
	key, hasSecret := strings.CutSuffix(strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer "), p.secret)
	switch err := json.NewDecoder(io.LimitReader(r.Body, maxCallBytes)).Decode(&call); {
	case !hasSecret || providerKeys[key] == allowance{}:
		refuseCall(w, http.StatusUnauthorized, "invalid_api_key", "Incorrect API key provided.")
	case r.URL.Path != "/v1/chat/completions":
		refuseCall(w, http.StatusNotFound, "unknown_url", "The demo's provider has only /v1/chat/completions.")
	case err != nil || call.MaxTokens < 0:
		refuseCall(w, http.StatusBadRequest, "invalid_request", "The body is not a chat call.")
	case thinkingTimes[call.Model] == 0:
		refuseCall(w, http.StatusNotFound, "model_not_found", "The models are tide-mini, tide-large and tide-reasoner.")
	default:
		p.answer(w, r, key, call)
	}
}

func refuseCall(w http.ResponseWriter, status int, code, message string) {
	reply(w, status, object{"error": object{"message": message, "type": "invalid_request_error", "code": code}})
}

// spend reports whether the key has room, and says in the headers what it has left.
func (p *provider) spend(header http.Header, key, model string, tokens int) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	now := p.now()
	if minute := now.Truncate(time.Minute); !minute.Equal(p.minute) {
		p.minute, p.used = minute, map[[2]string]allowance{}
	}
	most, used := providerKeys[key], p.used[[2]string{key, model}]
	fits := used.requests < most.requests && used.tokens+tokens <= most.tokens
	if fits {
		used = allowance{used.requests + 1, used.tokens + tokens}
		p.used[[2]string{key, model}] = used
	}
	for unit, counts := range map[string][2]int{"Requests": {most.requests, used.requests}, "Tokens": {most.tokens, used.tokens}} {
		header.Set("X-Ratelimit-Limit-"+unit, strconv.Itoa(counts[0]))
		header.Set("X-Ratelimit-Remaining-"+unit, strconv.Itoa(counts[0]-counts[1]))
		header.Set("X-Ratelimit-Reset-"+unit, p.minute.Add(time.Minute).Sub(now).Round(time.Millisecond).String())
	}
	return fits
}

func (p *provider) answer(w http.ResponseWriter, r *http.Request, key string, call chatCall) {
	most := min(cmp.Or(call.MaxTokens, usualAnswer), longestAnswer)
	input, output, cached := len(call.Messages)/4, most-chance.IntN(most/2+1), 0
	if input >= cachedFrom {
		cached = input / 2
	}
	if !p.spend(w.Header(), key, call.Model, input+output) {
		refuseCall(w, http.StatusTooManyRequests, "rate_limit_exceeded", "Rate limit reached.")
		return
	}
	usage := object{"prompt_tokens": input, "completion_tokens": output, "total_tokens": input + output, "prompt_tokens_details": object{"cached_tokens": cached}}
	completion := func(kind string, usage object, choices ...object) object {
		return object{"id": "chatcmpl-demo", "object": kind, "created": p.now().Unix(), "model": call.Model, "choices": append([]object{}, choices...), "usage": usage}
	}
	if !pause(r, time.Duration(float64(thinkingTimes[call.Model])*(0.7+0.3*chance.ExpFloat64()))) {
		return
	}
	if !call.Stream {
		reply(w, http.StatusOK, completion("chat.completion", usage, object{"index": 0, "message": object{"role": "assistant", "content": words(output)}, "finish_reason": "stop"}))
		return
	}
	w.Header().Set("Content-Type", "text/event-stream")
	// Writes fail only if the caller has left, which pause notices.
	send := func(usage object, choices ...object) {
		data, _ := json.Marshal(completion("chat.completion.chunk", usage, choices...))
		_, _ = fmt.Fprintf(w, "data: %s\n\n", data)
		_ = http.NewResponseController(w).Flush()
	}
	for left := output; left > 0; left -= wordsPerChunk {
		if send(nil, object{"index": 0, "delta": object{"role": "assistant", "content": words(min(left, wordsPerChunk))}}); !pause(r, chunkTime) {
			return
		}
	}
	if send(nil, object{"index": 0, "delta": object{}, "finish_reason": "stop"}); call.StreamOptions.IncludeUsage {
		send(usage)
	}
	_, _ = io.WriteString(w, "data: [DONE]\n\n")
}

// pause reports whether the caller is still there afterwards.
func pause(r *http.Request, length time.Duration) bool {
	select {
	case <-time.After(length):
		return true
	case <-r.Context().Done():
		return false
	}
}

func words(count int) string {
	verse := strings.Fields("the tide comes in and the tide goes back out")
	var text strings.Builder
	for i := range count {
		text.WriteString(verse[i%len(verse)] + " ")
	}
	return text.String()
}
