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

// PeriodParams chooses a stretch of the traffic's history.
type PeriodParams struct {
	Last string `query:"last" doc:"How far back, as in 5m; all that is kept at the step if left out"`
	Step string `query:"step" enum:"second,minute" doc:"Left out, a second if last is within 15 minutes"`
}

func (p PeriodParams) period() (step, last time.Duration, err error) {
	var asked units.Duration
	if p.Last != "" {
		if err := asked.UnmarshalText([]byte(p.Last)); err != nil {
			return 0, 0, invalid(fmt.Errorf("last %w", err))
		}
	}
	if step = time.Second; p.Step == "minute" || p.Step == "" && time.Duration(asked) > traffic.Span(step) {
		step = time.Minute
	}
	if time.Duration(asked) > traffic.Span(step) {
		return 0, 0, invalid(errors.New("last is too long: seconds are kept for 15m, and minutes for 24h"))
	}
	return step, asked.Or(traffic.Span(step)), nil
}

type historyParams struct {
	traffic.View
	PeriodParams
	Series int `query:"series" minimum:"0" maximum:"20" default:"5" doc:"How many of the busiest groups get points of their own"`
}

func (s *site) registerTraffic() {
	handle(s, operation("get-traffic", "GET /traffic", auth.Viewer, "The fleet's traffic: 15 minutes by the second, or a day by the minute"),
		func(ctx context.Context, in *historyParams) (traffic.History, error) {
			step, last, err := in.period()
			if err != nil {
				return traffic.History{}, err
			}
			return s.Reporter.Archive.History(ctx, traffic.Query{View: in.View, Step: step, Last: last, Series: in.Series})
		})

	handle(s, operation("get-model-usage", "GET /models", auth.Viewer, "The fleet's calls to language models, with their tokens and spend, by model, consumer and group"),
		func(ctx context.Context, in *struct {
			traffic.ModelView
			PeriodParams
		}) (traffic.ModelUsage, error) {
			step, last, err := in.period()
			if err != nil {
				return traffic.ModelUsage{}, err
			}
			return s.Reporter.Archive.ModelUsage(ctx, in.ModelView, step, last)
		})

	stream(s, operation("follow-traffic", "GET /live/traffic", auth.Viewer, "The fleet's traffic, each second"),
		map[string]any{"second": traffic.Second{}},
		func(ctx context.Context, in *struct{ traffic.View }, send func(any) error) {
			if send(nil) == nil {
				_ = s.Reporter.Live.Watch(ctx, in.View, func(second traffic.Second) error { return send(second) }) // the stream's end says it
			}
		})
}
