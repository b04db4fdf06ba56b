package secret

import (
	"regexp"
	"slices"
	"strings"
)

var (
	hash = regexp.MustCompile(`(?i)sha256:[0-9a-f]*`)
	// plainSettings have names like a credential's, and hold a selector, a method or a path.
	plainSettings = []string{"key", "auth", "credentials", "jwt", "cookie", "cookies"}
	path          = regexp.MustCompile(`^(?:~|\.{1,2})?/[a-z0-9_./-]*$|^[\w./-]+\.(?:pem|key|json|ya?ml|creds|txt|md)$`)
)

// InEntry reports whether a `name: value` seems to hold a credential, when it is not known which setting it is for.
func InEntry(name, typed string) bool {
	switch typed = strings.TrimSpace(hash.ReplaceAllString(typed, "")); {
	case path.MatchString(typed):
		return false
	case strings.Contains(typed, "://") || name == "url":
		return InURL(typed)
	case slices.Contains(plainSettings, name):
		return isRandom(Literal(typed))
	}
	return InHeader(name, typed)
}

// Known is the secrets of a document, by the words that would give them away.
type Known map[string]bool

// A word is looked for both whole and cut at what a comment may have glued to it.
var words = []*regexp.Regexp{
	regexp.MustCompile(`[^\s"',\[\]{}()#]{6,}`),
	regexp.MustCompile("[^\\s\"',\\[\\]{}()#`<>:;=@&?!]{6,}"),
}

var schemeWord = regexp.MustCompile(`(?i)^(bearer|basic|token|api-?key) +`)

// Add takes a value that is a secret, as it is typed.
func (k Known) Add(typed string) {
	parts := []string{schemeWord.ReplaceAllString(Literal(typed), "")}
	if strings.Contains(typed, "://") {
		parts = credentialsIn(typed)
	}
	for _, part := range parts {
		for _, word := range words {
			if found := word.FindAllString(part, -1); len(found) > 0 {
				k[slices.MaxFunc(found, func(a, b string) int { return len(a) - len(b) })] = true
			}
		}
	}
}

var (
	commentURL = regexp.MustCompile(`[a-z+]+://[^\s"']+`)
	password   = regexp.MustCompile(`^[^/]+//[^/]*@|[?&][\w-]*(?i:token|secret|passw|key|sig|code)[\w-]*=`)
	label      = regexp.MustCompile(`([\w-]+)["']?\s*[:=][\s\["']*`)
	// labelled is one word that ends its entry, as prose seldom does.
	labelled = regexp.MustCompile(`^((?i:bearer |basic |token )?[^\s<\["',\]}]{6,})\s*(?:$|["',\]}#])`)
	// speaksOfOne is a commented-out item of a list, or a mention of a credential.
	speaksOfOne = regexp.MustCompile(`(?i)^[#\s]*- *\S+\s*$|(?:\b|_)(?:key|token|secret|password|bearer)s?\b`)
)

// longestValue bounds the look after each label, so that a comment of many takes linear time.
const longestValue = 256

// InComment reports whether a comment repeats a known secret, or seems to keep one, as is done during a rotation.
func (k Known) InComment(comment string) bool {
	for _, word := range words {
		if slices.ContainsFunc(word.FindAllString(comment, -1), func(w string) bool { return k[w] || k[strings.TrimRight(w, ".;:")] }) {
			return true
		}
	}
	if slices.ContainsFunc(commentURL.FindAllString(comment, -1), func(url string) bool { return password.MatchString(url) && InURL(url) }) {
		return true
	}
	comment = hash.ReplaceAllString(commentURL.ReplaceAllString(Literal(comment), "<>"), "<>")
	for _, at := range label.FindAllStringSubmatchIndex(comment, -1) {
		name, rest := comment[at[2]:at[3]], comment[at[1]:min(at[1]+longestValue, len(comment))]
		if value := labelled.FindStringSubmatch(rest); value != nil && (credentialName.MatchString(name) || scheme.MatchString(value[1])) && InEntry(name, value[1]) {
			return true
		}
	}
	return speaksOfOne.MatchString(comment) && isRandom(comment)
}
