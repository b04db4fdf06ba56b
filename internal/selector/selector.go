// Package selector picks values out of a request, to key a limit or to keep a user on one release.
package selector

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"net/netip"
	"net/textproto"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/gate"
)

// Kind is the part of a request that a selector reads.
type Kind string

// The kinds of selector.
const (
	IP       Kind = "ip"
	Consumer Kind = "consumer"
	Group    Kind = "group"
	Route    Kind = "route"
	Method   Kind = "method"
	Path     Kind = "path"
	Model    Kind = "model"
	Header   Kind = "header"
	Cookie   Kind = "cookie"
	Query    Kind = "query"
	Claim    Kind = "claim"
	Param    Kind = "param"

	GRPCService Kind = "grpc_service"
	GRPCMethod  Kind = "grpc_method"
	// Stream is different for each request.
	Stream Kind = "stream"
	// Entry is part of a descriptor that a sidecar sends. No request has it, and settings cannot name it.
	Entry Kind = "entry"
)

// Selector names one value of a request.
type Selector struct {
	Kind Kind
	Name string
}

var errUnknown = errors.New("is not a selector; use ip, consumer, group, route, method, path, model, grpc_service, grpc_method, stream, header:NAME, cookie:NAME, query:NAME, claim:NAME or param:NAME")

// UnmarshalText reads KIND or KIND:NAME.
func (s *Selector) UnmarshalText(text []byte) error {
	word, name, _ := strings.Cut(string(text), ":")
	kind, name := Kind(strings.ToLower(strings.TrimSpace(word))), strings.TrimSpace(name)
	switch kind {
	case IP, Consumer, Group, Route, Method, Path, Model, GRPCService, GRPCMethod, Stream:
		if name != "" {
			return errors.New("takes no name after the colon")
		}
	case Header, Cookie, Query, Claim, Param:
		if name == "" {
			return errors.New("needs a name, as in " + string(kind) + ":NAME")
		}
		if strings.Contains(name, ",") {
			return errors.New("is not one selector; write several as a list")
		}
		if (kind == Header || kind == Cookie) && !httpguts.ValidHeaderFieldName(name) {
			return errors.New("is not a valid " + string(kind) + " name")
		}
	default:
		return errUnknown
	}
	if kind == Header {
		name = textproto.CanonicalMIMEHeaderKey(name)
	}
	*s = Selector{Kind: kind, Name: name}
	return nil
}

// Spellings returns the selectors that a mistyped one may have been meant as.
func (*Selector) Spellings(typed string) []string {
	if _, name, ok := strings.Cut(typed, ":"); ok {
		return []string{"header:" + name, "cookie:" + name, "query:" + name, "claim:" + name, "param:" + name}
	}
	return []string{string(IP), string(Consumer), string(Group), string(Route), string(Method), string(Path), string(Model), string(GRPCService), string(GRPCMethod), string(Stream)}
}

// Value returns the selected value, or "" if the request has none.
func (s Selector) Value(req *gate.Request) string {
	switch s.Kind {
	case IP:
		return Subscriber(req.Record.Client, 64)
	case Consumer:
		return req.Record.Consumer
	case Group:
		return cmp.Or(req.Record.Groups...)
	case Claim:
		return cmp.Or(req.Claims.Values(s.Name)...)
	case Route:
		return req.Record.Route
	case Method:
		return req.HTTP.Method
	case Path:
		if strings.Contains(req.Path, ";") {
			// Without its parameters a segment may be empty or dots, as in /;a/orders and /a/..;/orders.
			return path.Clean(withoutParameters(req.Path))
		}
		return cmp.Or(strings.TrimSuffix(req.Path, "/"), "/")
	case Model:
		// Some providers ignore the case, which a caller could vary to get a new counter.
		return strings.ToLower(req.Record.Model())
	case GRPCService, GRPCMethod:
		// A prefix before the two is the route's, which may strip it.
		rest, method := path.Split(Selector{Kind: Path}.Value(req))
		service := strings.Trim(path.Base(rest), "/")
		if s.Kind == GRPCService || service == "" {
			return service
		}
		return method
	case Stream:
		return req.Record.RequestID + "@" + strconv.FormatInt(req.Record.Start.UnixNano(), 10)
	case Header:
		if s.Name == "Host" {
			return req.Record.Host
		}
		return req.HTTP.Header.Get(s.Name)
	case Cookie:
		if cookie, err := req.HTTP.Cookie(s.Name); err == nil {
			return cookie.Value
		}
	case Query:
		return req.HTTP.URL.Query().Get(s.Name)
	case Param:
		return withoutParameters(req.Params[s.Name])
	}
	return ""
}

var parameters = regexp.MustCompile(`;[^/]*`)

// withoutParameters drops what many servers ignore in a path, and a caller could vary to get a new counter.
func withoutParameters(path string) string {
	if !strings.Contains(path, ";") {
		return path
	}
	return parameters.ReplaceAllString(path, "")
}

// Subscriber reduces an IPv6 address to its prefix of that length, since one subscriber can use any address in it.
func Subscriber(addr netip.Addr, bits int) string {
	switch {
	case !addr.IsValid():
		return ""
	case addr.Is6():
		return netip.PrefixFrom(addr, bits).Masked().String()
	}
	return addr.String()
}

// List is the selectors of a compound key.
type List []Selector

// Has reports whether the list has a selector of that kind.
func (l List) Has(kind Kind) bool {
	return slices.ContainsFunc(l, func(s Selector) bool { return s.Kind == kind })
}

func (l List) String() string {
	words := make([]string, len(l))
	for i, s := range l {
		if words[i] = string(s.Kind); s.Name != "" {
			words[i] += ":" + s.Name
		}
	}
	return strings.Join(words, ",")
}

// Key is a digest of selected values. It has one size however long the values are, and does not show them.
type Key [16]byte

// Key returns the digest of the selected values within a namespace, and whether the request has them all.
func (l List) Key(namespace string, req *gate.Request) (Key, bool) {
	var stack [4]string
	values := stack[:0]
	for _, s := range l {
		value := s.Value(req)
		if value == "" {
			return Key{}, false
		}
		values = append(values, value)
	}
	return NewKey(namespace, values...), true
}

// NewKey returns the digest of values within a namespace. Nodes and releases must agree on it: it names
// counters in Redis and decides which release a user gets.
func NewKey(namespace string, values ...string) Key {
	var stack [256]byte
	framed := appendFramed(stack[:0], namespace)
	for _, value := range values {
		framed = appendFramed(framed, value)
	}
	sum := sha256.Sum256(framed)
	return Key(sum[:len(Key{})])
}

func appendFramed(b []byte, value string) []byte {
	return append(binary.AppendUvarint(b, uint64(len(value))), value...)
}

// Dashed returns a header's name as a CGI-style server may understand it, with "-" for all punctuation.
func Dashed(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '-'
	}, name)
}
