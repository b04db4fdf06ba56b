package secret

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
)

var (
	// nextURL ends in a comma that separates two URLs. Any other may be in a password.
	nextURL = regexp.MustCompile(`(@[\w.-]+(?::\d+)?),|,\s*[A-Za-z+]+://`)
	// userInfo is a user and a password, or a token in the place of both.
	userInfo = regexp.MustCompile(`(?s)^(?:[^:/@]*://)?(.*)@`)
	// plainParameters choose a database, a tenant's policy or a format.
	plainParameters = []string{"db", "p", "appid", "format", "v", "version", "api-version"}
)

// InURL reports whether a URL, or any in a list of them, has credentials or a query that may hold some.
func InURL(typed string) bool { return len(credentialsIn(typed)) > 0 }

func credentialsIn(typed string) (found []string) {
	add := func(text string) {
		if text = Literal(text); text != "" {
			found = append(found, text)
		}
	}
	for url := range strings.SplitSeq(nextURL.ReplaceAllString(strings.TrimSpace(typed), "$1\x00"), "\x00") {
		if match := userInfo.FindStringSubmatch(url); match != nil {
			user, password, _ := strings.Cut(match[1], ":")
			add(cmp.Or(password, user))
		}
		_, query, _ := strings.Cut(url, "?")
		for parameter := range strings.SplitSeq(query, "&") {
			if name, value, named := strings.Cut(parameter, "="); !named {
				add(name)
			} else if !slices.Contains(plainParameters, strings.ToLower(name)) {
				add(value)
			}
		}
	}
	return found
}
