package yamldoc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tidegate/tidegate/internal/check"
)

// ErrShared refuses an edit that would also change whatever else uses an anchor.
var ErrShared = errors.New("comes from an alias or a merge key; change it in the whole document")

const defaultIndent = 2

// Set returns the change that gives a path a value, which is YAML as Get returns it. A new entry goes last.
func (t *Text) Set(value string, path ...string) (Change, error) {
	if current, ok := t.Get(path...); ok && tidy(current) == tidy(value) {
		return Change{}, nil
	}
	holder := place{value: t.root}
	for i, name := range path {
		if holder.value.Kind == yaml.AliasNode {
			return Change{}, fmt.Errorf("%s %w", strings.Join(path[:i], "."), ErrShared)
		}
		next, found := child(holder.value, name)
		if _, merged := t.lookUp(path[:i+1]); !found && merged && i < len(path)-1 {
			return Change{}, fmt.Errorf("%s %w", strings.Join(path[:i+1], "."), ErrShared)
		}
		if !found {
			return t.add(holder, path[i:], tidy(value))
		}
		holder = next
	}
	return t.replace(holder, tidy(value))
}

var documentMarks = regexp.MustCompile(`^\x{FEFF}?(?:\s*\n)?(?:--- *\n)?`)

// tidy removes what only a whole file has.
func tidy(value string) string {
	value = documentMarks.ReplaceAllString(strings.ReplaceAll(value, "\r\n", "\n"), "")
	return reindent(strings.TrimRight(value, " \t\n"), "", "\n")
}

var blockStart = regexp.MustCompile(`^(?:#|- |-\n|(?:"[^"\n]*"|'[^'\n]*'|[^\s\[{"'][^\n]*?) *:(?:\s|$))`)

// afterColon returns all that follows the colon of a key in that column. The comment stays on the key's line.
func (t *Text) afterColon(value, comment string, column int) string {
	indent := strings.Repeat(" ", column-1+t.indentStep())
	if blockStart.MatchString(value) {
		return comment + t.newline() + reindent(value, indent, t.newline())
	}
	first, rest, wrapped := strings.Cut(value, "\n")
	if wrapped {
		return " " + first + comment + t.newline() + reindent(rest, indent, t.newline())
	}
	return " " + first + comment
}

func (t *Text) replace(p place, value string) (Change, error) {
	if isFlow(p.parent) {
		inline, err := t.inline(value)
		span := t.span(p.value)
		if span.Start == span.End {
			inline = " " + inline
		}
		return Change{span, inline}, err
	}
	head := t.head(p.key, p.value)
	if isBlock(p.value) {
		return Change{Span{head, t.entryEnd(p.key, p.value)}, t.afterColon(value, t.At(Span{head, t.lineEnd(head)}), p.key.Column)}, nil
	}
	end := max(head, t.span(p.value).End)
	return Change{Span{head, t.lineEnd(end)}, t.afterColon(value, t.At(Span{end, t.lineEnd(end)}), p.key.Column)}, nil
}

// add puts the rest of a path, with its value, into the holder's value.
func (t *Text) add(holder place, path []string, value string) (Change, error) {
	for _, name := range slices.Backward(path[1:]) {
		value = tidy(spellKey(name) + ":" + t.afterColon(value, "", 1))
	}
	mapping := holder.value
	if len(mapping.Content) == 0 && holder.parent != nil {
		return t.replace(holder, tidy(spellKey(path[0])+":"+t.afterColon(value, "", 1)))
	}
	if mapping.Kind != yaml.MappingNode || len(mapping.Content) == 0 {
		return Change{}, errors.New("the document has no `key: value` entries to add to")
	}
	lastKey, lastValue := mapping.Content[len(mapping.Content)-2], mapping.Content[len(mapping.Content)-1]
	if isFlow(mapping) {
		inline, err := t.inline(value)
		end, gap, keyAt := t.span(lastValue).End, " ", t.offset(lastKey)
		if before := t.At(Span{t.lineStart(keyAt), keyAt}); strings.TrimSpace(before) == "" {
			gap = t.newline() + before
		}
		return Change{Span{end, end}, "," + gap + Quote(path[0]) + ": " + inline}, err
	}
	end := t.entryEnd(lastKey, lastValue)
	return Change{Span{end, end}, t.newline() + strings.Repeat(" ", lastKey.Column-1) + spellKey(path[0]) + ":" + t.afterColon(value, "", lastKey.Column)}, nil
}

