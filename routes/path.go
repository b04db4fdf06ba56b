package routes

import (
	"fmt"
	"net/url"
	"strings"

	"github.com/tidegate/tidegate/internal/fields"
)

// Path is a request's path, normalised for matching: segments are decoded, empty ones dropped and dot
// segments resolved. An encoded slash stays inside its segment. The bytes as sent are kept for forwarding.
type Path struct {
	raw           string
	segments      []segment
	trailingSlash bool
	// normal is set if normalising has changed nothing.
	normal bool
}

// Room holds the segments of a path of the usual depth.
type Room [8]segment

type segment struct {
	text string
	// end is the offset in raw just past the segment.
	end int
}

// ParsePath normalises a path that starts with "/".
func ParsePath(raw string) Path { return new(Room).Parse(raw) }

// Parse is ParsePath for a path that lasts only until the room is used again.
func (r *Room) Parse(raw string) Path {
	path := Path{raw: raw, segments: r[:0], normal: strings.HasPrefix(raw, "/") && !strings.Contains(raw, "%")}
	end := -1
	for piece := range strings.SplitSeq(raw, "/") {
		end += len("/") + len(piece)
		path.trailingSlash = true
		switch text := decode(piece); text {
		case "", ".":
			path.normal = path.normal && text == "" && (end == 0 || end == len(raw))
		case "..":
			path.normal, path.segments = false, path.segments[:max(len(path.segments)-1, 0)]
		default:
			path.segments = append(path.segments, segment{text: text, end: end})
			path.trailingSlash = false
		}
	}
	return path
}

// Raw returns the path as it was sent.
func (p Path) Raw() string { return p.raw }

// keepBoundaries re-encodes the two characters without which a decoded path would be ambiguous.
var keepBoundaries = strings.NewReplacer("%", "%25", "/", "%2F")

// String returns the normalised path. It is decoded, except for %25 and a segment's own %2F.
func (p Path) String() string {
	if p.normal {
		return p.raw
	}
	var b strings.Builder
	b.Grow(len(p.raw))
	for _, s := range p.segments {
		b.WriteByte('/')
		b.WriteString(keepBoundaries.Replace(s.text))
	}
	if p.trailingSlash {
		b.WriteByte('/')
	}
	return b.String()
}

// Escape returns a part of a normalised path as it goes in a URL.
func Escape(normalised string) string {
	segments := strings.Split(normalised, "/")
	for i, text := range segments {
		segments[i] = url.PathEscape(decode(text))
	}
	return strings.Join(segments, "/")
}

// decode undoes percent-encoding. A segment with a stray % is taken as it stands.
func decode(segment string) string {
	if !strings.Contains(segment, "%") {
		return segment
	}
	if decoded, err := url.PathUnescape(segment); err == nil {
		return decoded
	}
	return segment
}

// Printable percent-encodes every byte that is not printable ASCII, and leaves the rest as it is.
func Printable(text string) string {
	if fields.Visible(text) {
		return text
	}
	var b strings.Builder
	b.Grow(len(text))
	for i := range len(text) {
		if c := text[i]; c > ' ' && c <= '~' {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02X", c)
		}
	}
	return b.String()
}
