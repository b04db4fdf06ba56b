package secret

import (
	"regexp"
	"strings"
)

// What follows finds a secret that is typed where none belongs, so that a message about the mistake does not repeat it.

var (
	// location is the path of a file or a request, whose long names are no secrets.
	location = regexp.MustCompile(`^(?:~|\.{1,2})?/[^\s+=]*$|^[\w./-]+\.[a-z]{2,5}$`)
	// credentialEntry is a header or an assignment, within a value.
	credentialEntry = regexp.MustCompile(`([\w-]+)\s*[:=]\s*([^\s=].*)`)
	keyPrefix       = regexp.MustCompile(`^(?:tg_|sk-)[\w-]{8}|-----BEGIN `)
	// ordinary is a number, a quantity or an address.
	ordinary = regexp.MustCompile(`^[+-]?[\d.,]{1,9} ?[A-Za-z%]{0,7}$|^[\w.:\[\]-]*:\d*$|^[\d.]+$|^[a-z+]+://`)
	// structured has the punctuation of a rate, a selector, a host or an expression.
	structured = regexp.MustCompile(`[\s/:.,]`)
	plainWord  = regexp.MustCompile(`^[+-]?\d*(?:\p{Lu}?[\p{Ll}\p{Lo}%_-]*|[A-Za-z]{1,3})$`)
)

// shortest is the length under which a word is not taken for a password.
const shortest = 6

// Evident reports whether text is a credential by its look, whatever setting it is typed for.
func Evident(typed string) bool {
	text := Literal(hash.ReplaceAllString(typed, ""))
	if len(text) < shortest || location.MatchString(text) {
		return false
	}
	if entry := credentialEntry.FindStringSubmatch(text); entry != nil && entry[1] != "cookie" && credentialName.MatchString(entry[1]) && InEntry(entry[1], entry[2]) {
		return true
	}
	return keyPrefix.MatchString(text) || scheme.MatchString(text) || isRandom(text)
}

// EvidentName is Evident for a key of the document, where a UUID or a digest is a name like any other.
func EvidentName(name string) bool {
	return !strings.HasPrefix(name, "id:") && Evident(uuid.ReplaceAllString(name, ""))
}

// Possible reports whether text could be a password: it is not short, and no number, address or path. A URL is left to
// whoever shows it, to drop its credentials.
func Possible(typed string) bool {
	text := Literal(typed)
	return len(text) >= shortest && !ordinary.MatchString(text) && !location.MatchString(text)
}

// Likely reports whether text is one word that mixes cases, digits or signs, as a password does.
func Likely(typed string) bool {
	text := Literal(typed)
	return Possible(typed) && !structured.MatchString(text) && !plainWord.MatchString(text)
}
