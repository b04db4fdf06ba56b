// Package yamldoc decodes a YAML or JSON document into typed settings, strictly, and keeps going after a
// mistake so that all of them are reported at once. It also edits a document, keeping its comments and layout.
package yamldoc

import (
	"bytes"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tidegate/tidegate/internal/check"
)

const (
	// MaxSize is the size of the largest document, both as saved and with its aliases written out.
	MaxSize = 16 << 20
	// maxRepeated bounds the values that aliases add, since each costs far more memory than its text.
	maxRepeated = 500_000
)

var start = check.Position{Line: 1, Column: 1}

// parse returns the root of the one document in content, or reports why there is none.
func parse(content []byte, report *check.Report) *yaml.Node {
	if len(content) > MaxSize {
		report.Add(check.Problem{Position: start, Message: "the file is over the limit of 16 MiB"})
		return nil
	}
	var root *yaml.Node
	decoder := yaml.NewDecoder(bytes.NewReader(content))
	for {
		var document yaml.Node
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			report.Add(syntaxProblem(err, content))
			return nil
		}
		if len(document.Content) == 0 || isNull(document.Content[0]) {
			continue
		}
		if root != nil {
			report.Add(check.Problem{
				Position: position(&document),
				Message:  `"---" starts a second document; the settings must be one document`,
			})
			break
		}
		root = document.Content[0]
	}
	if root == nil {
		report.Add(check.Problem{Position: start, Message: "the file is empty"})
		return nil
	}
	if alias := (&expansion{sizes: map[*yaml.Node]extent{}}).measure(root); alias != nil {
		report.Add(check.Problem{
			Position: position(alias),
			Message:  "alias " + check.Quote("*"+alias.Value) + " expands the file beyond the limit of 16 MiB, or of 500,000 repeated values",
		})
		return nil
	}
	return root
}

// expansion measures a document as if its aliases were written out, without writing them out.
type expansion struct {
	total    extent
	repeated int
	// sizes holds each anchor's extent. While an anchor is being measured it is past the limit, so an alias
	// inside its own anchor is refused.
	sizes map[*yaml.Node]extent
}

type extent struct{ bytes, values int }

// measure returns the alias that takes the document past a limit, or nil.
func (e *expansion) measure(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		size := e.sizes[node.Alias]
		e.total = extent{e.total.bytes + size.bytes, e.total.values + size.values}
		if e.repeated += size.values; e.total.bytes > MaxSize || e.repeated > maxRepeated {
			return node
		}
		return nil
	}
	before := e.total
	if node.Anchor != "" {
		e.sizes[node] = extent{bytes: MaxSize + 1}
		defer func() { e.sizes[node] = extent{e.total.bytes - before.bytes, e.total.values - before.values} }()
	}
	e.total = extent{e.total.bytes + len(node.Value), e.total.values + 1}
	for _, child := range node.Content {
		if alias := e.measure(child); alias != nil {
			return alias
		}
	}
	return nil
}

// syntaxHints explain the slips that YAML's own messages do not, by the look of the line.
var syntaxHints = []struct {
	line *regexp.Regexp
	hint string
}{
	{regexp.MustCompile(`^ *\t`), "indent with spaces, not tabs"},
	{regexp.MustCompile("^```"), "remove the Markdown fence around the settings"},
	{regexp.MustCompile(`[\[{].*[^"']\$\{`), `inside [ ] or { }, put "${NAME}" in quotes`},
	{regexp.MustCompile(`[\[{].*/\{`), "inside [ ] or { }, put a path with {params} in quotes"},
	{regexp.MustCompile(`[\s\[,]\*\.`), "put a host that starts with * in quotes"},
	{regexp.MustCompile(`[^"'/]\[[0-9a-fA-F:]+\]:\d|[\[{].*//\[`), "put an IPv6 address in quotes"},
}

var noBreakSpace = regexp.MustCompile(`(?m)^(?: *|[^#\n]*:)\x{A0}`)

// syntaxProblem places a parser error. It does not quote the line, which may hold a secret.
func syntaxProblem(err error, content []byte) check.Problem {
	var load *yaml.LoadError
	if !errors.As(err, &load) {
		return check.Problem{Position: start, Message: err.Error()}
	}
	if load.Mark.Line == 0 {
		// The reader, which decodes characters, knows only a byte offset.
		before := content[:min(load.Mark.Index, len(content))]
		return check.Problem{
			Position: check.Position{Line: bytes.Count(before, []byte("\n")) + 1, Column: len(before) - bytes.LastIndexByte(before, '\n')},
			Message:  load.Message + "; save the file as UTF-8 text",
		}
	}
	if strings.HasPrefix(load.Message, "unknown anchor") {
		load.Message = "no anchor has this name; put a value that starts with * in quotes"
	}
	problem := check.Problem{
		Position: check.Position{Line: load.Mark.Line, Column: max(load.Mark.Column, 1)},
		Message:  strings.TrimSpace("not valid YAML: " + load.Message + " " + load.ContextMsg),
	}
	// The parser trips a line or more after a no-break space that stands where YAML needs a plain one.
	if found := noBreakSpace.FindIndex(content); found != nil {
		line := bytes.Count(content[:found[1]], []byte("\n")) + 1
		problem.Message += "; line " + strconv.Itoa(line) + " has a no-break space, which YAML does not take for a space"
	}
	if lines := bytes.SplitN(content, []byte("\n"), problem.Line+1); len(lines) >= problem.Line {
		for _, known := range syntaxHints {
			if known.line.Match(lines[problem.Line-1]) {
				problem.Message += "; " + known.hint
				break
			}
		}
	}
	return problem
}

func position(node *yaml.Node) check.Position {
	return check.Position{Line: node.Line, Column: node.Column}
}

func isNull(node *yaml.Node) bool {
	return node.Kind == yaml.ScalarNode && node.ShortTag() == "!!null"
}

func isMerge(key *yaml.Node) bool { return resolve(key).ShortTag() == "!!merge" }

func hasOwnTag(node *yaml.Node) bool {
	return node.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(node.Tag, "!!")
}

func resolve(node *yaml.Node) *yaml.Node {
	if node.Kind == yaml.AliasNode {
		return node.Alias
	}
	return node
}
