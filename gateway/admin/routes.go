package admin

import (
	"context"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/auth"
)

// Routes is the routes that this node serves.
type Routes struct {
	Revision uint64            `json:"revision"`
	Routes   []gateway.Outline `json:"routes" nullable:"false"`
}

func (s *site) registerRoutes() {
	handle(s, operation("list-route-outlines", "GET /routes", auth.Viewer, "Each route as it serves, with its gates in order"),
		func(context.Context, *struct{}) (Routes, error) {
			outlines, revision := s.Gateway.Outlines()
			return Routes{Revision: revision, Routes: outlines}, nil
		})
}
