package secret

import (
	"regexp"
	"strings"
	"unicode"
)

var (
	credentialName = regexp.MustCompile(`(?i)authoriz|authentic|(^|[-_])(auth|pass|pwd|psk|sig|verify|jwt|hmac|session|sid)($|[-_])|` +
		`cookie|token|secret|passw|passphrase|credential|signature|(^|[-_]|api|app|access|auth|license)keys?($|[-_])`)
	// plainName is that of a key which opens nothing, or of a fact about a credential.
	plainName = regexp.MustCompile(`(?i)(idempotency|cache|partition|routing|shard|sort|surrogate|websocket|public|limit)[-_]?key$|tokens$|` +
		`[-_](type|mode|method|scheme|version|alg|algorithm|provider|realm|scopes?|issuer|audience|user|email|name|header|url|uri|redirect|file|ttl|timeout|required)$`)
	// identifierName is that of a value which looks random and is no secret.
	identifierName = regexp.MustCompile(`(?i)(^|[-_])(id|uuid|tenant|org|organization|project|sha|commit|revision|build|etag|traceparent|agent|host|origin|referer|accept|policy)$`)
	// plainValue is a switch, or a word that says something about a credential.
	plainValue = regexp.MustCompile(`(?i)^(true|false|yes|no|on|off|[01]|none|success|required|optional|enabled|disabled|generated|rotated|` +
		`redacted|bearer|basic|api_key|jwt|mtls)\.?$`)

	scheme = regexp.MustCompile(`^(?:(?i:bearer) +\S+|(?i:basic|token|api-?key) +[\w+/=.-]*(?:[0-9=]|[a-z][A-Z])[\w+/=.-]*)$`)
	// frame is what stands around the variables in a value such as `Token id=${ID}, key=sk-${KEY}`.
	frame = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]{0,19} +|[\w.-]{1,32}="?\$\{\w+\}|(?:[\w.-]{1,32}[=:]"?)?(?:[a-z]{1,8}[-_]){0,2}\$\{\w+\}`)
	// plainCookies are a few short preferences, such as `beta=1; lang=en`.
	plainCookies = regexp.MustCompile(`^(?:[\w-]+=(?:\w{1,2}|true|false|yes|off|always|never)(?:; *|$))+$`)
)

// InHeader reports whether a header seems to carry a credential, by its name or by the look of its value.
func InHeader(name, typed string) bool {
	typed = strings.TrimSpace(typed)
	value := Literal(typed)
	switch {
	case scheme.MatchString(value) && value == typed:
		return true
	case plainName.MatchString(name):
		return false
	case !credentialName.MatchString(name):
		return !identifierName.MatchString(name) && isRandom(value)
	case value != typed:
		return isRandom(value) || strings.ContainsFunc(frame.ReplaceAllString(typed, ""), isAlphanumeric)
	}
	return value != "" && !plainValue.MatchString(value) && !plainCookies.MatchString(value)
}

func isAlphanumeric(r rune) bool { return unicode.IsLetter(r) || unicode.IsDigit(r) }

var (
	uuid      = regexp.MustCompile(`(?i)[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}`)
	unbroken  = regexp.MustCompile(`[A-Za-z0-9]{20,}`)
	base64Run = regexp.MustCompile(`[\w+/-]{20,}`)
	// turn is a change between digits and letters, or to a capital, which words seldom have.
	turn = regexp.MustCompile(`[a-z][A-Z]|[A-Za-z][0-9]|[0-9][A-Za-z]`)
)

// isRandom reports whether text has a run too long and mixed to be words, a version or a host's name.
func isRandom(text string) bool {
	for _, run := range unbroken.FindAllString(text, -1) {
		if strings.ContainsFunc(run, unicode.IsDigit) && strings.ContainsFunc(run, unicode.IsLetter) {
			return true
		}
	}
	const charactersPerTurn = 6
	for _, run := range base64Run.FindAllString(text, -1) {
		mixed := strings.ContainsFunc(run, unicode.IsUpper) && strings.ContainsFunc(run, unicode.IsLower)
		if mixed && len(turn.FindAllStringIndex(run, -1))*charactersPerTurn >= len(run) {
			return true
		}
	}
	return uuid.MatchString(text)
}
