package admin

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/danielgtaylor/huma/v2"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/telemetry/recent"
)

const (
	// maxSameID bounds the records returned for one id, which callers may use more than once.
	maxSameID  = 20
	tailEvery  = 250 * time.Millisecond
	aliveEvery = 2 * time.Second
)

// FilterParams chooses records.
type FilterParams struct{ recent.Filter }

// Resolve implements huma.Resolver.
func (p *FilterParams) Resolve(huma.Context) []error {
	if err := p.Check(); err != nil {
		return []error{err}
	}
	return nil
}

// Gap says that a stream of records is not whole.
type Gap struct {
	Omitted int `json:"omitted" doc:"How many came too fast to be sent"`
	fleet.Coverage
}

type tailParams struct {
	FilterParams
	Last int `query:"last" minimum:"0" maximum:"500" doc:"How many earlier records to start with"`
}

func (s *site) registerRequests() {
	handle(s, operation("list-requests", "GET /requests", auth.Viewer, "Recent records from all nodes"),
		func(ctx context.Context, in *struct {
			FilterParams
			Limit int `query:"limit" minimum:"1" maximum:"500" default:"100"`
		}) (recent.Found, error) {
			return s.Search.Find(ctx, &recent.Query{Filter: in.Filter, Limit: in.Limit}), nil
		})

	handle(s, operation("get-request", "GET /requests/{id}", auth.Viewer, "The record of a request, from whichever node served it"),
		func(ctx context.Context, in *struct {
			ID string `path:"id"`
		}) (recent.Found, error) {
			found := s.Search.Find(ctx, &recent.Query{Filter: recent.Filter{RequestID: in.ID}, Limit: maxSameID})
			if len(found.Records) == 0 {
				return found, notFound(found.Coverage)
			}
			return found, nil
		})

	stream(s, operation("follow-requests", "GET /live/requests", auth.Viewer, "Records from all nodes, as requests end"),
		map[string]any{"record": recent.Served{}, "gap": Gap{}}, s.tail)

	handle(s, operation("explain", "POST /explain", auth.Viewer, "What this node would do with a request. It spends and sends nothing"),
		func(ctx context.Context, in *struct{ Body gateway.Sample }) (gateway.Explanation, error) {
			explanation, err := s.Gateway.Explain(ctx, in.Body)
			if err != nil {
				return explanation, invalid(err)
			}
			return explanation, nil
		})
}

func notFound(asked fleet.Coverage) *Problem {
	detail := fmt.Sprintf("No record has that id (nodes asked: %d). Records are kept in memory until newer ones need the room; the access log has them all.", asked.Nodes)
	if asked.Alone {
		detail += " NATS is unreachable, so no other node could be asked."
	} else if len(asked.Missing) > 0 {
		detail += " These did not answer: " + strings.Join(asked.Missing, ", ") + "."
	}
	return newProblem(http.StatusNotFound, "", detail)
}

// tail asks again and again, so that no node holds anything for a follower who may have gone.
func (s *site) tail(ctx context.Context, in *tailParams, send func(any) error) {
	query, started := &recent.Query{Filter: in.Filter, Limit: in.Last}, time.Now()
	var coverage fleet.Coverage
	var spokeAt time.Time
	for tick := time.Tick(tailEvery); ; {
		found := s.Search.Find(ctx, query)
		var events []any
		if query.Since.IsZero() {
			found.Omitted = 0 // nothing was asked for but the last few
		}
		if found.Omitted > 0 || found.Alone != coverage.Alone || !slices.Equal(found.Missing, coverage.Missing) {
			events = append(events, Gap{found.Omitted, found.Coverage})
		}
		for _, served := range found.Records {
			events = append(events, served)
		}
		if len(events) == 0 && time.Since(spokeAt) > aliveEvery {
			events = append(events, nil)
		}
		for _, event := range events {
			if spokeAt = time.Now(); send(event) != nil {
				return
			}
		}
		coverage, query.Limit, query.Since = found.Coverage, recent.MaxPage, started
		select {
		case <-ctx.Done():
			return
		case <-tick:
		}
	}
}
