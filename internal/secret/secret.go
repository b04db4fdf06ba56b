// Package secret tells which text in the settings is a credential. Its functions take a value as it is typed,
// in which a ${NAME} gives nothing away.
package secret

import (
	"regexp"
	"strings"
)

// Text is a setting that is nothing but a secret.
type Text string

// Secret implements yamldoc.Secret.
func (Text) Secret(_ []string, typed string) bool { return Literal(typed) != "" }

var reference = regexp.MustCompile(`\$?\$\{[A-Za-z_][A-Za-z0-9_]*\}`)

// Literal returns what is left of a value without its ${NAME} references.
func Literal(typed string) string {
	if strings.Contains(typed, "${") {
		typed = reference.ReplaceAllStringFunc(typed, func(match string) string {
			if strings.HasPrefix(match, "$$") {
				return match
			}
			return ""
		})
	}
	return strings.TrimSpace(typed)
}
