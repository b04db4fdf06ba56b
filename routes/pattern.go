package routes

import (
	"errors"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// Pattern is a path, a prefix or a regex as a route gives it.
type Pattern struct {
	text          string
	parts         []part
	trailingSlash bool
	// regex, if set, decides the match. parts is then only how every match starts.
	regex *regexp.Regexp
}

// Root is the prefix of every path.
var Root = Pattern{text: "/", trailingSlash: true}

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

// Params returns the names of the pattern's {params}, or of its named groups.
func (p Pattern) Params() []string {
	if p.regex != nil {
		return slices.DeleteFunc(slices.Clone(p.regex.SubexpNames()), func(name string) bool { return name == "" })
	}
	var names []string
	for _, part := range p.parts {
		if part.param {
			names = append(names, part.text)
		}
	}
	return names
}

// Bind returns the values that a matching path gives the pattern's params, in the form of Path.String.
func (p Pattern) Bind(path Path) map[string]string {
	var values map[string]string
	bind := func(name, value string) {
		if values == nil {
			values = map[string]string{}
		}
		values[name] = value
	}
	if p.regex != nil {
		for i, value := range p.regex.FindStringSubmatch(path.String()) {
			if name := p.regex.SubexpNames()[i]; name != "" && value != "" {
				bind(name, value)
			}
		}
	}
	for i, part := range p.parts {
		if part.param {
			bind(part.text, keepBoundaries.Replace(path.segments[i].text))
		}
	}
	return values
}

// Rest returns the bytes of a matching path that follow a prefix, as they were sent. They are empty or start
// with "/".
func (p Pattern) Rest(path Path) string {
	if len(p.parts) == 0 {
		return path.raw
	}
	return path.raw[path.segments[len(p.parts)-1].end:]
}

// Prefix returns the pattern's literal segments as they go in a URL, with no final slash.
func (p Pattern) Prefix() string {
	var b strings.Builder
	for _, part := range p.parts {
		b.WriteString("/" + url.PathEscape(part.text))
	}
	return b.String()
}

func (p Pattern) dependsOnCase() bool {
	return p.regex != nil || slices.ContainsFunc(p.parts, func(s part) bool { return !s.param && fold(s.text) != s.text })
}

// folded returns the pattern that matches folded paths.
func (p Pattern) folded() Pattern {
	p.parts = slices.Clone(p.parts)
	for i := range p.parts {
		p.parts[i].text = fold(p.parts[i].text)
	}
	if p.regex != nil {
		p.regex = regexp.MustCompile("(?i)" + p.regex.String())
	}
	return p
}
