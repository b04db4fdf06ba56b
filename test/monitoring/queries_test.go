//go:build monitoring

package monitoring

import (
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// unprovokedAlerts are those whose trouble no node here is in. Every other's query must have an answer.
var unprovokedAlerts = []string{
	"TidegateInternalError warning", "TidegateNoNodeReady critical", "TidegateNodeNotReady warning", "TidegateNodeRestarting warning",
	"TidegateLimitTableFull warning", "TidegateCertificateExpiring warning", "TidegateStoreFailing warning",
}

func TestEveryQueryFindsRealSeries(t *testing.T) {
	t.Parallel()
	stranded := startStrandedNode(t)
	nodes := []string{stranded.AdminAddress, startTroubledNode(t).AdminAddress, startDemo(t)}
	c := checker{startPrometheus(t, nodes...), readText(t, reasonsFile), map[string]bool{}}
	for _, node := range nodes {
		c.await(t, query{name: "the first scrape of " + node, expr: fmt.Sprintf("tidegate_requests_total{instance=%q}", node)})
	}
	if t.Failed() {
		return
	}
	stranded.editWellThenBadly()

	queries := c.dashboardQueries(t)
	for _, a := range readAlerts(t) {
		queries = append(queries, query{a.name(), a.Expr, a.Annotations["summary"], slices.Contains(unprovokedAlerts, a.name())})
	}
	c.await(t, queries...)
	t.Logf("ran %d queries", len(queries))

	t.Run("promtool's inputs have real labels", c.checkAlertTestInputs)
	t.Run("mistakes are caught", c.checkMistakes)
}

// await checks each query until it passes, since series take some scrapes to appear and to have a rate.
func (c checker) await(t *testing.T, queries ...query) {
	t.Helper()
	for deadline := time.Now().Add(3 * harness.Patience); len(queries) > 0; time.Sleep(250 * time.Millisecond) {
		late := time.Now().After(deadline)
		queries = slices.DeleteFunc(queries, func(q query) bool {
			err := c.check(q)
			if err != nil && late {
				t.Errorf("%s: %v", q.name, err)
			}
			return err == nil || late
		})
	}
}

// dashboardQueries fills in the variables as Grafana does when the dashboard is first opened.
func (c checker) dashboardQueries(t *testing.T) (queries []query) {
	t.Helper()
	board := readDashboard(t)
	variables := []string{"$__rate_interval", "5m", "$__range", "1h"}
	fill := func(expr string) string { return strings.NewReplacer(variables...).Replace(expr) }
	source := ""
	for _, v := range board.Templating.List {
		if v.Type == "datasource" {
			source = "${" + v.Name + "}"
			continue
		}
		choices := c.choices(t, fill(v.Query))
		value := choices[0]
		if v.AllValue != "" {
			value = v.AllValue
		} else if v.IncludeAll {
			value = strings.ReplaceAll(strings.Join(choices, "|"), ".", `\\.`)
		}
		variables = append(variables, "$"+v.Name, value)
	}
	for _, a := range board.Annotations.List {
		queries = append(queries, query{name: "annotation " + a.Name, expr: fill(a.Expr)})
	}
	for _, p := range board.Panels {
		if len(p.Targets) == 0 {
			t.Errorf("panel %q has no query", p.Title)
		}
		for _, target := range p.Targets {
			if p.Datasource.UID != source || target.Datasource.UID != source {
				t.Errorf("panel %q does not take its data source from the variable %s", p.Title, source)
			}
			queries = append(queries, query{name: fmt.Sprintf("panel %q, query %s", p.Title, target.RefID), expr: fill(target.Expr), template: target.LegendFormat})
		}
	}
	return queries
}

// choices returns the values that a variable offers.
func (c checker) choices(t *testing.T, definition string) []string {
	t.Helper()
	call := regexp.MustCompile(`^label_values\((.+), (\w+)\)$`).FindStringSubmatch(definition)
	if call == nil {
		t.Fatalf("%s is not a call of label_values", definition)
	}
	if err := c.check(query{expr: call[1], template: "{{" + call[2] + "}}"}); err != nil {
		t.Fatalf("%s: %v", definition, err)
	}
	found, err := c.series(call[1])
	if err != nil {
		t.Fatal(err)
	}
	values := map[string]bool{}
	for _, series := range found {
		values[series[call[2]]] = true
	}
	delete(values, "")
	return slices.Sorted(maps.Keys(values))
}

// checkAlertTestInputs keeps a rule and its test from agreeing on a label that nodes do not give.
func (c checker) checkAlertTestInputs(t *testing.T) {
	for _, test := range readAlertTests(t) {
		for _, input := range test.Inputs {
			selectors, _ := namesIn(input.Series)
			for _, m := range selectors[0].matchers {
				if err := c.hasLabel(selectors[0].metric, m.label); err != nil {
					t.Errorf("%s: %v", input.Series, err)
				}
			}
		}
	}
}

// checkMistakes spoils a sound query in each way. Prometheus answers all but the last two as if nothing were wrong.
func (c checker) checkMistakes(t *testing.T) {
	const sound = `sum by (route, reason) (tidegate_request_reasons_total{upstream=~".*", reason=~"overloaded|forbidden", rule!="protect"}` +
		` or tidegate_fallbacks_total{job="edge"}) > 0 # {{route}}`
	check := func(text string) error {
		expr, template, _ := strings.Cut(text, "#")
		return c.check(query{expr: expr, template: template})
	}
	if err := check(sound); err != nil {
		t.Fatal(err)
	}
	for right, wrong := range map[string]string{
		"fallbacks_total": "fallback_total", "upstream=~": "upstraem=~", "forbidden": "disallowed", "protect": "protcet", "rule!=": "rules!=",
		`"edge"`: `"egde"`, "route, reason": "route, raeson", "{{route}}": "{{upstream}}", "> 0": "< 0", "sum by": "sum of",
	} {
		if check(strings.Replace(sound, right, wrong, 1)) == nil {
			t.Errorf("%s for %s went unnoticed", wrong, right)
		}
	}
}
