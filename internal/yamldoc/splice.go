package yamldoc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

const defaultIndent = 2

// layout is a way to write a value. Each keeps less of how it was sent than the one before, and suits more places.
type layout int

const (
	asSent layout = iota
	ownLines
	writtenOut
)

// set returns the change that gives a path a value.
func (t *Text) set(path []string, value fragment, how layout) (Change, error) {
	if how == writtenOut {
		value = fragment{asJSON(value.node), &yaml.Node{Kind: yaml.AliasNode, Alias: resolve(value.node)}}
	}
	holder := entry{value: t.root}
	for i, name := range path {
		next, found := t.named(holder.value)[name]
		switch {
		case holder.value.Kind == yaml.AliasNode:
			return Change{}, shared(path[:i])
		case next.parent == holder.value:
			holder = next
		case found && i < len(path)-1:
			return Change{}, shared(path[:i+1])
		default:
			for _, inner := range slices.Backward(path[i+1:]) {
				value = t.under(inner, value)
			}
			return t.add(holder, name, value, how)
		}
	}
	return t.replace(holder, value, how), nil
}

// under returns a mapping of one entry.
func (t *Text) under(name string, value fragment) fragment {
	key := &yaml.Node{Kind: yaml.ScalarNode, Tag: "!!str", Value: name}
	return fragment{
		lineFeeds.Replace(spellKey(name) + ":" + t.afterColon(value, "", 1, asSent)),
		&yaml.Node{Kind: yaml.MappingNode, Content: []*yaml.Node{key, value.node}},
	}
}

// afterColon returns all that follows the colon of a key in that column. The comment stays on the key's line.
func (t *Text) afterColon(value fragment, comment string, column int, how layout) string {
	indent := strings.Repeat(" ", column-1+t.indentStep())
	if how == ownLines || isBlock(value.node) || isComment(value.text) {
		return comment + t.newline() + reindent(value.text, indent, t.newline())
	}
	first, rest, wrapped := strings.Cut(value.text, "\n")
	if wrapped {
		return " " + first + comment + t.newline() + reindent(rest, indent, t.newline())
	}
	return " " + first + comment
}

// ending returns the line break that a block scalar needs at the very end of a document, to keep its own.
func (t *Text) ending(value fragment, offset int) string {
	if offset == len(t.content) && isBlockScalar(lastValue(value.node)) {
		return t.newline()
	}
	return ""
}

func (t *Text) replace(e entry, value fragment, how layout) Change {
	if isFlow(e.parent) {
		return t.replaceInFlow(e, value)
	}
	head, old := t.head(e.key, e.value), t.span(e.value)
	span := Span{head, t.lineEnd(max(head, old.End))}
	comment := t.At(Span{max(head, old.End), span.End})
	switch {
	case isBlock(e.value):
		span.End, comment = max(head, t.entryEnd(e.key, e.value)), t.At(Span{head, t.lineEnd(head)})
	case old.Start > t.lineEnd(head):
		// The value is on a line of its own, and comments may stand before it.
		before := strings.TrimRight(t.At(Span{head, old.Start}), " \t\r\n")
		comment, how = before+comment, ownLines
	}
	return Change{span, t.afterColon(value, comment, e.key.Column, how) + t.ending(value, span.End)}
}

func (t *Text) replaceInFlow(e entry, value fragment) Change {
	inline := t.inline(value, e.key)
	if !isOmitted(e.value) {
		return Change{t.span(e.value), inline}
	}
	end := t.span(e.key).End
	if t.has(t.skipBlank(end), ":") {
		end = t.head(e.key, e.value)
		return Change{Span{end, end}, " " + inline}
	}
	return Change{Span{end, end}, ": " + inline}
}

// add puts an entry into the holder's value.
func (t *Text) add(holder entry, name string, value fragment, how layout) (Change, error) {
	mapping := holder.value
	if len(mapping.Content) == 0 {
		span := t.span(mapping)
		if mapping.Kind == yaml.MappingNode && (holder.parent == nil || strings.Contains(t.At(span), "#")) {
			return Change{Span{span.Start + 1, span.Start + 1}, Quote(name) + ": " + t.inline(value, mapping) + " "}, nil
		}
		if holder.parent != nil {
			return t.replace(holder, t.under(name, value), asSent), nil
		}
	}
	if mapping.Kind != yaml.MappingNode {
		return Change{}, errors.New("the document has no `key: value` entries to add to")
	}
	index := len(mapping.Content) - 2
	last := entry{parent: mapping, index: index, key: mapping.Content[index], value: mapping.Content[index+1]}
	if isFlow(mapping) {
		return t.addInFlow(last, t.inlineKey(name)+": "+t.inline(value, last.key)), nil
	}
	line := strings.Repeat(" ", last.key.Column-1) + spellKey(name) + ":" + t.afterColon(value, "", last.key.Column, how)
	if t.span(last.value).End == len(t.content) && isBlockScalar(lastValue(last.value)) {
		// A line after it would add a line break to that value.
		start := t.whole(last).Start
		return Change{Span{start, start}, line + t.newline()}, nil
	}
	end := t.entryEnd(last.key, last.value)
	return Change{Span{end, end}, t.newline() + line + t.ending(value, end)}, nil
}

