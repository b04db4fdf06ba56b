// Package docs holds the manual to the code.
package docs

import (
	"bytes"
	"encoding"
	"encoding/json"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"go.yaml.in/yaml/v4"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/record"
)

func pages(t *testing.T) map[string]string {
	t.Helper()
	names, _ := filepath.Glob("*.md")
	texts := map[string]string{}
	for _, name := range append(names, "../README.md") {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		texts[name] = string(text)
	}
	return texts
}

var yamlBlock = regexp.MustCompile("(?s)```yaml\n(.*?)```")

// An example that has no upstreams or no routes is checked with these.
var implied = map[string]string{
	"upstreams": "upstreams: { app: { endpoints: [http://127.0.0.1:3000] } }\n",
	"routes":    "routes: { all: { match: { prefix: / }, upstream: app } }\n",
}

func TestEveryExampleLoads(t *testing.T) {
	examples := 0
	for name, text := range pages(t) {
		for _, block := range yamlBlock.FindAllStringSubmatch(text, -1) {
			example := block[1]
			for section, lines := range implied {
				if !regexp.MustCompile("(?m)^" + section + ":").MatchString(example) {
					example += lines
				}
			}
			// Examples are checked as by --no-env, so they need no secret, certificate or key.
			doc, _ := config.Load(name, func(path string) ([]byte, error) {
				switch path {
				case name:
					return []byte(example), nil
				case "mesh-limits.yaml/.":
					return nil, os.ErrInvalid
				case "mesh-limits.yaml":
					return []byte(regexp.MustCompile("(?s)```yml\n(domain:.*?)```").FindStringSubmatch(text)[1]), nil
				}
				return []byte("consumers: {}"), nil
			}, nil)
			if _, err := gateway.Prepare(doc); err != nil {
				t.Errorf("%v\nin\n%s", err, example)
			}
			examples++
		}
	}
	if examples == 0 {
		t.Error("found no examples")
	}
}

func TestEveryExamplePassesTheSchema(t *testing.T) {
	source, err := jsonschema.UnmarshalJSON(bytes.NewReader(config.Schema()))
	compiler := jsonschema.NewCompiler()
	if err != nil || compiler.AddResource("schema.json", source) != nil {
		t.Fatal(err)
	}
	schema := compiler.MustCompile("schema.json")
	validate := func(name string, example []byte) {
		var settings any
		err := yaml.Unmarshal(example, &settings)
		if err == nil {
			text, _ := json.Marshal(settings)
			settings, _ = jsonschema.UnmarshalJSON(bytes.NewReader(text))
			err = schema.Validate(settings)
		}
		if err != nil {
			t.Errorf("%s: %v\nin\n%s", name, err, example)
		}
	}
	for name, text := range pages(t) {
		for _, block := range yamlBlock.FindAllStringSubmatch(text, -1) {
			validate(name, []byte(block[1]))
		}
	}
	for _, name := range []string{"../internal/demo/tidegate.yaml", "../cmd/tidegate/starter.yaml"} {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		validate(name, text)
	}
}

func TestTheTableOfReasonsIsTheCodes(t *testing.T) {
	rows := regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (\\d+) \\| (\\w+) \\|").FindAllStringSubmatch(pages(t)["reasons.md"], -1)
	documented, coded := map[string]string{}, map[string]string{}
	for _, row := range rows {
		documented[row[1]] = row[2] + " " + row[3]
	}
	for reason, meaning := range record.Reasons {
		coded[string(reason)] = strconv.Itoa(meaning.Status) + " " + string(meaning.By)
	}
	if !reflect.DeepEqual(documented, coded) {
		t.Errorf("the docs have\n%v\nand the code has\n%v", documented, coded)
	}
	source, err := os.ReadFile("../internal/record/ending.go")
	if declared := regexp.MustCompile(`Reason = "`).FindAll(source, -1); err != nil || len(declared) != len(coded) {
		t.Errorf("%d reasons are declared, and %d have a meaning (%v)", len(declared), len(coded), err)
	}
}

func TestEverySettingIsInTheReference(t *testing.T) {
	all := pages(t)
	reference := all["config.md"] + all["ingress.md"] + all["routes.md"] + all["identity.md"] + all["limits.md"] + all["overload.md"] + all["failures.md"] + all["releases.md"] + all["attribution.md"] + all["llm.md"] + all["mesh.md"] + all["policy.md"] + all["api.md"] + all["operating.md"]
	var walk func(reflect.Type)
	walk = func(typ reflect.Type) {
		switch kind := typ.Kind(); {
		case reflect.PointerTo(typ).Implements(reflect.TypeFor[encoding.TextUnmarshaler]()):
		case kind == reflect.Map || kind == reflect.Slice || kind == reflect.Pointer:
			walk(typ.Elem())
		case kind == reflect.Struct:
			for field := range typ.Fields() {
				key := field.Tag.Get("yaml")
				if key != "" && !regexp.MustCompile("[`.]"+key+"[`.]").MatchString(reference) {
					t.Errorf("the reference does not describe %s of %s", key, typ)
				}
				if key != "" || field.Anonymous {
					walk(field.Type)
				}
			}
		}
	}
	walk(reflect.TypeFor[config.Settings]())
}

func TestEveryLinkLeadsSomewhere(t *testing.T) {
	for name, text := range pages(t) {
		for _, link := range regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]+))?\)`).FindAllStringSubmatch(text, -1) {
			path := name
			if link[1] != "" {
				path = filepath.Join(filepath.Dir(name), link[1])
			}
			target, err := os.ReadFile(path)
			heading := "(?mi)^#+ " + strings.ReplaceAll(link[2], "-", `\W+`) + "$"
			if err != nil || link[2] != "" && !regexp.MustCompile(heading).Match(target) {
				t.Errorf("%s: %s is broken", name, link[0])
			}
		}
	}
}
