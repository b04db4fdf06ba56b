package config

import (
	"maps"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/yamldoc"
)

// neverRolledBack is the sections that hold credentials, or say where they are.
var neverRolledBack = []string{"admin", "consumers_file"}

// RollBack returns an earlier revision with what a rollback must leave as it is: who holds which key or token, and
// the settings that need a restart. Both documents, and the result, are in public form. kept names what differs
// from the earlier revision.
func RollBack(earlier, current []byte, env Env) (content []byte, kept []string, err error) {
	then, now := skim(earlier, env), skim(current, env)
	if then.text == nil {
		return nil, nil, then.Report.Err()
	}
	var changes []yamldoc.Change
	keysThen, keysNow := then.keys(), now.keys()
	for _, name := range then.text.Keys("consumers") {
		if slices.Equal(keysThen[name], keysNow[name]) {
			continue
		}
		change, err := then.text.Set("["+strings.Join(keysNow[name], ", ")+"]", "consumers", name, "keys")
		if err != nil {
			return nil, nil, err
		}
		changes, kept = append(changes, change), append(kept, "consumers."+name+".keys")
	}
	content = then.text.With(changes...)

	sections := slices.Clone(neverRolledBack)
	for _, path := range then.needsRestart(&now.Settings) {
		sections = append(sections, path[0])
	}
	valuesThen, valuesNow := then.text.Digests(), now.text.Digests()
	for _, key := range slices.Compact(slices.Sorted(slices.Values(sections))) {
		if valuesThen[key] == valuesNow[key] {
			continue
		}
		value, present := now.text.Get(key)
		if content, err = Edit(content, value, present, key); err != nil {
			return nil, nil, err
		}
		kept = append(kept, key)
	}
	return content, kept, nil
}

// keys returns each consumer's keys as they are typed, quoted.
func (d *Document) keys() map[string][]string {
	keys := map[string][]string{}
	for _, value := range d.secrets {
		if path := value.At.Keys(); path[0] == "consumers" {
			keys[path[1]] = append(keys[path[1]], yamldoc.Quote(value.Typed))
		}
	}
	return keys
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
