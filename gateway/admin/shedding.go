package admin

import (
	"context"
	"net/http"
	"time"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/status"
)

// ShedSample is a shedder's state at one moment.
type ShedSample struct {
	Time time.Time `json:"time"`
	status.Shed
}

// Shedding is the recent past of one shedder. Each node has its own.
type Shedding struct {
	Samples map[string][]ShedSample `json:"samples" doc:"By node: one for each second of the last five minutes, oldest first"`
	fleet.Coverage
}

func (s *site) registerShedding() {
	handle(s, operation("get-shedding", "GET /shedders/{name}", auth.Viewer, "Five minutes of a shedder, by the name of its pool or else of its upstream"),
		func(ctx context.Context, in *struct{ EntryParams }) (Shedding, error) {
			if _, known := s.Gateway.Shedders()[in.Name]; !known {
				return Shedding{}, newProblem(http.StatusNotFound, "", "No shedder is named "+in.Name+"; an upstream needs `shed` to have one, and one in a pool goes by the pool's name.")
			}
			samples, coverage := s.Lookout.shedding.Ask(ctx, in.Name)
			return Shedding{samples, coverage}, nil
		})
}
