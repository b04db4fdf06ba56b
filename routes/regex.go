package routes

import (
	"errors"
	"regexp"
	"regexp/syntax"
	"strings"
)

// Regex is a pattern typed as a regular expression, which must match the whole of the normalised path.
type Regex struct{ Pattern }

// UnmarshalText keeps the whole segments with which every match starts, by which the table finds it.
func (r *Regex) UnmarshalText(raw []byte) error {
	text := string(raw)
	// A dot must also match an encoded newline, or one would slip past the route.
	bare, err := regexp.Compile("(?s)" + strings.TrimPrefix(text, "^"))
	if invalid, ok := errors.AsType[*syntax.Error](err); ok {
		return errors.New("is not a regular expression in RE2 syntax: " + invalid.Code.String())
	}
	whole, err := regexp.Compile("(?s)^(?:" + text + ")$")
	if err != nil {
		return errors.New("is not a regular expression in RE2 syntax")
	}
	literal, _ := bare.LiteralPrefix()
	if literal != "" && literal[0] != '/' {
		return errors.New("can never match: it must match the whole path, which starts with /")
	}
	r.Pattern = Pattern{text: text, regex: whole}
	for _, s := range ParsePath(literal[:strings.LastIndexByte(literal, '/')+1]).segments {
		r.parts = append(r.parts, part{text: s.text})
	}
	return nil
}
