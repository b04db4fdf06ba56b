package shed

import (
	"errors"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
)

// Settings is an upstream's `shed`.
type Settings struct {
	Pool  string `yaml:"pool" doc:"A name shared by upstreams that run on the same workers, which then have one limit and one queue."`
	Min   int    `yaml:"min" doc:"The learned limit on requests in flight never goes under this. Default: 2."`
	Max   int    `yaml:"max" doc:"The most requests in flight from one node, overloaded or not. Default: no bound."`
	On429 bool   `yaml:"on_429" doc:"Take the upstream's 429, like its 503, to mean that it is full. Default: false."`
}

// UnmarshalShorthand reads `adaptive`.
func (*Settings) UnmarshalShorthand(word string) error {
	if !strings.EqualFold(word, "adaptive") {
		return errors.New("is not a way to shed; write `adaptive`, or remove the key")
	}
	return nil
}

// Spellings returns the words that `shed` takes alone.
func (*Settings) Spellings(string) []string { return []string{"adaptive"} }

// Check reports what is wrong with the settings.
func (s Settings) Check(at *check.Field) {
	if pool := at.Key("pool"); pool.Present() {
		if err := check.Name(s.Pool); err != nil {
			pool.Errorf("%v", err)
		}
	}
	least, most := at.Key("min"), at.Key("max")
	if least.Present() && s.Min < 1 {
		least.Errorf("min must be 1 or more")
	}
	switch {
	case most.Present() && s.Max < 1:
		most.Errorf("max must be 1 or more; remove it for no bound")
	case s.Max > 0 && s.Min > s.Max:
		least.Errorf("min must not be more than max")
	}
}

// bound applies min and max to a limit. Zero is no limit.
func (s Settings) bound(limit int) int {
	if limit > 0 {
		limit = max(limit, s.Min)
	}
	return tighter(limit, s.Max)
}

// tighter returns the lower of two limits, where zero is no limit.
func tighter(a, b int) int {
	if a == 0 || b == 0 {
		return a + b
	}
	return min(a, b)
}
