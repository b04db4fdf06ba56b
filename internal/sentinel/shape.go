package sentinel

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
)

// rule is one of Sentinel's, in its own terms.
type rule interface {
	// addTo returns why the rule cannot be carried over, if it cannot.
	addTo(d *draft) error
}

// shape is one kind of rule in one format.
type shape struct {
	format, kind string
	// blank returns a rule with the format's defaults. Its JSON tags are the fields that the shape has.
	blank func() rule
	// marks are fields of which a working rule has at least one, where another kind's fields would otherwise fit.
	marks []string
}

const goFormat, javaFormat = "go", "java"

var shapes = []shape{
	{goFormat, "flow", func() rule { return new(goFlow) }, nil},
	{goFormat, "isolation", func() rule { return new(goIsolation) }, nil},
	{goFormat, "hotspot", func() rule { return new(goHotspot) }, []string{"paramIndex", "paramKey", "durationInSec", "burstCount", "paramsMaxCapacity", "specificItems"}},
	{goFormat, "breaker", func() rule { return new(goBreaker) }, []string{"retryTimeoutMs", "statIntervalMs"}},
	{goFormat, "system", func() rule { return new(goSystem) }, []string{"triggerCount"}},
	{javaFormat, "flow", func() rule { return &javaFlow{Grade: javaQPS, WarmUpPeriodSec: 10, MaxQueueingTimeMs: 500} }, nil},
	{javaFormat, "hotspot", func() rule { return &javaHotspot{Grade: javaQPS, DurationInSec: 1} }, []string{"paramIdx"}},
	{javaFormat, "breaker", func() rule { return &javaBreaker{SlowRatioThreshold: 1, MinRequestAmount: 5, StatIntervalMs: 1000} }, []string{"timeWindow"}},
	{javaFormat, "system", func() rule { return &javaSystem{Load: -1, CPU: -1, QPS: -1, AvgRt: -1, MaxThread: -1} }, []string{"highestSystemLoad", "highestCpuUsage", "qps", "avgRt", "maxThread"}},
}

func (s shape) String() string {
	return fmt.Sprintf("%s %s rules", map[string]string{goFormat: "Go", javaFormat: "Java"}[s.format], s.kind)
}

// unknown returns those of the keys that the shape lacks. Unlike encoding/json, it minds letter case.
func (s shape) unknown(keys []string) []string {
	fields := reflect.VisibleFields(reflect.TypeOf(s.blank()).Elem())
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool {
		return key != "" && slices.ContainsFunc(fields, func(f reflect.StructField) bool { return f.Tag.Get("json") == key })
	})
}

func (s shape) decode(fields object) (rule, error) {
	text, _ := json.Marshal(fields) // it has just been parsed
	r, decoder := s.blank(), json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(r)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return nil, fmt.Errorf("%q cannot be a JSON %s in %s", mismatch.Field[strings.LastIndexByte(mismatch.Field, '.')+1:], mismatch.Value, s)
	}
	return r, err
}

// shape returns the only one that has all of the document's fields. Sentinel keeps one kind in each document.
func (doc document) shape(format, kind string) (shape, error) {
	if doc.dashboard && format == goFormat {
		return shape{}, errors.New("is from the dashboard, whose rules are Java's; leave out --format go")
	}
	if doc.dashboard {
		format = javaFormat
	}
	used := object{}
	for _, fields := range doc.rules {
		maps.Copy(used, fields)
	}
	keys := slices.Sorted(maps.Keys(used))
	allowed := only(shapes, func(s shape) bool { return format == "" || s.format == format })
	fits := only(allowed, func(s shape) bool { return len(s.unknown(keys)) == 0 })
	if len(fits) == 0 {
		return shape{}, doc.misfit(slices.MinFunc(allowed, func(a, b shape) int { return len(a.unknown(keys)) - len(b.unknown(keys)) }), keys)
	}
	fits = preferring(fits, func(s shape) bool { return s.kind == kind })
	fits = preferring(fits, func(s shape) bool { return s.marks == nil || slices.ContainsFunc(s.marks, used.has) })
	if len(fits) > 1 {
		return shape{}, ambiguity(fits)
	}
	return fits[0], nil
}

func only(all []shape, keep func(shape) bool) []shape {
	return slices.DeleteFunc(slices.Clone(all), func(s shape) bool { return !keep(s) })
}

func preferring(all []shape, better func(shape) bool) []shape {
	if some := only(all, better); len(some) > 0 {
		return some
	}
	return all
}

func (doc document) misfit(nearest shape, keys []string) error {
	key := nearest.unknown(keys)[0]
	hint := ""
	if i := slices.IndexFunc(shapes, func(s shape) bool { return len(s.unknown(keys)) == 0 }); i >= 0 {
		hint = fmt.Sprintf("; its fields are those of %s", shapes[i])
	} else if slices.ContainsFunc(shapes, func(s shape) bool { return len(s.unknown([]string{key})) == 0 }) {
		hint = "; a file holds one kind of rule, in one format"
	}
	number := 1 + slices.IndexFunc(doc.rules, func(fields object) bool { return fields.has(key) })
	return fmt.Errorf("rule %d has the field %q, which %s do not%s", number, key, nearest, hint)
}

func ambiguity(fits []shape) error {
	var readings []string
	for _, s := range fits {
		readings = append(readings, fmt.Sprintf("%s (--format %s --kind %s)", s, s.format, s.kind))
	}
	return fmt.Errorf("could be %s; say which", strings.Join(readings, " or "))
}
