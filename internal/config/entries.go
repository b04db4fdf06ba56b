package config

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

// Sections is the top-level keys whose entries can be read and written one at a time.
var Sections = []string{"routes", "limits", "upstreams", "consumers"}

// ErrNoEntry is the error of a name that a section does not have.
var ErrNoEntry = errors.New("no such entry")

func parsed(content []byte) *yamldoc.Text { return yamldoc.Parse(content, check.NewReport("")) }

// SameText reports whether two documents differ in no more than their encoding.
func SameText(a, b []byte) bool { return bytes.Equal(yamldoc.Plain(a), yamldoc.Plain(b)) }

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
	parent, name := path[:len(path)-1], path[len(path)-1]
	wanted := text.Keys(parent...)
	var change yamldoc.Change
	var err error
	switch known := slices.Contains(wanted, name); {
	case present && !known:
		wanted = append(wanted, name)
		fallthrough
	case present:
		change, err = text.Set(value, path...)
	case known:
		wanted = slices.DeleteFunc(wanted, func(key string) bool { return key == name })
		change, err = text.Delete(path...)
	default:
		err = fmt.Errorf("%s: %w", strings.Join(path, "."), ErrNoEntry)
	}
	if err != nil {
		return nil, err
	}
	content = text.With(change)
	// A syntax error is left for loading to report.
	if after := parsed(content); after != nil && !slices.Equal(slices.Sorted(slices.Values(after.Keys(parent...))), slices.Sorted(slices.Values(wanted))) {
		return nil, fmt.Errorf("%s cannot be changed by itself; change it in the whole document", strings.Join(path, "."))
	}
	return content, nil
}
