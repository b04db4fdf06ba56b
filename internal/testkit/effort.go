// Package testkit holds what the unit tests of several packages share.
package testkit

import "os"

// Effort returns full under `make test-full`, and quick otherwise.
func Effort(quick, full int) int {
	if os.Getenv("TIDEGATE_TEST_FULL") != "" {
		return full
	}
	return quick
}
