package config

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

// neverRolledBack is the sections that hold credentials, or say where they are.
var neverRolledBack = []string{"admin", "consumers_file"}

// RollBack returns an earlier revision with what a rollback must leave as it is: who holds which key or token, and
// the settings that need a restart. Both documents, and the result, are in public form. kept names what differs
// from the earlier revision.
func RollBack(earlier, current []byte, env Env) (content []byte, kept []string, err error) {
	then, now := skim(earlier, env), skim(current, env)
	for _, doc := range []*skimmed{then, now} {
		if doc.text == nil {
			return nil, nil, doc.report.Err()
		}
	}
	text, err := followIssuers(then, now)
	if err == nil {
		text, kept, err = keepKeys(text, then.keys(), now.keys())
	}
	if err != nil {
		return nil, nil, err
	}
	valuesThen, valuesNow := text.Digests(), now.text.Digests()
	for _, key := range keptSections(then, now) {
		if valuesThen[key] == valuesNow[key] {
			continue
		}
		if text, err = text.Detach(key); err != nil {
			return nil, nil, err
		}
		if value, present := now.text.Portable(key); present {
			text, err = text.Set(yamldoc.Setting{Path: []string{key}, Value: value})
		} else {
			text, err = text.Delete(key)
		}
		if err != nil {
			return nil, nil, err
		}
		kept = append(kept, key)
	}
	return text.Bytes(), kept, nil
}

// keptSections returns the top-level keys that stay as they are now.
func keptSections(then, now *skimmed) []string {
	sections := slices.Clone(neverRolledBack)
	for _, path := range then.needsRestart(&now.Settings) {
		sections = append(sections, path[0])
	}
	// Any change to these needs a restart, and a mask does not decode to anything that could be compared.
	for _, value := range slices.Concat(then.values, now.values) {
		if key := value.At.Keys()[0]; (key == "redis" || key == "nats") && valueMask.MatchString(value.Typed) {
			sections = append(sections, key)
		}
	}
	return slices.Compact(slices.Sorted(slices.Values(sections)))
}

// followIssuers points the mask of each issuer's URL at the place that the issuer has now. By its old place in the
// list, it could get another issuer's keys.
func followIssuers(then, now *skimmed) (*yamldoc.Text, error) {
	var changes []yamldoc.Change
	for _, value := range then.values {
		if _, isURL := value.Type.(*auth.KeysURL); !isURL || !valueMask.MatchString(value.Typed) {
			continue
		}
		was, _ := strconv.Atoi(value.At.Keys()[1])
		same := func(issuer auth.IssuerSettings) bool { return issuer.Issuer == then.JWT[was].Issuer }
		if was < len(now.JWT) && same(now.JWT[was]) {
			continue
		}
		is := slices.IndexFunc(now.JWT, same)
		if is < 0 {
			return nil, fmt.Errorf("%s %w", value.At.Path(), errMask)
		}
		changes = append(changes, yamldoc.Change{Span: value.Span(), Text: yamldoc.Quote(maskOf("jwt." + strconv.Itoa(is) + ".jwks_url"))})
	}
	if len(changes) == 0 {
		return then.text, nil
	}
	report := check.NewReport(Sent)
	return yamldoc.Parse(then.text.With(changes...), report), report.Err()
}

// keepKeys gives each consumer the keys that it has now.
func keepKeys(text *yamldoc.Text, then, now map[string][]string) (_ *yamldoc.Text, kept []string, err error) {
	list := func(name string) string { return "[" + strings.Join(now[name], ", ") + "]" }
	var settings []yamldoc.Setting
	for _, name := range text.Keys("consumers") {
		if !slices.Equal(then[name], now[name]) {
			settings = append(settings, yamldoc.Setting{Path: []string{"consumers", name, "keys"}, Value: list(name)})
			kept = append(kept, "consumers."+name+".keys")
		}
	}
	if edited, err := text.Set(settings...); err == nil {
		return edited, kept, nil
	}
	// Aliases tie the consumers to each other or to the rest, so the section is written out.
	var section strings.Builder
	for _, name := range text.Keys("consumers") {
		fields := []string{`"keys": ` + list(name)}
		for _, key := range text.Keys("consumers", name) {
			if value, _ := text.JSON("consumers", name, key); key != "keys" {
				fields = append(fields, yamldoc.Quote(key)+": "+value)
			}
		}
		section.WriteString(yamldoc.Quote(name) + ": {" + strings.Join(fields, ", ") + "}\n")
	}
	if text, err = text.Detach("consumers"); err == nil {
		text, err = text.Set(yamldoc.Setting{Path: []string{"consumers"}, Value: section.String()})
	}
	return text, kept, err
}

// keys returns each consumer's keys as they are typed, quoted.
func (s *skimmed) keys() map[string][]string {
	keys := map[string][]string{}
	for _, value := range s.values {
		if _, isKey := value.Type.(*auth.KeyHash); isKey {
			name := value.At.Keys()[1]
			keys[name] = append(keys[name], yamldoc.Quote(value.Typed))
		}
	}
	return keys
}
