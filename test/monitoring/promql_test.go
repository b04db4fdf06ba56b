//go:build monitoring

package monitoring

import (
	"regexp"
	"slices"
	"strings"
)

// These find the names in a query. Prometheus is what parses it, and a word that they mistake for a metric fails the test.
var (
	token = regexp.MustCompile(`"(?:[^"\\]|\\.)*"|\[[^\]]*\]|\d[\w.]*` + // strings, ranges and numbers, which have none
		`|(?:by|without|on|ignoring|group_left|group_right)\s*\(([^)]*)\)` + // 1: a list of labels
		`|([a-zA-Z_][\w:]*)(?:\{([^}]*)\}|(\s*\())?`) // 2: a word, with 3: its matchers, or 4: a call
	matcherText = regexp.MustCompile(`(\w+)\s*(=~|!~|!=|=)\s*"((?:[^"\\]|\\.)*)"`)
	word        = regexp.MustCompile(`\w+`)
	keywords    = strings.Fields("and or unless bool offset group_left group_right sum min max avg count topk")
)

type matcher struct{ label, operator, value string }

func (m matcher) String() string { return m.label + m.operator + `"` + m.value + `"` }

// alternatives returns a matcher for each value that this one names, whether to take it or to leave it out.
func (m matcher) alternatives() (each []matcher) {
	switch {
	case m.value == "":
	case strings.HasSuffix(m.operator, "~"):
		for value := range strings.SplitSeq(m.value, "|") {
			each = append(each, matcher{m.label, "=~", value})
		}
	default:
		each = append(each, matcher{m.label, "=", m.value})
	}
	return each
}

type selector struct {
	metric   string
	matchers []matcher
}

func (s selector) String() string {
	texts := make([]string, len(s.matchers))
	for i, m := range s.matchers {
		texts[i] = m.String()
	}
	return s.metric + "{" + strings.Join(texts, ",") + "}"
}

// namesIn returns a query's selectors, and the labels that it groups or joins by.
func namesIn(expr string) (selectors []selector, grouping []string) {
	for _, match := range token.FindAllStringSubmatch(expr, -1) {
		grouping = append(grouping, word.FindAllString(match[1], -1)...)
		if match[2] == "" || match[4] != "" || slices.Contains(keywords, match[2]) {
			continue
		}
		s := selector{metric: match[2]}
		for _, m := range matcherText.FindAllStringSubmatch(match[3], -1) {
			s.matchers = append(s.matchers, matcher{m[1], m[2], m[3]})
		}
		selectors = append(selectors, s)
	}
	return selectors, grouping
}
