package yamldoc

import (
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v4"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/secret"
)

// anchorsPrefix starts the top-level keys that only hold anchors.
const anchorsPrefix = "x-"

// Options are the settings of one Decode.
type Options struct {
	// Env looks up a ${NAME}. If it is nil, a value that uses one is left unknown and unchecked.
	Env func(name string) (string, bool)
	// Foreign is for another program's format, in which ${NAME} is text and a key without a value counts as left out.
	Foreign bool
	// Skip, if set, says which top-level keys to pass over.
	Skip func(key string) bool
	// OnValue, if set, is told of each single value before it is read. An error refuses the value.
	OnValue func(Scalar) error
}

// Shorthand is a struct that can also be typed as one word.
type Shorthand interface {
	// UnmarshalShorthand follows the conventions of UnmarshalText.
	UnmarshalShorthand(word string) error
}

// JSON takes a value of any shape.
type JSON string

// Decode fills the struct that into points to, by its `yaml` tags. Problems go to the report. It returns the
// document's fields for further checks, or nil if the document could not be parsed.
//
// A single value is accepted where a list is expected. Top-level keys that start with "x-" hold anchors and
// are otherwise passed over.
func Decode(content []byte, into any, report *check.Report, options Options) *check.Field {
	return Parse(content, report).Decode(into, report, options)
}

// Decode is the function of that name, for a document that has been parsed. A nil text gives nil.
func (t *Text) Decode(into any, report *check.Report, options Options) *check.Field {
	if t == nil {
		return nil
	}
	d := newDecoder(options, report)
	d.text = t
	d.value(t.root, reflect.ValueOf(into).Elem(), d.root)
	return d.root
}

// newDecoder drops its problems if the report is nil.
func newDecoder(options Options, report *check.Report) *decoder {
	if report == nil {
		report = check.NewReport("")
	}
	return &decoder{Options: options, root: report.Root(), report: report, sections: map[reflect.Type]sectionKeys{}}
}

type decoder struct {
	Options
	text     *Text
	root     *check.Field
	report   *check.Report
	sections map[reflect.Type]sectionKeys
}

func (d *decoder) value(node *yaml.Node, into reflect.Value, at *check.Field) {
	node = resolve(node)
	if hasOwnTag(node) {
		fail(at, "a YAML tag means nothing here; put a value that starts with ! in quotes")
		return
	}
	if whole, ok := into.Addr().Interface().(*JSON); ok {
		*whole = JSON(asJSON(node))
		return
	}
	kind := into.Kind()
	scalar := isScalar(into)
	_, short := into.Addr().Interface().(Shorthand)
	switch {
	case isNull(node) && (scalar || short || kind == reflect.Pointer):
		fail(at, "has no value; give one, or remove the key")
	case isNull(node):
		// A section whose entries are all commented out is empty.
	case scalar, short && node.Kind == yaml.ScalarNode:
		d.scalar(node, into, at)
	case kind == reflect.Pointer:
		into.Set(reflect.New(into.Type().Elem()))
		d.value(node, into.Elem(), at)
	case kind == reflect.Slice:
		d.list(node, into, at)
	case node.Kind == yaml.SequenceNode:
		fail(at, "expected `key: value` entries, not a list")
	case node.Kind != yaml.MappingNode:
		fail(at, "expected `key: value` entries, not a single value")
	case kind == reflect.Map:
		d.dictionary(node, into, at)
	default:
		d.section(node, into, at)
	}
}

func (d *decoder) list(node *yaml.Node, into reflect.Value, at *check.Field) {
	items := node.Content
	if node.Kind != yaml.SequenceNode {
		items = []*yaml.Node{node}
	}
	into.Set(reflect.MakeSlice(into.Type(), len(items), len(items)))
	for i, item := range items {
		d.value(item, into.Index(i), define(at, strconv.Itoa(i), item, item))
	}
}

func (d *decoder) dictionary(node *yaml.Node, into reflect.Value, at *check.Field) {
	into.Set(reflect.MakeMap(into.Type()))
	for _, e := range d.entries(node, at) {
		element := reflect.New(into.Type().Elem()).Elem()
		if isScalar(element) && e.followsComma() {
			d.reportComma(e, at)
			continue
		}
		d.value(e.value, element, define(at, e.name, e.key, e.value))
		into.SetMapIndex(reflect.ValueOf(e.name), element)
	}
}

