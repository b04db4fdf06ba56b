package units

import (
	"errors"
	"regexp"
)

// Fleet prefixes Redis keys and NATS subjects and streams.
type Fleet string

// DefaultFleet is that of settings that name none.
const DefaultFleet Fleet = "tidegate"

var fleetName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// UnmarshalText keeps to what is one token in both a subject and a key.
func (f *Fleet) UnmarshalText(text []byte) error {
	if !fleetName.Match(text) {
		return errors.New("is not a fleet name; use up to 64 letters, digits, _ and -")
	}
	*f = Fleet(text)
	return nil
}
