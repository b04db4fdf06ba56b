package admin

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/origin"
	"github.com/tidegate/tidegate/routes"
)

// Access is who may use the admin listener, and how.
type Access struct {
	Operators auth.Operators
	// TLS is nil for cleartext.
	TLS *tls.Config
	// Hosts is the names of `admin.hosts`, and Own those that the machine and the listener go by.
	Hosts, Own []routes.Host
}

// roleKey is where an operation says the least role that may call it.
const roleKey = "x-role"

type sessionKey struct{}

// session is the caller of an API call.
type session struct {
	auth.Operator
	authorization string
}

func sessionOf(ctx context.Context) session { return ctx.Value(sessionKey{}).(session) }

// privateSuffixes cannot be registered in public DNS, so no web page can have them.
var privateSuffixes = []string{".localhost", ".internal", ".local", ".svc", ".home.arpa"}

// knows guards against DNS rebinding, in which a page's own name is made to lead here. Over TLS, the certificate
// already does. Without `admin.hosts`, a listener that the operator has opened to a network takes any name from it:
// scrapers and proxies there use names of their own, and the API needs a token that no page has.
func (a Access) knows(r *http.Request) bool {
	host := origin.CanonicalHost(r.Host)
	local, _ := r.Context().Value(http.LocalAddrContextKey).(*net.TCPAddr)
	_, notAddress := netip.ParseAddr(host)
	return r.TLS != nil || len(a.Hosts) == 0 && local != nil && !local.IP.IsLoopback() ||
		notAddress == nil || !strings.Contains(host, ".") || slices.ContainsFunc(privateSuffixes, func(s string) bool { return strings.HasSuffix(host, s) }) ||
		slices.ContainsFunc(slices.Concat(a.Hosts, a.Own), func(known routes.Host) bool { return known.Takes(host) })
}

// crossSite applies to reads the test that the standard library applies to writes.
func crossSite(r *http.Request) bool {
	write := *r
	write.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&write) != nil
}

func (s *site) guard(c *gin.Context) {
	r, access := c.Request, s.Node.Access()
	authorization := r.Header.Get("Authorization")
	operator, known := access.Operators.Identify(authorization)
	switch {
	case access.TLS != nil && r.TLS == nil:
		refuse(c, newProblem(http.StatusBadRequest, "tls_required", "The admin listener uses TLS; use https.").by("admin.tls"))
	case !access.knows(r):
		refuse(c, unknownHost())
	case !strings.HasPrefix(r.URL.Path, Root):
	case crossSite(r):
		refuse(c, newProblem(http.StatusForbidden, "cross_site", "The admin API takes no requests from pages of other origins."))
	case !known:
		c.Header("WWW-Authenticate", `Bearer realm="tidegate"`)
		refuse(c, newProblem(http.StatusUnauthorized, "", "The request has no valid token.").by("admin.token"))
	case strings.HasPrefix(r.URL.Path, Root+"/openapi") && !operator.Role.Includes(auth.Viewer):
		refuse(c, lacksRole(operator, auth.Viewer))
	default:
		c.Request = r.WithContext(context.WithValue(r.Context(), sessionKey{}, session{operator, authorization}))
	}
}

func (s *site) authorise(ctx huma.Context, next func(huma.Context)) {
	needed, _ := ctx.Operation().Extensions[roleKey].(auth.Role)
	if operator := sessionOf(ctx.Context()).Operator; !operator.Role.Includes(needed) {
		refuseCall(ctx, lacksRole(operator, needed))
		return
	}
	next(ctx)
}

func unknownHost() *Problem {
	return newProblem(http.StatusForbidden, "unknown_host", "The admin listener is not known by this name; add it to admin.hosts.").by("admin.hosts")
}

func lacksRole(operator auth.Operator, needed auth.Role) *Problem {
	return newProblem(http.StatusForbidden, "", "The token "+operator.Name+" has the role "+string(operator.Role)+", and this needs "+string(needed)+".").by("admin.tokens")
}
