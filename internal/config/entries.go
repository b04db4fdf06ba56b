package config

import (
	"errors"
	"fmt"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

// Sections is the top-level keys whose entries can be read and written one at a time.
var Sections = []string{"routes", "limits", "upstreams", "consumers"}

// ErrNoEntry is the error of a name that a section does not have.
var ErrNoEntry = errors.New("no such entry")

func parsed(content []byte) *yamldoc.Text { return yamldoc.Parse(content, check.NewReport("")) }

// Names returns those of a section's entries, in order.
func Names(content []byte, section string) []string {
	if text := parsed(content); text != nil {
		return text.Keys(section)
	}
	return []string{}
}

// Entry returns an entry's value as it is typed.
func Entry(content []byte, path ...string) (string, error) {
	if text := parsed(content); text != nil {
		if value, found := text.Get(path...); found {
			return value, nil
		}
	}
	return "", fmt.Errorf("%s: %w", strings.Join(path, "."), ErrNoEntry)
}

// Edit returns the document with a path set to a value, or removed if it is not to be present. Nothing else changes.
func Edit(content []byte, value string, present bool, path ...string) ([]byte, error) {
	text := parsed(content)
	if text == nil {
		return nil, errors.New("there are no settings yet; write a whole document first")
	}
	var err error
	switch _, known := text.Get(path...); {
	case present:
		text, err = text.Set(yamldoc.Setting{Path: path, Value: value})
	case known:
		text, err = text.Delete(path...)
	default:
		err = fmt.Errorf("%s: %w", strings.Join(path, "."), ErrNoEntry)
	}
	if err != nil {
		return nil, err
	}
	return text.Bytes(), nil
}
