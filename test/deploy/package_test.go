package deploy

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestTheSettingsThatAreShippedAreValid(t *testing.T) {
	for _, name := range []string{"package", "envoy"} {
		expectValid(t, "../../deploy/"+name+"/tidegate.yaml")
	}
}

func TestTheImagesBuildIsGivenEveryFolderOfTheProgram(t *testing.T) {
	list := exec.Command("go", "list", "-pgo=off", "-deps", "-f", `{{if and .Module .Module.Main}}{{range .GoFiles}}{{$.ImportPath}}/{{.}} {{end}}{{range .EmbedFiles}}{{$.ImportPath}}/{{.}} {{end}}{{end}}`, "./cmd/tidegate")
	list.Dir = "../.."
	out, err := list.Output()
	files := strings.Fields(strings.ReplaceAll(string(out), "github.com/tidegate/tidegate/", ""))
	if err != nil || !slices.Contains(files, "cmd/tidegate/main.go") {
		t.Fatalf("go list: %v", err)
	}
	rules := strings.Split(string(read(t, "../.dockerignore")), "\n")
	for _, file := range files {
		if !slices.ContainsFunc(rules, func(rule string) bool { return strings.HasPrefix("!"+file+"/", rule+"/") }) {
			t.Errorf(".dockerignore leaves out %s", file)
		}
	}
}

func TestAVersionNamesItsCommit(t *testing.T) {
	script, err := filepath.Abs("../../scripts/version")
	must(t, err)
	dir := t.TempDir()
	const commit = `\+git20260131120000\.g[0-9a-f]{7}`
	for _, step := range [][2]string{
		{"true", `0\.0\.0\+unknown`},
		{"git init -q && echo 1 >file && git add file && git commit -qm first", `0\.0\.0` + commit},
		{"git tag -am release v1.2.3", `1\.2\.3`},
		{"echo 2 >file", `1\.2\.3` + commit + `\.dirty`},
		{"git commit -qam second", `1\.2\.3` + commit},
	} {
		cmd := exec.Command("sh", "-c", step[0]+` && "$0"`, script)
		cmd.Dir, cmd.Env = dir, []string{
			"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_CEILING_DIRECTORIES=" + filepath.Dir(dir), "EMAIL=test@example.com",
			"GIT_AUTHOR_NAME=test", "GIT_COMMITTER_NAME=test", "GIT_COMMITTER_DATE=2026-01-31T14:00:00+02:00",
		}
		if out, err := cmd.CombinedOutput(); err != nil || !regexp.MustCompile(`^`+step[1]+`\n$`).Match(out) {
			t.Errorf("after `%s`: %s (%v)", step[0], out, err)
		}
	}
}
