package llm

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/tidegate/tidegate/internal/record"
)

// maxReported bounds a figure of a provider's.
const maxReported = 1e10

// figure is a count that a report may lack.
type figure struct {
	count int64
	given bool
}

// UnmarshalJSON passes over what is no count, which leaves the last one that was.
func (f *figure) UnmarshalJSON(text []byte) error {
	var number *float64
	if json.Unmarshal(text, &number) == nil && number != nil && *number >= 0 {
		*f = figure{int64(min(*number, maxReported)), true}
	}
	return nil
}

type inputDetails struct {
	Cached     figure `json:"cached_tokens"`
	CacheWrite figure `json:"cache_write_tokens"`
}

// usage has the fields of all providers. A stream's reports are cumulative, so each is decoded over the last.
type usage struct {
	Prompt        figure       `json:"prompt_tokens"`
	Completion    figure       `json:"completion_tokens"`
	Input         figure       `json:"input_tokens"`
	Output        figure       `json:"output_tokens"`
	Total         figure       `json:"total_tokens"`
	PromptDetails inputDetails `json:"prompt_tokens_details"`
	InputDetails  inputDetails `json:"input_tokens_details"`
	CacheHit      figure       `json:"prompt_cache_hit_tokens"`
	// Anthropic counts these beside its input.
	CacheRead     figure `json:"cache_read_input_tokens"`
	CacheCreation figure `json:"cache_creation_input_tokens"`

	GeminiPrompt     figure `json:"promptTokenCount"`
	GeminiTools      figure `json:"toolUsePromptTokenCount"`
	GeminiCached     figure `json:"cachedContentTokenCount"`
	GeminiCandidates figure `json:"candidatesTokenCount"`
	GeminiThoughts   figure `json:"thoughtsTokenCount"`
	GeminiTotal      figure `json:"totalTokenCount"`
}

func (u *usage) hasOutput() bool {
	return u.Completion.given || u.Output.given || u.GeminiCandidates.given
}

func (u *usage) tokens(generates bool) record.Tokens {
	t := record.Tokens{
		Input:      max(u.Prompt.count, u.GeminiPrompt.count+u.GeminiTools.count),
		Output:     max(u.Completion.count, u.Output.count, u.GeminiCandidates.count+u.GeminiThoughts.count),
		Cached:     max(u.PromptDetails.Cached.count, u.InputDetails.Cached.count, u.CacheHit.count, u.CacheRead.count, u.GeminiCached.count),
		CacheWrite: max(u.PromptDetails.CacheWrite.count, u.InputDetails.CacheWrite.count, u.CacheCreation.count),
	}
	if !u.Prompt.given {
		t.Input = max(t.Input, u.Input.count+u.CacheRead.count+u.CacheCreation.count)
	}
	// Some servers have reasoning only in the total, and some give nothing else.
	if rest := max(u.Total.count, u.GeminiTotal.count) - t.Input - t.Output; rest > 0 && generates && t.Input > 0 {
		t.Output += rest
	} else if rest > 0 {
		t.Input += rest
	}
	t.Cached = min(t.Cached, t.Input)
	t.CacheWrite = min(t.CacheWrite, t.Input-t.Cached)
	return t
}

var (
	// usageHolders are the objects, besides the outermost, whose `usage` is the call's. Elsewhere it may be the model's
	// own words, as in a tool's arguments.
	usageHolders = []string{"response", "message", "x_groq"}
	outputFields = []string{"content", "text", "delta", "arguments", "partial_json", "reasoning", "reasoning_content", "thinking", "refusal", "transcript"}
)

// sighting is what one JSON value of a reply shows.
type sighting struct {
	*jsontext.Decoder
	usage *usage
	// kind is its `type`.
	kind string
	// text estimates the output in it, in quarters.
	text int64
	// choices is whether it has any, and failed whether it has an error.
	hasUsage, hasOutputCount, choices, failed bool
	// failure is an object with just that error.
	failure []byte
}

func (s *sighting) read() error {
	return eachMember(s.Decoder, func(name string) error {
		switch kind := s.PeekKind(); {
		case name == "type" && kind == '"':
			value, err := s.ReadValue()
			if err == nil {
				s.kind = unquote(value)
			}
			return err
		case name == "error" || name == "error_code":
			return s.readFailure(name)
		case name == "choices" && kind == '[':
			return eachElement(s.Decoder, func() error {
				s.choices = true
				return s.value(name, false)
			})
		case name == "data" || name == "embedding" || name == "embeddings":
			return s.SkipValue()
		case slices.Contains(usageHolders, name) && kind == '{':
			return eachMember(s.Decoder, s.member)
		}
		return s.member(name)
	})
}

// readFailure passes over the empty values that some servers give with every success.
func (s *sighting) readFailure(name string) error {
	value, err := s.ReadValue()
	if err == nil && !slices.Contains([]string{"null", "false", "0", `""`, "{}"}, string(value)) {
		s.failed, s.failure = true, fmt.Appendf(nil, `{"%s":%s}`, name, []byte(value))
	}
	return err
}

func (s *sighting) member(name string) error {
	if name != "usage" && name != "usageMetadata" || s.PeekKind() != '{' {
		return s.value(name, false)
	}
	value, err := s.ReadValue()
	var own usage
	// A field of an odd shape is passed over, and some servers send zeros until the end.
	if _ = json.Unmarshal(value, &own); err == nil {
		s.hasUsage = true
		if own.tokens(true) != (record.Tokens{}) {
			s.hasOutputCount = s.hasOutputCount || own.hasOutput()
			_ = json.Unmarshal(value, s.usage)
		}
	}
	return err
}

// value counts all within a tool's arguments, and elsewhere only the fields that hold output.
func (s *sighting) value(name string, arguments bool) error {
	kind := s.PeekKind()
	switch kind {
	case '{':
		return eachMember(s.Decoder, func(inner string) error { return s.value(inner, arguments || name == "args" || name == "input") })
	case '[':
		return eachElement(s.Decoder, func() error { return s.value(name, arguments) })
	}
	value, err := s.ReadValue()
	switch {
	case kind != '"' || !arguments && !slices.Contains(outputFields, name):
	case err == nil:
		s.text += textQuarters(value)
	case brokeOff(err):
		s.text += int64(len(s.UnreadBuffer())) // as much of it as came
	}
	return err
}

// output returns the estimate of an event's. A stream of the Responses API repeats its text in events that are no deltas.
func (s *sighting) output() int64 {
	if s.text == 0 || s.failed || strings.HasPrefix(s.kind, "response.") && !strings.HasSuffix(s.kind, ".delta") {
		return 0
	}
	return max(s.text, quarters)
}

func (s *sighting) ends() bool {
	return slices.Contains([]string{"message_stop", "response.completed", "response.incomplete", "response.failed"}, s.kind)
}
