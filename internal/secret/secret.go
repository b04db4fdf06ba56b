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

var (
	// userInfo is a password, or a token in the place of a user.
	userInfo = regexp.MustCompile(`^(?:[^:/]+://)?(?:[^:]*:)?(.*)@`)
	// queryValue is that of any parameter but Redis's database.
	queryValue = regexp.MustCompile(`[?&]([^=&]*)=[^&]`)
)

// InURL reports whether a URL, or any in a list of them, has credentials or a query.
func InURL(typed string) bool {
	for url := range strings.SplitSeq(Literal(typed), ",") {
		if found := userInfo.FindStringSubmatch(strings.TrimSpace(url)); found != nil && found[1] != "" {
			return true
		}
		for _, found := range queryValue.FindAllStringSubmatch(url, -1) {
			if found[1] != "db" {
				return true
			}
		}
	}
	return false
}

var (
	credentialName = regexp.MustCompile(`(?i)authoriz|(^|[-_])(auth|pass|sig|verify|jwt)($|[-_])|cookie|token|secret|passw|credential|signature|key($|[-_])`)
	scheme         = regexp.MustCompile(`(?i)^(bearer|basic|token|api-?key)( +|$)`)
	// opaque is a run too long and mixed to be a word, a version or a host's name.
	opaque = regexp.MustCompile(`[A-Za-z0-9+_=]{20,}|[0-9a-fA-F-]{36}`)
)

// InHeader reports whether a header seems to carry a credential, by its name or by the look of its value.
func InHeader(name, typed string) bool {
	value := Literal(typed)
	credential := scheme.ReplaceAllString(value, "")
	if credential != "" && (credential != value || credentialName.MatchString(name)) {
		return true
	}
	return strings.ContainsAny(opaque.FindString(value), "0123456789")
}
