package config

import (
	"bytes"
	"encoding/json"
	"errors"
	"reflect"
	"regexp"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

func TestWritingBackAnEntryChangesNoByte(t *testing.T) {
	for _, r := range testkit.Random(30, 500) {
		file := yamldoc.Plain(someFile(r))
		all := meaning(t, file)
		for _, section := range Sections {
			for _, name := range Names(file, section) {
				value, _ := Entry(file, section, name)
				if edited, err := Edit(file, value, true, section, name); err != nil || !bytes.Equal(edited, file) {
					t.Fatalf("%s.%s: %v\n%s\nbecame\n%s", section, name, err, file, edited)
				}
				// A reply ends in a line break, which a block scalar at the very end of the file does not have.
				atEnd := strings.HasSuffix(strings.TrimSpace(string(file)), strings.TrimSpace(value[strings.LastIndex(strings.TrimSpace(value), "\n")+1:]))
				if got, want := meaning(t, []byte(value)), all[section].(map[string]any)[name]; !atEnd && !reflect.DeepEqual(got, want) {
					t.Fatalf("%s.%s reads as %q, want %q, in\n%s", section, name, got, want, file)
				}
			}
		}
	}
}

func TestAnEditChangesItsEntryAndNothingElse(t *testing.T) {
	for _, r := range testkit.Random(150, 4000) {
		file := yamldoc.Plain(someFile(r))
		section, name := testkit.OneOf(r, "routes", "routes", "routes", "limits"), testkit.OneOf(r, "one", "two", "three", "new", "007", "yes")
		value := newTypist(r, "sent").document(someRoute(r))
		old, missing := Entry(file, section, name)
		present := missing != nil || r.IntN(3) > 0
		edited, err := Edit(file, strings.ReplaceAll(value, "\n", testkit.OneOf(r, "\n", "\r\n")), present, section, name)
		fail := func(problem any) {
			t.Helper()
			t.Fatalf("%s.%s, present %v: %v\n%s\nin\n%s\ngave\n%s", section, name, present, problem, value, file, edited)
		}
		if err != nil {
			fail(err)
		}
		want := meaning(t, file)
		entries, _ := want[section].(map[string]any)
		if entries == nil {
			entries = map[string]any{}
		}
		if want[section], entries[name] = entries, meaning(t, []byte(value)); !present {
			delete(entries, name)
		}
		if !reflect.DeepEqual(meaning(t, edited), want) {
			fail("it reads differently")
		}
		if json.Valid(file) && !json.Valid(edited) {
			fail("it is no longer JSON")
		}
		if bytes.Contains(file, []byte("\r")) && regexp.MustCompile(`[^\r]\n`).Match(edited) {
			fail("its line ends are mixed")
		}
		// A removed entry takes the comments above it and beside its key.
		if lost := lostComments(string(file), string(edited)+old); present && lost > 0 || lost > 2 {
			fail("comments are lost")
		}
		// Inside { }, a value in block style has to be written out.
		inBlock := regexp.MustCompile(`[\r\n] +"?`+name+`"?:( #.*)?[\r\n]`).Match(edited) && !regexp.MustCompile(section+`:[^{:]*\{`).Match(edited)
		if present && inBlock && lostComments(value, string(edited)) > 0 {
			fail("the value's comments are lost")
		}
	}
}

var typedComment = regexp.MustCompile(`# (note|sent) \d+ é\.`)

func lostComments(before, after string) (lost int) {
	for _, comment := range typedComment.FindAllString(before, -1) {
		if !strings.Contains(after, comment) {
			lost++
		}
	}
	return lost
}

func TestEditsAreWrittenInTheStyleOfTheFile(t *testing.T) {
	const remove = "remove"
	for name, c := range map[string]struct{ file, value, want string }{
		"missing section":    {"fleet: x", "a: 1", "fleet: x\nroutes:\n  r:\n    a: 1"},
		"empty section":      {"routes: # none\nfleet: x\n", "{a: 1}", "routes: # none\n  r: {a: 1}\nfleet: x\n"},
		"empty braces":       {"routes: {} # none\n", "a: 1", "routes: # none\n  r:\n    a: 1\n"},
		"empty JSON":         {"{}", "a: 1", `{"routes": {"r": {"a": 1}} }`},
		"four spaces":        {"routes:\n    q:\n        a: 1\n\n# end\n", "a: 2\n", "routes:\n    q:\n        a: 1\n    r:\n        a: 2\n\n# end\n"},
		"whole file as body": {"routes:\n  r: {}\n", "\uFEFF# why\r\n---\r\n  a: 1\r\n...\r\n", "routes:\n  r:\n    # why\n    a: 1\n"},
		"comments":           {"routes:\n  # above\n  r: # beside\n    a: 1 # old\n  # next\n  s: {}\n", "a: 2 # new", "routes:\n  # above\n  r: # beside\n    a: 2 # new\n  # next\n  s: {}\n"},
		"JSON with tabs":     {"{\n\t\"routes\": {\n\t\t\"q\": {}\n\t}\n}", "{\n\t\"a\": 1\n}", "{\n\t\"routes\": {\n\t\t\"q\": {},\n\t\t\"r\": {\n\t\t\t\"a\": 1\n\t\t}\n\t}\n}"},
		"JSON's escapes":     {`{"routes":{"r":{"a":"\/"}}}`, `{"a":"\/\ud83d\ude00"}`, `{"routes":{"r":{"a":"\/😀"}}}`},
		"no value in braces": {"routes: {r, s: }", "{a: 1}", "routes: {r: {a: 1}, s: }"},
		"alias in the value": {"x-a: &a {b: 1}\nroutes:\n  r: *a\n", "<<: *a\nc: 2", "x-a: &a {b: 1}\nroutes:\n  r:\n    <<: *a\n    c: 2\n"},
		"its own anchor":     {"routes:\n  r: &r\n    a: 1\n", "a: 2", "routes:\n  r: &r\n    a: 2\n"},
		"over a merged one":  {"x-a: &a {r: {}}\nroutes:\n  <<: *a\n", "{a: 1}", "x-a: &a {r: {}}\nroutes:\n  <<: *a\n  r: {a: 1}\n"},
		"block at the end":   {"routes:\n  r: {}", "a: |\n  # b\n", "routes:\n  r:\n    a: |\n      # b\n"},
		"after a cut block":  {"routes:\n  q:\n    a: |\n      b", "{}", "routes:\n  r: {}\n  q:\n    a: |\n      b"},
		"after kept lines":   {"routes:\n  q:\n    a: |+\n      b\n\n", "{}", "routes:\n  q:\n    a: |+\n      b\n\n  r: {}\n"},
		"removed":            {"routes:\n  q: {} # q\n  # r\n  r:\n    a:\n    - 1\n    # in r\n  # s\n  s: {}\n", remove, "routes:\n  q: {} # q\n  # s\n  s: {}\n"},
		"removed from flow":  {"routes: {\n  q: {}, # q\n  r: {}\n}", remove, "routes: {\n  q: {}, # q\n  \n}"},
		"removed from JSON":  {`{"routes": {"q": {}, "r": {}}}`, remove, `{"routes": {"q": {}}}`},
	} {
		if got, err := Edit([]byte(c.file), c.value, c.value != remove, "routes", "r"); err != nil || string(got) != c.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, c.want)
		}
	}
}

