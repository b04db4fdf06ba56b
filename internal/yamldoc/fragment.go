package yamldoc

import (
	"errors"
	"regexp"
	"sort"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tidegate/tidegate/internal/check"
)

// fragment is a value that is to be put into a document.
type fragment struct {
	// text has no indentation of its own, and no final line break.
	text string
	node *yaml.Node
}

var (
	documentStart = regexp.MustCompile(`^((?:[ \t]*(?:#.*)?\n)*)(?:%YAML.*\n)?---(?:[ \t]*\n|[ \t]+|$)`)
	documentEnd   = regexp.MustCompile(`\n(?:---|\.\.\.)\s*$`)
	secondStart   = regexp.MustCompile(`(?m)^(?:---|\.\.\.)(?:\s|$)`)
	blankLines    = regexp.MustCompile(`^(?:[ \t]*\n)+`)
	aliasName     = regexp.MustCompile(`\*([^\s,\[\]{}]+)`)
)

// tidy removes what only a whole file has.
func tidy(value string) string {
	value = documentStart.ReplaceAllString(lineFeeds.Replace(string(Plain([]byte(value)))), "$1")
	value = blankLines.ReplaceAllString(documentEnd.ReplaceAllString(value, "\n"), "")
	return reindent(strings.TrimSuffix(value, "\n"), "", "\n")
}

// fragment parses a value by itself, so that nothing in it can reach what is around it. Its aliases are to the
// anchors that the document has at that offset.
func (t *Text) fragment(value string, offset int) (fragment, error) {
	if value = tidy(value); secondStart.MatchString(value) {
		return fragment{}, errors.New(`"---" starts a second document; send one value`)
	}
	// The value is the second item of a list. The first stands in for the anchors.
	standIns := map[string]bool{}
	var list strings.Builder
	list.WriteString("- [")
	for _, found := range aliasName.FindAllStringSubmatch(value, -1) {
		if name := found[1]; t.anchors()[name] != nil && !standIns[name] {
			standIns[name] = true
			list.WriteString("&" + name + " 0, ")
		}
	}
	list.WriteString("]\n-\n" + reindent(value, " ", "\n") + "\n")
	shifted := check.NewReport("")
	root := parse([]byte(list.String()), shifted)
	if root == nil || len(root.Content) != 2 {
		return fragment{}, valueError(shifted, value)
	}
	node := root.Content[1]
	if len(standIns) > 0 {
		walk(node, func(alias *yaml.Node) {
			if alias.Kind == yaml.AliasNode && alias.Alias.Line == 1 {
				alias.Alias = t.anchorAt(alias.Value, offset)
			}
		})
		size := &expansion{sizes: map[*yaml.Node]extent{}}
		if size.measure(t.root) != nil || size.measure(node) != nil {
			return fragment{}, errors.New("the value's aliases expand the file beyond the limit of 16 MiB, or of 500,000 repeated values")
		}
	}
	if checkKeys(node, shifted); shifted.Err() != nil {
		return fragment{}, valueError(shifted, value)
	}
	if !isBlockScalar(lastValue(node)) {
		value = strings.TrimRight(value, " \t\n")
	}
	return fragment{value, node}, nil
}

// checkKeys reports the keys that writing a value as JSON would drop.
func checkKeys(node *yaml.Node, report *check.Report) {
	d := newDecoder(Options{}, report)
	walk(node, func(mapping *yaml.Node) {
		if mapping.Kind == yaml.MappingNode {
			d.split(mapping, d.root)
		}
	})
}

// valueError reports a value's problems at its own lines and columns.
func valueError(shifted *check.Report, value string) error {
	report := check.NewReport("the value")
	if !aliasName.MatchString(value) {
		// Parsed as it was sent, it gets messages whose hints and other line numbers are right too.
		if root := parse([]byte(value), report); root != nil {
			checkKeys(root, report)
		}
	} else {
		for _, p := range shifted.Problems() {
			report.Add(check.Problem{Position: check.Position{Line: max(p.Line-2, 1), Column: max(p.Column-1, 1)}, Message: p.Message})
		}
	}
	if report.Err() == nil {
		return errors.New("the value is not one piece of YAML or JSON")
	}
	return report.Err()
}

func (t *Text) findAnchors() map[string][]*yaml.Node {
	anchors := map[string][]*yaml.Node{}
	walk(t.root, func(node *yaml.Node) {
		if node.Anchor != "" {
			anchors[node.Anchor] = append(anchors[node.Anchor], node)
		}
	})
	return anchors
}

// anchorAt returns the last anchor of a name before an offset or, failing that, the first.
func (t *Text) anchorAt(name string, offset int) *yaml.Node {
	anchors := t.anchors()[name]
	after := sort.Search(len(anchors), func(i int) bool { return t.offset(anchors[i]) >= offset })
	return anchors[max(after-1, 0)]
}
