package admin

import (
	"context"
	"errors"
	"net/http"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidegate/tidegate/canary/attribution"
	"github.com/tidegate/tidegate/internal/auth"
)

// conversionSchema only describes the body. It is read by the code that also reads the NATS subject.
func conversionSchema() *huma.Schema {
	text := func(doc string) *huma.Schema { return &huma.Schema{Type: huma.TypeString, Description: doc} }
	word := []*huma.Schema{{Type: huma.TypeString}, {Type: huma.TypeNumber}}
	return &huma.Schema{Type: huma.TypeObject, Required: []string{"goal"}, AdditionalProperties: false, Properties: map[string]*huma.Schema{
		"goal": text("One of an upstream's goals"),
		"user": {
			Description: "The value of the upstream's sticky key, or a list of values for several selectors. Give this or request_id",
			OneOf:       append([]*huma.Schema{{Type: huma.TypeArray, Items: &huma.Schema{OneOf: word}}}, word...),
		},
		"request_id": text("The X-Request-Id of one of the user's recent requests"),
		"value":      {Type: huma.TypeNumber, Description: "What it was worth; below 0 for a refund"},
		"id":         {OneOf: word, Description: "Tells it from the user's other conversions, as an order's number does. Without one, those that are alike in every field count once"},
		"time":       {Type: huma.TypeString, Format: "date-time", Description: "When it happened; now if left out"},
		"upstream":   text("Credit only this upstream, and not all that have the goal"),
	}}
}

func (s *site) registerConversions() {
	op := operation("report-conversions", "POST /conversions", auth.Reporter, "Report a conversion, or a list of them. The answer comes once they are stored")
	op.SkipValidateBody = true
	handle(s, op, func(ctx context.Context, in *struct {
		RawBody []byte `contentType:"application/json"`
	}) (attribution.Receipt, error) {
		conversions, err := s.Attribution.Parse(in.RawBody)
		if errors.Is(err, attribution.ErrNotJSON) {
			return attribution.Receipt{}, newProblem(http.StatusBadRequest, "", err.Error())
		} else if err != nil {
			return attribution.Receipt{}, invalid(err)
		}
		return s.Attribution.Convert(ctx, conversions)
	})
	s.api.OpenAPI().Paths[op.Path].Post.RequestBody.Content[jsonType].Schema = &huma.Schema{
		OneOf: []*huma.Schema{conversionSchema(), {Type: huma.TypeArray, Items: conversionSchema()}},
	}
}
