package yamldoc

import (
	"encoding"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// Form tells an editor how a type's values are typed.
type Form struct {
	// Pattern, if set, matches the whole of every valid value, in the syntax that Go and JavaScript share.
	Pattern  string
	Examples []string
}

type object = map[string]any

// Schema returns the JSON Schema of the documents that Decode takes for a struct type, as a value to marshal.
// Descriptions come from `doc` tags. It is of draft 7, which is the one that editors know best.
func Schema(t reflect.Type, forms map[reflect.Type]Form) map[string]any {
	root := schemas(forms).section(t)
	root["$schema"], root["type"] = "http://json-schema.org/draft-07/schema#", "object"
	root["patternProperties"] = object{"^" + anchorsPrefix: object{"description": "Holds anchors, and is otherwise passed over."}}
	return root
}

type schemas map[reflect.Type]Form

// value follows decoder.value, case by case.
func (s schemas) value(t reflect.Type, mayBeEmpty bool) object {
	zero := reflect.New(t)
	_, short := zero.Interface().(Shorthand)
	var schema object
	switch {
	case isScalar(zero.Elem()):
		return s.scalar(t)
	case short:
		return object{"anyOf": []object{s.scalar(t), s.section(t)}}
	case t.Kind() == reflect.Pointer:
		return s.value(t.Elem(), false)
	case t.Kind() == reflect.Slice:
		item := s.value(t.Elem(), true)
		return object{"anyOf": []object{{"type": types("array", mayBeEmpty), "items": item}, item}}
	case t.Kind() == reflect.Map:
		schema = object{"properties": object{"<<": mergeKey}, "additionalProperties": s.value(t.Elem(), true)}
	default:
		schema = s.section(t)
	}
	schema["type"] = types("object", mayBeEmpty)
	return schema
}

func types(name string, mayBeEmpty bool) []string {
	if mayBeEmpty {
		return []string{name, "null"}
	}
	return []string{name}
}

// mergeKey is for the validators that do not apply merge keys themselves.
var mergeKey = object{"description": "Merges in the entries of an anchor.", "type": []string{"object", "array"}, "items": object{"type": "object"}}

func (s schemas) section(t reflect.Type) object {
	properties := object{"<<": mergeKey}
	for name, index := range taggedFields(t) {
		field := t.FieldByIndex(index)
		schema := s.value(field.Type, true)
		if doc := field.Tag.Get("doc"); doc != "" {
			schema["description"] = doc
		}
		properties[name] = schema
	}
	return object{"type": "object", "properties": properties, "additionalProperties": false}
}

// scalar follows decoder.scalar and set.
func (s schemas) scalar(t reflect.Type) object {
	target, form := reflect.New(t).Interface(), s[t]
	choice, isChoice := target.(Choice)
	_, parsesItself := target.(encoding.TextUnmarshaler)
	var schema object
	switch kind := t.Kind(); {
	case form.Pattern != "":
		// A bare `false` is a word to the decoder and a boolean to an editor.
		if schema = matching(form.Pattern); regexp.MustCompile(`^(?:` + form.Pattern + `)$`).MatchString("false") {
			schema = object{"anyOf": []object{{"const": false}, schema}}
		}
	case isChoice && !parsesItself:
		schema = object{"anyOf": []object{{"enum": choice.Choices()}, matching(AnyCase(choice.Choices()...))}}
	case kind == reflect.Bool && !parsesItself:
		schema = object{"anyOf": []object{{"type": "boolean"}, matching(AnyCase("true", "yes", "on", "false", "no", "off"))}}
	case (kind == reflect.Int || kind == reflect.Int64) && !parsesItself:
		schema = object{"anyOf": []object{{"type": "integer"}, matching(`[+-]?\d+`)}}
	default:
		schema = object{"type": []string{"string", "number", "boolean"}}
		if t != reflect.TypeFor[Verbatim]() {
			schema["pattern"] = `\S`
		}
	}
	if speller, ok := target.(Speller); ok && form.Examples == nil {
		form.Examples = slices.Sorted(slices.Values(speller.Spellings("")))
	}
	if len(form.Examples) > 0 {
		schema["examples"] = form.Examples
	}
	return schema
}

// matching returns the schema of text that has that pattern, or whose value depends on a ${NAME}.
func matching(pattern string) object {
	return object{"type": "string", "pattern": `^\s*(?:` + pattern + `)\s*$|(?:^|[^$])\$\{[A-Za-z_][A-Za-z0-9_]*\}`}
}

// AnyCase returns a pattern for any of the words in either letter case, for which JSON Schema has no flag.
func AnyCase(words ...string) string {
	var pattern strings.Builder
	for i, word := range words {
		if i > 0 {
			pattern.WriteString("|")
		}
		for _, r := range word {
			if unicode.IsLetter(r) {
				pattern.WriteString("[" + string(unicode.ToLower(r)) + string(unicode.ToUpper(r)) + "]")
			} else {
				pattern.WriteString(regexp.QuoteMeta(string(r)))
			}
		}
	}
	return "(?:" + pattern.String() + ")"
}
