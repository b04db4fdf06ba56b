package yamldoc

import (
	"encoding/json"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tidegate/tidegate/internal/check"
)

// Scalar is a value in a document, at one of the paths that use it.
type Scalar struct {
	At *check.Field
	// Type is a pointer to the setting, or nil if that is not a Secret.
	Type Secret
	// Typed is the value with its ${NAME} unexpanded.
	Typed string
	text  *Text
	node  *yaml.Node
}

// Secret reports whether the value gives a secret away.
func (s Scalar) Secret() bool { return s.Type != nil && s.Type.Secret(s.At.Keys(), s.Typed) }

// Span returns where the value is typed, which for an alias is at its anchor.
func (s Scalar) Span() Span { return s.text.span(s.node) }

// Unused returns the values that are typed but that no Decode has reached: those under an "x-" key that nothing
// refers to, and merged ones that are overridden. They are given that type.
func (t *Text) Unused(report *check.Report, as Secret) (unused []Scalar) {
	root := report.Root()
	var visit func(node *yaml.Node, path []string, optional bool)
	visit = func(node *yaml.Node, path []string, optional bool) {
		if node.Kind == yaml.ScalarNode && optional && !t.decoded[node] && !isNull(node) {
			at := root
			for _, name := range path {
				if at.Key(name).Present() {
					at = at.Key(name)
				} else {
					at = define(at, name, node, node)
				}
			}
			unused = append(unused, Scalar{At: at, Type: as, Typed: node.Value, text: t, node: node})
		}
		for i, child := range node.Content {
			if node.Kind == yaml.SequenceNode {
				visit(child, append(path, strconv.Itoa(i)), optional)
			} else if i%2 == 1 {
				key := resolve(node.Content[i-1])
				visit(child, append(path, key.Value), optional || isMerge(key) || node == t.root && strings.HasPrefix(key.Value, anchorsPrefix))
			}
		}
	}
	visit(t.root, nil, false)
	return unused
}

// Copy puts a value from another document in the place of one of this.
type Copy struct{ From, To Scalar }

// readsAnywhere is the spellings that mean the same wherever they stand.
var readsAnywhere = regexp.MustCompile(`^(?:["'][^\r\n]*|\w[\w.+/=@~-]*)$`)

// WithCopies is With for copies too. They keep their spelling, unless that would read differently in their new places.
func (t *Text) WithCopies(copies []Copy, changes ...Change) []byte {
	asTyped, quoted := slices.Clone(changes), slices.Clone(changes)
	for _, c := range copies {
		change := Change{c.To.Span(), c.From.text.At(c.From.Span())}
		if t.isJSON() && !json.Valid([]byte(change.Text)) || c.From.node.Style&yaml.TaggedStyle != 0 && strings.EqualFold(change.Text, "null") {
			change.Text = Quote(c.From.Typed)
		}
		if asTyped = append(asTyped, change); !readsAnywhere.MatchString(change.Text) {
			change.Text = Quote(c.From.Typed)
		}
		quoted = append(quoted, change)
	}
	if slices.Equal(asTyped, quoted) {
		return t.With(quoted...)
	}
	wanted, safe := t.With(asTyped...), t.With(quoted...)
	a, b := parse(wanted, check.NewReport("")), parse(safe, check.NewReport(""))
	if a != nil && b != nil && digest(a) == digest(b) {
		return wanted
	}
	return safe
}
