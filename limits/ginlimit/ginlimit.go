// Package ginlimit applies Tidegate's limits and adaptive shedding within a Go service, on Gin or on plain net/http.
//
// The rules are YAML, with the gateway's own keys: limits, shed, redis, fleet, trusted_proxies and consumers. On the
// fleet's Redis, a global limit with the same name and settings as one of the gateway's draws on the same counters.
// A refusal is the gateway's too: a problem in JSON, with a reason, Retry-After and the RateLimit headers.
package ginlimit

import (
	"bufio"
	"context"
	"net"
	"net/http"
	"regexp"

	"github.com/felixge/httpsnoop"
	"github.com/gin-gonic/gin"

	"github.com/tidegate/tidegate/internal/problem"
	"github.com/tidegate/tidegate/limits"
	"github.com/tidegate/tidegate/limits/internal/service"
)

// Limiter holds the counters and the learned limit of one service. It is safe for concurrent use.
type Limiter struct{ limiter *service.Limiter }

// New returns a limiter, or an error that lists each mistake in the rules. A Redis that is down is no error: each global
// limit then counts in this process until it is back.
func New(rules string) (*Limiter, error) {
	limiter, err := service.New(rules)
	if err != nil {
		return nil, err
	}
	return &Limiter{limiter}, nil
}

// Update replaces the rules while requests go on. Counts and the learned limit are kept. After an error, nothing has changed.
func (l *Limiter) Update(rules string) error { return l.limiter.Update(rules) }

// Close gives back what has been leased from Redis. Call it once the server has stopped.
func (l *Limiter) Close() { l.limiter.Close() }

// Caller is who a request is from. What it leaves empty comes from the consumer's entry in the rules, if there is one.
type Caller struct {
	Consumer string
	Groups   []string
	Tier     string
	// Priority is critical, high, normal or low, and decides who is shed first.
	Priority string
}

// WithCaller is for the service's own authentication, which must come before the limiter.
func WithCaller(ctx context.Context, caller Caller) context.Context {
	return service.WithCaller(ctx, service.Caller(caller))
}

// Gin returns middleware that charges the limits with those names, or all of them if given none. It panics at a name
// that the rules do not have. The selectors route and param are Gin's.
func (l *Limiter) Gin(names ...string) gin.HandlerFunc {
	selection := l.limiter.Select(names...)
	return func(c *gin.Context) {
		params := make(map[string]string, len(c.Params))
		for _, param := range c.Params {
			params[param.Key] = param.Value
		}
		pass := admit(selection, c.Writer, c.Request, c.FullPath(), params)
		if pass == nil {
			c.Abort()
			return
		}
		writer, status := c.Writer, http.StatusInternalServerError // unless it returns
		defer func() { c.Writer = writer; pass.Done(status) }()
		c.Writer, c.Request = streamWriter{writer, pass}, c.Request.WithContext(pass.Context)
		c.Next()
		status = writer.Status()
	}
}

// streamWriter gives up the request's place in the shedder once a stream or a tunnel begins.
type streamWriter struct {
	gin.ResponseWriter
	pass *service.Pass
}

func (w streamWriter) Unwrap() http.ResponseWriter { return w.ResponseWriter }

func (w streamWriter) Flush() {
	w.pass.Replying(w.Status())
	w.ResponseWriter.Flush()
}

func (w streamWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.pass.Replying(http.StatusSwitchingProtocols)
	return w.ResponseWriter.Hijack()
}

var wildcards = regexp.MustCompile(`\{(\w+)(?:\.\.\.)?\}`)

// Handler is Gin for net/http. Wrapped around a handler within an http.ServeMux, it has that pattern for route, and its
// wildcards for param.
func (l *Limiter) Handler(next http.Handler, names ...string) http.Handler {
	selection := l.limiter.Select(names...)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		params := map[string]string{}
		for _, wildcard := range wildcards.FindAllStringSubmatch(r.Pattern, -1) {
			params[wildcard[1]] = r.PathValue(wildcard[1])
		}
		pass := admit(selection, w, r, r.Pattern, params)
		if pass == nil {
			return
		}
		written, status := http.StatusOK, http.StatusInternalServerError // unless it returns
		defer func() { pass.Done(status) }()
		next.ServeHTTP(httpsnoop.Wrap(w, hooks(pass, &written)), r.WithContext(pass.Context))
		status = written
	})
}

func hooks(pass *service.Pass, status *int) httpsnoop.Hooks {
	return httpsnoop.Hooks{
		WriteHeader: func(next httpsnoop.WriteHeaderFunc) httpsnoop.WriteHeaderFunc {
			return func(code int) { *status = code; next(code) }
		},
		Flush: func(next httpsnoop.FlushFunc) httpsnoop.FlushFunc {
			return func() { pass.Replying(*status); next() }
		},
		Hijack: func(next httpsnoop.HijackFunc) httpsnoop.HijackFunc {
			return func() (net.Conn, *bufio.ReadWriter, error) {
				pass.Replying(http.StatusSwitchingProtocols)
				return next()
			}
		},
	}
}

// admit returns nil once it has refused the request.
func admit(selection *service.Selection, w http.ResponseWriter, r *http.Request, route string, params map[string]string) *service.Pass {
	pass, refusal := selection.Admit(r, route, params)
	if limits.Announce(w.Header(), pass.Record.Verdicts); refusal != nil {
		problem.Write(w, r, *refusal, pass.Record.RequestID, nil)
		return nil
	}
	return pass
}
