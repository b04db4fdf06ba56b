package routes

import (
	"errors"
	"maps"
	"net/http"
	"net/netip"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"
	"golang.org/x/net/idna"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/modelname"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/secret"
)

// Match is the conditions under which a route takes a request. One that is left out always holds.
type Match struct {
	Hosts   []Host                 `yaml:"host" doc:"Host names, in which *. stands for one or more labels. Default: any."`
	Prefix  Pattern                `yaml:"prefix" doc:"Whole segments that the path starts with. Default: /."`
	Path    Pattern                `yaml:"path" doc:"An exact path, in which {name} matches one segment."`
	Regex   Regex                  `yaml:"regex" doc:"An RE2 expression for the whole path, whose named groups are params."`
	Methods []Method               `yaml:"methods" doc:"Methods, of which GET includes HEAD. Default: any."`
	Models  []modelname.Pattern    `yaml:"model" doc:"Models that a call may ask for. A final * matches the rest of a name. Default: any."`
	Headers map[string]HeaderValue `yaml:"headers" doc:"Headers that must have exactly these values."`
}

// HeaderValue is what a header must be. It may be a secret that a CDN proves itself with.
type HeaderValue string

// Secret implements yamldoc.Secret.
func (HeaderValue) Secret(path []string, typed string) bool {
	return secret.InHeader(path[len(path)-1], typed)
}

// Pattern returns the match's path, regex or prefix.
func (m Match) Pattern() Pattern {
	switch {
	case m.Path.text != "":
		return m.Path
	case m.Regex.text != "":
		return m.Regex.Pattern
	case m.Prefix.text != "":
		return m.Prefix
	}
	return Root
}

// IsPrefix reports whether the match takes all paths under a prefix.
func (m Match) IsPrefix() bool { return m.Path.text == "" && m.Regex.text == "" }

// check reports what is wrong with the match, and returns whether it can go in a table.
func (m Match) check(at *check.Field) bool {
	usable := at.Present() && at.Known()
	reject := func(field *check.Field, format string, args ...any) {
		field.Errorf(format, args...)
		usable = false
	}
	forms := slices.DeleteFunc([]string{"prefix", "path", "regex"}, func(key string) bool { return !at.Key(key).Present() })
	if len(forms) > 1 {
		reject(at.Key(forms[1]), "%s cannot be used with `%s`; keep one of them", at.Key(forms[1]).Word(), forms[0])
	}
	if len(m.Prefix.Params()) > 0 {
		reject(at.Key("prefix"), "%s has {params}, which only `path` can have", at.Key("prefix").Word())
	}
	for key, count := range map[string]int{"host": len(m.Hosts), "methods": len(m.Methods), "model": len(m.Models)} {
		if at.Key(key).Present() && count == 0 {
			reject(at.Key(key), "is empty, so nothing would match; remove the key to match all")
		}
	}
	if usable && len(m.Hosts)+len(m.Methods)+len(m.Models)+len(m.Headers)+len(forms) == 0 {
		reject(at, "has no condition; write `prefix: /` to match every request")
	}
	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		field, canonical := at.Key("headers").Key(name), http.CanonicalHeaderKey(name)
		switch {
		case !httpguts.ValidHeaderFieldName(name):
			field.KeyErrorf("%s is not a header name", check.Quote(name))
		case canonical == "Host":
			field.KeyErrorf("%s is matched with `host`, not as a header", check.Quote(name))
		case seen[canonical]:
			field.KeyErrorf("duplicate header %s; header names ignore case", check.Quote(name))
		default:
			seen[canonical] = true
		}
	}
	return usable && len(seen) == len(m.Headers)
}

// Host is a name in lower case without port or final dot. A leading "*." stands for one or more labels.
type Host string

// Takes reports whether the name stands for a canonical host.
func (h Host) Takes(host string) bool {
	suffix, wildcard := strings.CutPrefix(string(h), "*")
	return string(h) == host || wildcard && len(host) > len(suffix) && strings.HasSuffix(host, suffix)
}

var (
	hostName   = regexp.MustCompile(`^[a-z0-9_-]+(\.[a-z0-9_-]+)*$`)
	hostToWire = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
)

// UnmarshalText accepts a name in any script, and stores it as clients send it.
func (h *Host) UnmarshalText(text []byte) error {
	if strings.Contains(string(text), "/") {
		return errors.New("is not a host; leave out the scheme and the path")
	}
	if strings.ContainsAny(string(text), ", ") {
		return errors.New("is not one host; write several as a list")
	}
	if addr, err := netip.ParseAddr(string(text)); err == nil {
		*h = Host(addr.String())
		return nil
	}
	name, wildcard := strings.CutPrefix(origin.CanonicalHost(string(text)), "*.")
	if addr, err := netip.ParseAddr(name); err == nil && !wildcard {
		*h = Host(addr.String())
		return nil
	}
	name, err := hostToWire.ToASCII(name)
	if err != nil || !hostName.MatchString(name) {
		return errors.New(`is not a host; write one like api.example.com or "*.example.com", or remove the key to match all`)
	}
	if wildcard {
		name = "*." + name
	}
	*h = Host(name)
	return nil
}

// Method is an HTTP method in upper case.
type Method string

// knownMethods is what a route may name. Any other word is far more likely a slip than a method.
var knownMethods = strings.Fields(`GET HEAD POST PUT PATCH DELETE OPTIONS TRACE QUERY SEARCH PURGE BAN LINK UNLINK
	PROPFIND PROPPATCH MKCOL COPY MOVE LOCK UNLOCK REPORT MKCALENDAR ACL MERGE CHECKOUT MKACTIVITY`)

// UnmarshalText accepts any letter case.
func (m *Method) UnmarshalText(text []byte) error {
	word := strings.ToUpper(string(text))
	if strings.ContainsAny(word, ", |") {
		return errors.New("is not one method; write several as a list, such as [GET, POST]")
	}
	if !slices.Contains(knownMethods, word) {
		return errors.New("is not an HTTP method")
	}
	*m = Method(word)
	return nil
}

// Spellings returns the methods that a route may name.
func (*Method) Spellings(string) []string { return knownMethods }
