package config

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

func checkRoundTrip(t *testing.T, file []byte) {
	t.Helper()
	shown := public(t, file)
	if back := Unmask(shown, file); !bytes.Equal(back, file) {
		t.Fatalf("the file\n%s\nshown as\n%s\ncame back as\n%s", file, shown, back)
	}
	if json.Valid(yamldoc.Plain(file)) && !json.Valid(shown) {
		t.Fatalf("no longer JSON:\n%s", shown)
	}
}

func TestAnyFileIsShownWithoutSecretsAndComesBackByteForByte(t *testing.T) {
	for _, r := range testkit.Random(80, 2000) {
		checkRoundTrip(t, someFile(r))
	}
}

func TestSecretsAreHiddenWhereverTheyAreTyped(t *testing.T) {
	for name, file := range map[string]string{
		"anchor":               "x-t: &t s3cr3t\nadmin: {token: *t}\n",
		"tag and anchor":       "admin:\n  token: !!str &t s3cr3t\n",
		"merged":               "x-h: &h {Authorization: s3cr3t}\nroutes: {a: {request_headers: {set: {<<: *h}}}}\n",
		"overridden":           "x-h: &h {Authorization: s3cr3t}\nroutes: {a: {request_headers: {set: {<<: *h, Authorization: s3cr3t-2}}}}\n",
		"overridden in place":  "admin: {<<: {token: s3cr3t}, token: s3cr3t-2}\n",
		"anchor without alias": "x-old: &old\n  keys: [s3cr3t-1, s3cr3t-2]\n  url: redis://:s3cr3t@cache\n",
		"key and header":       "consumers: {a: {keys: &k s3cr3t}}\nroutes: {a: {match: {headers: {X-Api-Key: *k}}}}\n",
		"also in plain text":   "admin: {token: &t s3cr3t}\nroutes: {a: {reply: {body: *t}}}\n",
		"around a variable":    "consumers: {a: {keys: 's3cr3t-${REST}'}}\n",
		"folded":               "nats:\n  url: nats://n\n  token: >+ # why\n    s3cr3t\n    more  \n\n\n# next\nfleet: a\n",
		"two on a line":        "admin: {tokens: {a: {role: admin, token: s3cr3t}, b: {role: admin, token: 's3cr3t\n  b'}}}\n",
		"comments":             "# was s3cr3t-one.\nadmin:\n  token: s3cr3t-one # TOKEN=`s3cr3t-one`\n  # token: s3cr3t-old\n",
		"password in comment":  "redis:\n  url: redis://:s3cr3t@cache # log in with s3cr3t first\n",
		"block's header":       "routes:\n  a:\n    reply:\n      body: | # token: s3cr3t-old\n        # text\n",
		"an earlier mask":      "# <masked comment 1>\nx-a: <masked admin.token>\nadmin: {token: s3cr3t} # password: s3cr3t-old\n",
		"line separator":       "routes: {a: {reply: {body: \"a\u2028b\u0085c\"}}}\nadmin: {token: s3cr3t}\n",
	} {
		t.Run(name, func(t *testing.T) { checkRoundTrip(t, []byte(file)) })
	}
}

func TestWhatIsNoSecretIsShownAsItIsTyped(t *testing.T) {
	file := "# key: ip\n# token: generated once\nx-limit: &l {key: 'header:X-Api-Key', rate: 5/s}\nx-auth: [api_key, jwt]\nadmin:\n  token: ${TOKEN}\n" +
		"consumers: {a: {keys: [" + auth.HashKey("a").String() + "]}}\nroutes:\n  a:\n    reply:\n      body: |\n        # token: an0ther-text\n"
	if shown := public(t, []byte(file)); string(shown) != file {
		t.Errorf("got\n%s", shown)
	}
}

const withSecrets = `admin:
  token: s3cr3t-admin
routes:
  a:
    request_headers:
      set:
        Authorization: |-
          s3cr3t-header
`

func TestAMaskIsRefusedWhereItsSecretWouldBeShown(t *testing.T) {
	const mask = `"<masked admin.token>"`
	for name, edited := range map[string]string{
		"body":            "routes: {a: {reply: {body: " + mask + "}}}",
		"reply header":    "routes: {a: {reply_headers: {set: {Authorization: " + mask + "}}}}",
		"innocent header": "routes: {a: {request_headers: {set: {X-Env: " + mask + "}}}}",
		"part of a value": `routes: {a: {request_headers: {set: {Authorization: "Bearer <masked admin.token>"}}}}`,
		"alias":           "admin: {token: &t " + mask + "}\nroutes: {a: {timeout: *t}}",
		"merge key":       "routes: {a: {request_headers: {set: &h {Authorization: " + mask + "}}, reply_headers: {set: {<<: *h}}}}",
		"unknown":         `admin: {token: "<masked nats.token>"}`,
	} {
		content := Unmask([]byte(edited), []byte(withSecrets))
		err := loadText(t, content).Report.Err()
		if bytes.Contains(content, []byte(hidden)) || err == nil || !strings.Contains(err.Error(), "is the mask of a secret") {
			t.Errorf("%s: got %v for\n%s", name, err, content)
		}
	}
}

