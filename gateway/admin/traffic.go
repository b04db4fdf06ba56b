package admin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/tidegate/tidegate/internal/auth"
	"github.com/tidegate/tidegate/internal/units"
	"github.com/tidegate/tidegate/telemetry/traffic"
)

type historyParams struct {
	traffic.View
	Last   string `query:"last" doc:"How far back, as in 5m; all that is kept at the step if left out"`
	Step   string `query:"step" enum:"second,minute" doc:"Left out, a second if last is within 15 minutes"`
	Series int    `query:"series" minimum:"0" maximum:"20" default:"5" doc:"How many of the busiest groups get points of their own"`
}

func (p historyParams) query() (traffic.Query, error) {
	var last units.Duration
	if p.Last != "" {
		if err := last.UnmarshalText([]byte(p.Last)); err != nil {
			return traffic.Query{}, fmt.Errorf("last %w", err)
		}
	}
	step := time.Second
	if p.Step == "minute" || p.Step == "" && time.Duration(last) > traffic.Span(step) {
		step = time.Minute
	}
	if time.Duration(last) > traffic.Span(step) {
		return traffic.Query{}, errors.New("last is too long: seconds are kept for 15m, and minutes for 24h")
	}
	return traffic.Query{View: p.View, Step: step, Last: last.Or(traffic.Span(step)), Series: p.Series}, nil
}

func (s *site) registerTraffic() {
	handle(s, operation("get-traffic", "GET /traffic", auth.Viewer, "The fleet's traffic: 15 minutes by the second, or a day by the minute"),
		func(ctx context.Context, in *historyParams) (traffic.History, error) {
			query, err := in.query()
			if err != nil {
				return traffic.History{}, invalid(err)
			}
			return s.Reporter.Archive.History(ctx, query)
		})

	stream(s, operation("follow-traffic", "GET /live/traffic", auth.Viewer, "The fleet's traffic, each second"),
		map[string]any{"second": traffic.Second{}},
		func(ctx context.Context, in *struct{ traffic.View }, send func(any) error) {
			if send(nil) == nil {
				_ = s.Reporter.Live.Watch(ctx, in.View, func(second traffic.Second) error { return send(second) }) // the stream's end says it
			}
		})
}
