// Package admin serves the admin listener: probes, metrics and the console's files, which are open, and /api/v1, which is not.
package admin

import (
	"context"
	"net/http"
	"path"
	"reflect"
	"strings"
	"sync"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/danielgtaylor/huma/v2/casing"
	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/canary/attribution"
	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/gateway/control"
	"github.com/tidegate/tidegate/gateway/releases"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/overlay"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry"
	"github.com/tidegate/tidegate/telemetry/recent"
)

// Root is the path of the API.
const Root = "/api/v1"

// Node is the process that the admin listener belongs to.
type Node interface {
	// Ready ignores Redis and NATS, or their outage would take every node out of service.
	Ready() bool
	Status() status.Node
	// Access is read for each request, so an edit to it applies at once.
	Access() Access
}

// Parts is what the API reads and changes.
type Parts struct {
	Node      Node
	Version   string
	Gateway   *gateway.Gateway
	Keeper    *control.Keeper
	Overlay   *overlay.Overlay
	Roster    *fleet.Roster
	Reporter  *telemetry.Reporter
	Search    *recent.Search
	Questions Questions
	Lookout   *Lookout
	Pilot     *releases.Pilot

	Attribution *attribution.Service
}

type site struct {
	Parts
	engine *gin.Engine
	api    huma.API
	// streams has an element for each stream of events that is open.
	streams chan struct{}
}

// newSite returns a site with the probes and the metrics, behind a guard.
func newSite(parts Parts, guard func(*site, *gin.Context)) *site {
	engine := gin.New()
	engine.RedirectTrailingSlash, engine.ForwardedByClientIP, engine.HandleMethodNotAllowed, engine.UseEscapedPath = false, false, true, true
	s := &site{engine: engine, Parts: parts, streams: make(chan struct{}, maxStreams)}
	// As middleware of the engine, the guard also covers paths under the API that do not exist.
	engine.Use(func(c *gin.Context) {
		if path := c.Request.URL.Path; path != "/healthz" && path != "/readyz" {
			c.Header(problem.RequestIDHeader, problem.RequestID(c.Request.Header))
			c.Header("Cache-Control", "no-store")
			c.Header("X-Content-Type-Options", "nosniff")
			guard(s, c)
		}
	})
	engine.NoRoute(func(c *gin.Context) {
		refuse(c, newProblem(http.StatusNotFound, string(record.NoRoute), "This listener has no such path."))
	})
	engine.NoMethod(func(c *gin.Context) {
		refuse(c, newProblem(http.StatusMethodNotAllowed, "", "The path does not take this method."))
	})

	reads := []string{http.MethodGet, http.MethodHead}
	engine.Match(reads, "/healthz", func(c *gin.Context) { c.String(http.StatusOK, "ok\n") })
	engine.Match(reads, "/readyz", func(c *gin.Context) { problem.WriteReadiness(c.Writer, s.Node.Ready()) })
	metrics := sync.OnceValue(s.Reporter.Metrics) // OpenAPI has no reporter
	engine.Match(reads, "/metrics", func(c *gin.Context) { metrics().ServeHTTP(c.Writer, c.Request) })
	return s
}

// Site returns what the admin listener serves.
func Site(parts Parts) listen.Site {
	s := newSite(parts, (*site).guard)
	s.api = humagin.NewWithGroup(s.engine, s.engine.Group(Root), apiConfig(parts.Version))
	s.api.UseMiddleware(s.authorise, vet)
	s.registerConsole(s.engine)
	s.registerNodes()
	s.registerConfig()
	s.registerSchema()
	s.registerHistory()
	s.registerRequests()
	s.registerTraffic()
	s.registerOverlay()
	s.registerLimits()
	s.registerBreakers()
	s.registerReleases()
	s.registerMirrors()
	s.registerConversions()
	s.registerResults()
	return s
}

func (s *site) Front() listen.Front { return listen.Front{TLS: s.Node.Access().TLS} }

func (*site) RefuseConnection(w http.ResponseWriter, _ string, reason record.Reason) {
	refuseConnection(w, reason, "admin.listen")
}

func refuseConnection(w http.ResponseWriter, reason record.Reason, rule string) {
	problem.Write(w, &http.Request{}, gate.Refusal{Reason: reason, Rule: rule}, problem.RequestID(nil), nil)
}

func apiConfig(version string) huma.Config {
	config := huma.DefaultConfig("Tidegate admin API", version)
	config.Servers = []*huma.Server{{URL: Root}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	config.Components.Schemas = huma.NewMapRegistry("#/components/schemas/", schemaName)
	config.Components.Schemas.RegisterTypeAlias(reflect.TypeFor[record.Millis](), reflect.TypeFor[float64]())
	// huma's documentation page loads scripts from another origin.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	// A misspelt dry_run must not make the write a real one.
	config.RejectUnknownQueryParameters = true
	config.Transformers = []huma.Transformer{stampProblem}
	return config
}

// schemaName puts a type's package before its name, since two packages may use one.
func schemaName(t reflect.Type, hint string) string {
	if t.Kind() == reflect.Pointer {
		t = t.Elem()
	}
	name, from := huma.DefaultSchemaNamer(t, hint), casing.Camel(path.Base(t.PkgPath()))
	if t.Name() == "" || from == "Admin" || from == name {
		return name
	}
	return from + name
}

// operation describes a call from its line, as in "GET /status", and the least role that may make it.
func operation(id, line string, role auth.Role, summary string) huma.Operation {
	method, target, _ := strings.Cut(line, " ")
	return huma.Operation{OperationID: id, Method: method, Path: target, Summary: summary, Extensions: map[string]any{roleKey: role}}
}

// reply is a JSON body.
type reply[T any] struct{ Body T }

// handle registers a call whose reply is JSON.
func handle[In, Out any](s *site, op huma.Operation, handler func(context.Context, *In) (Out, error)) {
	huma.Register(s.api, op, func(ctx context.Context, in *In) (*reply[Out], error) {
		out, err := handler(ctx, in)
		return &reply[Out]{out}, asProblem(err)
	})
}
