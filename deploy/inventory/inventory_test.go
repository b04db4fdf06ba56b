package main

import (
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"

	cdx "github.com/CycloneDX/cyclonedx-go"
)

// checkout writes a program with one module and a console with one package, both under Go's own licence, and then the changes.
// A change to nothing leaves the file out.
func checkout(t *testing.T, changes map[string]string) release {
	t.Helper()
	r := release{root: t.TempDir(), program: ".", version: "1.2.3+a", targets: []string{"linux/amd64", "darwin/arm64"}}
	standard, err := r.standardLibrary()
	if err != nil {
		t.Fatal(err)
	}
	bsd := standard.texts["LICENSE"]
	files := map[string]string{
		"go.mod":                "module example.com/app\ngo 1.26\nrequire example.com/lib v1.0.0\nreplace example.com/lib => ./lib\n",
		"main.go":               "package main\nimport _ \"example.com/lib\"\nfunc main() {}\n",
		"mac_darwin.go":         "package main\nimport _ \"example.com/lib/mac\"\n",
		"lib/go.mod":            "module example.com/lib\n",
		"lib/lib.go":            "package lib\n",
		"lib/license.go":        "package lib\n",
		"lib/mac/mac.go":        "package mac\n",
		"lib/unused/unused.go":  "package unused\n",
		"lib/LICENSE":           bsd,
		"lib/NOTICE":            "Pass this on.",
		"web/dist/licenses.txt": "# Licenses\n\n## @scope/widget - 2.0.0 (BSD-3-Clause)\n\n" + bsd,
		"web/package-lock.json": `{"packages": {"": {"dependencies": {"@scope/widget": "2.0.0"}}}}`,
	}
	maps.Copy(files, changes)
	for name, content := range files {
		path := filepath.Join(r.root, name)
		if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
			t.Fatal(err)
		}
		if content == "" {
			continue
		}
		if err := os.WriteFile(path, []byte(strings.ReplaceAll(content, "{bsd}", bsd)), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	return r
}

func written(dir, name string) string {
	content, _ := os.ReadFile(filepath.Join(dir, name))
	return string(content)
}

const gpl = "https://www.gnu.org/licenses/gpl-3.0-standalone.html"

func TestWhatCannotBeShippedFailsTheBuild(t *testing.T) {
	for name, c := range map[string]struct{ file, content, want string }{
		"copyleft":                    {"lib/LICENSE", gpl, "example.com/lib v1.0.0: it is under GPL-3.0"},
		"beside a permissive licence": {"lib/COPYING.LESSER", "https://www.gnu.org/licenses/lgpl-3.0-standalone.html", "it is under LGPL-3.0"},
		"in one target's package":     {"lib/mac/LICENSE.md", gpl, "it is under GPL-3.0"},
		"no licence":                  {"lib/LICENSE", "", "it has no licence text"},
		"terms of its own":            {"lib/LICENSE", "Ask before you use this.", "its licence is unknown"},
		"terms added to known ones":   {"lib/LICENSE", "{bsd}" + strings.Repeat("You may not use this to earn money. ", 12), "its licence is unknown"},
		"declared by an npm package":  {"web/dist/licenses.txt", "## @scope/widget - 2.0.0 (AGPL-3.0-only)\n\n{bsd}", "@scope/widget 2.0.0: it is under AGPL-3.0-only"},
		"in an npm package's text":    {"web/dist/licenses.txt", "## @scope/widget - 2.0.0 (MIT)\n\n" + gpl, "it is under GPL-3.0"},
		"MIT without its notice":      {"web/dist/licenses.txt", "## @scope/widget - 2.0.0 (MIT)\n", "it has no licence text"},
		"an npm package not listed":   {"web/dist/licenses.txt", "# Licenses\n", "@scope/widget : it has no licence text"},
	} {
		t.Run(name, func(t *testing.T) {
			out := t.TempDir()
			err := checkout(t, map[string]string{c.file: c.content}).write(out)
			if err == nil || !strings.Contains(err.Error(), c.want) || !strings.Contains(written(out, "licences.txt"), c.want) {
				t.Errorf("got %v, and the report\n%s", err, written(out, "licences.txt"))
			}
			if written(out, "THIRD-PARTY-NOTICES.txt") != "" {
				t.Error("the notices were written, so packages could be built")
			}
		})
	}
}

func TestWhatIsLinkedIsListedWithItsNotices(t *testing.T) {
	out := t.TempDir()
	if err := checkout(t, map[string]string{"lib/unused/LICENSE": gpl}).write(out); err != nil {
		t.Fatal(err)
	}
	var bill cdx.BOM
	if err := json.Unmarshal([]byte(written(out, "sbom.cdx.json")), &bill); err != nil {
		t.Fatal(err)
	}
	var listed []string
	for _, c := range *bill.Components {
		listed = append(listed, c.PackageURL+" "+(*c.Licenses)[0].License.ID)
	}
	if want := []string{
		"pkg:golang/example.com/lib@v1.0.0 BSD-3-Clause",
		"pkg:golang/stdlib@" + strings.TrimPrefix(runtime.Version(), "go") + " BSD-3-Clause",
		"pkg:npm/%40scope/widget@2.0.0 BSD-3-Clause",
	}; !slices.Equal(listed, want) || bill.Metadata.Component.Version != "1.2.3+a" {
		t.Errorf("the SBOM has %q", listed)
	}
	notices := written(out, "THIRD-PARTY-NOTICES.txt")
	if !strings.Contains(notices, "Pass this on.") || strings.Count(notices, "Redistribution and use") != 3 {
		t.Errorf("the notices are\n%s", notices)
	}
}
