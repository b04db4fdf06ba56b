// Package admin serves the admin listener: probes and metrics, which are open, and /api/v1, which is not.
package admin

import (
	"context"
	"crypto/subtle"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/listen"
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

type site struct{ http.Handler }

func (site) Front() listen.Front { return listen.Front{} }

func (site) RefuseConnection(w http.ResponseWriter, _ string, reason record.Reason) {
	problem.Write(w, &http.Request{}, gate.Refusal{Reason: reason, Rule: "admin.listen"}, problem.RequestID(nil))
}

// Site returns what the admin listener serves.
func Site(node Node, version string) listen.Site {
	engine := gin.New()
	engine.RedirectTrailingSlash = false
	engine.ForwardedByClientIP = false
	// As middleware of the engine, the guard also covers paths under the API that do not exist.
	engine.Use(guard(node))
	engine.NoRoute(func(c *gin.Context) { refuse(c, gate.Refusal{Reason: record.NoRoute}) })

	reads := []string{http.MethodGet, http.MethodHead}
	engine.Match(reads, "/healthz", func(c *gin.Context) { c.String(http.StatusOK, "ok\n") })
	engine.Match(reads, "/readyz", func(c *gin.Context) { problem.WriteReadiness(c.Writer, node.Ready()) })
	engine.Match(reads, "/metrics", gin.WrapH(node.Metrics()))

	type statusReply struct{ Body status.Node }
	huma.Register(humagin.NewWithGroup(engine, engine.Group(apiRoot), apiConfig(version)), huma.Operation{
		OperationID: "get-status", Method: http.MethodGet, Path: "/status", Summary: "The state of this node",
	}, func(context.Context, *struct{}) (*statusReply, error) {
		return &statusReply{Body: node.Status()}, nil
	})
	return site{engine}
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
		// Comparing digests hides the token's length as well as its bytes.
		given, wanted := auth.HashKey(auth.Bearer(c.GetHeader("Authorization"))), auth.HashKey(node.AdminToken())
		if subtle.ConstantTimeCompare(given[:], wanted[:]) != 1 {
			refuse(c, gate.Refusal{Reason: record.Unauthenticated, Rule: "admin.token"})
		}
	}
}

func refuse(c *gin.Context, refusal gate.Refusal) {
	problem.Write(c.Writer, c.Request, refusal, problem.RequestID(c.Request.Header))
	c.Abort()
}
