// Package e2e drives the built binary against real servers. A test that needs nats-server has NATS or
// TwoNodes in its name, which is how `make test-full` picks those to repeat against the oldest one supported.
// Those with Redis in their name are repeated on Valkey.
package e2e

import (
	"flag"
	"os"
	"testing"
)

func TestMain(m *testing.M) {
	// These tests mostly wait, so more can run at once than there are cores. A -parallel flag still wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}
