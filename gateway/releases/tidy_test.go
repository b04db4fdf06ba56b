package releases

import (
	"testing"
	"time"
)

func TestHowLongStateThatSteersNothingIsKept(t *testing.T) {
	const day = 24 * time.Hour
	for _, c := range []struct {
		left   leftover
		waited time.Duration
		due    bool
	}{
		{leftover{}, 2 * time.Second, false},
		{leftover{}, 4 * time.Second, true},
		{leftover{rolledBack: true}, 1000 * day, false},
		{leftover{stray: true}, day - time.Minute, false},
		{leftover{stray: true}, day + time.Minute, true},
		{leftover{stray: true, rolledBack: true}, day + time.Minute, true},
	} {
		if got := c.left.due(c.waited); got != c.due {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}
