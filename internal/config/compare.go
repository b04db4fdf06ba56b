package config

import (
	"bytes"
	"maps"
	"slices"

	"github.com/tidegate/tidegate/internal/yamldoc"
)

// SameText reports whether two documents differ in no more than their encoding.
func SameText(a, b []byte) bool { return bytes.Equal(yamldoc.Plain(a), yamldoc.Plain(b)) }

// ChangesShared reports whether two versions of a file differ in what a fleet shares.
func ChangesShared(before, after []byte) bool {
	a, b := parsed(before), parsed(after)
	return a != nil && b != nil && slices.ContainsFunc(differing(a.Digests(), b.Digests()), func(key string) bool { return isShared(key) && b.Digests()[key] != 0 })
}

// Changed names the entries and the other top-level settings whose values differ between two documents.
func Changed(before, after []byte) (names []string) {
	a, b := parsed(before), parsed(after)
	if a == nil || b == nil {
		return nil
	}
	for _, key := range differing(a.Digests(), b.Digests()) {
		entries := differing(a.Digests(key), b.Digests(key))
		if !slices.Contains(Sections, key) {
			names, entries = append(names, key), nil
		}
		for _, name := range entries {
			names = append(names, key+"."+name)
		}
	}
	return names
}

func differing(a, b map[string]uint64) []string {
	both := maps.Clone(a)
	maps.Copy(both, b)
	maps.DeleteFunc(both, func(key string, _ uint64) bool { return a[key] == b[key] })
	return slices.Sorted(maps.Keys(both))
}
