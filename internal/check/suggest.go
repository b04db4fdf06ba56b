package check

import (
	"iter"
	"strings"

	"github.com/agnivade/levenshtein"
)

// maxSuggestionEffort bounds the characters compared for one report, so that many wrong references to
// many names do not take quadratic time.
const maxSuggestionEffort = 200_000_000

// Closest returns the candidate that word was probably meant to be, or "".
func (f *Field) Closest(word string, candidates iter.Seq[string]) string {
	word = strings.ToLower(shorten(word))
	best, bestDistance := "", max(1, len(word)/3)+1
	for candidate := range candidates {
		if f.report.effort += (len(word) + 1) * (len(candidate) + 1); f.report.effort > maxSuggestionEffort {
			return ""
		}
		distance := typingDistance(word, strings.ToLower(candidate))
		if distance < bestDistance || distance == bestDistance && candidate < best {
			best, bestDistance = candidate, distance
		}
	}
	return best
}

// DidYouMean returns the end of a message that offers the closest candidate, or "".
func (f *Field) DidYouMean(word string, candidates iter.Seq[string]) string {
	return Offer(f.Closest(word, candidates))
}

// Offer returns the end of a message that offers the word, or "" if there is none.
func Offer(word string) string {
	if word == "" {
		return ""
	}
	return "; did you mean " + Quote(word) + "?"
}

// typingDistance is the edit distance, except that two swapped neighbours are one slip.
func typingDistance(a, b string) int {
	for i := 0; len(a) == len(b) && i+1 < len(a); i++ {
		if a[i] != b[i] {
			if a[i] == b[i+1] && a[i+1] == b[i] && a[i+2:] == b[i+2:] {
				return 1
			}
			break
		}
	}
	return levenshtein.ComputeDistance(a, b)
}
