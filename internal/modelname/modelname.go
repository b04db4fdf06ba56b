// Package modelname matches the names of language models, for routes, prices and renaming.
package modelname

import (
	"errors"
	"math"
	"strings"
)

// Pattern is a name, or the start of one and a *. It ignores case, as some providers do.
type Pattern string

// UnmarshalText keeps the text as it is.
func (p *Pattern) UnmarshalText(text []byte) error {
	switch *p = Pattern(text); {
	case strings.Contains(strings.TrimSuffix(string(text), "*"), "*"):
		return errors.New("has a * before its end; only the rest of a name can be left open")
	case strings.Contains(string(text), ","):
		return errors.New("is not one model; write each by itself")
	}
	return nil
}

// Every is the rank of a * alone.
const Every = 1

// Specificity is the rank that the pattern gives to each name that it matches.
func (p Pattern) Specificity() int {
	if strings.HasSuffix(string(p), "*") {
		return len(p)
	}
	return math.MaxInt
}

// Rank is 0 if the pattern does not match, and higher the more specifically it does.
func (p Pattern) Rank(name string) int {
	start, open := strings.CutSuffix(string(p), "*")
	if open {
		name = name[:min(len(name), len(start))]
	}
	if !strings.EqualFold(name, start) {
		return 0
	}
	return p.Specificity()
}