func (d *decoder) section(node *yaml.Node, into reflect.Value, at *check.Field) {
	fields, sensitive := d.keysOf(into.Type())
	if sensitive {
		at.MarkSensitive()
	}
	var strangers []entry
	for _, e := range d.entries(node, at) {
		if at == d.root && d.Skip != nil && d.Skip(e.name) {
			continue
		}
		if index, ok := fields[e.name]; ok && d.Foreign && isNull(resolve(e.value)) {
			continue
		} else if ok {
			d.value(e.value, into.FieldByIndex(index), define(at, e.name, e.key, e.value))
		} else if at != d.root || !strings.HasPrefix(e.name, anchorsPrefix) {
			strangers = append(strangers, e)
		}
	}
	for _, e := range strangers {
		field := define(at, e.name, e.key, e.value)
		field.MarkUnknown()
		// What follows a colon is a value, and may be a secret.
		key, _, glued := strings.Cut(e.name, ":")
		if e.followsComma() && fields[key] == nil {
			d.reportComma(e, at)
			continue
		}
		if glued {
			field.KeyErrorf("%s needs a space after its colon", check.Quote(key))
			define(at, key, e.key, e.value).MarkUnknown()
			continue
		}
		meant := at.Closest(e.name, maps.Keys(fields))
		if meant == "" {
			name := check.Quote(e.name)
			// Without a value, it may itself be one whose key was left out.
			if isNull(e.value) && (at.Hides(e.name) || secret.Likely(e.name)) {
				name = "without a value"
			}
			field.KeyErrorf("unknown key %s; the keys here are %s", name, strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
			continue
		}
		field.KeyErrorf("unknown key %s%s", check.Quote(e.name), check.Offer(meant))
		if !at.Key(meant).Present() {
			// One slip gets one message: the key that was meant is not also reported missing.
			define(at, meant, e.key, e.value).MarkUnknown()
		}
	}
}

// sectionKeys is what a section's type says of its keys.
type sectionKeys struct {
	fields    map[string][]int
	sensitive bool
}

func (d *decoder) keysOf(section reflect.Type) (fields map[string][]int, sensitive bool) {
	known, ok := d.sections[section]
	if !ok {
		known.fields = taggedFields(section)
		known.sensitive = isSensitive(section, known.fields)
		d.sections[section] = known
	}
	return known.fields, known.sensitive
}

type entry struct {
	name       string
	key, value *yaml.Node
	// parent is the mapping in which it is typed, and index is where that has its key.
	parent *yaml.Node
	index  int
}

// followsComma reports whether the entry may be the rest of the value before it, which a comma has ended within { }.
func (e entry) followsComma() bool {
	if e.parent.Style&yaml.FlowStyle == 0 || e.index == 0 || !isNull(e.value) || e.value.Value != "" {
		return false
	}
	before := e.parent.Content[e.index-1]
	return before.Kind == yaml.ScalarNode && before.Style == 0
}

// reportComma does not name the entry, which may be part of a secret.
func (d *decoder) reportComma(e entry, at *check.Field) {
	d.report.Add(check.Problem{
		Position: position(e.key), Path: at.Path(),
		Message: "expected `key: value` after the comma; within { }, put a value that has a comma in quotes, and a list in [ ]",
	})
}

// entries returns a mapping's entries with its merge keys applied, and reports duplicates.
func (d *decoder) entries(mapping *yaml.Node, at *check.Field) []entry {
	var entries []entry
	taken := map[string]bool{}
	// Each mapping is visited once, own keys before merged ones, so the first of a name wins as YAML requires.
	visited := map[*yaml.Node]bool{}
	var visit func(*yaml.Node)
	visit = func(node *yaml.Node) {
		if visited[node] {
			return
		}
		visited[node] = true
		own, merged := d.split(node, at)
		for _, e := range own {
			if !taken[e.name] {
				taken[e.name] = true
				entries = append(entries, e)
			}
		}
		for _, source := range merged {
			visit(source)
		}
	}
	visit(mapping)
	return entries
}

// split separates a mapping's own entries from the mappings that it merges.
func (d *decoder) split(mapping *yaml.Node, at *check.Field) (own []entry, merged []*yaml.Node) {
	problem := func(node *yaml.Node, message string) {
		d.report.Add(check.Problem{Position: position(node), Path: at.Path(), Message: message})
	}
	firstLine := map[string]int{}
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := resolve(mapping.Content[i]), mapping.Content[i+1]
		switch {
		case key.Kind != yaml.ScalarNode:
			problem(key, "a key must be a single word")
		case isMerge(key):
			sources := []*yaml.Node{value}
			if resolve(value).Kind == yaml.SequenceNode {
				sources = resolve(value).Content
			}
			for _, source := range sources {
				if resolve(source).Kind != yaml.MappingNode {
					problem(source, `"<<" can only merge `+"`key: value` entries")
					continue
				}
				merged = append(merged, resolve(source))
			}
		case firstLine[key.Value] != 0:
			problem(key, "duplicate key "+check.Quote(key.Value)+"; it is already on line "+strconv.Itoa(firstLine[key.Value]))
		default:
			firstLine[key.Value] = key.Line
			own = append(own, entry{name: key.Value, key: key, value: value, parent: mapping, index: i})
		}
	}
	return own, merged
}

// taggedFields includes those of embedded structs, even where Go's own rules would hide one.
func taggedFields(t reflect.Type) map[string][]int {
	fields := map[string][]int{}
	for field := range t.Fields() {
		if name := field.Tag.Get("yaml"); name != "" {
			fields[name] = field.Index
		} else if field.Anonymous {
			for name, index := range taggedFields(field.Type) {
				fields[name] = slices.Concat(field.Index, index)
			}
		}
	}
	return fields
}

func define(parent *check.Field, name string, key, value *yaml.Node) *check.Field {
	value = resolve(value)
	if value.Kind != yaml.ScalarNode || isNull(value) {
		return parent.Define(name, position(key), position(key), "")
	}
	return parent.Define(name, position(key), position(value), value.Value)
}

func fail(at *check.Field, format string, args ...any) {
	at.Errorf(format, args...)
	at.MarkUnknown()
}
