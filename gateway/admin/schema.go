package admin

import (
	"context"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/config"
)

const schemaType = "application/schema+json"

type settingsSchema struct {
	ContentType string `header:"Content-Type"`
	Body        []byte
}

func (s *site) registerSchema() {
	op := operation("get-schema", "GET /schema", auth.Viewer, "The JSON Schema of the settings")
	op.Responses = map[string]*huma.Response{"200": {Content: map[string]*huma.MediaType{schemaType: {Schema: &huma.Schema{Type: huma.TypeObject}}}}}
	huma.Register(s.api, op, func(context.Context, *struct{}) (*settingsSchema, error) {
		return &settingsSchema{schemaType, config.Schema()}, nil
	})
}
