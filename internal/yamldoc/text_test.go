package yamldoc

import (
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/check"
)

func mustParse(t *testing.T, content string) *Text {
	t.Helper()
	report := check.NewReport("file")
	text := Parse([]byte(content), report)
	if text == nil {
		t.Fatalf("%v in %q", report.Err(), content)
	}
	return text
}

func TestAValuesSpanIsItsOwnText(t *testing.T) {
	for _, typed := range []string{
		"plain", "a#b", "two\n  lines", `"a \" b"`, "'it''s\n  so'", "[a, {b: c}, ]", "{a: , b}", "[a: b]", "- a\n    - b",
		"| # c\n  # d\n  e  ", "|+\n  a\n\n", ">\n  a\n\n  b", "|-\n  a\n    ", "|+\n",
	} {
		for _, before := range []string{"é😀: ", "é😀: &a !!x ", "é😀: # c\n    "} {
			if strings.HasPrefix(typed, "- ") && !strings.Contains(before, "\n") {
				continue
			}
			for _, newline := range []string{"\n", "\r\n", "\r"} {
				text := mustParse(t, strings.ReplaceAll("\uFEFF"+before+typed+"\nz: 1\n", "\n", newline))
				if got := text.At(text.span(text.root.Content[1])); got != strings.ReplaceAll(typed, "\n", newline) {
					t.Errorf("after %q, %q is taken as %q", before, typed, got)
				}
			}
		}
	}
}

func TestOnlyCommentsAreTakenForComments(t *testing.T) {
	text := mustParse(t, "# 1\na#: 'b # c' # 2 # still\r\nd: | # 3\n  # e\n# 4\nf: [g#h, # 5\n  \"#\"]")
	var got []string
	for _, span := range text.Comments() {
		got = append(got, text.At(span))
	}
	if want := []string{"# 1", "# 2 # still", "# 3", "# 4", "# 5"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestQuotedTextReadsBackAsItself(t *testing.T) {
	const odd = "\"\\\n\t\x00\x7f\u0085\u2028\uFEFF\uFFFF <é😀> #"
	if got := mustParse(t, "a: "+Quote(odd)).root.Content[1].Value; got != odd {
		t.Errorf("got %q", got)
	}
}

func TestBrokenUTF16IsRefusedAndNotRepaired(t *testing.T) {
	report := check.NewReport("file")
	if Parse([]byte("\xff\xfea\x00:\x00 \x00\x00\xd8b\x00"), report) != nil || !strings.Contains(report.Error(), "UTF-8") {
		t.Errorf("got %v", report.Err())
	}
}

func TestAnEditBetweenBracketsIsQuotedOnlyWhereItMustBe(t *testing.T) {
	for _, c := range []struct{ before, key, value, after string }{
		{"a: { rate: 1/h }", "rate", "2/h", "a: { rate: 2/h }"},
		{"a: { rate: 1/h }", "key", "header:X-User-Id", "a: { rate: 1/h, key: header:X-User-Id }"},
		{"a: { rate: 1/h }", "null", "one, two", `a: { rate: 1/h, "null": "one, two" }`},
		{`{"a": {"rate": "1/h"}}`, "key", "ip", `{"a": {"rate": "1/h", "key": "ip"}}`},
	} {
		text, err := mustParse(t, c.before).Set(Setting{Path: []string{"a", c.key}, Value: c.value})
		if err != nil {
			t.Errorf("%s in %s: %v", c.key, c.before, err)
		} else if got := string(text.Bytes()); got != c.after {
			t.Errorf("got %s, want %s", got, c.after)
		}
	}
}
