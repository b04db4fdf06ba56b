package chaos

import (
	"fmt"
	"sync"
	"testing"
)

// check collects what was found against one promise. It is safe for concurrent use.
type check struct {
	name string

	mu       sync.Mutex // guards the fields below
	examined int
	broken   int
	examples []string
}

// expect notes one observation, and describes it if it breaks the promise.
func (c *check) expect(holds bool, format string, values ...any) {
	const mostExamples = 12
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.examined++; holds {
		return
	}
	if c.broken++; len(c.examples) < mostExamples {
		c.examples = append(c.examples, fmt.Sprintf(format, values...))
		fmt.Printf("          BROKEN %s: %s\n", c.name, c.examples[len(c.examples)-1])
	}
}

func (c *check) report(t *testing.T, finished bool) {
	switch {
	case c.broken > 0:
		t.Errorf("%d of %d observations break it, such as:", c.broken, c.examined)
		for _, example := range c.examples {
			t.Log(example)
		}
	case !finished:
		t.Skip("the run did not finish")
	case c.examined == 0:
		t.Error("nothing was observed")
	default:
		t.Logf("%d observations hold", c.examined)
	}
}
