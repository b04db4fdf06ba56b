package config

import (
	"strings"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

// skimmed is a document that is decoded only to find its values.
type skimmed struct {
	Settings
	// text is nil if it cannot be parsed, and the report then says why.
	text   *yamldoc.Text
	report *check.Report
	// values has each at every path that uses it, and then the unused ones.
	values []yamldoc.Scalar
}

func skim(content []byte, env Env) *skimmed {
	report := check.NewReport(Sent)
	text := yamldoc.Parse(content, report)
	s := &skimmed{text: text, report: report}
	if text != nil {
		text.Decode(&s.Settings, report, yamldoc.Options{Env: env, OnValue: func(value yamldoc.Scalar) error {
			s.values = append(s.values, value)
			return nil
		}})
		s.values = append(s.values, text.Unused(report, unused{})...)
	}
	return s
}

// Unmask undoes Public for an edited document, with the secrets and the encoding of the current one. A key that is
// new becomes its hash. A mask stays wherever its secret would be shown, and loading reports it if a setting takes it.
func Unmask(edited, current []byte) []byte {
	to, from := skim(edited, nil), skim(current, nil)
	if to.text == nil || from.text == nil {
		return edited
	}
	byPath, byHash, hidden := map[string]yamldoc.Scalar{}, map[auth.KeyHash]yamldoc.Scalar{}, map[yamldoc.Span]bool{}
	for _, value := range from.values {
		byPath[pathOf(value)] = value
		if !isSecret(value) {
			continue
		}
		hidden[value.Span()] = true
		if hash, ok := hashOf(value); ok {
			byHash[hash] = value
		}
	}
	var copies []yamldoc.Copy
	var changes []yamldoc.Change
	var restored []yamldoc.Scalar
	for span, uses := range usesOf(to.values) {
		original, found := unmasked(uses, byPath, hidden)
		for _, use := range uses {
			if hash, hashed := hashOf(use); hashed {
				// A key that an alias also uses must stay as it is for that use.
				if original, found = byHash[hash]; !found && use.Secret() && len(uses) == 1 {
					changes = append(changes, yamldoc.Change{Span: span, Text: yamldoc.Quote(hash.String())})
				}
			}
		}
		if !found {
			continue
		}
		copies = append(copies, yamldoc.Copy{From: original, To: uses[0]})
		for _, use := range uses {
			use.Typed = original.Typed
			restored = append(restored, use)
		}
	}
	changes = append(changes, unmaskComments(to.text, from, restored)...)
	return yamldoc.SavedLike(to.text.WithCopies(copies, changes...), current)
}

// usesOf groups values by where they are typed. Aliases give one several uses.
func usesOf(values []yamldoc.Scalar) map[yamldoc.Span][]yamldoc.Scalar {
	uses := map[yamldoc.Span][]yamldoc.Scalar{}
	for _, value := range values {
		span := value.Span()
		uses[span] = append(uses[span], value)
	}
	return uses
}

// unmasked returns the current value for a mask, unless one of the mask's uses would newly show it. hidden has
// the places of the current secrets.
func unmasked(uses []yamldoc.Scalar, current map[string]yamldoc.Scalar, hidden map[yamldoc.Span]bool) (original yamldoc.Scalar, ok bool) {
	mask := valueMask.FindStringSubmatch(uses[0].Typed)
	if mask == nil || current[pathOf(uses[0])].Typed == mask[0] {
		return original, false
	}
	// What has since become a ${NAME} or a hash can go anywhere.
	if original, ok = current[mask[1]]; !ok || !hidden[original.Span()] {
		return original, ok
	}
	maskedAgain := false
	for _, use := range uses {
		if use.Typed = original.Typed; use.Secret() {
			maskedAgain = true
		} else if current[pathOf(use)].Typed != original.Typed {
			return original, false
		}
	}
	return original, maskedAgain
}

// unmaskComments restores the comments that will be masked again, given the secrets that were restored.
func unmaskComments(text *yamldoc.Text, from *skimmed, restored []yamldoc.Scalar) (changes []yamldoc.Change) {
	originals := map[string]string{}
	for _, mask := range maskComments(from.text, from.values) {
		originals[mask.Text] = from.text.At(mask.Span)
	}
	if len(originals) == 0 {
		return nil
	}
	known := secretsOf(restored)
	for _, span := range text.Comments() {
		if original, ok := originals[strings.TrimSpace(text.At(span))]; ok && known.InComment(original) {
			changes = append(changes, yamldoc.Change{Span: span, Text: original})
		}
	}
	return changes
}
