package edit

import (
	"cmp"
	"errors"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/internal/upstream"
	"github.com/tidegate/tidegate/routes"
)

// Rewrite is a route's `rewrite`. The zero value changes nothing.
type Rewrite struct {
	// Prefix replaces the matched prefix, and Path the whole path.
	Prefix routes.Pattern `yaml:"prefix" doc:"Replaces the matched prefix."`
	Path   Template       `yaml:"path" doc:"Replaces the path with a template, such as /v2/order/{id}."`
	Host   Host           `yaml:"host" doc:"The Host to send, or endpoint for the endpoint's own. Default: the caller's."`
}

// Host is the Host that an upstream gets, or the word "endpoint" for each endpoint's own.
type Host string

// UnmarshalText takes a host with an optional port.
func (h *Host) UnmarshalText(text []byte) error {
	if !httpguts.ValidHostHeader(string(text)) || strings.ContainsAny(string(text), "$*") {
		return errors.New("is not a host; write one like api.internal, or `endpoint` for the endpoint's own")
	}
	*h = Host(text)
	return nil
}

// WithStrip reports what is wrong with a route's `rewrite` and `strip_prefix`, and returns what they do
// together. at is the route.
func (r Rewrite) WithStrip(strip bool, match routes.Match, at *check.Field) Rewrite {
	prefix, path, known := at.Key("rewrite").Key("prefix"), at.Key("rewrite").Key("path"), at.Key("match").Known()
	switch {
	case prefix.Present() && path.Present(), strip && (prefix.Present() || path.Present()):
		at.Key("rewrite").KeyErrorf("use only one of `strip_prefix`, `rewrite.prefix` and `rewrite.path`")
	case strip && known && !at.Key("match").Key("prefix").Present():
		at.Key("strip_prefix").Errorf("there is no prefix to strip; it needs `prefix` in `match`")
	case prefix.Present() && known && !match.IsPrefix():
		prefix.Errorf("there is no prefix to replace; use `rewrite.path`")
	case len(r.Prefix.Params()) > 0:
		prefix.Errorf("%s has {params}; use `rewrite.path`", prefix.Word())
	case path.Present() && (!strings.HasPrefix(string(r.Path), "/") && !strings.HasPrefix(string(r.Path), "{") || strings.ContainsAny(string(r.Path), "?#")):
		path.Errorf("%s is not a path: it starts with /, and the query passes unchanged", path.Word())
	case strings.HasPrefix(string(r.Path), "/") && routes.Climbs(string(r.Path)):
		path.Errorf("%s has a .. segment, for which every request would be refused", path.Word())
	case known:
		r.Path.check(path, match)
	}
	if strip {
		r.Prefix = routes.Root
	}
	// A literal followed by {rest} replaces the prefix, and so can be announced and undone.
	var literal routes.Pattern
	if text, ok := strings.CutSuffix(string(r.Path), "{rest}"); ok && match.IsPrefix() && literal.UnmarshalText([]byte(text)) == nil && len(literal.Params()) == 0 {
		r.Prefix, r.Path = literal, ""
	}
	return r
}

// ReplacesPrefix reports whether the upstream will not see the matched prefix.
func (r Rewrite) ReplacesPrefix() bool { return r.Prefix.String() != "" }

// Target returns the path to send. It returns false if that could lead out of where the rewrite puts it.
func (r Rewrite) Target(s Subject) (string, bool) {
	switch {
	case r.Path != "":
		path := r.Path.fill(s)
		if !strings.HasPrefix(path, "/") {
			path = "/" + path
		}
		return path, !routes.Climbs(path)
	case r.ReplacesPrefix():
		base := r.Prefix.Prefix()
		path := base + s.Pattern.Rest(s.Path)
		if path == base && strings.HasSuffix(r.Prefix.String(), "/") {
			path += "/"
		}
		return path, base == "" || !routes.Climbs(path)
	}
	return s.Path.Raw(), true
}

// HostFor returns the Host to send, given the caller's.
func (r Rewrite) HostFor(callers string, endpoint upstream.Endpoint) string {
	if r.Host == "endpoint" {
		callers = ""
	} else if r.Host != "" {
		return string(r.Host)
	}
	return cmp.Or(callers, endpoint.Authority())
}

// Announce tells the upstream which prefix it does not see, after any that a trusted proxy has announced.
func (r Rewrite) Announce(matched routes.Pattern, header http.Header) {
	const name = "X-Forwarded-Prefix"
	if prefix := matched.Prefix(); r.ReplacesPrefix() && prefix != "" {
		header.Set(name, strings.TrimSuffix(header.Get(name), "/")+prefix)
	}
}

// Origin is how the caller addressed the gateway.
type Origin struct{ Scheme, Host string }

// CorrectLocation undoes the rewrite in a reply's Location, if that leads back to the upstream.
func (r Rewrite) CorrectLocation(header http.Header, matched routes.Pattern, public Origin, target upstream.Target) {
	location := header.Get("Location")
	if location == "" || r.Host == "" && !r.ReplacesPrefix() {
		return
	}
	u, err := url.Parse(location)
	if err != nil || u.Host == "" && !strings.HasPrefix(location, "/") || !slices.Contains([]string{"", "http", "https"}, u.Scheme) {
		return
	}
	origin, rest := "", location
	if u.Host != "" {
		if public.Host == "" || !r.leadsBack(u.Host, public, target) {
			return
		}
		_, afterScheme, _ := strings.Cut(location, "//")
		origin, rest = public.Scheme+"://"+public.Host, afterScheme[strings.IndexAny(afterScheme+"/", "/?#"):]
		if u.Scheme == "https" && sameHost(u.Host, public.Host) {
			origin = "https://" + public.Host // the upstream is sending the caller to HTTPS
		}
	}
	// An upstream that reads X-Forwarded-Prefix has put the prefix there itself.
	_, corrected := cutSegments(rest, matched.Prefix())
	tail, under := cutSegments(rest, r.Prefix.Prefix())
	if r.ReplacesPrefix() && under && (!corrected || len(r.Prefix.Prefix()) > len(matched.Prefix())) {
		rest = rooted(matched.Prefix() + tail)
	}
	header.Set("Location", origin+rest)
}

// leadsBack reports whether a host is one by which the upstream may know itself. Some servers put the port
// that they listen on after the name that they were sent.
func (r Rewrite) leadsBack(host string, public Origin, target upstream.Target) bool {
	sent := r.HostFor(public.Host, target.Endpoint)
	own := []string{public.Host, sent, target.Authority(), target.Address, target.Dial}
	if _, port, err := net.SplitHostPort(target.Dial); err == nil {
		own = append(own, net.JoinHostPort(origin.CanonicalHost(sent), port))
	}
	return slices.ContainsFunc(own, func(name string) bool { return sameHost(name, host) })
}

func sameHost(a, b string) bool {
	bare := func(host string) string { return strings.TrimSuffix(strings.TrimSuffix(host, ":80"), ":443") }
	return strings.EqualFold(bare(a), bare(b))
}

// cutSegments is CutPrefix for whole segments.
func cutSegments(reference, prefix string) (string, bool) {
	tail, ok := strings.CutPrefix(reference, prefix)
	return tail, ok && (tail == "" || strings.ContainsAny(tail[:1], "/?#"))
}
