package dialect

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	// maxItems bounds the elements of all lists that are translated, each of which costs more than its JSON.
	maxItems = 20_000
	// maxMembers is well above the number of parameters that any object has.
	maxMembers = 64
	// maxName bounds a name from the caller, and is longer than any that means something here.
	maxName = 64
	// maxInteger is the last that every JSON parser reads alike.
	maxInteger = 1<<53 - 1
)

// document reads a caller's JSON in place. It keeps the first refusal, and a value that is refused or absent reads as
// its zero, so the code that walks it need not check for errors.
type document struct {
	provider string
	decoder  jsontext.Decoder
	items    int
	refusal  *Refusal
}

// value is valid JSON within a document, or nothing if raw is nil.
type value struct {
	doc  *document
	path string
	raw  jsontext.Value
}

func (d *document) root(body []byte) value {
	root := value{doc: d, raw: bytes.TrimSpace(body)}
	if root.raw.Kind() != '{' || !root.raw.IsValid(lenient) {
		root.refuse("must be a JSON object")
		root.raw = nil
	}
	return root
}

// refuse takes the rest of a sentence that begins with the value's path.
func (v value) refuse(predicate string) {
	if v.doc.refusal == nil {
		v.doc.refusal = &Refusal{Param: v.path, Message: cmp.Or(v.path, "The body") + " " + predicate + "."}
	}
}

// cannotCarry refuses what OpenAI would have taken.
func (v value) cannotCarry(why string) {
	v.refuse("cannot be carried over to " + v.doc.provider + ": " + why)
}

// given is false for null, which asks for the default as an absent value does.
func (v value) given() bool { return v.raw != nil && v.raw.Kind() != 'n' }

func (v value) required() value {
	if !v.given() {
		v.refuse("is required")
	}
	return v
}

// is reports whether the value is of a kind, and refuses one that is given as another.
func (v value) is(kind jsontext.Kind, called string) bool {
	if v.given() && v.raw.Kind() != kind {
		v.refuse("must be " + called)
	}
	return v.raw.Kind() == kind
}

func (v value) text() text {
	if !v.is('"', "a string") {
		return nil
	}
	return unquote(v.raw)
}

// word is for a string that is one of a few.
func (v value) word() string { return clip(v.text(), maxName) }

func (v value) flag(otherwise bool) bool {
	if !v.given() {
		return otherwise
	}
	return v.raw.Kind() != 'f' && v.is('t', "true or false")
}

func (v value) number(least, most float64) *float64 {
	if !v.is('0', "a number") {
		return nil
	}
	n, err := strconv.ParseFloat(string(v.raw), 64)
	if err != nil || n < least || n > most {
		v.refuse(fmt.Sprintf("must be from %.0f to %.0f for %s", least, most, v.doc.provider))
		return nil
	}
	return &n
}

func (v value) integer(least float64) *int64 {
	n := v.number(least, maxInteger)
	if n == nil {
		return nil
	}
	if *n != math.Trunc(*n) {
		v.refuse("must be a whole number")
	}
	return new(int64(*n))
}

// opaque returns an object that is passed on unread, such as a schema.
func (v value) opaque() jsontext.Value {
	if !v.is('{', "an object") {
		return nil
	}
	return v.raw
}

// children returns the elements of a list, or the names and values of an object in turn. It stops at one over limit.
func (v value) children(limit int) []jsontext.Value {
	d := &v.doc.decoder
	d.Reset(bytes.NewBuffer(v.raw), lenient) // A bytes.Buffer is read in place.
	var children []jsontext.Value
	_, err := d.ReadToken()
	for err == nil && len(children) <= limit && d.PeekKind() != ']' && d.PeekKind() != '}' {
		var child jsontext.Value
		if child, err = d.ReadValue(); err == nil {
			end := int(d.InputOffset())
			children = append(children, v.raw[end-len(child):end])
		}
	}
	return children
}

// readList returns what read makes of each element.
func readList[T any](v value, read func(value) T) []T {
	if !v.is('[', "a list") {
		return nil
	}
	elements := v.children(maxItems - v.doc.items)
	if v.doc.items += len(elements); v.doc.items > maxItems {
		v.refuse(fmt.Sprintf("brings the request to more than %d messages, parts and tools", maxItems))
	}
	list := slices.Grow([]T(nil), len(elements))
	for i := 0; i < len(elements) && v.doc.refusal == nil; i++ {
		list = append(list, read(value{v.doc, v.path + "[" + strconv.Itoa(i) + "]", elements[i]}))
	}
	return list
}

// object holds the members that have not been taken yet.
type object struct {
	value
	members []member
}

type member struct {
	name string
	raw  jsontext.Value
}

func (v value) object() *object {
	o := &object{value: v}
	if !v.is('{', "an object") {
		return o
	}
	children := v.children(2 * maxMembers)
	if len(children) > 2*maxMembers {
		v.refuse(fmt.Sprintf("has more than %d members", maxMembers))
		return o
	}
	for pair := range slices.Chunk(children, 2) {
		name := clip(unquote(pair[0]), maxName)
		if earlier := o.take(name); earlier.raw != nil {
			earlier.refuse("is given twice")
		}
		o.members = append(o.members, member{name, pair[1]})
	}
	return o
}

// take removes a member, whose name must match in case too. Whoever takes one answers for carrying it over.
func (o *object) take(name string) value {
	v := value{doc: o.doc, path: name}
	if o.path != "" {
		v.path = o.path + "." + name
	}
	if i := slices.IndexFunc(o.members, func(m member) bool { return m.name == name }); i >= 0 {
		v.raw = o.members[i].raw
		o.members = slices.Delete(o.members, i, i+1)
	}
	return v
}
