package edit

import (
	"errors"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rs/cors"
	"golang.org/x/net/http/httpguts"

	"github.com/tidegate/tidegate/internal/check"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/routes"
)

// CORSSettings is a route's `cors`.
type CORSSettings struct {
	Origins     []AllowedOrigin `yaml:"origins" doc:"Origins such as https://app.example.com or https://*.example.com, or *. Required."`
	Methods     []routes.Method `yaml:"methods" doc:"Methods that a preflight is granted. Default: all."`
	Headers     []HeaderName    `yaml:"headers" doc:"Request headers that a page may send. Default: all."`
	Expose      []HeaderName    `yaml:"expose" doc:"Reply headers that a page may read, besides the gateway's own."`
	Credentials bool            `yaml:"credentials" doc:"Allow cookies. Default: false."`
	MaxAge      units.Duration  `yaml:"max_age" doc:"How long a browser keeps a preflight's answer. Default: 10m."`
}

// AllowedOrigin is "*", or an origin as browsers send it, whose host may start with "*.".
type AllowedOrigin string

var originForm = regexp.MustCompile(`^[a-z][a-z0-9+.-]*://(\*\.)?([a-z0-9_.-]+|\[[0-9a-f:]+\])(:\d+)?$`)

// UnmarshalText drops a final slash and a default port, with which the origin would never match.
func (o *AllowedOrigin) UnmarshalText(raw []byte) error {
	text := strings.TrimSuffix(strings.ToLower(string(raw)), "/")
	if text != "*" && !originForm.MatchString(text) {
		return errors.New(`is not an origin; write one like https://app.example.com, "https://*.example.com" or "*"`)
	}
	for scheme, port := range map[string]string{"http:": ":80", "https:": ":443"} {
		if strings.HasPrefix(text, scheme) {
			text = strings.TrimSuffix(text, port)
		}
	}
	*o = AllowedOrigin(text)
	return nil
}

// HeaderName is the name of a header, or "*".
type HeaderName string

// UnmarshalText takes one name.
func (n *HeaderName) UnmarshalText(text []byte) error {
	if !httpguts.ValidHeaderFieldName(string(text)) {
		return errors.New("is not a header name; write several as a list")
	}
	*n = HeaderName(text)
	return nil
}

// alwaysExposed lets a page read why it was refused, and what served it.
var alwaysExposed = []HeaderName{
	"RateLimit", "RateLimit-Policy", "X-RateLimit-Limit", "X-RateLimit-Remaining", "X-RateLimit-Reset",
	"Retry-After", "X-Release-Tag", "X-Request-Id", "X-Tidegate-Reason", "X-Tidegate-Fallback",
}

const defaultMaxAge = 10 * time.Minute

// CORS answers for a route in place of its upstream.
type CORS struct{ policy *cors.Cors }

// New reports what is wrong with the settings and returns their policy. credentials is the headers without
// which the route cannot be called, which a page may always send.
func (s *CORSSettings) New(at *check.Field, credentials ...string) *CORS {
	if at.Require("origins", "[https://app.example.com]") && len(s.Origins) == 0 {
		at.Key("origins").Errorf("is empty; list the origins that may call")
	}
	if s.Credentials && slices.Contains(s.Origins, "*") {
		at.Key("credentials").Errorf(`cannot be used with the origin "*": any site could then act as a user`)
	}
	methods, headers := texts(s.Methods), texts(s.Headers)
	for key, count := range map[string]int{"methods": len(methods), "headers": len(headers)} {
		if at.Key(key).Present() && count == 0 {
			at.Key(key).Errorf("is empty; list those to allow, or remove the key to allow all")
		}
	}
	if slices.Contains(methods, http.MethodGet) {
		methods = append(methods, http.MethodHead)
	}
	if !at.Key("methods").Present() {
		methods = new(routes.Method).Spellings("")
	}
	if !at.Key("headers").Present() {
		headers = []string{"*"}
	}
	return &CORS{cors.New(cors.Options{
		AllowedOrigins: texts(s.Origins), AllowedMethods: methods, AllowedHeaders: append(headers, credentials...), AllowCredentials: s.Credentials,
		ExposedHeaders: texts(slices.Concat(s.Expose, alwaysExposed)), MaxAge: int(s.MaxAge.Or(defaultMaxAge).Seconds()),
	})}
}

func texts[T ~string](values []T) []string {
	plain := make([]string, len(values))
	for i, value := range values {
		plain[i] = string(value)
	}
	return plain
}

// Asks returns the method that a preflight asks about, or "" for any other request.
func Asks(r *http.Request) string {
	if r.Method != http.MethodOptions || r.Header.Get("Origin") == "" {
		return ""
	}
	return r.Header.Get("Access-Control-Request-Method")
}

// Grants reports whether the policy grants a preflight.
func (c *CORS) Grants(r *http.Request) bool {
	return c.policy.OriginAllowed(r) && c.Preflight(r).Header["Access-Control-Allow-Origin"] != nil
}

// Preflight returns the answer to a preflight.
func (c *CORS) Preflight(r *http.Request) Answer {
	asking := http.Header{"Origin": {r.Header.Get("Origin")}, "Access-Control-Request-Method": {Asks(r)}}
	// The library expects the names as browsers send them: in lower case and in order.
	asked := strings.ToLower(strings.Join(r.Header["Access-Control-Request-Headers"], ","))
	if names := strings.FieldsFunc(asked, func(r rune) bool { return r == ',' || r <= ' ' }); len(names) > 0 {
		slices.Sort(names)
		asking.Set("Access-Control-Request-Headers", strings.Join(slices.Compact(names), ","))
	}
	return Answer{Status: http.StatusNoContent, Header: c.reply(asking)}
}

// Apply replaces the CORS headers of a reply, other than a preflight's, with the policy's. They depend on the
// origin alone, so that a page can also read a 405. A nil policy leaves them as they are.
func (c *CORS) Apply(r *http.Request, header http.Header) {
	if c == nil {
		return
	}
	maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Access-Control-") })
	granted := c.reply(http.Header{"Origin": {r.Header.Get("Origin")}})
	delete(granted, "Vary")
	maps.Copy(header, granted)
	addVary(header, "Origin")
}

// reply returns the library's headers for an OPTIONS request, the one method that it always allows.
func (c *CORS) reply(request http.Header) http.Header {
	header := http.Header{}
	c.policy.HandlerFunc(headersOnly(header), &http.Request{Method: http.MethodOptions, Header: request})
	return header
}

// headersOnly lets the library write to a header map.
type headersOnly http.Header

func (h headersOnly) Header() http.Header       { return http.Header(h) }
func (headersOnly) Write(p []byte) (int, error) { return len(p), nil }
func (headersOnly) WriteHeader(int)             {}
