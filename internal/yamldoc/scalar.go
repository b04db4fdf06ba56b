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

// Scalar is a value in a document, at one of the paths that use it.
type Scalar struct {
	At *check.Field
	// Type is a pointer to the setting.
	Type Secret
	// Typed is the value with its ${NAME} unexpanded.
	Typed string
	text  *Text
	node  *yaml.Node
}

// Secret reports whether the value gives a secret away.
func (s Scalar) Secret() bool { return s.Type.Secret(s.At.Keys(), s.Typed) }

// SpelledFor returns the value's text for the place of another: as it is typed, unless it would read differently there.
func (s Scalar) SpelledFor(other Scalar) string {
	typed := s.text.At(s.Span())
	fitsAnywhere := !strings.Contains(typed, "\n") && (s.node.Style != 0 || !strings.ContainsAny(typed, ",[]{}"))
	if fitsAnywhere || s.lineBefore() == other.lineBefore() && other.endsLine() {
		return typed
	}
	return Quote(s.Typed)
}

func (s Scalar) lineBefore() string {
	start := s.Span().Start
	return s.text.At(Span{s.text.lineStart(start), start})
}

func (s Scalar) endsLine() bool {
	end := s.Span().End
	return s.text.skipBlank(end) >= s.text.lineEnd(end)
}

// Span returns where the value is typed, which for an alias is at its anchor.
func (s Scalar) Span() Span { return s.text.span(s.node) }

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
	holder, secret := target.(Secret)
	if node.Kind == yaml.MappingNode && len(node.Content) == 2 && !secret && node.Content[1].Kind == yaml.ScalarNode {
		// `[header: X-User]` and `[localhost: 8080]` are mappings to YAML.
		fail(at, "expected a single value, not `key: value`%s", check.Offer(node.Content[0].Value+":"+node.Content[1].Value))
		return
	}
	if node.Kind != yaml.ScalarNode {
		fail(at, "expected a single value, not a list or `key: value` entries")
		return
	}
	if secret && d.OnSecret != nil {
		d.OnSecret(Scalar{At: at, Type: holder, Typed: node.Value, text: d.text, node: node})
	}
	text, ok := d.expand(node.Value, at)
	if !ok {
		at.MarkUnknown()
		return
	}
	word := at.Word()
	if secret {
		word = "the value"
	}
	if verbatim, ok := target.(*Verbatim); ok {
		*verbatim = Verbatim(text)
		return
	}
	if text = strings.TrimSpace(text); text == "" {
		fail(at, "%s is empty; give a value, or remove the key", word)
		return
	}
	if err := set(into, text); err != nil {
		fail(at, "%s %v%s", word, err, at.DidYouMean(text, slices.Values(spellings(target, node.Value, text))))
	}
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
	if !strings.Contains(text, "${") {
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
