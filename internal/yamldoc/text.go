package yamldoc

import (
	"bytes"
	"cmp"
	"encoding/json"
	"slices"
	"strings"
	"sync"
	"unicode/utf8"

	"go.yaml.in/yaml/v4"

	"github.com/tidegate/tidegate/internal/check"
)

// Text is a parsed document that knows where each value stands, so that one can be changed and every other byte
// left as it is. It is not safe for concurrent use.
type Text struct {
	content []byte
	root    *yaml.Node
	// decoded has the values that a Decode has reached.
	decoded map[*yaml.Node]bool

	// The rest is worked out once, so that looking up or changing every entry takes linear time.
	byName     map[*yaml.Node]map[string]entry
	positions  func() positions
	anchors    func() map[string][]*yaml.Node
	isJSON     func() bool
	newline    func() string
	indentStep func() int
}

// Parse returns the one document in content, or nil after reporting why there is none.
func Parse(content []byte, report *check.Report) *Text {
	content = Plain(content)
	root := parse(content, report)
	if root == nil {
		return nil
	}
	t := &Text{root: root, content: content, decoded: map[*yaml.Node]bool{}, byName: map[*yaml.Node]map[string]entry{}}
	t.positions, t.anchors = sync.OnceValue(t.findPositions), sync.OnceValue(t.findAnchors)
	t.newline, t.indentStep = sync.OnceValue(t.findNewline), sync.OnceValue(t.findIndentStep)
	t.isJSON = sync.OnceValue(func() bool { return json.Valid(content) })
	return t
}

// Bytes returns the document, as Plain does.
func (t *Text) Bytes() []byte { return t.content }

// positions turns the parser's lines and columns, which count characters, into offsets.
type positions struct {
	// lines has the number of characters before each line, and marks the offset of every markEvery-th character.
	lines, marks []int
}

const markEvery = 32

func (t *Text) findPositions() positions {
	p, count := positions{lines: []int{0}}, 0
	for i, r := range string(t.content) {
		if count%markEvery == 0 {
			p.marks = append(p.marks, i)
		}
		if count++; r == '\n' || r == '\u0085' || r == '\u2028' || r == '\u2029' || r == '\r' && !t.has(i+1, "\n") {
			p.lines = append(p.lines, count)
		}
	}
	return p
}

func (t *Text) has(offset int, text string) bool {
	return offset >= 0 && offset <= len(t.content) && bytes.HasPrefix(t.content[offset:], []byte(text))
}

// Span is a range of a document's bytes.
type Span struct{ Start, End int }

// Change puts new text in the place of a span.
type Change struct {
	Span
	Text string
}

// With returns the document with the changes made. Of changes that overlap, the first is made.
func (t *Text) With(changes ...Change) []byte {
	slices.SortStableFunc(changes, func(a, b Change) int { return cmp.Compare(a.Start, b.Start) })
	changed, done := make([]byte, 0, len(t.content)), 0
	for _, change := range changes {
		if change.Start >= done {
			changed, done = append(append(changed, t.content[done:change.Start]...), change.Text...), change.End
		}
	}
	return append(changed, t.content[done:]...)
}

// At returns the text of a span.
func (t *Text) At(span Span) string { return string(t.content[span.Start:span.End]) }

// offset returns where a node begins, with its anchor and tag.
func (t *Text) offset(node *yaml.Node) int {
	p := t.positions()
	if node.Line > len(p.lines) {
		return len(t.content)
	}
	count := p.lines[node.Line-1] + node.Column - 1
	if count/markEvery >= len(p.marks) {
		return len(t.content)
	}
	offset := p.marks[count/markEvery]
	for range count % markEvery {
		_, size := utf8.DecodeRune(t.content[offset:])
		offset += size
	}
	return offset
}

// afterProperties returns the offset just past a node's anchor and tag.
func (t *Text) afterProperties(node *yaml.Node) int {
	end := t.offset(node)
	if len(node.Content) > 0 && node.Content[0].Line == node.Line && node.Content[0].Column == node.Column {
		return end // any that stand here are its first key's
	}
	for next := end; node.Anchor != "" && t.has(next, "&"+node.Anchor) || node.Style&yaml.TaggedStyle != 0 && t.has(next, "!"); next = t.skipBlank(end) {
		for end = next; end < len(t.content) && !isSpace(t.content[end]) && !bytes.ContainsAny(t.content[end:end+1], ",]}"); {
			end++
		}
	}
	return end
}

