package dialect

import (
	"cmp"

	"github.com/go-json-experiment/json/jsontext"
)

const maxModel = 1024

// request is the part of a chat completions request that every adapter carries over.
type request struct {
	// params holds the other parameters. An adapter takes those that it can carry, and the rest are refused.
	params *object

	model                string
	messages             []message
	stream, includeUsage bool
	// maxTokens is nil if the caller set no cap.
	maxTokens                 *int64
	defaultMaxTokens          int64
	topP                      *float64
	stop                      []text
	tools                     []tool
	toolChoice                toolChoice
	parallelTools, multimodal bool
	format                    responseFormat
}

func readRequest(params *object, opts Options) *request {
	r := &request{
		params:           params,
		model:            readModel(params.take("model"), opts.Model),
		messages:         readMessages(params.take("messages")),
		stream:           params.take("stream").flag(false),
		maxTokens:        cmp.Or(params.take("max_completion_tokens").integer(1), params.take("max_tokens").integer(1)),
		defaultMaxTokens: opts.MaxTokens,
		multimodal:       opts.Multimodal,
		topP:             params.take("top_p").number(0, 1),
		stop:             readStop(params.take("stop")),
		tools:            readList(params.take("tools"), readTool),
		parallelTools:    params.take("parallel_tool_calls").flag(true),
		format:           readResponseFormat(params.take("response_format")),
	}
	r.toolChoice = readToolChoice(params.take("tool_choice"), len(r.tools) > 0)
	streamOptions := params.take("stream_options").object()
	r.includeUsage = streamOptions.take("include_usage").flag(false)
	streamOptions.refuseRest(neutralInStreamOptions)
	return r
}

func readModel(v value, replacement string) string {
	if replacement != "" {
		return replacement
	}
	model := v.required().text()
	if len(model) == 0 || len(model) > maxModel {
		v.refuse("must be the name of a model")
		return ""
	}
	return string(model)
}

func readStop(v value) []text {
	if v.raw.Kind() != '"' {
		return readList(v, func(v value) text { return v.required().text() })
	}
	if stop := v.text(); len(stop) > 0 {
		return []text{stop}
	}
	return nil
}

// The kinds of response format, other than text.
const (
	formatJSON   = "json_object"
	formatSchema = "json_schema"
)

type responseFormat struct {
	source value
	kind   string
	schema jsontext.Value
}

func readResponseFormat(v value) responseFormat {
	if !v.given() {
		return responseFormat{}
	}
	o := v.object()
	f := responseFormat{source: v, kind: o.take("type").required().word()}
	switch f.kind {
	case "text", formatJSON:
	case formatSchema:
		spec := o.take("json_schema").required().object()
		f.schema = spec.take("schema").required().opaque()
		// The name is only a label, and a reply that keeps to the schema suits either strictness.
		spec.take("name")
		spec.take("strict").flag(false)
		spec.refuseRest(neutralInSchemaFormat)
	default:
		v.refuse("must be of type text, json_object or json_schema")
	}
	o.refuseRest(nil)
	return f
}
