package yamldoc

import (
	"errors"
	"fmt"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tidegate/tidegate/internal/check"
)

// ErrShared refuses an edit that would also change whatever else uses an anchor.
var ErrShared = errors.New("is tied to other settings by an alias or a merge key; change it in the whole document")

func shared(path []string) error { return fmt.Errorf("%s %w", strings.Join(path, "."), ErrShared) }

// Setting is a path with its value, which is YAML as Get returns it.
type Setting struct {
	Path  []string
	Value string
}

// Set returns the document with those settings, and all else as it was. A new entry goes last.
func (t *Text) Set(settings ...Setting) (*Text, error) {
	var paths [][]string
	var values []fragment
	wanted := &wish{}
	for _, s := range settings {
		offset := len(t.content)
		if found, ok := t.lookUp(s.Path); ok {
			if current, _ := t.Get(s.Path...); tidy(current) == tidy(s.Value) {
				continue
			}
			offset = t.offset(found.value)
		}
		value, err := t.fragment(s.Value, offset)
		if err != nil {
			return nil, err
		}
		paths, values, wanted.at(s.Path).value = append(paths, s.Path), append(values, value), value.node
	}
	if len(paths) == 0 {
		return t, nil
	}
	for _, how := range []layout{asSent, ownLines, writtenOut} {
		changes := make([]Change, len(paths))
		for i, path := range paths {
			var err error
			if changes[i], err = t.set(path, values[i], how); err != nil {
				return nil, err
			}
		}
		if after := t.granting(wanted, changes...); after != nil {
			return after, nil
		}
	}
	return nil, t.refusal(paths[0])
}

// Delete returns the document without an entry and the comment just above it, and all else as it was.
func (t *Text) Delete(path ...string) (*Text, error) {
	holder := entry{value: t.root}
	for i, name := range path {
		next := t.named(holder.value)[name]
		if next.parent != holder.value {
			return nil, shared(path[:i+1])
		}
		holder = next
	}
	wanted := &wish{}
	wanted.at(path).gone = true
	span := t.whole(holder)
	// The blank lines after it could join a block scalar before it.
	wider := Span{span.Start, max(span.End, t.lineStart(t.skipSpace(span.End)))}
	for _, span := range []Span{span, wider} {
		if after := t.granting(wanted, Change{Span: span}); after != nil {
			return after, nil
		}
	}
	return nil, t.refusal(path)
}

func (t *Text) refusal(path []string) error {
	if len(t.anchors()) > 0 {
		return shared(path)
	}
	return fmt.Errorf("%s cannot be changed by itself; change it in the whole document", strings.Join(path, "."))
}

// Detach returns the document with a copy in the place of each alias that leads into a top-level key from outside.
func (t *Text) Detach(key string) (*Text, error) {
	found, ok := t.lookUp([]string{key})
	if !ok || len(t.anchors()) == 0 {
		return t, nil
	}
	inside := map[*yaml.Node]bool{}
	walk(found.value, func(node *yaml.Node) { inside[node] = true })
	var changes []Change
	walk(t.root, func(node *yaml.Node) {
		if inside[node.Alias] && !inside[node] {
			changes = append(changes, Change{t.span(node), asJSON(node)})
		}
	})
	if len(changes) == 0 {
		return t, nil
	}
	if after := t.granting(&wish{}, changes...); after != nil {
		return after, nil
	}
	return nil, shared([]string{key})
}

// Portable is Get for a value that is to go into another document, whose anchors may mean something else.
func (t *Text) Portable(path ...string) (string, bool) {
	found, ok := t.lookUp(path)
	tied := false
	if ok {
		walk(found.value, func(node *yaml.Node) { tied = tied || node.Alias != nil || node.Anchor != "" })
	}
	if tied {
		return t.JSON(path...)
	}
	return t.Get(path...)
}

// wish is what an edit is to do to a value: replace it, remove it, or change some of its entries.
type wish struct {
	value   *yaml.Node
	gone    bool
	entries map[string]*wish
}

func (w *wish) at(path []string) *wish {
	for _, name := range path {
		if w.entries == nil {
			w.entries = map[string]*wish{}
		}
		if w.entries[name] == nil {
			w.entries[name] = &wish{}
		}
		w = w.entries[name]
	}
	return w
}

// granting returns the changed document if it reads as wished, or nil. YAML has too many ways for text to act on
// its neighbours to trust a splice that has not been read back.
func (t *Text) granting(wanted *wish, changes ...Change) *Text {
	after := Parse(t.With(changes...), check.NewReport(""))
	var granted func(w *wish, from, to *yaml.Node) bool
	granted = func(w *wish, from, to *yaml.Node) bool {
		if w.gone || to == nil {
			return w.gone && to == nil
		}
		if w.value != nil {
			return digest(w.value) == digest(to)
		}
		was, is := t.named(from), after.named(to)
		for name, e := range was {
			if w.entries[name] == nil && (is[name].value == nil || digest(e.value) != digest(is[name].value)) {
				return false
			}
		}
		for name := range is {
			if w.entries[name] == nil && was[name].value == nil {
				return false
			}
		}
		for name, inner := range w.entries {
			if !granted(inner, was[name].value, is[name].value) {
				return false
			}
		}
		return true
	}
	if after == nil || !granted(wanted, t.root, after.root) {
		return nil
	}
	return after
}
