package sentinel

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math"
	"reflect"
	"strconv"
	"strings"
	"testing"
)

var fuzzedParams = []string{"0=query:id", "1=ip", "2=param:id", "3=header:Authorization", "4=path", "5=method", "6=consumer"}

// expectRefusedOrSound holds an import to its promises: the settings load, they say the same each time, and nothing that
// is shown can act on a terminal.
func expectRefusedOrSound(t *testing.T, options Options, content string) {
	t.Helper()
	first, err := attempt(options, content)
	shown := fmt.Sprint(err)
	if err == nil {
		result, doc := imported(t, options, content)
		if !bytes.Equal(result.YAML, first.YAML) {
			t.Fatalf("%s gave both\n%s\nand\n%s", content, first.YAML, result.YAML)
		}
		routed := map[string]bool{}
		for _, route := range doc.Routes {
			for _, name := range route.Limits {
				routed[name] = true
			}
		}
		if len(routed)+len(result.Unrouted) != len(doc.Limits) {
			t.Fatalf("%s: a limit is on no route, and that is not said, in\n%s", content, result.YAML)
		}
		shown = strings.ReplaceAll(string(result.YAML), "\n", "") + strings.Join(result.LeftOut, "") + strings.Join(result.Unrouted, "")
	}
	if strings.ContainsFunc(shown, func(r rune) bool { return !strconv.IsPrint(r) }) {
		t.Fatalf("%q gave %q", content, shown)
	}
}

func FuzzAFileIsRefusedOrGivesSettingsThatLoad(f *testing.F) {
	for _, seed := range []string{
		ruleFor("GET:/u/:id", `"threshold": 10, "controlBehavior": 1, "maxQueueingTimeMs": 200, "statIntervalInMs": 1500`),
		ruleFor("/a/**", `"count": 20, "controlBehavior": 3, "warmUpPeriodSec": 1, "clusterMode": true, "clusterConfig": {"fallbackToLocalWhenFail": false}`),
		ruleFor(`^/a/(?P<id>\d+)`, `"count": 20, "regex": true`),
		ruleFor("/a", `"count": 5, "paramIdx": 1, "paramFlowItemList": [{"object": "10.0.0.0/8", "count": 9}, {"object": "::1", "count": 2}]`),
		"[" + ruleFor("/a", `"grade": 0, "count": 200, "timeWindow": 10`) + "," + ruleFor("/a", `"grade": 1, "count": 0.5, "timeWindow": 1`) + "]",
		`{"success": true, "data": [{"app": "shop", "rule": {"qps": 500, "highestCpuUsage": 0.9, "maxThread": 64}}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, content string) { expectRefusedOrSound(t, Options{Params: fuzzedParams}, content) })
}

// dice turns the fuzzer's bytes into choices.
type dice []byte

func (d *dice) roll() (n int) {
	if len(*d) > 0 {
		n, *d = int((*d)[0]), (*d)[1:]
	}
	return n
}

// edges are the figures at which either side's ranges end.
var edges = []float64{
	0, 1, 2, 3, 4, 5, 6, -1, 10, 59, 60, 61, 999, 1000, 1001, 60_001, 86_400, 31_622_400, 31_622_401, math.MaxInt32,
	0.5, 0.999, 1.5, 2.5, 1e-9, 4e-7, 1e-6, 0.9999999, 1e12, 1e12 + 1, 1e300, math.MaxUint32,
}

// fill gives a rule's fields values of their own types, which changing a file's bytes seldom does.
func (d *dice) fill(v reflect.Value, texts []string) {
	switch v.Kind() {
	case reflect.Pointer:
		v.Set(reflect.New(v.Type().Elem()))
		d.fill(v.Elem(), texts)
	case reflect.Struct:
		for field, value := range v.Fields() {
			if field.Name != "LimitApp" {
				d.fill(value, texts)
			}
		}
	case reflect.Slice:
		for range d.roll() % 4 {
			v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
			d.fill(v.Index(v.Len()-1), texts)
		}
	case reflect.String:
		v.SetString(texts[d.roll()%len(texts)])
	case reflect.Bool:
		v.SetBool(d.roll()%2 == 1)
	default:
		// A figure that the type cannot hold leaves the default.
		_ = json.Unmarshal([]byte(number(edges[d.roll()%len(edges)])), v.Addr().Interface())
	}
}

func FuzzAnyRulesGiveSettingsThatLoad(f *testing.F) {
	for i := range shapes {
		for _, roll := range []byte{0, 1, 2, 8, 20} {
			f.Add(uint8(i), "/u/{id}\nGET:/u/:id\n10.0.0.1", bytes.Repeat([]byte{roll}, 40))
		}
	}
	f.Fuzz(func(t *testing.T, shape uint8, texts string, rolls []byte) {
		s, d := shapes[int(shape)%len(shapes)], dice(rolls)
		var rules []rule
		for len(d) > 0 && len(rules) < 6 {
			r := s.blank()
			d.fill(reflect.ValueOf(r).Elem(), strings.Split(texts, "\n"))
			rules = append(rules, r)
		}
		content, _ := json.Marshal(rules)
		options := Options{Format: s.format, Kind: s.kind, Params: fuzzedParams}
		if _, err := attempt(options, string(content)); err != nil {
			t.Fatalf("%s is refused: %v", content, err)
		}
		expectRefusedOrSound(t, options, string(content))
	})
}
