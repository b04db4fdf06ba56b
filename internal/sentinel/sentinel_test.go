package sentinel

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/limits"
)

var byID = Options{Params: []string{"0=query:id"}}

func attempt(options Options, contents ...string) (Result, error) {
	var files []File
	for _, content := range contents {
		files = append(files, File{"rules.json", []byte(content)})
	}
	return Import(files, options)
}

// imported returns settings that load, in an environment with no variables.
func imported(t *testing.T, options Options, contents ...string) (Result, *config.Document) {
	t.Helper()
	result, err := attempt(options, contents...)
	if err != nil {
		t.Fatalf("%s: %v", contents, err)
	}
	doc, _ := config.Load("imported.yaml", func(string) ([]byte, error) { return result.YAML, nil }, func(string) (string, bool) { return "", false })
	if _, err := gateway.Prepare(doc); err != nil {
		t.Fatalf("%v\nin\n%s", err, result.YAML)
	}
	return result, doc
}

// expectAt compares the part of the settings at a path, such as routes/a/limits, with YAML.
func expectAt(t *testing.T, result Result, path, want string) {
	t.Helper()
	var got, wanted any
	if err := yaml.Unmarshal([]byte(want), &wanted); err != nil || yaml.Unmarshal(result.YAML, &got) != nil {
		t.Fatal(err)
	}
	for step := range strings.SplitSeq(path, "/") {
		mapping, _ := got.(map[string]any)
		got = mapping[step]
	}
	if !reflect.DeepEqual(got, wanted) {
		t.Errorf("%s is not %s in\n%s", path, want, result.YAML)
	}
}

func ruleFor(resource, fields string) string {
	name, _ := json.Marshal(resource)
	return fmt.Sprintf(`{"resource": %s, %s}`, name, fields)
}

func TestEachRuleKeepsItsMeaning(t *testing.T) {
	const hot = "key: 'query:id', on_missing_key: skip"
	for _, c := range [][3]string{
		{`"threshold": 10.9, "statIntervalInMs": 0, "id": "x"`, "a-rate", "rate: 10/s"},
		{`"threshold": 5, "statIntervalInMs": 1500`, "a-rate", "rate: 5/1500ms"},
		{`"threshold": 10, "controlBehavior": 1, "maxQueueingTimeMs": 200`, "a-rate", "rate: 10/s, wait: 200ms"},
		{`"threshold": 10, "controlBehavior": 1`, "a-rate", "rate: 10/s, burst: 1"},
		{`"threshold": 10, "controlBehavior": 1, "maxQueueingTimeMs": 90000`, "a-rate", "rate: 10/s, wait: 60s"},
		{`"threshold": 100, "tokenCalculateStrategy": 1, "warmUpPeriodSec": 10`, "a-rate", "rate: 100/s, warm_up: 10s"},
		{`"threshold": 4, "metricType": 0`, "a-concurrency", "concurrency: 4"},
		{`"threshold": 4, "metricType": 0, "paramIndex": 0`, "a-hotspot", "concurrency: 4, " + hot},
		{
			`"threshold": 5, "metricType": 1, "durationInSec": 2, "burstCount": 3, "specificItems": [{"valKind": 0, "valStr": "7", "threshold": 50}]`,
			"a-hotspot", "rate: 5/2s, burst: 8, except: {'7': {rate: 50/2s, burst: 53}}, " + hot,
		},
		{`"count": 20, "limitApp": "default", "refResource": null`, "a-rate", "rate: 20/s"},
		{`"count": 20, "controlBehavior": 1`, "a-rate", "rate: 20/s, warm_up: 10s"},
		{`"count": 0.5, "controlBehavior": 2`, "a-rate", "rate: 0.5/s, wait: 500ms"},
		{`"count": 20, "controlBehavior": 3, "warmUpPeriodSec": 1`, "a-rate", "rate: 20/s, wait: 500ms, warm_up: 2s"},
		{`"count": 8, "grade": 0, "controlBehavior": 2`, "a-concurrency", "concurrency: 8"},
		{`"count": 20, "regex": true`, "a-rate", "rate: 20/s, key: path"},
		{`"count": 20, "clusterMode": true, "clusterConfig": {"flowId": 1, "thresholdType": 1}`, "a-rate", "rate: 20/s, scope: global"},
		{`"count": 20, "clusterMode": true, "clusterConfig": {"fallbackToLocalWhenFail": false}`, "a-rate", "rate: 20/s, scope: global, on_store_failure: allow"},
		{
			`"count": 5, "paramIdx": 0, "controlBehavior": 2, "maxQueueingTimeMs": 100, "paramFlowItemList": [{"object": "vip", "classType": "java.lang.String", "count": 9}]`,
			"a-hotspot", "rate: 5/s, wait: 100ms, except: {vip: {rate: 9/s}}, " + hot,
		},
	} {
		result, _ := imported(t, byID, ruleFor("/a", c[0]))
		expectAt(t, result, "limits", "{"+c[1]+": {"+c[2]+"}}")
		expectAt(t, result, "routes/a/limits", "["+c[1]+"]")
	}
}

