package routes

import (
	"slices"
	"strconv"
	"strings"
)

// A path with more readings than this, or more bytes in them, is not worth working out: it is ambiguous.
const (
	maxReadings     = 512
	maxReadingBytes = 128 << 10
	// segmentBytes is added for each segment, which costs as much to match as that many bytes.
	segmentBytes = 16
)

// habits are the things that one server or another does to a path before it routes. Servers stack them in
// every order, some twice, so the readings of a path are all that can be reached by applying them.
var habits = []func(path string) string{
	decoding(anyByte),
	decoding(unreserved),
	decoding(func(c byte) bool { return c != '/' }),
	decoding(func(c byte) bool { return c == '/' }),
	decoding(func(c byte) bool { return c == '/' || c == '\\' }),
	// A reading is decoded when it is matched, so this stands for a server that does not decode.
	func(p string) string { return replaceEscapes(p, unreserved, "%25") },
	func(p string) string { return strings.ReplaceAll(p, `\`, "/") },
	inSegments(func(s string) string { return before(s, ";") }),
	inSegments(func(s string) string { return strings.TrimFunc(s, blank) }),
	inSegments(trimFinalDots),
	func(p string) string { return before(p, ";") },
	func(p string) string { return before(p, "?#") },
	func(p string) string { return before(p, "\x00") },
	mergeSlashes,
	removeAuthority,
	removeDotSegments,
}

// plain reports whether no habit can change the path.
func plain(path string) bool {
	return !strings.ContainsAny(path, `%\;?#`) && !strings.ContainsFunc(path, blank) &&
		!strings.Contains(path, "//") && !strings.Contains(path, "./") && !strings.HasSuffix(path, ".")
}

// readings returns every way in which a server might read the path, or false if there are too many.
func readings(raw string) ([]string, bool) {
	all := []string{raw}
	if plain(raw) {
		return all, true
	}
	seen, size := map[string]bool{raw: true}, len(raw)
	for i := 0; i < len(all); i++ {
		for _, habit := range habits {
			if next := habit(all[i]); next != all[i] && !seen[next] {
				seen[next], all, size = true, append(all, next), size+len(next)+segmentBytes*strings.Count(next, "/")
			}
			if len(all) > maxReadings || size > maxReadingBytes {
				return nil, false
			}
		}
	}
	return all, true
}

// Climbs reports whether some server might read a dot segment in the path as leading to its parent.
func Climbs(raw string) bool {
	if !mayClimb(raw) {
		return false
	}
	all, ok := readings(raw)
	return !ok || slices.ContainsFunc(all, func(reading string) bool { return strings.Contains(reading+"/", "/../") })
}

// mayClimb is a quick Climbs that errs towards true. No habit joins two pieces of text without a slash between
// them, so the dots of every ".." are already side by side once the path is fully decoded.
func mayClimb(path string) bool {
	const deepestEncoding = 4
	for range deepestEncoding {
		path = replaceEscapes(path, anyByte, "")
	}
	if replaceEscapes(path, anyByte, "") != path {
		return true
	}
	for piece := range strings.FieldsFuncSeq(path, func(r rune) bool { return r == '/' || r == '\\' }) {
		rest, dots := strings.CutPrefix(strings.TrimLeftFunc(piece, blank), "..")
		if dots && (rest == "" || blank(rune(rest[0])) || strings.ContainsAny(rest[:1], ";?#")) {
			return true
		}
	}
	return false
}

func anyByte(byte) bool { return true }

func unreserved(c byte) bool {
	return 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z' || '0' <= c && c <= '9' || strings.IndexByte("-._~", c) >= 0
}

func blank(r rune) bool { return r <= ' ' }

func decoding(wanted func(byte) bool) func(string) string {
	return func(path string) string { return replaceEscapes(path, wanted, "") }
}

// replaceEscapes decodes the escapes of the wanted bytes or, given a mark, puts that in place of their "%".
func replaceEscapes(path string, wanted func(byte) bool, mark string) string {
	var out []byte
	copied := 0
	for i := 0; i+2 < len(path); i++ {
		if path[i] != '%' || !isHex(path[i+1]) || !isHex(path[i+2]) {
			continue
		}
		switch c, _ := strconv.ParseUint(path[i+1:i+3], 16, 8); {
		case !wanted(byte(c)):
		case mark == "":
			out, copied = append(append(out, path[copied:i]...), byte(c)), i+3
		default:
			out, copied = append(append(out, path[copied:i]...), mark...), i+1
		}
	}
	return string(out) + path[copied:]
}

func isHex(c byte) bool { return '0' <= c && c <= '9' || 'a' <= c && c <= 'f' || 'A' <= c && c <= 'F' }

// inSegments returns the habit of shortening each segment.
func inSegments(shorten func(segment string) string) func(string) string {
	return func(path string) string {
		var b strings.Builder
		b.Grow(len(path))
		for text := range strings.SplitSeq(path[1:], "/") {
			b.WriteByte('/')
			b.WriteString(shorten(text))
		}
		return b.String()
	}
}

func before(text, marks string) string {
	if i := strings.IndexAny(text, marks); i >= 0 {
		return text[:i]
	}
	return text
}

func trimFinalDots(segment string) string {
	if trimmed := strings.TrimRight(segment, "."); trimmed != "" {
		return trimmed
	}
	return segment
}

func mergeSlashes(path string) string {
	for strings.Contains(path, "//") {
		path = strings.ReplaceAll(path, "//", "/")
	}
	return path
}

// removeAuthority reads //a/b as a URL parser does, with a as the host.
func removeAuthority(path string) string {
	if !strings.HasPrefix(path, "//") {
		return path
	}
	_, rest, _ := strings.Cut(strings.TrimLeft(path, "/"), "/")
	return "/" + rest
}

// removeDotSegments follows RFC 3986, in which an empty segment counts as one.
func removeDotSegments(path string) string {
	if !strings.Contains(path, "/.") {
		return path
	}
	segments := strings.Split(path[1:], "/")
	kept := segments[:0]
	for i, text := range segments {
		if text == ".." {
			kept = kept[:max(len(kept)-1, 0)]
		}
		if text != "." && text != ".." {
			kept = append(kept, text)
		} else if i == len(segments)-1 {
			kept = append(kept, "")
		}
	}
	return "/" + strings.Join(kept, "/")
}
