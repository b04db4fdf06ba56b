package record

import (
	"errors"
	"slices"
	"strings"
)

// Priority says who is served first when not all can be. The zero value is normal.
type Priority int8

// The priorities, lowest first.
const (
	Low Priority = iota - 1
	Normal
	High
	Critical
)

var priorityNames = []string{"low", "normal", "high", "critical"}

func (p Priority) String() string { return priorityNames[p-Low] }

// Spellings returns the priorities' names.
func (*Priority) Spellings(string) []string { return priorityNames }

// MarshalText writes the name.
func (p Priority) MarshalText() ([]byte, error) { return []byte(p.String()), nil }

// UnmarshalText reads a name in any letter case.
func (p *Priority) UnmarshalText(text []byte) error {
	i := slices.Index(priorityNames, strings.ToLower(string(text)))
	if i < 0 {
		return errors.New("is not one of critical, high, normal, low")
	}
	*p = Low + Priority(i)
	return nil
}