func TestAnImportedRuleLimitsAsSentinelWould(t *testing.T) {
	var clock testkit.Clock
	admitted := func(content string) func(count int, target string) int {
		_, doc := imported(t, byID, content)
		name := doc.Routes["a"].Limits[0]
		table := limits.NewTable(100, clock.Now)
		rule := limits.NewRule(name, doc.Limits[name], doc.At.Key("limits").Key(name))
		rule.Activity = new(limits.Activity)
		g := &limits.Gate{Counting: &limits.Counting{Local: table, Global: table, Now: clock.Now}, Rules: limits.Rules{rule}}
		return func(count int, target string) (passed int) {
			for range count {
				req := testkit.Request()
				req.HTTP = httptest.NewRequest(http.MethodGet, target, nil)
				var holds gate.Holds
				if holds.Admit(t.Context(), gate.Chain{g}, req) == nil {
					passed++
				}
				holds.Done(gate.Result{Sent: true})
			}
			return passed
		}
	}
	flow := admitted(ruleFor("/a", `"count": 10`))
	hot := admitted(ruleFor("/a", `"count": 2, "burstCount": 1, "paramIdx": 0, "paramFlowItemList": [{"object": "vip", "count": 5}, {"object": " ${A}", "count": 7}]`))
	got := []int{flow(20, "/a"), hot(20, "/a?id=1"), hot(20, "/a?id=2"), hot(20, "/a?id=vip"), hot(20, "/a?id=+${A}"), hot(20, "/a")}
	clock.Advance(400 * time.Millisecond)
	got = append(got, flow(20, "/a"))
	clock.Advance(700 * time.Millisecond)
	got = append(got, flow(20, "/a"), hot(20, "/a?id=1"))
	if want := []int{10, 3, 3, 6, 8, 20, 0, 10, 2}; !reflect.DeepEqual(got, want) {
		t.Errorf("admitted %v, want %v", got, want)
	}
}

func TestBreakerRulesMergeWhereTheirWindowsAllow(t *testing.T) {
	const timing = `"retryTimeoutMs": 3000, "minRequestAmount": 10, "statIntervalMs": `
	result, _ := imported(t, Options{}, "["+strings.Join([]string{
		ruleFor("/a", `"strategy": 0, "threshold": 0.3, "maxAllowedRtMs": 50, "probeNum": 2, `+timing+"5000"),
		ruleFor("/a", `"strategy": 1, "threshold": 0.07, `+timing+"5000"),
		ruleFor("/a", `"strategy": 2, "threshold": 9, `+timing+"1000"),
		ruleFor("/a", `"strategy": 1, "threshold": 0.5, `+timing+"5000"),
	}, ",")+"]", ruleFor("/b", `"grade": 2, "count": 5, "timeWindow": 10`), ruleFor("/c", `"grade": 0, "count": 200, "timeWindow": 10`))
	expectAt(t, result, "routes/a/breaker", "{slow_after: 50ms, slow_ratio: 30%, failure_ratio: 7%, window: 5s, min_requests: 10, open_for: 3s, max_open_for: 3s, probes: 2}")
	const java = "failure_ratio: 100%, window: 1s, min_requests: 5, open_for: 10s, max_open_for: 10s}"
	expectAt(t, result, "routes/b/breaker", "{failure_count: 6, "+java)
	expectAt(t, result, "routes/c/breaker", "{slow_after: 200ms, slow_ratio: 100%, "+java)
	if len(result.LeftOut) != 2 || !strings.Contains(result.LeftOut[0], "rule 3") || !strings.Contains(result.LeftOut[1], "rule 4") {
		t.Errorf("left out %q", result.LeftOut)
	}
}