func TestAValueCannotReachOtherEntries(t *testing.T) {
	for _, file := range []string{"routes:\n  r: {}\n  s: {a: 1}\n", "routes: {r: {}, s: {a: 1}}", `{"routes": {"r": {}, "s": {"a": 1}}}`} {
		for _, value := range []string{
			"{}, t: {}", "{}}, admin: {token: a", "{}\nadmin: {}", "a: 1\n---\nb: 2", "a: 'open", "[", "a: 1\na: 2", "a: *none", "a: 1\u2028- b", "a: 1\u0085admin: {}",
		} {
			if got, err := Edit([]byte(file), value, true, "routes", "r"); err == nil {
				t.Errorf("%q gave %q", value, got)
			}
		}
	}
}

func TestAMistakeInAValueHasTheValuesOwnLine(t *testing.T) {
	for _, value := range []string{"a: 1\nb: 2\nb: 3\n", "a: *x\nb: 2\nb: 3\n"} {
		if _, err := Edit([]byte("x-a: &x 1\nroutes: {}"), value, true, "routes", "r"); err == nil || !strings.Contains(err.Error(), "the value:3:1") {
			t.Errorf("got %v", err)
		}
	}
}

func TestAnEditThatAnAliasWouldSpreadIsRefused(t *testing.T) {
	for _, file := range []string{
		"routes:\n  r: &r {a: 1}\n  s: {<<: *r}\n",
		"routes:\n  r: {a: &a 1}\n  s: {a: *a}\n",
		"x-all: &all {r: {a: 1}}\nroutes: *all\n",
		"x-all: &all {routes: {r: {a: 1}}}\n<<: *all\n",
	} {
		for _, present := range []bool{true, false} {
			if got, err := Edit([]byte(file), "a: 2", present, "routes", "r"); !errors.Is(err, yamldoc.ErrShared) {
				t.Errorf("%q gave %q, %v", file, got, err)
			}
		}
	}
}

func TestRemovingAnEntryThatIsNotThereSaysSo(t *testing.T) {
	if _, err := Edit([]byte("routes:\n"), "", false, "routes", "r"); !errors.Is(err, ErrNoEntry) {
		t.Errorf("got %v", err)
	}
}
