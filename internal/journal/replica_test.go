package journal

import (
	"testing"
	"time"
)

func TestANodePutsBackOnlyWhatTheStoreHasLost(t *testing.T) {
	entry := func(origin string, number uint64, minute int64) Entry {
		return Entry{Origin: origin, Number: number, Seed: number == 1, Servers: "here", Act: Act{Time: time.Unix(60*minute, 0)}}
	}
	moved, applied := entry("a", 5, 5), entry("b", 1, 9)
	moved.Servers, applied.Seed = "elsewhere", false
	for name, c := range map[string]struct {
		own, head Entry
		lost      bool
	}{
		"an empty store":                     {entry("a", 5, 5), Entry{}, true},
		"an older store":                     {entry("a", 5, 5), entry("a", 3, 3), true},
		"a later version":                    {entry("a", 5, 5), entry("a", 6, 6), false},
		"an older store that was edited":     {entry("a", 5, 5), entry("a", 4, 9), false},
		"a new node's seed":                  {entry("a", 5, 5), entry("b", 1, 9), true},
		"a seed that was edited":             {entry("a", 5, 5), entry("b", 2, 9), false},
		"an operator's first version":        {entry("a", 5, 5), applied, false},
		"the later of two seeds":             {entry("a", 1, 5), entry("b", 1, 9), true},
		"the earlier of two seeds":           {entry("b", 1, 9), entry("a", 1, 5), false},
		"a seed, to a node from another one": {moved, entry("b", 1, 9), false},
		"a seed, to a new node":              {Entry{}, entry("b", 1, 9), false},
	} {
		if lost := isLost(c.own, c.head); lost != c.lost {
			t.Errorf("%s: lost is %t", name, lost)
		}
	}
}
