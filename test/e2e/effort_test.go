package e2e

import (
	"os"
	"testing"
)

// effort returns full under `make test-full`, and quick otherwise.
func effort(quick, full int) int {
	if os.Getenv("TIDEGATE_TEST_FULL") != "" {
		return full
	}
	return quick
}

// onlyInFull skips a test under any but `make test-full`.
func onlyInFull(t *testing.T, why string) {
	t.Helper()
	if effort(0, 1) == 0 {
		t.Skip(why + "; `make test-full` runs it")
	}
}
