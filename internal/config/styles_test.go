package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/unicode"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

// hidden is in every secret of these tests, and in nothing else.
const hidden = "s3cr3t"

type (
	// pairs is a mapping as keys and values in turn, so that it has an order.
	pairs []any
	list  []any
)

var bodies = []string{
	"pong", "é # 日本 😀", "one\n# two\n", "kept\n\n\n", "a: b\n  c  \n", "no end\nof line", "it's \"so\", {or} [not]", "several plain words here", "${BODY}",
}

func someRoute(r *rand.Rand) pairs {
	if r.IntN(2) == 0 {
		return pairs{"match", pairs{"prefix", "/ü"}, "reply", pairs{"body", testkit.OneOf(r, bodies...)}}
	}
	return pairs{"upstream", "app", "limits", list{"a", "b"}, "request_headers", pairs{"set", pairs{
		"X-Note", "naïve 😀", "Authorization", testkit.OneOf(r, "Bearer ${TOKEN}", "Bearer "+hidden+"-a", "Digest a="+hidden+", b=[2]"),
	}}}
}

func someSettings(r *rand.Rand) pairs {
	sections := []pairs{
		{"admin", pairs{"token", testkit.OneOf(r, hidden+"-admin", hidden+" #in two\n", "${TOKEN}")}},
		{"redis", pairs{"url", "redis://:" + hidden + "@cache:6379?db=1"}},
		{"x-spare", pairs{"Authorization", "Bearer " + hidden + "-spare"}},
		{"consumers", pairs{"zoë", pairs{"keys", list{hidden + "-key", "${KEY}", hidden + ",odd"}}, "bob", pairs{"tier", "gold", "keys", hidden + "-bob"}}},
		{"limits", testkit.OneOf[any](r, nil, pairs{}, pairs{"a", pairs{"rate", "5/s"}})},
		{"upstreams", pairs{"app", pairs{"endpoints", list{"http://127.0.0.1:1"}}}},
	}
	sections = append(sections[r.IntN(2):len(sections)-r.IntN(3)], pairs{"routes", pairs{"one", someRoute(r), "two", someRoute(r), "three", someRoute(r)}})
	r.Shuffle(len(sections), func(i, j int) { sections[i], sections[j] = sections[j], sections[i] })
	var settings pairs
	for _, section := range sections {
		settings = append(settings, section...)
	}
	return settings
}

// typist writes values in the many ways that people do. Each comment is different.
type typist struct {
	*rand.Rand
	step     string
	label    string
	comments int
}

func newTypist(r *rand.Rand, label string) *typist {
	return &typist{Rand: r, step: testkit.OneOf(r, "  ", "    "), label: label}
}

func (t *typist) comment(before, after string) string {
	if t.IntN(4) > 0 {
		return ""
	}
	t.comments++
	return fmt.Sprintf("%s# %s %d é.%s", before, t.label, t.comments, after)
}

var plainWords = regexp.MustCompile(`^[\pL/][\pL\d /-]*$`)

func (t *typist) scalar(text, indent string) string {
	switch gap := testkit.OneOf(t.Rand, " ", " ", "\n"+indent); {
	case plainWords.MatchString(text) && t.IntN(3) > 0:
		return strings.Replace(text, " ", gap, 1)
	case !strings.Contains(text, "\n") && t.IntN(2) == 0:
		return "'" + strings.Replace(strings.ReplaceAll(text, "'", "''"), " ", gap, 1) + "'"
	}
	return yamldoc.Quote(text)
}

func (t *typist) flow(value any, indent string) string {
	var items []string
	brackets := "{}"
	switch value := value.(type) {
	case nil:
		return "null"
	case string:
		return t.scalar(value, indent)
	case list:
		brackets = "[]"
		for _, item := range value {
			items = append(items, t.flow(item, indent))
		}
	case pairs:
		for i := 0; i < len(value); i += 2 {
			items = append(items, fmt.Sprint(value[i], ": ", t.flow(value[i+1], indent+t.step)))
		}
	}
	if t.IntN(3) > 0 {
		return brackets[:1] + strings.Join(items, ", ") + brackets[1:]
	}
	text := brackets[:1]
	for i, item := range items {
		if text += "\n" + indent + t.step + item; i < len(items)-1 || t.IntN(2) == 0 {
			text += ","
		}
		text += t.comment(" ", "")
	}
	return text + "\n" + indent + brackets[1:]
}

