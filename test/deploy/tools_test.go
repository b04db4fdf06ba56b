package deploy

import (
	"bytes"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

// tool runs a program that `make e2e` has provided, with none of the user's settings for it.
func tool(t *testing.T, name string, args ...string) ([]byte, error) {
	t.Helper()
	program := filepath.Join("../../.tools", name, name)
	if _, err := os.Stat(program); err != nil {
		t.Fatalf("%v; run `make e2e`", err)
	}
	cmd := exec.Command(program, args...)
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + os.Getenv("HOME"), "KUBECONFIG=" + filepath.Join(t.TempDir(), "none")}
	var complaints bytes.Buffer
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w: %s%s", name, err, out, &complaints)
	}
	return out, err
}

// save writes a file, and the folders that lead to it.
func save(t *testing.T, path, content string) string {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o700))
	must(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

// expectValid passes a settings file to `tidegate check`.
func expectValid(t *testing.T, file string, env ...string) {
	t.Helper()
	if out, err := harness.Command(t, env, "check", "-c", file).CombinedOutput(); err != nil {
		t.Errorf("%v: %s", err, out)
	}
}