// Delete returns the change that removes an entry, with the comment just above it.
func (t *Text) Delete(path ...string) (Change, error) {
	p := place{value: t.root}
	for i, name := range path {
		var found bool
		if p, found = child(p.value, name); !found {
			return Change{}, fmt.Errorf("%s %w", strings.Join(path[:i+1], "."), ErrShared)
		}
	}
	if isFlow(p.parent) {
		return Change{Span: t.flowEntry(p)}, nil
	}
	start := t.lineStart(t.offset(p.key))
	for start > 0 {
		above := t.lineStart(len(bytes.TrimSuffix(t.content[:start-1], []byte("\r"))))
		if line := t.At(Span{above, start}); !isComment(line) || indentation(line) != p.key.Column-1 {
			break
		}
		start = above
	}
	return Change{Span: Span{start, t.nextLine(t.entryEnd(p.key, p.value))}}, nil
}

// flowEntry returns an entry inside { } with one of the commas beside it.
func (t *Text) flowEntry(p place) Span {
	span := Span{t.offset(p.key), t.span(p.value).End}
	if after := t.skipBlank(span.End); t.has(after, ",") {
		for span.End = after + 1; span.End < len(t.content) && isSpace(t.content[span.End]); {
			span.End++
		}
	} else if p.index > 0 {
		span.Start = t.span(p.parent.Content[p.index-1]).End
	}
	return span
}

// inline returns a value in a form that can stand inside { }, and that keeps a JSON document JSON.
func (t *Text) inline(value string) (string, error) {
	if json.Valid([]byte(value)) || !blockStart.MatchString(value) && !strings.ContainsAny(value, "#\n") && strings.ContainsAny(value[:min(1, len(value))], "{[*") && !json.Valid(t.content) {
		return value, nil
	}
	report := check.NewReport("the value")
	parsed := Parse([]byte(value), report)
	if parsed == nil {
		return "", report.Err()
	}
	return asJSON(parsed.root), nil
}

func asJSON(node *yaml.Node) string {
	var items []string
	switch node = resolve(node); node.Kind {
	case yaml.SequenceNode:
		for _, item := range node.Content {
			items = append(items, asJSON(item))
		}
		return "[" + strings.Join(items, ", ") + "]"
	case yaml.MappingNode:
		for _, e := range visible(node) {
			items = append(items, Quote(e.name)+": "+asJSON(e.value))
		}
		return "{" + strings.Join(items, ", ") + "}"
	}
	if isNull(node) {
		return "null"
	}
	if node.ShortTag() != "!!str" && json.Valid([]byte(node.Value)) {
		return node.Value
	}
	return Quote(node.Value)
}

// Quote returns text as a value that YAML and JSON both read, wherever it stands.
func Quote(text string) string {
	var quoted strings.Builder
	encoder := json.NewEncoder(&quoted)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // a string always encodes
	return strings.TrimSuffix(quoted.String(), "\n")
}

var plainKey = regexp.MustCompile(`^[\p{L}_][\p{L}\p{N}_.+@-]*$`)

func spellKey(name string) string {
	if _, isBool := Bool(name); plainKey.MatchString(name) && !isBool && !strings.EqualFold(name, "null") {
		return name
	}
	return Quote(name)
}

func (t *Text) newline() string {
	if t.has(t.lineEnd(0), "\r\n") {
		return "\r\n"
	}
	return "\n"
}

// indentStep returns how far the document indents its sections.
func (t *Text) indentStep() int {
	step := 0
	for pair := range slices.Chunk(t.root.Content, 2) {
		if value := pair[len(pair)-1]; value.Kind == yaml.MappingNode && isBlock(value) {
			step = max(0, value.Content[0].Column-pair[0].Column)
		}
	}
	return cmp.Or(step, defaultIndent)
}
