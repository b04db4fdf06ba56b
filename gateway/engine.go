package gateway

import (
	"net/http"

	"github.com/gin-gonic/gin"
)

// onGin returns a handler on Gin. The engine has no routes and no middleware of its own: Gin's router decodes
// and redirects paths, and its recovery makes a cut reply look whole.
func onGin(serve http.HandlerFunc) http.Handler {
	engine := gin.New()
	engine.RedirectTrailingSlash = false
	engine.ForwardedByClientIP = false
	engine.NoRoute(func(c *gin.Context) { serve(ginWriter{c}, c.Request) })
	return engine
}

// ginWriter makes Gin's writer act as net/http's does. Gin only notes a status, so it would drop interim
// replies, and would add its own body to an upstream's empty 404.
type ginWriter struct{ c *gin.Context }

func (w ginWriter) Header() http.Header { return w.c.Writer.Header() }

func (w ginWriter) WriteHeader(status int) {
	if status < http.StatusOK {
		w.Unwrap().WriteHeader(status)
		return
	}
	w.c.Writer.WriteHeader(status)
	w.c.Writer.WriteHeaderNow()
}

// Write starts a reply with 200 if nothing else has. Gin's catch-all would start it with 404.
func (w ginWriter) Write(p []byte) (int, error) {
	if !w.c.Writer.Written() {
		w.WriteHeader(http.StatusOK)
	}
	return w.c.Writer.Write(p)
}

// FlushError reports a failed flush, which Gin's Flush hides.
func (w ginWriter) FlushError() error { return http.NewResponseController(w.Unwrap()).Flush() }

// Unwrap returns the server's own writer.
func (w ginWriter) Unwrap() http.ResponseWriter {
	return w.c.Writer.(interface{ Unwrap() http.ResponseWriter }).Unwrap()
}
