package yamldoc

import (
	"encoding"
	"errors"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/secret"
)

// Choice is a string type that takes one of a few words.
type Choice interface{ Choices() []string }

// Speller is a type that can say what a word it refused may have been meant as.
type Speller interface{ Spellings(typed string) []string }

// Secret is a type whose text may be a credential, and so is never repeated in a message.
type Secret interface {
	// Secret reports whether a value gives one away as it is typed, at that path of keys.
	Secret(path []string, typed string) bool
}

// Verbatim is text that keeps its white space and may be empty.
type Verbatim string

func isScalar(v reflect.Value) bool {
	if _, ok := v.Addr().Interface().(encoding.TextUnmarshaler); ok {
		return true
	}
	return slices.Contains([]reflect.Kind{reflect.String, reflect.Bool, reflect.Int, reflect.Int64}, v.Kind())
}

func (d *decoder) scalar(node *yaml.Node, into reflect.Value, at *check.Field) {
	target := into.Addr().Interface()
	holder, takesSecret := target.(Secret)
	if node.Kind == yaml.MappingNode && len(node.Content) == 2 && !takesSecret && node.Content[1].Kind == yaml.ScalarNode {
		// `[header: X-User]` and `[localhost: 8080]` are mappings to YAML.
		key, value, offer := node.Content[0].Value, node.Content[1].Value, ""
		if !at.Hides(value) && !secret.InEntry(key, value) {
			offer = check.Offer(key + ":" + value)
		}
		fail(at, "expected a single value, not `key: value`%s", offer)
		return
	}
	if node.Kind != yaml.ScalarNode {
		fail(at, "expected a single value, not a list or `key: value` entries")
		return
	}
	d.text.decoded[node] = true
	if d.OnValue != nil {
		if err := d.OnValue(Scalar{At: at, Type: holder, Typed: node.Value, text: d.text, node: node}); err != nil {
			fail(at, "%v", err)
			return
		}
	}
	text, ok := d.expand(node.Value, at)
	if !ok {
		at.MarkUnknown()
		return
	}
	if verbatim, ok := target.(*Verbatim); ok {
		*verbatim = Verbatim(text)
		return
	}
	if text = strings.TrimSpace(text); text == "" {
		fail(at, "%s is empty; give a value, or remove the key", refusedWord(at, into))
		return
	}
	err := set(into, text)
	if err == nil {
		return
	}
	// A near miss of a known word is no password.
	if meant := at.Closest(text, slices.Values(spellings(target, node.Value, text))); meant != "" && !takesSecret {
		fail(at, "%s %v%s", check.Quote(node.Value), err, check.Offer(meant))
	} else {
		fail(at, "%s %v", refusedWord(at, into), err)
	}
}

// refusedWord names a value that is not of its setting's kind, and so may be a password that was meant for another key.
func refusedWord(at *check.Field, into reflect.Value) string {
	_, takesSecret := into.Addr().Interface().(Secret)
	_, isChoice := into.Addr().Interface().(Choice)
	takesNumber := (into.CanInt() || into.CanFloat()) && !isChoice
	if takesSecret || secret.Likely(at.Text()) || takesNumber && secret.Possible(at.Text()) {
		return check.Unshown
	}
	return at.Word()
}

// isSensitive reports whether one of a section's own keys takes a secret, alone or in a list.
func isSensitive(section reflect.Type, fields map[string][]int) bool {
	for _, index := range fields {
		field := section.FieldByIndex(index).Type
		if field.Kind() == reflect.Slice {
			field = field.Elem()
		}
		if field.Implements(reflect.TypeFor[Secret]()) {
			return true
		}
	}
	return false
}

// spellings works from the text as typed, so that a suggestion never shows what a variable holds.
func spellings(target any, typed, refused string) []string {
	var words []string
	switch t := target.(type) {
	case Choice:
		words = t.Choices()
	case Speller:
		words = t.Spellings(typed)
	}
	if slices.Contains(words, refused) {
		return nil
	}
	return words
}

func set(into reflect.Value, text string) error {
	switch target := into.Addr().Interface().(type) {
	case encoding.TextUnmarshaler:
		return target.UnmarshalText([]byte(text))
	case Shorthand:
		return target.UnmarshalShorthand(text)
	case Choice:
		if text = strings.ToLower(text); !slices.Contains(target.Choices(), text) {
			return errors.New("is not one of " + strings.Join(target.Choices(), ", "))
		}
	}
	switch into.Kind() {
	case reflect.Bool:
		value, ok := Bool(text)
		if !ok {
			return errors.New("is not true or false")
		}
		into.SetBool(value)
	case reflect.Int, reflect.Int64:
		value, err := strconv.ParseInt(text, 10, 64)
		if err != nil {
			return errors.New("is not a whole number written in plain digits")
		}
		into.SetInt(value)
	default:
		into.SetString(text)
	}
	return nil
}

// Bool reads the spellings of true and false from both versions of YAML.
func Bool(text string) (value, ok bool) {
	switch strings.ToLower(text) {
	case "true", "yes", "on":
		return true, true
	case "false", "no", "off":
		return false, true
	}
	return false, false
}

var (
	reference    = regexp.MustCompile(`\$\$\{|\$\{[^{}]*\}?`)
	variableName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)
)

// expand replaces each ${NAME}, once, in a value that is already parsed: what a variable holds can change
// neither the document's structure nor another reference. $${NAME} is a literal ${NAME}.
func (d *decoder) expand(text string, at *check.Field) (expanded string, ok bool) {
	if d.Foreign || !strings.Contains(text, "${") {
		return text, true
	}
	ok = true
	expanded = reference.ReplaceAllStringFunc(text, func(match string) string {
		if strings.HasPrefix(match, "$$") {
			return match[1:]
		}
		name, closed := strings.CutSuffix(match[len("${"):], "}")
		switch {
		case !closed || !variableName.MatchString(name):
			at.Errorf("only ${NAME} is expanded, with its closing brace and no default or modifier; write $${ for a literal ${")
		case d.Env != nil:
			if value, isSet := d.Env(name); isSet {
				return value
			}
			at.Errorf("the environment variable ${%s} is not set", name)
		}
		ok = false
		return ""
	})
	return expanded, ok
}