func (t *Text) addInFlow(last entry, text string) Change {
	end := t.span(last.value).End
	margin, ownLine := t.margin(last.key)
	if !ownLine {
		return Change{Span{end, end}, ", " + text}
	}
	// A comment stays with the entry that it follows.
	rest := t.At(Span{end, t.lineEnd(end)})
	if comment := strings.TrimPrefix(strings.TrimLeft(rest, " "), ","); isComment(comment) {
		return Change{Span{end, end + len(rest)}, ", " + strings.TrimSpace(comment) + t.newline() + margin + text + strings.Repeat(",", strings.Count(rest[:len(rest)-len(comment)], ","))}
	}
	return Change{Span{end, end}, "," + t.newline() + margin + text}
}

// margin returns the white space before a node, and whether that is all that its line has before it.
func (t *Text) margin(node *yaml.Node) (string, bool) {
	end := t.offset(node)
	start := len(bytes.TrimRight(t.content[:end], " \t"))
	if start > 0 && !isSpace(t.content[start-1]) {
		return "", false
	}
	return t.At(Span{start, end}), true
}

// whole returns all that goes with an entry when it is removed.
func (t *Text) whole(e entry) Span {
	if isFlow(e.parent) {
		return t.wholeInFlow(e)
	}
	start := t.lineStart(t.offset(e.key))
	for start > 0 {
		above := t.lineStart(start - 1)
		if t.has(start-2, "\r\n") {
			above = t.lineStart(start - 2)
		}
		if line := t.At(Span{above, start}); !isComment(line) || indentation(line) != e.key.Column-1 {
			break
		}
		start = above
	}
	return Span{start, t.nextLine(t.entryEnd(e.key, e.value))}
}

// wholeInFlow returns an entry inside { } with one of the commas beside it.
func (t *Text) wholeInFlow(e entry) Span {
	span := Span{t.offset(e.key), t.span(e.value).End}
	if after := t.skipBlank(span.End); t.has(after, ",") {
		span.End = t.skipSpace(after + 1)
	} else if e.index > 0 {
		// With a comment in between, the document is not JSON, and the comma can stay.
		if before := t.span(e.parent.Content[e.index-1]).End; before <= span.Start && !strings.Contains(t.At(Span{before, span.Start}), "#") {
			span.Start = before
		}
	}
	return span
}

func (t *Text) skipSpace(offset int) int {
	return len(t.content) - len(bytes.TrimLeft(t.content[offset:], " \t\r\n"))
}

// inline returns a value in a form that can follow that key inside { }, and that keeps a JSON document JSON.
func (t *Text) inline(value fragment, key *yaml.Node) string {
	isFlowYAML := !t.isJSON() && (isFlow(value.node) || value.node.Kind == yaml.AliasNode || plainWord.MatchString(value.text))
	if !isFlowYAML && !json.Valid([]byte(value.text)) {
		return asJSON(value.node)
	}
	margin, ownLine := t.margin(key)
	if !ownLine {
		if t.isJSON() && strings.Contains(value.text, "\n") {
			return asJSON(value.node)
		}
		margin = strings.Repeat(" ", t.indentStep())
	}
	text := value.text
	if isFlowYAML && (isComment(text) || strings.Contains(text[strings.LastIndex(text, "\n")+1:], " #")) {
		text += "\n" // a comment would take in what follows on its line
	}
	return strings.ReplaceAll(text, "\n", t.newline()+margin)
}

// inlineKey is inline for a key.
func (t *Text) inlineKey(name string) string {
	if t.isJSON() {
		return Quote(name)
	}
	return spellKey(name)
}

// plainWord matches scalars that read the same inside { } as outside.
var plainWord = regexp.MustCompile(`^[\w/]([\w/.:%@+-]*[\w/%])?$`)

var plainKey = regexp.MustCompile(`^[\p{L}_][\p{L}\p{N}_.+@-]*$`)

func spellKey(name string) string {
	if _, isBool := Bool(name); plainKey.MatchString(name) && !isBool && !strings.EqualFold(name, "null") {
		return name
	}
	return Quote(name)
}

func (t *Text) findNewline() string {
	return cmp.Or(t.At(Span{t.lineEnd(0), t.nextLine(0)}), "\n")
}

// findIndentStep returns how far the document indents its sections.
func (t *Text) findIndentStep() int {
	step := 0
	for pair := range slices.Chunk(t.root.Content, 2) {
		if value := pair[len(pair)-1]; value.Kind == yaml.MappingNode && isBlock(value) {
			step = max(0, value.Content[0].Column-pair[0].Column)
		}
	}
	return cmp.Or(step, defaultIndent)
}
