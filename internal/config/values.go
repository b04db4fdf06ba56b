package config

import (
	"errors"
	"regexp"
)

// Source says where the settings live.
type Source string

// The sources.
const (
	File Source = "file"
	NATS Source = "nats"
)

// Choices lists the sources.
func (Source) Choices() []string { return []string{string(File), string(NATS)} }

// Fleet prefixes Redis keys and NATS subjects and streams.
type Fleet string

var fleetName = regexp.MustCompile(`^[A-Za-z0-9_-]{1,64}$`)

// UnmarshalText keeps to what is one token in both a subject and a key.
func (f *Fleet) UnmarshalText(text []byte) error {
	if !fleetName.Match(text) {
		return errors.New("is not a fleet name; use up to 64 letters, digits, _ and -")
	}
	*f = Fleet(text)
	return nil
}
