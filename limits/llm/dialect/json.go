package dialect

import (
	"bytes"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// lenient replaces bad UTF-8, and keeps no table of an object's names, which a sender could make huge.
var lenient = json.JoinOptions(jsontext.AllowInvalidUTF8(true), jsontext.AllowDuplicateNames(true))

var emptyObject = jsontext.Value(`{}`)

// text is a string that may be a slice of the caller's body, so that an image is copied only into the output.
type text []byte

func (t text) MarshalText() ([]byte, error) { return t, nil }

// unquote takes a valid JSON string, and copies it only if it has escapes.
func unquote(quoted []byte) text {
	if bytes.IndexByte(quoted, '\\') < 0 {
		return quoted[1 : len(quoted)-1]
	}
	// The only possible error is bad UTF-8, which has been replaced.
	plain, _ := jsontext.AppendUnquote(make([]byte, 0, len(quoted)), quoted)
	return plain
}

func isEmptyObject(raw jsontext.Value) bool {
	return raw.Kind() == '{' && len(bytes.Trim(raw, "{} \t\r\n")) == 0
}

// clip returns a copy of at most limit bytes of s, with a mark if there was more.
func clip[S ~string | ~[]byte](s S, limit int) string {
	if len(s) <= limit {
		return string(s)
	}
	return strings.ToValidUTF8(string(s[:limit]), "") + "…"
}