func TestSystemRulesBecomeProtectAndTheLowestWins(t *testing.T) {
	result, _ := imported(t, Options{},
		`[{"metricType": 4, "triggerCount": 0.8, "strategy": 1}, {"metricType": 3, "triggerCount": 900, "strategy": -1}, {"metricType": 0, "triggerCount": 8}]`,
		`{"highestSystemLoad": -1, "highestCpuUsage": 0.9, "qps": 500, "avgRt": 20, "maxThread": 64}`)
	expectAt(t, result, "protect", "{cpu: 80%, rate: 500/s, in_flight: 64}")
	if len(result.LeftOut) != 2 || !strings.Contains(result.LeftOut[0], "load average") || !strings.Contains(result.LeftOut[1], "avgRt") {
		t.Errorf("left out %q", result.LeftOut)
	}
}

func TestARuleThatCannotBeCarriedOverIsListedWithItsReason(t *testing.T) {
	for fields, reason := range map[string]string{
		`"threshold": 5, "tokenCalculateStrategy": 2`:                                              "memory",
		`"threshold": 5, "relationStrategy": 1, "refResource": "b"`:                                "another resource",
		`"threshold": 5, "controlBehavior": 2`:                                                     "no controlBehavior 2",
		`"threshold": 9, "tokenCalculateStrategy": 1, "warmUpPeriodSec": 5, "warmUpColdFactor": 4`: "cold factor is 4",
		`"threshold": 5, "metricType": 1, "paramIndex": 0`:                                         "no duration",
		`"threshold": 0.5, "strategy": 1, "retryTimeoutMs": 5`:                                     "no window",
		`"count": 2, "controlBehavior": 1`:                                                         "3 a second",
		`"count": 0`:                                                                               "refuses every request",
		`"count": -1`:                                                                              "negative",
		`"count": 1e300`:                                                                           "beyond",
		`"count": 5, "strategy": 2, "refResource": "b"`:                                            `through "b"`,
		`"count": 5, "limitApp": "shop"`:                                                           `origin "shop"`,
		`"limitApp": "shop", "strategy": 0`:                                                        "authority",
		`"count": 5, "paramIdx": 1`:                                                                "--param 1=",
		`"count": 5, "paramIdx": 2`:                                                                "{id}",
		`"count": 1, "grade": 1, "timeWindow": 5`:                                                  "never opens",
	} {
		result, doc := imported(t, Options{Params: []string{"0=ip", "/a#2=param:id"}}, ruleFor("/a", fields))
		if len(result.LeftOut) != 1 || !strings.Contains(result.LeftOut[0], reason) || !strings.Contains(string(result.YAML), "#   "+result.LeftOut[0]) || len(doc.Limits)+len(doc.Routes) != 1 {
			t.Errorf("%s gave\n%s", fields, result.YAML)
		}
	}
}

func TestResourcesBecomeRoutesThatDoNotTie(t *testing.T) {
	var rules []string
	for i, resource := range []string{"/a", "GET:/a", "HEAD:/a", "//a", "/u/:id", "/u/{name}", "/files/**", "/**", "/rest", "com.shop.Orders:list(int)"} {
		rules = append(rules, ruleFor(resource, fmt.Sprint(`"count": `, i+1)))
	}
	result, _ := imported(t, Options{Upstream: "http://127.0.0.1:9000"}, "["+strings.Join(append(rules, rules[0]), ",")+"]")
	expectAt(t, result, "routes", `
a: {match: {path: /a}, upstream: app, limits: [a-rate, a-rate.2]}
get-a: {match: {path: /a, methods: [GET]}, upstream: app, limits: [a-rate, a-rate.2, get-a-rate]}
u-id: {match: {path: "/u/{id}"}, upstream: app, limits: [u-id-rate, u-name-rate]}
files: {match: {prefix: /files}, upstream: app, limits: [files-rate]}
root: {match: {prefix: /}, upstream: app, limits: [root-rate]}
rest.2: {match: {path: /rest}, upstream: app, limits: [rest-rate]}`)
	expectAt(t, result, "limits/com-shop-orders-list-int-rate", "{rate: 10/s}")
	expectAt(t, result, "upstreams/app/endpoints", "['http://127.0.0.1:9000']")
	if len(result.Unrouted) != 2 {
		t.Errorf("on no route: %q", result.Unrouted)
	}
}

func TestFilesAreTakenAsPeopleSaveThem(t *testing.T) {
	const fields = `"resource": "/订单", "count": 5.0, "grade": 1`
	const rule, entity = "{" + fields + "}", `"id": 3, "app": "shop", "ip": "192.0.2.1", "port": 8719, "gmtCreate": 1700000000000, "gmtModified": null`
	little, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(rule)
	big, _ := unicode.UTF16(unicode.BigEndian, unicode.UseBOM).NewEncoder().String(rule)
	for _, content := range []string{
		rule, "\uFEFF[\r\n" + rule + "\r\n]\r\n", little, big, "[{" + entity + "," + fields + "}]", "[{" + entity + `, "rule": ` + rule + "}]",
		`{"success": true, "code": 0, "msg": "success", "data": [{` + entity + "," + fields + "}]}",
	} {
		result, _ := imported(t, Options{}, content, "[]")
		expectAt(t, result, "limits", "{订单-rate: {rate: 5/s}}")
	}
}

