package yamldoc

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v4"
)

// JSON returns the value at a path on one line, with its aliases and merge keys written out.
func (t *Text) JSON(path ...string) (string, bool) {
	found, ok := t.lookUp(path)
	if !ok {
		return "", false
	}
	return asJSON(found.value), true
}

func asJSON(node *yaml.Node) string {
	var out strings.Builder
	writeJSON(&out, node)
	return out.String()
}

func writeJSON(out *strings.Builder, node *yaml.Node) {
	separate := func(i int) {
		if i > 0 {
			out.WriteString(", ")
		}
	}
	switch node = resolve(node); {
	case node.Kind == yaml.SequenceNode:
		out.WriteString("[")
		for i, item := range node.Content {
			separate(i)
			writeJSON(out, item)
		}
		out.WriteString("]")
	case node.Kind == yaml.MappingNode:
		out.WriteString("{")
		for i, e := range visible(node) {
			separate(i)
			out.WriteString(Quote(e.name) + ": ")
			writeJSON(out, e.value)
		}
		out.WriteString("}")
	case isNull(node):
		out.WriteString("null")
	case node.ShortTag() != "!!str" && json.Valid([]byte(node.Value)):
		out.WriteString(node.Value)
	default:
		out.WriteString(Quote(node.Value))
	}
}

// unprintable is what JSON leaves as it is, and YAML refuses or takes for a line break.
var unprintable = regexp.MustCompile(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// Quote returns text as a value that YAML and JSON both read, wherever it stands.
func Quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return unprintable.ReplaceAllStringFunc(strings.TrimSuffix(quoted.String(), "\n"), func(c string) string {
		return fmt.Sprintf(`\u%04x`, []rune(c)[0])
	})
}
