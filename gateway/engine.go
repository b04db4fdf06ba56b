package gateway

import (
	"net/http"

	"github.com/gin-gonic/gin"
)

// Handler returns the gateway on Gin. The engine has no routes and no middleware of its own: Gin's router
// decodes and redirects paths, and its recovery makes a cut reply look whole.
func (g *Gateway) Handler() http.Handler {
	engine := gin.New()
	engine.RedirectTrailingSlash = false
	engine.ForwardedByClientIP = false
	engine.NoRoute(func(c *gin.Context) { g.serve(ginWriter{c.Writer}, c.Request) })
	return engine
}

// ginWriter makes Gin's writer act as net/http's does. Gin only notes a status, so it would drop interim
// replies, and would add its own body to an upstream's empty 404.
type ginWriter struct{ gin.ResponseWriter }

func (w ginWriter) WriteHeader(status int) {
	if status < http.StatusOK {
		w.Unwrap().WriteHeader(status)
		return
	}
	w.ResponseWriter.WriteHeader(status)
	w.WriteHeaderNow()
}

// FlushError reports a failed flush, which Gin's Flush hides.
func (w ginWriter) FlushError() error { return http.NewResponseController(w.Unwrap()).Flush() }

// Unwrap returns the server's own writer.
func (w ginWriter) Unwrap() http.ResponseWriter {
	return w.ResponseWriter.(interface{ Unwrap() http.ResponseWriter }).Unwrap()
}
