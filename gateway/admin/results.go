package admin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"reflect"
	"strings"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidegate/tidegate/canary/attribution"
	"github.com/tidegate/tidegate/internal/auth"
)

const jsonType, csvType = "application/json", "text/csv"

// ExportParams chooses the form of the results.
type ExportParams struct {
	Format string `query:"format" enum:"json,csv" doc:"Left out, JSON, unless Accept starts with text/csv"`
	Accept string `header:"Accept" hidden:"true"`
}

type export struct {
	ContentType string `header:"Content-Type"`
	Disposition string `header:"Content-Disposition"`
	Body        []byte
}

func (s *site) registerResults() {
	exporting := func(op huma.Operation) huma.Operation {
		op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{
			jsonType: {Schema: s.schemaOf(reflect.TypeFor[attribution.Results]())}, csvType: {Schema: &huma.Schema{Type: huma.TypeString}},
		}}}
		return op
	}
	huma.Register(s.api, exporting(operation("list-results", "GET /results", auth.Viewer, "Every upstream's releases and groups, compared")),
		func(ctx context.Context, in *ExportParams) (*export, error) { return s.export(ctx, "", *in) })

	huma.Register(s.api, exporting(operation("get-results", "GET /results/{upstream}", auth.Viewer, "The same, for one upstream")),
		func(ctx context.Context, in *struct {
			Upstream string `path:"upstream"`
			ExportParams
		}) (*export, error) {
			return s.export(ctx, in.Upstream, in.ExportParams)
		})
}

func (s *site) schemaOf(t reflect.Type) *huma.Schema {
	return s.api.OpenAPI().Components.Schemas.Schema(t, true, "")
}

func (s *site) export(ctx context.Context, upstream string, as ExportParams) (*export, error) {
	results, err := s.Attribution.Results(ctx, upstream)
	switch {
	case errors.Is(err, attribution.ErrNoUpstream):
		return nil, newProblem(http.StatusNotFound, "", fmt.Sprintf("No upstream is named %q.", upstream))
	case err != nil:
		return nil, asProblem(fmt.Errorf("the results cannot be read: %w", err))
	case as.Format == "csv", as.Format == "" && strings.HasPrefix(as.Accept, csvType):
		return &export{csvType + "; charset=utf-8; header=present", `attachment; filename="results.csv"`, results.CSV()}, nil
	}
	body, err := json.Marshal(results)
	return &export{ContentType: jsonType, Body: append(body, '\n')}, err
}
