// Package check collects what is wrong with a settings document.
//
// The decoder builds a tree of [Field] values that mirrors the document. Each package validates its own
// settings against that tree, so every problem gets a position without the package knowing about YAML.
package check

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/tidegate/tidegate/internal/secret"
)

// maxProblems bounds a report; later problems are only counted.
const maxProblems = 1000

// Position is a place in a document, counted from 1.
type Position struct {
	Line   int `json:"line"`
	Column int `json:"column"`
}

// Problem is one mistake in a document.
type Problem struct {
	// File is empty for the report's own.
	File string `json:"file"`
	Position
	// Path is the dotted key of the setting, or empty for the document as a whole.
	Path    string `json:"path,omitempty"`
	Message string `json:"message"`
}

// Report is the problems of one document. As an error it prints a line for each, in file order.
type Report struct {
	file string
	// whole is set in a report on a further file, and takes its problems.
	whole    *Report
	problems []Problem
	seen     map[Problem]bool
	omitted  int
	// effort is what has been spent on suggestions; see maxSuggestionEffort.
	effort int
}

// NewReport returns an empty report on the named file.
func NewReport(file string) *Report {
	return &Report{file: file, seen: map[Problem]bool{}}
}

// Include returns the report on a file that this one refers to. Its problems become part of this report.
func (r *Report) Include(file string) *Report { return &Report{file: file, whole: r} }

// Add notes a problem. A mistake in text that aliases repeat is kept once.
func (r *Report) Add(p Problem) {
	if r.whole != nil {
		p.File = r.file
		r.whole.Add(p)
		return
	}
	identity := Problem{File: p.File, Position: p.Position, Message: p.Message}
	switch {
	case r.seen[identity]:
	case len(r.problems) == maxProblems:
		r.omitted++
	default:
		r.seen[identity] = true
		r.problems = append(r.problems, p)
	}
}

// Err returns the report as an error, or nil if it is empty.
func (r *Report) Err() error {
	if len(r.problems) == 0 {
		return nil
	}
	slices.SortStableFunc(r.problems, func(a, b Problem) int {
		return cmp.Or(cmp.Compare(a.File, b.File), cmp.Compare(a.Line, b.Line), cmp.Compare(a.Column, b.Column))
	})
	return r
}

// Problems returns the problems, each with its file.
func (r *Report) Problems() []Problem {
	problems := slices.Clone(r.problems)
	for i := range problems {
		problems[i].File = cmp.Or(problems[i].File, r.file)
	}
	return problems
}

func (r *Report) Error() string {
	lines := make([]string, 0, len(r.problems)+1)
	for _, p := range r.Problems() {
		text := p.Message
		if p.Path != "" {
			text = p.Path + ": " + text
		}
		lines = append(lines, fmt.Sprintf("%s:%d:%d: %s", p.File, p.Line, p.Column, printable(text)))
	}
	if r.omitted > 0 {
		lines = append(lines, fmt.Sprintf("%s: and %d more problems", r.file, r.omitted))
	}
	return strings.Join(lines, "\n")
}

var (
	credentials = regexp.MustCompile(`^([a-z]+://)?.*:.*@|^([a-z]+://).*@`)
	query       = regexp.MustCompile(`^([^?]*[./][^?(]*\?)[^=]*=.*`)
)

// Quote returns a user's word as it appears in a message: quoted, escaped, of bounded length, and without
// the credentials or the query of a URL. Nothing is left of one that is evidently a secret.
func Quote(word string) string { return strconv.Quote(shown(word)) }

func shown(word string) string {
	if word = withoutCredentials(word); secret.EvidentName(word) {
		return "…"
	}
	return shorten(word)
}

func withoutCredentials(word string) string {
	return query.ReplaceAllString(credentials.ReplaceAllString(word, "$1$2…@"), "$1…")
}

func shorten(word string) string {
	const longest = 80
	if len(word) <= longest {
		return word
	}
	return strings.ToValidUTF8(word[:longest], "") + "…"
}

// printable keeps a document's text from acting on the terminal that shows the report.
func printable(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return unicode.ReplacementChar
	}, text)
}
