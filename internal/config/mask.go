package config

import (
	"regexp"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

// A mask names the setting whose value it stands for, so it still finds that value when the text around it is
// moved or renamed.
var (
	valueMask   = regexp.MustCompile(`^<masked (.+)>$`)
	commentMask = regexp.MustCompile(`^# <masked comment (\d+)>\s*$`)
)

func pathOf(value yamldoc.Scalar) string { return strings.Join(value.At.Keys(), ".") }

func (d *Document) noteSecret(value yamldoc.Scalar) {
	d.secrets = append(d.secrets, value)
	if valueMask.MatchString(value.Typed) {
		value.At.Errorf("is the mask of a secret that the current settings do not have here; type the value, or write ${NAME}")
		value.At.MarkUnknown()
	}
}

// hashOf returns the hash of a consumer's key that is typed in full, or as its hash.
func hashOf(value yamldoc.Scalar) (hash auth.KeyHash, ok bool) {
	_, isKey := value.Type.(*auth.KeyHash)
	typed := strings.TrimSpace(value.Typed)
	ok = isKey && typed != "" && !strings.Contains(typed, "${") && hash.UnmarshalText([]byte(typed)) == nil
	return hash, ok
}

// Public returns the document as it may be shown and stored: a consumer's key as its hash, and any other secret
// as a mask. Every other byte is as it was typed. The document must have no problems.
func (d *Document) Public() []byte {
	var changes []yamldoc.Change
	for _, value := range d.secrets {
		if !value.Secret() {
			continue
		}
		shown := "<masked " + pathOf(value) + ">"
		if hash, ok := hashOf(value); ok {
			shown = hash.String()
		}
		changes = append(changes, yamldoc.Change{Span: value.Span(), Text: yamldoc.Quote(shown)})
	}
	for i, comment := range d.secretComments() {
		changes = append(changes, yamldoc.Change{Span: comment, Text: "# <masked comment " + strconv.Itoa(i+1) + ">"})
	}
	return d.text.With(changes...)
}

var (
	// commentedOut is a secret that has been kept in a comment, as one is while it is rotated.
	commentedOut = regexp.MustCompile(`(?i)://[^/\s:]*:[^\s$@<][^\s@]*@|` +
		`(?:token|password|secret|keys|authorization|api[-_]?key)"?\s*[:=][\s\["']*(?:bearer |basic )?[^\s$<\["',\]}:]{8,}\s*(?:$|["',\]}#])`)
	word = regexp.MustCompile(`[^\s"',\[\]{}()#]{6,}`)
)

func (d *Document) secretComments() (secret []yamldoc.Span) {
	live := map[string]bool{}
	for _, value := range d.secrets {
		if words := word.FindAllString(value.Typed, -1); len(words) > 0 && value.Secret() {
			live[words[len(words)-1]] = true
		}
	}
	for _, span := range d.text.Comments() {
		comment := d.text.At(span)
		found := commentedOut.MatchString(comment)
		for _, text := range word.FindAllString(comment, -1) {
			found = found || live[text] || live[strings.TrimRight(text, ".;:")]
		}
		if found {
			secret = append(secret, span)
		}
	}
	return secret
}

// skim decodes a document only to find its secrets. Its text is nil if it cannot be parsed.
func skim(content []byte, env Env) *Document {
	d := &Document{Report: check.NewReport(""), env: env}
	d.text = yamldoc.Parse(content, d.Report)
	d.At = d.decode(d.Report, nil)
	return d
}

// Unmask undoes Public for an edited document, with the secrets of the current one. A key that is new becomes its
// hash. What cannot be unmasked is left for loading to report.
func Unmask(edited, current []byte) []byte {
	to, from := skim(edited, nil), skim(current, nil)
	if to.text == nil || from.text == nil {
		return edited
	}
	byPath, byHash := map[string]yamldoc.Scalar{}, map[auth.KeyHash]yamldoc.Scalar{}
	for _, value := range from.secrets {
		byPath[pathOf(value)] = value
		if hash, ok := hashOf(value); ok && value.Secret() {
			byHash[hash] = value
		}
	}
	var changes []yamldoc.Change
	for _, value := range to.secrets {
		hash, hashed := hashOf(value)
		original, found := byHash[hash]
		if mask := valueMask.FindStringSubmatch(value.Typed); mask != nil {
			// Moved to where it would not be masked again, a secret would be shown.
			original, found = byPath[mask[1]]
			found = found && (!original.Secret() || value.Type.Secret(value.At.Keys(), original.Typed))
		}
		switch {
		case found:
			changes = append(changes, yamldoc.Change{Span: value.Span(), Text: original.SpelledFor(value)})
		case hashed && value.Secret():
			changes = append(changes, yamldoc.Change{Span: value.Span(), Text: yamldoc.Quote(hash.String())})
		}
	}
	comments := from.secretComments()
	for _, span := range to.text.Comments() {
		if mask := commentMask.FindStringSubmatch(to.text.At(span)); mask != nil {
			if n, _ := strconv.Atoi(mask[1]); n >= 1 && n <= len(comments) {
				changes = append(changes, yamldoc.Change{Span: span, Text: from.text.At(comments[n-1])})
			}
		}
	}
	return to.text.With(changes...)
}
