// Package admin serves the admin listener: probes and metrics, which are open, and /api/v1, which is not.
package admin

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
)

const apiRoot = "/api/v1"

// Node is what the admin listener reports on.
type Node interface {
	// Ready ignores Redis and NATS, or their outage would take every node out of service.
	Ready() bool
	Status() status.Node
	AdminToken() string
	Metrics() http.Handler
}

// Handler returns the admin listener's handler.
func Handler(node Node, version string) http.Handler {
	engine := gin.New()
	engine.RedirectTrailingSlash = false
	engine.ForwardedByClientIP = false
	// As middleware of the engine, the guard also covers paths under the API that do not exist.
	engine.Use(guard(node))
	engine.NoRoute(func(c *gin.Context) { refuse(c, gate.Refusal{Reason: record.NoRoute}) })

	reads := []string{http.MethodGet, http.MethodHead}
	engine.Match(reads, "/healthz", func(c *gin.Context) { c.String(http.StatusOK, "ok\n") })
	engine.Match(reads, "/readyz", func(c *gin.Context) {
		if node.Ready() {
			c.String(http.StatusOK, "ready\n")
			return
		}
		c.String(http.StatusServiceUnavailable, "not ready\n")
	})
	engine.Match(reads, "/metrics", gin.WrapH(node.Metrics()))

	type statusReply struct{ Body status.Node }
	huma.Register(humagin.NewWithGroup(engine, engine.Group(apiRoot), apiConfig(version)), huma.Operation{
		OperationID: "get-status", Method: http.MethodGet, Path: "/status", Summary: "The state of this node",
	}, func(context.Context, *struct{}) (*statusReply, error) {
		return &statusReply{Body: node.Status()}, nil
	})
	return engine
}

func apiConfig(version string) huma.Config {
	config := huma.DefaultConfig("Tidegate admin API", version)
	config.Servers = []*huma.Server{{URL: apiRoot}}
	config.Components.SecuritySchemes = map[string]*huma.SecurityScheme{"token": {Type: "http", Scheme: "bearer"}}
	config.Security = []map[string][]string{{"token": {}}}
	// huma's documentation page loads scripts from another origin.
	config.DocsPath, config.SchemasPath, config.CreateHooks = "", "", nil
	return config
}

func guard(node Node) gin.HandlerFunc {
	return func(c *gin.Context) {
		if !strings.HasPrefix(c.Request.URL.Path, apiRoot) {
			return
		}
		scheme, token, _ := strings.Cut(c.GetHeader("Authorization"), " ")
		// Comparing digests hides the token's length as well as its bytes.
		given, wanted := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(node.AdminToken()))
		if !strings.EqualFold(scheme, "Bearer") || subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
			c.Header("WWW-Authenticate", `Bearer realm="tidegate"`)
			refuse(c, gate.Refusal{Reason: record.Unauthenticated, Rule: "admin.token"})
		}
	}
}

func refuse(c *gin.Context, refusal gate.Refusal) {
	problem.Write(c.Writer, refusal, problem.RequestID(c.Request.Header))
	c.Abort()
}
