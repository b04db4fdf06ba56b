package check

import (
	"fmt"
	"iter"
	"maps"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/secret"
)

// Unshown stands in a message for a value that may be a secret.
const Unshown = "the value"

// Field is a key or list item of a document. A field that the document leaves out is still usable: it
// reports at the position of its parent.
type Field struct {
	report   *Report
	parent   *Field
	name     string
	keyAt    Position
	valueAt  Position
	text     string
	children map[string]*Field
	present  bool
	// unknown marks a value that could not be read, or that holds one. Checking the zero value left in its
	// place would only add false problems.
	unknown bool
	// sensitive marks a section that takes a secret, which may have been typed under the wrong one of its keys.
	sensitive bool
}

// Root returns the field of the whole document.
func (r *Report) Root() *Field {
	start := Position{Line: 1, Column: 1}
	return &Field{report: r, keyAt: start, valueAt: start, present: true}
}

// Define adds a child that the document contains. text is the value as typed, or empty for a collection.
func (f *Field) Define(name string, keyAt, valueAt Position, text string) *Field {
	child := &Field{report: f.report, parent: f, name: name, keyAt: keyAt, valueAt: valueAt, text: text, present: true}
	if f.children == nil {
		f.children = map[string]*Field{}
	}
	f.children[name] = child
	return child
}

// Key returns the child of that name, whether or not the document contains it.
func (f *Field) Key(name string) *Field {
	if child, ok := f.children[name]; ok {
		return child
	}
	return &Field{report: f.report, parent: f, name: name, keyAt: f.keyAt, valueAt: f.keyAt, unknown: f.unknown && len(f.children) == 0}
}

// Index returns an item of a list.
func (f *Field) Index(i int) *Field { return f.Key(strconv.Itoa(i)) }

// Present reports whether the document contains the field.
func (f *Field) Present() bool { return f.present }

// Known reports whether the field's value, with all that it holds, was read.
func (f *Field) Known() bool { return !f.unknown }

// MarkUnknown records that the value could not be read, which silences later problems with it.
func (f *Field) MarkUnknown() {
	for ; f != nil; f = f.parent {
		f.unknown = true
	}
}

// Name returns the field's own key.
func (f *Field) Name() string { return f.name }

// Line returns the line of the field's key.
func (f *Field) Line() int { return f.keyAt.Line }

// Word returns the value as typed, quoted, unless it may be a secret. It shows ${NAME}, never what the variable holds.
func (f *Field) Word() string {
	if f.Hides(f.text) {
		return Unshown
	}
	return Quote(f.text)
}

// MarkSensitive records that one of the section's keys takes a secret.
func (f *Field) MarkSensitive() { f.sensitive = true }

// Hides reports whether text that is typed in the field must stay out of messages.
func (f *Field) Hides(text string) bool {
	for section := f; section != nil; section = section.parent {
		if section.sensitive && secret.Possible(text) {
			return true
		}
	}
	return secret.Evident(withoutCredentials(text))
}

// Text returns the value as it was written.
func (f *Field) Text() string { return f.text }

// Path returns the field's dotted key.
func (f *Field) Path() string {
	if f.parent == nil || f.parent.parent == nil {
		return shown(f.name)
	}
	return f.parent.Path() + "." + shown(f.name)
}

// Keys returns the keys that lead to the field.
func (f *Field) Keys() []string {
	if f.parent == nil {
		return nil
	}
	return append(f.parent.Keys(), f.name)
}

// Adopt makes the children of another document's root this one's too. They go on reporting on their own file.
func (f *Field) Adopt(other *Field) {
	if f.children == nil {
		f.children = map[string]*Field{}
	}
	maps.Copy(f.children, other.children)
}

// Errorf reports a problem with the field's value, unless the value is unknown.
func (f *Field) Errorf(format string, args ...any) {
	if f.unknown {
		return
	}
	message := fmt.Sprintf(format, args...)
	if secret.Evident(f.text) {
		// A library's error may quote it.
		message = strings.ReplaceAll(message, f.text, "…")
	}
	f.report.Add(Problem{Position: f.valueAt, Path: f.Path(), Message: message})
}

// KeyErrorf reports a problem with the field's key, whatever its value.
func (f *Field) KeyErrorf(format string, args ...any) {
	f.report.Add(Problem{Position: f.keyAt, Path: f.parent.Path(), Message: fmt.Sprintf(format, args...)})
}

// Require reports a key that is left out, and returns whether its value can be used.
func (f *Field) Require(name, example string) bool {
	child := f.Key(name)
	if !child.present && !child.unknown {
		f.report.Add(Problem{
			Position: f.keyAt, Path: f.Path(),
			Message: fmt.Sprintf("%q is missing; add it, as in `%s: %s`", name, name, example),
		})
	}
	return child.present && !child.unknown
}

// NoSuch reports that the field's value names a thing of that kind which is not defined.
func (f *Field) NoSuch(kind, name string, defined iter.Seq[string]) {
	if offer := f.DidYouMean(name, defined); f.Hides(f.text) {
		f.Errorf("no %s has this name%s", kind, offer)
	} else {
		f.Errorf("no %s is named %s%s", kind, f.Word(), offer)
	}
}

var validName = regexp.MustCompile(`^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.+@-]{0,127}$`)

// Name returns why a word cannot name a route, limit, upstream or consumer, or nil. Names appear in headers,
// metric labels and Redis keys.
func Name(word string) error {
	if !validName.MatchString(word) {
		return fmt.Errorf("%s is not a usable name: use up to 128 letters, digits and . _ + - @", Quote(word))
	}
	return nil
}

// CheckName reports a key that is not a usable name.
func (f *Field) CheckName() {
	if err := Name(f.name); err != nil {
		f.KeyErrorf("%v", err)
	}
}
