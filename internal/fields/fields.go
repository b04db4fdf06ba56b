// Package fields reads and writes the header lines of HTTP/1.1, for the two fast paths. It reads only what is strictly well
// formed, and leaves all else to net/http.
package fields

import (
	"net/http"
	"net/textproto"
	"strconv"
	"strings"

	"golang.org/x/net/http/httpguts"
)

// End is what follows a head's last line.
const End = "\r\n\r\n"

// The classes of a byte.
const (
	inName = 1 << iota
	inValue
	visible
)

var classes = func() (table [256]uint8) {
	for b := range table {
		if httpguts.IsTokenRune(rune(b)) {
			table[b] |= inName
		}
		if b > ' ' && b <= '~' {
			table[b] |= visible
		}
		if b >= ' ' && b != 0x7F || b == '\t' {
			table[b] |= inValue
		}
	}
	return table
}()

// span returns how many of the first bytes are of a class.
func span(text string, class uint8) (n int) {
	for n < len(text) && classes[text[n]]&class != 0 {
		n++
	}
	return n
}

// Line returns the first line of a head, and the rest. ok is false if it has a control character.
func Line(head string) (line, rest string, ok bool) {
	n := span(head, inValue)
	rest, ok = strings.CutPrefix(head[n:], "\r\n")
	return head[:n], rest, ok
}

// Parse adds lines that each end in CRLF to a header. It returns false at one that is not simply a name, a colon and a value.
func Parse(lines string, into http.Header) bool {
	values := make([]string, strings.Count(lines, "\n"))
	for i := 0; lines != ""; i++ {
		n := span(lines, inName)
		if n == 0 || !strings.HasPrefix(lines[n:], ":") {
			return false
		}
		name := textproto.CanonicalMIMEHeaderKey(lines[:n])
		value, rest, ok := Line(lines[n+1:])
		if !ok {
			return false
		}
		values[i], lines = textproto.TrimString(value), rest
		if earlier := into[name]; earlier != nil {
			into[name] = append(earlier, values[i])
		} else {
			into[name] = values[i : i+1 : i+1]
		}
	}
	return true
}

// Length returns that of a message's body, or -1 if the header gives none. ok is false unless any that it gives is one plain
// number, and nothing else in it bears on framing or is changed by net/http's parser.
func Length(header http.Header) (length int, ok bool) {
	if header["Transfer-Encoding"] != nil || header["Trailer"] != nil || header["Upgrade"] != nil || header["Pragma"] != nil && header["Cache-Control"] == nil {
		return 0, false
	}
	given := header["Content-Length"]
	if given == nil {
		return -1, true
	}
	number, err := strconv.ParseUint(given[0], 10, 31)
	return int(number), err == nil && len(given) == 1
}

// Visible reports whether text is all printable ASCII, without a space.
func Visible(text string) bool { return span(text, visible) == len(text) }

// Says reports whether a field has one value, which is that word of ASCII in any case.
func Says(values []string, word string) bool {
	return len(values) == 1 && len(values[0]) == len(word) && strings.EqualFold(values[0], word)
}

// Set is Header.Set for pairs of a canonical name and a value, with one allocation for them all.
func Set(header http.Header, pairs ...string) {
	values := make([]string, len(pairs)/2)
	for i := range values {
		values[i] = pairs[2*i+1]
		header[pairs[2*i]] = values[i : i+1 : i+1]
	}
}

// Append adds a line for each value. If one cannot be sent as it is, it adds none and returns false.
func Append(to []byte, name string, values ...string) (_ []byte, ok bool) {
	if name == "" || span(name, inName) < len(name) {
		return to, false
	}
	start := len(to)
	for _, value := range values {
		if span(value, inValue) < len(value) {
			return to[:start], false
		}
		to = append(append(to, name...), ':', ' ')
		to = append(append(to, textproto.TrimString(value)...), '\r', '\n')
	}
	return to, true
}
