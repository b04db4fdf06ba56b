package gate

import (
	"encoding/json"
	"strconv"
	"strings"
)

// Claims is the content of a verified token, or nil.
type Claims map[string]any

// Values returns a claim as text: one value, or one for each item of a list. A name with dots that is not a
// claim itself leads into nested objects. `scope` and `scp` are lists separated by spaces.
func (c Claims) Values(name string) []string {
	if name == "" {
		return nil
	}
	value, found := c[name]
	if !found {
		return c.nested(name)
	}
	if text, ok := value.(string); ok && (name == "scope" || name == "scp") {
		return strings.Fields(text)
	}
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	var values []string
	for _, item := range items {
		switch item := item.(type) {
		case string:
			values = append(values, item)
		case json.Number:
			values = append(values, item.String())
		case bool:
			values = append(values, strconv.FormatBool(item))
		}
	}
	return values
}

// nested tries every dot, since an object's own name may be a URL.
func (c Claims) nested(name string) []string {
	for i, r := range name {
		if r != '.' {
			continue
		}
		if object, ok := c[name[:i]].(map[string]any); ok {
			return Claims(object).Values(name[i+1:])
		}
	}
	return nil
}
