package config

import (
	"errors"
	"regexp"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
)

// Source says where the settings live. The file is the only place so far.
type Source struct{}

// UnmarshalText reads `file`.
func (*Source) UnmarshalText(text []byte) error {
	switch strings.ToLower(string(text)) {
	case "file":
		return nil
	case "nats":
		return errors.New(check.NotBuilt)
	}
	return errors.New("is not a source of settings; write `file`")
}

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

// Token is a bearer token.
type Token string

// Secret keeps the token out of messages.
func (Token) Secret() {}
