package sentinel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"github.com/tidegate/tidegate/internal/yamldoc"
)

// object is a JSON object whose values have not been read.
type object map[string]json.RawMessage

func (o object) has(key string) bool { return o[key] != nil }

// text returns "" for anything but a string.
func (o object) text(key string) (value string) {
	_ = json.Unmarshal(o[key], &value)
	return value
}

// document is a file's rules, without their wrappers.
type document struct {
	rules []object
	// dashboard is set if there were wrappers, which only Java's rules have.
	dashboard bool
	apps      []string
}

var (
	replyKeys  = []string{"success", "code", "msg", "data"}
	entityKeys = []string{"app", "ip", "port", "gmtCreate", "gmtModified"}
)

func parse(content []byte) (doc document, err error) {
	if len(content) > yamldoc.MaxSize {
		return doc, errors.New("is over 16 MiB")
	}
	if content = yamldoc.Plain(content); !utf8.Valid(content) || bytes.IndexByte(content, 0) >= 0 {
		return doc, errors.New("is not in UTF-8, or in UTF-16 with a byte order mark; save it as UTF-8")
	}
	var root json.RawMessage
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(content, &root)); ok {
		return doc, fmt.Errorf("line %d is not JSON: %w", 1+bytes.Count(content[:max(0, syntax.Offset-1)], []byte("\n")), syntax)
	}
	if root, err = doc.unwrapReply(root); err != nil {
		return doc, err
	}
	var items []json.RawMessage
	if json.Unmarshal(root, &items) != nil {
		items = []json.RawMessage{root}
	}
	for i, item := range items {
		fields, err := doc.unwrapEntity(item)
		if err != nil {
			return doc, fmt.Errorf("rule %d %w", i+1, err)
		}
		doc.rules = append(doc.rules, fields)
	}
	return doc, nil
}

// unwrapReply returns the data of a saved reply of the dashboard's API, and anything else as it is.
func (doc *document) unwrapReply(root json.RawMessage) (json.RawMessage, error) {
	var reply object
	_ = json.Unmarshal(root, &reply) // an array has no fields
	if !reply.has("data") && !reply.has("success") {
		return root, nil
	}
	for _, key := range slices.Sorted(maps.Keys(reply)) {
		if !slices.Contains(replyKeys, key) {
			return nil, fmt.Errorf("has the field %q, which no reply of the dashboard has", key)
		}
	}
	if string(reply["success"]) == "false" || !reply.has("data") {
		return nil, fmt.Errorf("is a reply of the dashboard without rules; its message is %q", reply.text("msg"))
	}
	doc.dashboard = true
	return reply["data"], nil
}

// unwrapEntity returns a rule without what the dashboard keeps beside it.
func (doc *document) unwrapEntity(item json.RawMessage) (fields object, _ error) {
	if json.Unmarshal(item, &fields) != nil || len(fields) == 0 {
		return nil, errors.New("is not an object with fields")
	}
	if app := fields.text("app"); app != "" {
		doc.apps = append(doc.apps, app)
	}
	for _, key := range entityKeys {
		doc.dashboard = doc.dashboard || fields.has(key)
		delete(fields, key)
	}
	if !fields.has("rule") {
		return fields, nil
	}
	var nested object
	if json.Unmarshal(fields["rule"], &nested) != nil || len(nested) == 0 {
		return nil, errors.New(`has a "rule" that is not an object with fields`)
	}
	// Some versions repeat the rule's fields beside it. Its own come first.
	delete(fields, "rule")
	maps.Copy(fields, nested)
	doc.dashboard = true
	return fields, nil
}