func TestAFileThatCannotBeReadWithCertaintyIsRefused(t *testing.T) {
	const bare = `{"resource": "/a", "threshold": 5}`
	for _, c := range []struct {
		options       Options
		content, want string
	}{
		{Options{}, bare, "--kind flow) or Go isolation rules"},
		{Options{}, `{"resource": "/a", "controlBehavior": 1}`, "or Java flow rules"},
		{Options{Format: "go"}, `{"resource": "/a", "count": 5}`, "those of Java flow rules"},
		{Options{Format: "java"}, bare, `the field "threshold"`},
		{Options{Format: "go"}, `{"app": "shop", "resource": "/a"}`, "dashboard"},
		{Options{}, `[{"resource": "/a", "count": 5}, ` + bare + "]", "one kind of rule, in one format"},
		{Options{}, `{"resource": "/a", "count": 5, "Grade": 0}`, `rule 1 has the field "Grade"`},
		{Options{}, `{"resource": "/a", "count": 5, "clusterConfig": {"flowID2": 1}}`, "flowID2"},
		{Options{}, `{"resource": "/a", "count": "5"}`, `"count" cannot be a JSON string`},
		{Options{Kind: "flow"}, `{"id": 1, "resource": "/a", "threshold": 5}`, `"id" cannot be a JSON number`},
		{Options{}, `{"success": false, "code": -1, "msg": "no such app", "data": null}`, "no such app"},
		{Options{}, "[\n" + bare + ",\n]", "line 3"},
		{Options{}, "", "line 1"},
		{Options{}, "[5]", "rule 1 is not an object"},
		{Options{}, "{\"resource\": \"\xb6\xa9\"}", "UTF-8"},
		{Options{Kind: "rate"}, bare, "--kind"},
		{Options{Params: []string{"query:id"}}, bare, "0=query:id"},
		{Options{Params: []string{"0=body"}}, bare, "not a selector"},
	} {
		if _, err := attempt(c.options, c.content); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, want %s", c.content, err, c.want)
		}
	}
	result, _ := imported(t, Options{Kind: "isolation"}, bare, `{"qps": 5}`)
	expectAt(t, result, "limits", "{a-concurrency: {concurrency: 5}}")
}

func TestNamesStayText(t *testing.T) {
	for _, name := range []string{
		"/a\nlisten: :1", "/a\r\x1b[2J\u009b\u202e", "/a\u2028b\u0085c", `/"a": [b], 'c' \`, "/a$b", "/${HOME}", "${HOME}", "null", "123", "*a", "<<", "/%zz", "/%s",
		"/\U0001F30A", "/İ", "/" + strings.Repeat("long", 400), "id:00112233445566778899aabbccddeeff",
	} {
		text, _ := json.Marshal(name)
		result, doc := imported(t, byID,
			ruleFor(name, `"count": 5, "paramIdx": 0, "paramFlowItemList": [{"count": 9, "object": `+string(text)+`}]`),
			ruleFor(name, `"count": 5, "limitApp": `+string(text)), ruleFor(name, `"count": 5, "grade": 2, "timeWindow": 1`))
		shown := strings.ReplaceAll(string(result.YAML), "\n", "") + strings.Join(result.LeftOut, "") + strings.Join(result.Unrouted, "")
		if strings.ContainsFunc(shown, func(r rune) bool { return !strconv.IsPrint(r) }) || regexp.MustCompile("(?m)^listen").Match(result.YAML) {
			t.Errorf("%q gave\n%q", name, result.YAML)
		}
		for routeName, r := range doc.Routes {
			if routeName != restRoute && r.Match.Path.String() != name {
				t.Errorf("%q became the path %q", name, r.Match.Path)
			}
		}
		for _, l := range doc.Limits {
			for value := range l.Except {
				if value != name && !strings.HasPrefix(value, "id:") {
					t.Errorf("%q became the key %q", name, value)
				}
			}
		}
	}
	_, doc := imported(t, Options{}, ruleFor(`/a\${2}`, `"count": 5, "regex": true`))
	if got := doc.Routes["a-2"].Match.Regex.String(); got != `/a\${2}` {
		t.Errorf("the regex became %q", got)
	}
}
