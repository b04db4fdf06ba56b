package yamldoc

import (
	"hash/maphash"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// place is a `key: value` entry of a mapping.
type place struct {
	parent     *yaml.Node
	index      int
	key, value *yaml.Node
}

func child(mapping *yaml.Node, name string) (place, bool) {
	for i := 0; mapping.Kind == yaml.MappingNode && i < len(mapping.Content); i += 2 {
		if resolve(mapping.Content[i]).Value == name {
			return place{mapping, i, mapping.Content[i], mapping.Content[i+1]}, true
		}
	}
	return place{}, false
}

// visible returns the entries that a mapping has once its aliases and merge keys are applied.
func visible(node *yaml.Node) []entry {
	if node = resolve(node); node.Kind != yaml.MappingNode {
		return nil
	}
	d := newDecoder(Options{}, nil)
	return d.entries(node, d.root)
}

func (t *Text) lookUp(path []string) (found entry, ok bool) {
	found.value = t.root
	for _, name := range path {
		entries := visible(found.value)
		i := slices.IndexFunc(entries, func(e entry) bool { return e.name == name })
		if i < 0 {
			return entry{}, false
		}
		found = entries[i]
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
	first, rest, wrapped := strings.Cut(t.At(span), "\n")
	if !wrapped {
		return first + "\n", true
	}
	return strings.TrimSuffix(first, "\r") + "\n" + reindent(rest, "", "\n") + "\n", true
}

// head returns the offset just past an entry's colon and its value's anchor.
func (t *Text) head(key, value *yaml.Node) int {
	if end := t.afterProperties(value); end > t.offset(value) {
		return end
	}
	return t.skipBlank(t.span(key).End) + len(":")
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

func indentation(line string) int { return len(line) - len(strings.TrimLeft(line, " ")) }

// reindent gives the least indented line of the text that indentation, and moves the others with it.
func reindent(text, indent, newline string) string {
	lines := strings.Split(strings.ReplaceAll(text, "\r\n", "\n"), "\n")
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
	sum := maphash.String(digestSeed, node.Value) + uint64(node.Kind)
	for _, child := range node.Content {
		sum = maphash.Comparable(digestSeed, [2]uint64{sum, digest(child)})
	}
	return sum
}