// after returns what follows a colon or a dash, up to the end of the value's last line.
func (t *typist) after(value any, indent string) string {
	inner := indent + t.step
	switch value := value.(type) {
	case nil:
		return t.comment(" ", "") + "\n"
	case string:
		if t.IntN(4) == 0 || strings.Contains(value, "\n") && t.IntN(4) > 0 {
			header := "|-"
			if strings.HasSuffix(value, "\n\n") {
				header = "|+"
			} else if strings.HasSuffix(value, "\n") {
				header = "|"
			}
			lines := regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(strings.TrimSuffix(value, "\n"), inner+"$1")
			return " " + header + t.comment(" ", "") + "\n" + lines + "\n"
		}
	case list:
		if t.IntN(2) == 0 {
			text, margin := t.comment(" ", "")+"\n", testkit.OneOf(t.Rand, indent, inner)
			for _, item := range value {
				text += margin + "-" + t.after(item, margin)
			}
			return text
		}
	case pairs:
		if len(value) > 0 && t.IntN(5) > 0 {
			return t.comment(" ", "") + "\n" + t.block(value, inner)
		}
	}
	if t.IntN(10) == 0 {
		return t.comment(" ", "") + "\n" + inner + t.flow(value, inner) + "\n"
	}
	return " " + t.flow(value, inner) + t.comment("  ", "") + "\n"
}

func (t *typist) block(entries pairs, indent string) (text string) {
	for i := 0; i < len(entries); i += 2 {
		if i > 0 && !strings.HasSuffix(text, "\n\n") && t.IntN(5) == 0 {
			text += "\n"
		}
		text += t.comment(indent, "\n") + fmt.Sprint(indent, entries[i], ":", t.after(entries[i+1], indent))
	}
	return text
}

func (p pairs) MarshalJSON() ([]byte, error) {
	var items []string
	for i := 0; i < len(p); i += 2 {
		value, _ := json.Marshal(p[i+1])
		items = append(items, fmt.Sprintf("%q:%s", p[i], value))
	}
	return []byte("{" + strings.Join(items, ",") + "}"), nil
}

func (t *typist) document(entries pairs) string {
	switch t.IntN(8) {
	case 0:
		text, _ := json.Marshal(entries)
		return strings.NewReplacer("😀", `\ud83d\ude00`).Replace(string(text)) + "\n"
	case 1:
		text, _ := json.MarshalIndent(entries, "", testkit.OneOf(t.Rand, "\t", t.step))
		return string(text) + "\n"
	case 2:
		return t.flow(entries, "") + "\n"
	}
	return testkit.OneOf(t.Rand, "", "", "---\n", "# top\n---\n") + t.block(entries, "")
}

// saved returns text as some editor would write it.
func saved(r *rand.Rand, text string) []byte {
	if r.IntN(3) == 0 {
		text = strings.TrimSuffix(text, "\n")
	}
	text = strings.ReplaceAll(text, "\n", testkit.OneOf(r, "\n", "\n", "\r\n", "\r"))
	switch r.IntN(8) {
	case 0:
		text = "\uFEFF" + text
	case 1:
		text, _ = unicode.UTF16(testkit.OneOf(r, unicode.LittleEndian, unicode.BigEndian), unicode.UseBOM).NewEncoder().String(text)
	}
	return []byte(text)
}

func someFile(r *rand.Rand) []byte { return saved(r, newTypist(r, "note").document(someSettings(r))) }

// meaning decodes a document without the code under test.
func meaning(t *testing.T, content []byte) map[string]any {
	t.Helper()
	var value map[string]any
	if err := yaml.Unmarshal(yamldoc.Plain(content), &value); err != nil {
		t.Fatalf("%v in\n%s", err, content)
	}
	return value
}

func loadText(t *testing.T, content []byte) *Document {
	t.Helper()
	doc, err := Load("tidegate.yaml", func(string) ([]byte, error) { return content, nil }, nil)
	if err != nil {
		t.Fatal(err)
	}
	return doc
}

func mustLoad(t *testing.T, content []byte) *Document {
	t.Helper()
	doc := loadText(t, content)
	if err := doc.Report.Err(); err != nil {
		t.Fatalf("%v in\n%s", err, content)
	}
	return doc
}

func public(t *testing.T, content []byte) []byte {
	t.Helper()
	shown := mustLoad(t, content).Public()
	if bytes.Contains(shown, []byte(hidden)) {
		t.Fatalf("a secret is shown in\n%s", shown)
	}
	return shown
}
