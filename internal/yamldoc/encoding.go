package yamldoc

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
)

const byteOrderMark = "\uFEFF"

// encodingOf goes by the byte order mark. It returns nil if there is none.
func encodingOf(content []byte) encoding.Encoding {
	switch {
	case bytes.HasPrefix(content, []byte(byteOrderMark)):
		return unicode.UTF8BOM
	case bytes.HasPrefix(content, []byte("\xff\xfe")):
		return unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
	case bytes.HasPrefix(content, []byte("\xfe\xff")):
		return unicode.UTF16(unicode.BigEndian, unicode.UseBOM)
	}
	return nil
}

// Plain returns a document as a Text holds it: in UTF-8, without a byte order mark. One that is too large or
// wrongly encoded is left for parsing to report.
func Plain(content []byte) []byte {
	if len(content) > MaxSize {
		return content
	}
	if saved := encodingOf(content); saved != nil {
		plain, _ := saved.NewDecoder().Bytes(content)
		if again, _ := saved.NewEncoder().Bytes(plain); bytes.Equal(again, content) {
			content = bytes.TrimLeft(plain, byteOrderMark)
		}
	}
	return joinSurrogates(content)
}

// SavedLike undoes Plain for a new version of a file.
func SavedLike(plain, file []byte) []byte {
	if bytes.Equal(plain, Plain(file)) {
		return file
	}
	if saved := encodingOf(file); saved != nil {
		if encoded, err := saved.NewEncoder().Bytes(plain); err == nil {
			return encoded
		}
	}
	return plain
}

var escapes = regexp.MustCompile(`(?i)\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2}|\\\\`)

// joinSurrogates respells the one thing that JSON has and YAML lacks: a character written as two escapes.
func joinSurrogates(content []byte) []byte {
	if !bytes.Contains(content, []byte(`\u`)) || !json.Valid(content) {
		return content
	}
	return escapes.ReplaceAllFunc(content, func(escape []byte) []byte {
		var text string
		if len(escape) == len(`\\`) || json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &text) != nil {
			return escape
		}
		return []byte(text)
	})
}
