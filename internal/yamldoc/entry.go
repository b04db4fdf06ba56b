package yamldoc

import (
	"hash/maphash"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// visible returns the entries that a mapping has once its aliases and merge keys are applied.
func visible(node *yaml.Node) []entry {
	if node = resolve(node); node.Kind != yaml.MappingNode {
		return nil
	}
	d := newDecoder(Options{}, nil)
	return d.entries(node, d.root)
}

// named returns the visible entries by name. A nil node has none.
func (t *Text) named(node *yaml.Node) map[string]entry {
	if node != nil && t.byName[node] == nil {
		t.byName[node] = map[string]entry{}
		for _, e := range visible(node) {
			e.key = e.parent.Content[e.index] // as it is typed, which may be as an alias
			t.byName[node][e.name] = e
		}
	}
	return t.byName[node]
}

func (t *Text) lookUp(path []string) (found entry, ok bool) {
	found.value = t.root
	for _, name := range path {
		if found, ok = t.named(found.value)[name]; !ok {
			return entry{}, false
		}
	}
	return found, true
}

// Keys returns the keys of the mapping at a path, in order.
func (t *Text) Keys(path ...string) []string {
	keys := []string{}
	if found, ok := t.lookUp(path); ok {
		for _, e := range visible(found.value) {
			keys = append(keys, e.name)
		}
	}
	return keys
}

// Get returns the value at a path as it is typed, with the comments inside it and without its indentation.
func (t *Text) Get(path ...string) (string, bool) {
	found, ok := t.lookUp(path)
	if !ok {
		return "", false
	}
	span := t.span(found.value)
	if isBlock(found.value) {
		span = Span{min(t.nextLine(t.head(found.key, found.value)), t.lineStart(span.Start)), t.entryEnd(found.key, found.value)}
		return reindent(t.At(span), "", "\n") + "\n", true
	}
	first, rest, wrapped := strings.Cut(lineFeeds.Replace(t.At(span)), "\n")
	if !wrapped {
		return first + "\n", true
	}
	return first + "\n" + reindent(rest, "", "\n") + "\n", true
}

// head returns the offset just past an entry's colon and its value's anchor.
func (t *Text) head(key, value *yaml.Node) int {
	if end := t.afterProperties(value); end > t.offset(value) {
		return end
	}
	return min(t.skipBlank(t.span(key).End)+len(":"), len(t.content))
}

// entryEnd returns the end of the last line of an entry in a block, which may be a comment indented under it.
func (t *Text) entryEnd(key, value *yaml.Node) int {
	end := t.lineEnd(max(t.span(value).End, t.span(key).End))
	for line := t.nextLine(end); line < len(t.content); line = t.nextLine(line) {
		text := t.At(Span{line, t.lineEnd(line)})
		switch {
		case strings.TrimSpace(text) == "":
		case isComment(text) && indentation(text) >= key.Column:
			end = t.lineEnd(line)
		default:
			return end
		}
	}
	return end
}

func isComment(line string) bool { return strings.HasPrefix(strings.TrimSpace(line), "#") }

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " \t")) }

var lineFeeds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// reindent gives the least indented line of the text that indentation, and moves the others with it.
func reindent(text, indent, newline string) string {
	lines := strings.Split(lineFeeds.Replace(text), "\n")
	least := len(text)
	for _, line := range lines {
		if strings.TrimSpace(line) != "" && !isComment(line) {
			least = min(least, indentation(line))
		}
	}
	for i, line := range lines {
		if line != "" {
			lines[i] = indent + line[min(least, indentation(line)):]
		}
	}
	return strings.Join(lines, newline)
}

var digestSeed = maphash.MakeSeed()

// Digests identifies, within this process, the value of each key of the mapping at a path. Comments, layout and
// the use of aliases make no difference.
func (t *Text) Digests(path ...string) map[string]uint64 {
	digests := map[string]uint64{}
	if found, ok := t.lookUp(path); ok {
		for _, e := range visible(found.value) {
			digests[e.name] = digest(e.value)
		}
	}
	return digests
}

func digest(node *yaml.Node) uint64 {
	node = resolve(node)
	if isNull(node) {
		return 1
	}
	sum := maphash.String(digestSeed, node.Value) + uint64(node.Kind)
	mix := func(part uint64) { sum = maphash.Comparable(digestSeed, [2]uint64{sum, part}) }
	if hasOwnTag(node) {
		mix(maphash.String(digestSeed, node.Tag))
	}
	children := node.Content
	if node.Kind == yaml.MappingNode && slices.ContainsFunc(children, isMerge) {
		children = nil
		for _, e := range visible(node) {
			children = append(children, e.key, e.value)
		}
	}
	for i, child := range children {
		if key := resolve(child); node.Kind == yaml.MappingNode && i%2 == 0 {
			mix(maphash.String(digestSeed, key.Value))
		} else {
			mix(digest(child))
		}
	}
	return sum
}
