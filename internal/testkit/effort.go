// Package testkit holds what the unit tests of several packages share.
package testkit

import (
	"iter"
	"math/rand/v2"
	"os"
)

// Effort returns full under `make test-full`, and quick otherwise.
func Effort(quick, full int) int {
	if os.Getenv("TIDEGATE_TEST_FULL") != "" {
		return full
	}
	return quick
}

// Random returns a generator for each seed of a property test: the same ones on every run.
func Random(quick, full int) iter.Seq2[int, *rand.Rand] {
	return func(yield func(int, *rand.Rand) bool) {
		for seed := range Effort(quick, full) {
			if !yield(seed, rand.New(rand.NewPCG(uint64(seed), 0))) {
				return
			}
		}
	}
}

// OneOf draws one of the choices.
func OneOf[T any](random *rand.Rand, choices ...T) T { return choices[random.IntN(len(choices))] }
