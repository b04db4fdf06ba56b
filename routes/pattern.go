package routes

import (
	"errors"
	"regexp"
	"slices"
	"strings"
)

// Pattern is a path or a prefix as a route gives it.
type Pattern struct {
	text          string
	parts         []part
	trailingSlash bool
}

// part is a literal segment, decoded, or the name of a {param}.
type part struct {
	text  string
	param bool
}

var paramSegment = regexp.MustCompile(`^\{([A-Za-z_][A-Za-z0-9_-]*)\}$`)

// UnmarshalText refuses the wildcard and parameter spellings of other routers, which would otherwise be taken
// literally and never match.
func (p *Pattern) UnmarshalText(raw []byte) error {
	text := string(raw)
	switch {
	case !strings.HasPrefix(text, "/"):
		return errors.New("does not start with /")
	case strings.ContainsAny(text, "?#"):
		return errors.New("has a query or a fragment; routes match the path alone")
	case strings.Contains(text, "*"):
		return errors.New("has a *; `prefix` already matches all that follows, and {name} in `path` matches one segment")
	case strings.Contains(text, "/:"):
		return errors.New("has a :name segment; write it as {name}")
	}
	*p = Pattern{text: text, trailingSlash: strings.HasSuffix(text, "/")}
	for segment := range strings.SplitSeq(text, "/") {
		switch param, literal := paramSegment.FindStringSubmatch(segment), decode(segment); {
		case param != nil && slices.Contains(p.Params(), param[1]):
			return errors.New("uses one {param} name twice")
		case param != nil:
			p.parts = append(p.parts, part{text: param[1], param: true})
		case strings.ContainsAny(segment, "{}"):
			return errors.New("has a {param} that is not a whole segment named with letters, digits, _ or -")
		case literal == "." || literal == "..":
			return errors.New("has a dot segment, which no normalised path has")
		case literal != "":
			p.parts = append(p.parts, part{text: literal})
		}
	}
	if len(p.parts) > maxParts {
		return errors.New("has more than 64 segments")
	}
	return nil
}

const maxParts = 64

func (p Pattern) String() string { return p.text }

// Params returns the names of the pattern's {params}.
func (p Pattern) Params() []string {
	var names []string
	for _, part := range p.parts {
		if part.param {
			names = append(names, part.text)
		}
	}
	return names
}

// Bind returns the values that a matching path gives the pattern's {params}.
func (p Pattern) Bind(path Path) map[string]string {
	var values map[string]string
	for i, part := range p.parts {
		if part.param {
			if values == nil {
				values = map[string]string{}
			}
			values[part.text] = path.segments[i].text
		}
	}
	return values
}

// Strip returns the bytes of a matching path that follow the pattern, as they were sent, or "/" if none do.
func (p Pattern) Strip(path Path) string {
	if len(p.parts) == 0 {
		return path.raw
	}
	if rest := path.raw[path.segments[len(p.parts)-1].end:]; rest != "" {
		return rest
	}
	return "/"
}
