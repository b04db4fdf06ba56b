package dialect

import "slices"

// neutrals lists members that OpenAI knows, each with the JSON at which it asks for nothing, or "" if only null does.
type neutrals map[string]string

var neutralParams = neutrals{
	"n": `1`, "frequency_penalty": `0`, "presence_penalty": `0`, "logit_bias": `{}`, "logprobs": `false`,
	"top_logprobs": `0`, "store": `false`, "metadata": `{}`, "modalities": `["text"]`, "service_tier": `"auto"`,
	"verbosity": `"medium"`, "functions": `[]`, "function_call": `"none"`,
	"user": `""`, "safety_identifier": `""`, "prompt_cache_key": `""`,
	"seed": "", "audio": "", "prediction": "", "reasoning_effort": "", "web_search_options": "", "moderation": "",
	"prompt_cache_retention": "", "prompt_cache_options": "",
}

var (
	neutralInMessage       = neutrals{"name": `""`, "annotations": `[]`, "tool_calls": `[]`, "audio": "", "function_call": ""}
	neutralInPart          = neutrals{"prompt_cache_breakpoint": ""}
	neutralInImage         = neutrals{"detail": `"auto"`}
	neutralInStreamOptions = neutrals{"include_obfuscation": `false`}
	neutralInSchemaFormat  = neutrals{"description": `""`}
)

// refuseRest refuses the members that nobody took, unless they are null or neutral.
func (o *object) refuseRest(known neutrals) {
	for len(o.members) > 0 {
		name := o.members[0].name
		v := o.take(name)
		switch neutral, isKnown := known[name]; {
		case !v.given():
		case !isKnown:
			v.cannotCarry("the parameter is not known")
		case neutral == "":
			v.cannotCarry("it has no equivalent there")
		case !v.equals(neutral):
			v.cannotCarry("only " + neutral + " has an equivalent there")
		}
	}
}

// equals disregards spacing and spelling, so that 0.0 is 0.
func (v value) equals(canonical string) bool {
	const longestSpelling = 256
	if len(v.raw) > longestSpelling {
		return false
	}
	raw := slices.Clone(v.raw)
	return raw.Canonicalize() == nil && string(raw) == canonical
}
