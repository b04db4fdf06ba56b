package config

import (
	"bytes"
	"encoding"
	"encoding/json"
	"reflect"
	"regexp"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

func TestTheSchemaTakesAndRefusesWhatTheDecoderDoes(t *testing.T) {
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(Schema()))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", source) != nil {
		t.Fatal(err)
	}
	compiled, err := compiler.Compile("schema.json") // which also checks it against the schema of schemas
	if err != nil {
		t.Fatal(err)
	}
	for valid, documents := range map[bool][]string{
		true: {
			"listen: :80", "listen: [':80', {address: ':443', tls: {min_version: 1.3}}]", "listen: {address: ':80'}", "source: NATS", "source: ${A}",
			"routes:\nadmin:\njwt:", "routes: {r: }", "x-a: [1, {b: 2}]", "fleet: 7", "data_dir: true", "auth_failures: {burst: '30', rate: 5 per minute}",
			"auth_failures: {burst: '${A}', rate: '${A}/s'}", "auth_failures: {rate: 10r/2 s}", "drain: {delay: 0, deadline: 1m 30 seconds}",
			"routes: {r: {compress: Yes, auth: jwt, max_body: 1.5 MB, redirect: /a, reply: {body: ''}}}", "tracing: {sample: 0.5 %}",
			"upstreams: {u: {shed: adaptive, breaker: {}, canary: {sticky: [None, 'Header: X-A'], weights: {a: 5%, b: 0.5}}}}", "upstreams: {u: {shed: {}}}",
			"protect: off", "protect: false", "protect: {cpu: 80%, memory: 1GiB, in_flight: 100, rate: 50/s}",
			"routes: {r: {retries: 2, fallback: {on: shed, upstream: u}}, s: {retries: {count: 1, statuses: 503}, fallback: [{reply: {status: 200}}]}}",
			"upstreams: {u: {endpoints: ['a:1', {url: 'b:1', weight: 2}], hash: ip, eject: off, health: {path: /}}, v: {eject: false}, w: {eject: {after: 1}}}",
			"x-a: &a {upstream: u}\nroutes: {r: {<<: *a}}",
		},
		false: {
			"rutes: {}", "routes: {r: {upstrem: u}}", "routes: {r: {x-a: 1}}", "source: git", "source: $${A}", "routes: {r: {auth: [jwt, oauth]}}",
			"routes: {r: {retries: [2]}}", "routes: [r]", "routes: {r: u}", "fleet:", "data_dir: ' '", "fleet: [a]", "listen: [~]", "routes: {r: {cors: }}",
			"routes: {r: {timeout: 5}}", "routes: {r: {max_body: '10'}}", "routes: {r: {compress: 1}}", "auth_failures: {burst: 1.5}", "auth_failures: {rate: 5}",
			"protect: on", "protect: {cpu: 0.8}", "tracing: {sample: 0.5}", "upstreams: {u: {shed: always}}", "upstreams: {u: {shed: }}", "upstreams: {u: {canary: {sticky: user}}}",
		},
	} {
		for _, document := range documents {
			report := check.NewReport("")
			yamldoc.Decode([]byte(document), new(Settings), report, yamldoc.Options{})
			text, _ := json.Marshal(meaning(t, []byte(document)))
			value, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text))
			if err := compiled.Validate(value); (err == nil) != valid || (report.Err() == nil) != valid {
				t.Errorf("%s: the schema says %v, and the decoder %v", document, err, report.Err())
			}
		}
	}
	if err := compiled.Validate(map[string]any{"routes": map[string]any{"<<": []any{map[string]any{}}}}); err != nil {
		t.Errorf("a merge key that is not applied: %v", err)
	}
}

func TestTheSchemaIsTheSameEveryTime(t *testing.T) {
	if generate := func() any { return yamldoc.Schema(reflect.TypeFor[Settings](), forms()) }; !reflect.DeepEqual(generate(), generate()) {
		t.Error("two schemas differ, so a saved one would change with each run")
	}
}

func TestTheSchemasExamplesAreValid(t *testing.T) {
	for typ, form := range forms() {
		for _, example := range form.Examples {
			err := reflect.New(typ).Interface().(encoding.TextUnmarshaler).UnmarshalText([]byte(example))
			if err != nil || form.Pattern != "" && !regexp.MustCompile("^(?:"+form.Pattern+")$").MatchString(example) {
				t.Errorf("%s of %s: %v", example, typ, err)
			}
		}
	}
}

func TestEverySettingHasADescription(t *testing.T) {
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		switch typ.Kind() {
		case reflect.Map, reflect.Slice, reflect.Pointer:
			walk(typ.Elem())
		case reflect.Struct:
			for field := range typ.Fields() {
				key := field.Tag.Get("yaml")
				if doc := field.Tag.Get("doc"); key != "" && (doc == "" || !bytes.Contains(Schema(), []byte(doc[:min(len(doc), 10)]))) {
					t.Errorf("%s of %s has no description in the schema", key, typ)
				}
				if key != "" || field.Anonymous {
					walk(field.Type)
				}
			}
		}
	}
	walk(reflect.TypeFor[Settings]())
}