// span returns a node's own text, without its anchor and tag.
func (t *Text) span(node *yaml.Node) Span {
	start := t.afterProperties(node)
	if isOmitted(node) {
		return Span{start, start}
	}
	start = t.skipBlank(start)
	switch node.Kind {
	case yaml.AliasNode:
		return Span{start, min(start+len("*")+len(node.Value), len(t.content))}
	case yaml.ScalarNode:
		return Span{start, t.scalarEnd(node, start)}
	}
	end := min(start+1, len(t.content))
	if len(node.Content) > 0 {
		end = t.span(node.Content[len(node.Content)-1]).End
	}
	if isFlow(node) && (t.has(start, "{") || node.Kind == yaml.SequenceNode) {
		for end = t.skipBlank(end); t.has(end, ",") || t.has(end, ":"); {
			end = t.skipBlank(end + 1)
		}
		end = min(end+len("}"), len(t.content))
	}
	return Span{start, end}
}

func (t *Text) scalarEnd(node *yaml.Node, start int) int {
	end := start
	switch {
	case node.Style&(yaml.SingleQuotedStyle|yaml.DoubleQuotedStyle) != 0:
		quote := "'"
		if node.Style&yaml.DoubleQuotedStyle != 0 {
			quote = `"`
		}
		for end++; end < len(t.content); end++ {
			if quote == `"` && t.has(end, `\`) || quote == "'" && t.has(end, "''") {
				end++
			} else if t.has(end, quote) {
				break
			}
		}
		return min(end+1, len(t.content))
	case isBlockScalar(node):
		end = t.lineEnd(start)
	}
	// Without quotes there are no escapes, so the text has the value's bytes with other white space between them.
	for i := range len(node.Value) {
		if !isSpace(node.Value[i]) {
			end += bytes.IndexByte(t.content[end:], node.Value[i]) + 1
		}
	}
	if !isBlockScalar(node) {
		return end
	}
	// The white space at the end of a block scalar can be part of its value.
	text := strings.TrimRight(node.Value, " \t\n")
	tail := node.Value[len(text):]
	if text == "" && tail != "" {
		end = t.nextLine(end)
	}
	for range strings.Count(strings.TrimSuffix(tail, "\n"), "\n") {
		end = t.nextLine(end)
	}
	return t.lineEnd(end)
}

// skipBlank passes over white space and comments.
func (t *Text) skipBlank(offset int) int {
	for offset < len(t.content) {
		switch c := t.content[offset]; {
		case c == '#':
			offset = t.lineEnd(offset)
		case isSpace(c):
			offset++
		default:
			return offset
		}
	}
	return offset
}

// lineEnd returns the offset of the break that ends a line.
func (t *Text) lineEnd(offset int) int {
	if i := bytes.IndexAny(t.content[offset:], "\r\n"); i >= 0 {
		return offset + i
	}
	return len(t.content)
}

func (t *Text) lineStart(offset int) int { return bytes.LastIndexAny(t.content[:offset], "\r\n") + 1 }

// nextLine returns the start of the line after the one that has the offset.
func (t *Text) nextLine(offset int) int {
	if offset = t.lineEnd(offset); t.has(offset, "\r\n") {
		return offset + len("\r\n")
	}
	return min(offset+1, len(t.content))
}

// Comments returns each comment, from its # to the end of its line.
func (t *Text) Comments() []Span {
	var comments []Span
	from := 0
	upTo := func(end int) {
		for from < end {
			i := bytes.IndexByte(t.content[from:end], '#')
			if i < 0 {
				return
			}
			comments = append(comments, Span{from + i, t.lineEnd(from + i)})
			from = t.lineEnd(from + i)
		}
	}
	walk(t.root, func(node *yaml.Node) {
		if node.Kind == yaml.ScalarNode && strings.Contains(node.Value, "#") {
			span := t.span(node)
			if isBlockScalar(node) {
				span.Start = t.lineEnd(span.Start) // its header can have a comment
			}
			upTo(span.Start)
			from = max(from, span.End)
		}
	})
	upTo(len(t.content))
	return comments
}

// walk visits a node and all that is typed inside it, in order.
func walk(node *yaml.Node, visit func(*yaml.Node)) {
	visit(node)
	for _, child := range node.Content {
		walk(child, visit)
	}
}

// lastValue returns the value with which a node's text ends.
func lastValue(node *yaml.Node) *yaml.Node {
	for isBlock(node) {
		node = node.Content[len(node.Content)-1]
	}
	return node
}

func isBlockScalar(node *yaml.Node) bool { return node.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0 }

func isSpace(c byte) bool { return c == ' ' || c == '\t' || c == '\r' || c == '\n' }

func isFlow(node *yaml.Node) bool { return node.Style&yaml.FlowStyle != 0 }

func isBlock(node *yaml.Node) bool { return len(node.Content) > 0 && !isFlow(node) }

// isOmitted reports whether nothing at all was typed for a value.
func isOmitted(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.Value == "" && node.Style&^yaml.TaggedStyle == 0
}
