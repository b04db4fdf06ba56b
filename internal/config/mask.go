package config

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/secret"
	"github.com/tidegate/tidegate/internal/yamldoc"
)

// A mask names the setting whose value it stands for, so it still finds that value when the text around it is
// moved or renamed.
var (
	valueMask   = regexp.MustCompile(`(?s)^<masked (.+)>$`)
	anyMask     = regexp.MustCompile(`<masked (?:[a-z_]+\.|x-|<<\.)[^>]+>`)
	commentMask = regexp.MustCompile(`^# <masked comment \d+>`)

	errMask = errors.New("is the mask of a secret that the current settings do not have here; type the value, or write ${NAME}")
)

func pathOf(value yamldoc.Scalar) string { return strings.Join(value.At.Keys(), ".") }

func maskOf(path string) string { return "<masked " + path + ">" }

func isSecret(value yamldoc.Scalar) bool {
	return value.Secret() && !valueMask.MatchString(value.Typed)
}

func refuseMask(value yamldoc.Scalar) error {
	if anyMask.MatchString(value.Typed) || value.Type != nil && valueMask.MatchString(value.Typed) {
		return errMask
	}
	return nil
}

func (d *Document) noteValue(value yamldoc.Scalar) error {
	if value.Type != nil {
		d.secrets = append(d.secrets, value)
	}
	return refuseMask(value)
}

// unused is the type of a value that no setting takes, as under an anchor that has no alias.
type unused struct{}

// Secret goes by the nearest key.
func (unused) Secret(path []string, typed string) bool {
	for _, key := range slices.Backward(path) {
		if _, err := strconv.Atoi(key); err != nil {
			return secret.InEntry(key, typed)
		}
	}
	return false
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
	values := slices.Concat(d.secrets, d.text.Unused(check.NewReport(""), unused{}))
	var masks, hashes []yamldoc.Change
	for _, value := range values {
		if !isSecret(value) {
			continue
		}
		if hash, ok := hashOf(value); ok {
			hashes = append(hashes, yamldoc.Change{Span: value.Span(), Text: yamldoc.Quote(hash.String())})
		} else {
			masks = append(masks, yamldoc.Change{Span: value.Span(), Text: yamldoc.Quote(maskOf(pathOf(value)))})
		}
	}
	// Masks go first: a key that an alias also uses as another secret cannot be its hash there.
	return d.text.With(slices.Concat(masks, hashes, maskComments(d.text, values))...)
}

// secretsOf returns what finds the secrets among the values in a comment.
func secretsOf(values []yamldoc.Scalar) secret.Known {
	known := secret.Known{}
	for _, value := range values {
		if isSecret(value) {
			known.Add(value.Typed)
		}
	}
	return known
}

// maskComments numbers the comments that hold a secret, passing over the masks that the text already has.
func maskComments(text *yamldoc.Text, values []yamldoc.Scalar) (masks []yamldoc.Change) {
	comments := text.Comments()
	if len(comments) == 0 {
		return nil
	}
	known, taken, number := secretsOf(values), map[string]bool{"": true}, 0
	for _, span := range comments {
		taken[commentMask.FindString(text.At(span))] = true
	}
	for _, span := range comments {
		if comment := text.At(span); known.InComment(commentMask.ReplaceAllString(comment, "#")) {
			mask := ""
			for taken[mask] {
				number++
				mask = "# <masked comment " + strconv.Itoa(number) + ">"
			}
			masks = append(masks, yamldoc.Change{Span: span, Text: mask})
		}
	}
	return masks
}
