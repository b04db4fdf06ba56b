package routes

import (
	"net/url"
	"strings"
)

// Path is a request's path, normalised for matching: segments are decoded, empty ones dropped and dot
// segments resolved. An encoded slash stays inside its segment. The bytes as sent are kept for forwarding.
type Path struct {
	raw           string
	segments      []segment
	trailingSlash bool
}

type segment struct {
	text string
	// end is the offset in raw just past the segment.
	end int
}

// ParsePath normalises a path that starts with "/".
func ParsePath(raw string) Path {
	const usualDepth = 8
	path := Path{raw: raw, segments: make([]segment, 0, usualDepth)}
	end := -1
	for piece := range strings.SplitSeq(raw, "/") {
		end += len("/") + len(piece)
		path.trailingSlash = true
		switch text := decode(piece); text {
		case "", ".":
		case "..":
			path.segments = path.segments[:max(len(path.segments)-1, 0)]
		default:
			path.segments = append(path.segments, segment{text: text, end: end})
			path.trailingSlash = false
		}
	}
	return path
}

// Raw returns the path as it was sent.
func (p Path) Raw() string { return p.raw }

// String returns the normalised path.
func (p Path) String() string {
	var b strings.Builder
	b.Grow(len(p.raw))
	for _, s := range p.segments {
		b.WriteByte('/')
		b.WriteString(s.text)
	}
	if p.trailingSlash {
		b.WriteByte('/')
	}
	return b.String()
}

// decode undoes percent-encoding. A segment with a stray % is taken as it stands.
func decode(segment string) string {
	if decoded, err := url.PathUnescape(segment); err == nil {
		return decoded
	}
	return segment
}
