package sentinel

import (
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
)

var (
	// plainText cannot be taken for YAML's syntax or a number, and keyword is what could for a boolean or a null.
	plainText = regexp.MustCompile(`^[A-Za-z/][\w./-]*$`)
	keyword   = regexp.MustCompile(`(?i)^(true|false|null|yes|no|on|off|y|n)$`)
)

// key returns text as a YAML scalar. Go's escapes are all YAML's too.
func key(text string) string {
	if plainText.MatchString(text) && !keyword.MatchString(text) {
		return text
	}
	return strconv.Quote(text)
}

// value is key for a place where the settings would expand a variable.
func value(text string) string { return key(strings.ReplaceAll(text, "${", "$${")) }

// printable spells out whatever would end a comment, or that a terminal would act on or not show.
func printable(text string) string {
	var b strings.Builder
	for _, r := range text {
		if strconv.IsPrint(r) {
			b.WriteRune(r)
		} else {
			b.WriteString(strings.Trim(strconv.QuoteRuneToASCII(r), "'"))
		}
	}
	return b.String()
}

func inline(fields []field) string {
	pairs := make([]string, len(fields))
	for i, f := range fields {
		pairs[i] = f.key + ": " + f.value
	}
	return "{ " + strings.Join(pairs, ", ") + " }"
}

func number(n float64) string { return strconv.FormatFloat(n, 'f', -1, 64) }

func percent(ratio float64) string { return number(math.Round(ratio*1e6)/1e4) + "%" }

func duration(ms int64) string {
	if ms%1000 == 0 {
		return fmt.Sprintf("%ds", ms/1000)
	}
	return fmt.Sprintf("%dms", ms)
}

// period is a duration as it follows the slash of a rate.
func period(ms int64) string {
	if ms == 1000 {
		return "s"
	}
	return duration(ms)
}
