package provider

import (
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// mistakeCodes has how the codes begin of errors that a call brings on itself, in lower case and without underscores.
var mistakeCodes = []string{
	"invalid", "badrequest", "requesttoolarge", "contextlength", "contentfilter", "contentpolicy", "datainspection",
	"image", "emptyimage", "unsupportedimage", "failedtodownloadimage",
}

// AtFault reports whether an error within a successful reply shows the provider to be failing. One that would have
// had a status of 4xx does not, or any caller could open a breaker with calls that are bound to be refused.
func (p *Provider) AtFault(body []byte) bool {
	f := parseFailure(body)
	if verdict := p.judge(http.StatusOK, f); verdict != Fine {
		return verdict == Overloaded
	}
	return !slices.ContainsFunc(f.codes, func(code scalar) bool {
		status, _ := strconv.Atoi(string(code))
		folded := strings.ReplaceAll(strings.ToLower(string(code)), "_", "")
		return status/100 == 4 || slices.ContainsFunc(mistakeCodes, func(start string) bool { return strings.HasPrefix(folded, start) })
	})
}
