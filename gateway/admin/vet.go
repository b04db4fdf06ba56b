package admin

import (
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/danielgtaylor/huma/v2/adapters/humagin"
)

// ServeHTTP keeps a + in a path, as in a request's id, from being read as a space.
func (s *site) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	r.URL.RawPath = strings.ReplaceAll(r.URL.EscapedPath(), "+", "%2B")
	s.engine.ServeHTTP(w, r)
}

// vet refuses what huma would misread, or find out only after a whole upload.
func vet(ctx huma.Context, next func(huma.Context)) {
	r, op := humagin.Unwrap(ctx).Request, ctx.Operation()
	if err := checkQuery(r.URL.RawQuery, op.Parameters); err != nil {
		refuseCall(ctx, invalid(err))
		return
	}
	if op.MaxBodyBytes > 0 && r.ContentLength > op.MaxBodyBytes {
		ctx.SetHeader("Connection", "close")
		refuseCall(ctx, newProblem(http.StatusRequestEntityTooLarge, "", fmt.Sprintf("The body is over the limit of %d MiB.", op.MaxBodyBytes>>20)))
		return
	}
	// No call takes a form, and curl -d calls everything one.
	if r.Header.Get("Content-Type") == "application/x-www-form-urlencoded" {
		r.Header.Del("Content-Type")
	}
	next(ctx)
}

// checkQuery lets no parameter be passed over, since a write whose dry_run is lost is a real one.
func checkQuery(raw string, parameters []*huma.Param) error {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return fmt.Errorf("the query cannot be read: %w", err)
	}
	for _, p := range parameters {
		switch values := query[p.Name]; {
		case p.In != "query" || len(values) == 0:
		case len(values) > 1 && p.Schema.Type != huma.TypeArray:
			return fmt.Errorf("%s is given more than once", p.Name)
		case values[0] == "" && p.Schema.Type == huma.TypeBoolean:
			return fmt.Errorf("%s has no value; write %[1]s=true", p.Name)
		}
	}
	return nil
}