func TestAMaskedDocumentIsRefusedAsAFile(t *testing.T) {
	if problems := loadText(t, public(t, []byte(withSecrets))).Report.Problems(); len(problems) != 2 {
		t.Errorf("got %v, want one problem for each mask", problems)
	}
}

func TestAMaskKeepsItsValueInAnotherPlaceOrStyle(t *testing.T) {
	const mask = `"<masked routes.a.request_headers.set.Authorization>"`
	for _, edited := range []string{
		"routes: {b: {request_headers: {set: {Authorization: " + mask + "}}}}",
		"routes:\n  b:\n    request_headers:\n      set:\n        Authorization: " + mask + " # new\n",
		"routes:\n  b:\n    request_headers:\n      set:\n        Authorization: " + mask + "\n          # new\n",
		`{"admin":{"token":"<masked admin.token>"},"routes":{"b":{"request_headers":{"set":{"Authorization":` + mask + "}}}}}",
	} {
		content := Unmask([]byte(edited), []byte(withSecrets))
		if got := mustLoad(t, content).Routes["b"].RequestHeaders.Set["Authorization"]; got != "s3cr3t-header" ||
			json.Valid([]byte(edited)) != json.Valid(content) || strings.Contains(edited, "# new") != bytes.Contains(content, []byte("# new")) {
			t.Errorf("got %q in\n%s", got, content)
		}
	}
}

func TestRemovingASecretDoesNotBringItsCopiesToLight(t *testing.T) {
	file := []byte("x-a: &a s3cr3t-a\nx-h: &h {Authorization: s3cr3t-b}\n# a sends s3cr3t-c too\nroutes:\n" +
		"  b: {}\n  a: {request_headers: {set: {<<: *h, X-Token: *a, X-Secret: s3cr3t-c}}}\n")
	edited, err := Edit(public(t, file), "", false, "routes", "a")
	if err != nil {
		t.Fatal(err)
	}
	after := Unmask(edited, file)
	if checkRoundTrip(t, after); !bytes.Contains(after, []byte("{Authorization: s3cr3t-b}")) {
		t.Errorf("the anchor lost its value:\n%s", after)
	}
}

func TestANewKeyIsWrittenAsItsHash(t *testing.T) {
	got := Unmask([]byte("consumers: {a: {keys: [s3cr3t]}}"), []byte(withSecrets))
	if want := fmt.Sprintf("consumers: {a: {keys: [%q]}}", auth.HashKey(hidden)); string(got) != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestAnEditedFileKeepsItsEncoding(t *testing.T) {
	if got := Unmask([]byte("a: é"), []byte("\xff\xfea\x00:\x00")); string(got) != "\xff\xfea\x00:\x00 \x00\xe9\x00" {
		t.Errorf("got %q", got)
	}
}

func TestDamagedInputIsRefusedOrHandled(t *testing.T) {
	slips := []string{
		"", "\n", "\r", " ", "\t", ":", ": ", "- ", "? ", "#", " #", "&a ", "*a", "<<: ", "!!str ", "! ", "|", "|+\n", ">2\n", "{", "}", "[", "]", ",",
		`"`, "'", `\`, "---\n", "\u2028", "\u0085", "\uFEFF", "\xff", "\x00",
	}
	for _, r := range testkit.Random(100, 4000) {
		damage := func(text []byte) []byte {
			for range 1 + r.IntN(2) {
				at := r.IntN(len(text) + 1)
				text = slices.Concat(text[:at], []byte(testkit.OneOf(r, slips...)), text[min(len(text), at+testkit.OneOf(r, 0, 0, 1, 9, 999)):])
			}
			return text
		}
		file := someFile(r)
		damaged := damage(file)
		if doc := loadText(t, damaged); doc.Report.Err() == nil {
			if back := Unmask(doc.Public(), damaged); len(Changed(damaged, back)) > 0 {
				t.Fatalf("%q came back as %q", damaged, back)
			}
		}
		Unmask(damaged, file)
		_, _, _ = RollBack(damaged, file, nil)
		_, _, _ = RollBack(file, damaged, nil)
		name := testkit.OneOf(r, "one", "three", "new")
		value := damage([]byte(newTypist(r, "sent").document(someRoute(r))))
		for _, content := range [][]byte{file, damaged} {
			edited, err := Edit(content, string(value), r.IntN(4) > 0, "routes", name)
			if changed := Changed(content, edited); err == nil && len(changed) > 0 && !slices.Equal(changed, []string{"routes." + name}) {
				t.Fatalf("writing %q to %s changed %v in %q", value, name, changed, content)
			}
		}
	}
}

func TestASecretThatACommaCutsInTwoIsNotRepeated(t *testing.T) {
	for _, content := range []string{
		"nats: { url: 127.0.0.1:1, user: u, password: ab,HIDDEN }",
		"nats: { url: 127.0.0.1:1, user: u, password: ab,HIDDEN:cd,HIDDEN2 }",
		"routes: { r: { request_headers: { set: { X-Api-Key: ab,HIDDEN } } } }",
	} {
		doc, _ := Load("t.yaml", func(string) ([]byte, error) { return []byte(content), nil }, nil)
		if said := fmt.Sprint(doc.Report.Err(), doc.Report.Problems()); strings.Contains(said, "HIDDEN") || !strings.Contains(said, "has a comma in quotes") {
			t.Errorf("%s: %s", content, said)
		}
	}
}
