//go:build monitoring

package monitoring

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// unprovokedReasons are those that no node here is made to give. A selector of one is checked without that matcher.
var unprovokedReasons = []string{"internal_error", "too_many_connections"}

var templateLabel = regexp.MustCompile(`\{\{\s*(?:\$labels\.)?(\w+)\s*\}\}`)

// query is one from the dashboard or the alerts.
type query struct {
	name, expr string
	// template is a legend or a summary, whose labels the answer must have.
	template string
	// mayBeEmpty is for an alert whose trouble the nodes are not in. Its names are checked all the same.
	mayBeEmpty bool
}

// checker finds what Prometheus lets pass: a misspelt name is no error there, and only matches nothing.
type checker struct {
	prometheus
	// reasons is the page that lists each reason with its rules, which the docs' own tests hold to the code.
	reasons string
	// found has the selectors that have matched, so that each is asked for once.
	found map[string]bool
}

func (c checker) check(q query) error {
	answer, err := c.query(q.expr)
	if err != nil {
		return err
	}
	if err := c.checkNames(q.expr); err != nil {
		return err
	}
	if len(answer) == 0 {
		if q.mayBeEmpty {
			return nil
		}
		return errors.New("the answer is empty")
	}
	for _, used := range templateLabel.FindAllStringSubmatch(q.template, -1) {
		if !slices.ContainsFunc(answer, func(series labels) bool { return series[used[1]] != "" }) {
			return fmt.Errorf("the answer has no label %s", used[1])
		}
	}
	return nil
}

func (c checker) checkNames(expr string) error {
	selectors, grouping := namesIn(expr)
	if len(selectors) == 0 {
		return errors.New("it has no selector")
	}
	for _, s := range selectors {
		if err := c.checkSelector(s); err != nil {
			return err
		}
	}
	for _, label := range grouping {
		if !slices.ContainsFunc(selectors, func(s selector) bool { return c.hasLabel(s.metric, label) == nil }) {
			return fmt.Errorf("none of its metrics has the label %s", label)
		}
	}
	return nil
}

// checkSelector also tries each label and each value alone, since `a=~".*"`, `a!="b"` and `a=~"b|c"` match with a mistake in them.
func (c checker) checkSelector(s selector) error {
	whole := selector{metric: s.metric}
	for _, m := range s.matchers {
		if err := c.hasLabel(s.metric, m.label); err != nil {
			return err
		}
		for _, one := range m.alternatives() {
			// The instances are filled in from a variable, and no metric is on all of them.
			if err := c.matches(selector{s.metric, []matcher{one}}); err != nil && m.label != "instance" && !c.documents(one) {
				return err
			}
		}
		if m.label != "reason" || !slices.Contains(unprovokedReasons, m.value) {
			whole.matchers = append(whole.matchers, m)
		}
	}
	return c.matches(whole)
}

func (c checker) documents(m matcher) bool {
	return m.label == "reason" && strings.Contains(c.reasons, "\n| `"+m.value+"` |") ||
		m.label == "rule" && strings.Contains(c.reasons, "`"+m.value+"` |")
}

func (c checker) hasLabel(metric, label string) error {
	return c.matches(selector{metric, []matcher{{label, "!=", ""}}})
}

func (c checker) matches(s selector) error {
	if c.found[s.String()] {
		return nil
	}
	found, err := c.series(s.String())
	if err == nil && len(found) == 0 {
		return fmt.Errorf("no series matches %s", s)
	}
	c.found[s.String()] = err == nil
	return err
}
