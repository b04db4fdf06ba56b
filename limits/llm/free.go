package llm

import (
	"errors"
	"path"
	"regexp"
	"strings"
)

// FreePath is an entry of a route's `free`: a path, with a method before it or a * at its end if need be.
type FreePath struct {
	method, path string
	open         bool
}

var freeForm = regexp.MustCompile(`^(?:([A-Za-z]+) +)?(/[^\s*?#%;\\,{}]*)(\*?)$`)

// UnmarshalText reads /v1/moderations or GET /v1/models/*.
func (f *FreePath) UnmarshalText(text []byte) error {
	parts := freeForm.FindStringSubmatch(string(text))
	if parts == nil {
		return errors.New("is not a path; write one like /v1/moderations or GET /v1/models*")
	}
	*f = FreePath{method: strings.ToUpper(parts[1]), path: parts[2], open: parts[3] != ""}
	return nil
}

// Covers takes a path as it was sent. One that a provider might read as another is never free.
func (f FreePath) Covers(method, sent string) bool {
	sent = encodedColon.Replace(sent)
	if trimmed := strings.TrimSuffix(sent, "/"); f.method != "" && f.method != method || strings.ContainsAny(sent, `%;\`) || path.Clean(sent) != trimmed {
		return false
	}
	return f.open && strings.HasPrefix(sent, f.path) || strings.TrimSuffix(sent, "/") == strings.TrimSuffix(f.path, "/")
}
