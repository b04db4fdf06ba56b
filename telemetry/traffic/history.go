package traffic

import (
	"context"
	"maps"
	"slices"
	"time"
)

// Query asks for the traffic of the recent past.
type Query struct {
	View
	// Step is a second or a minute, and Last is cut to what is kept at that step.
	Step, Last time.Duration
	// Series is how many of the busiest groups get their points.
	Series int
}

// Point is the traffic of one step.
type Point struct {
	Time time.Time `json:"time" doc:"Its start"`
	Figures
}

// History is the answer to a Query.
type History struct {
	Period
	Breakdown
	Points []Point `json:"points" doc:"The total for each step that had traffic"`
}

// Span returns how much of the past is kept at a step.
func Span(step time.Duration) time.Duration {
	if step == time.Second {
		return secondsSpan
	}
	return minutesSpan
}

// History reads the fleet's traffic from NATS.
func (a *Archive) History(ctx context.Context, query Query) (History, error) {
	period, err := a.read(ctx, query.Step, query.Last)
	if err != nil {
		return History{}, err
	}
	defer period.close()
	history, divider, points := History{}, query.divider(), sums[int64]{}
	if history.Period, err = period.first(ctx, func(s slice) {
		divider.add(s)
		query.each(s, func(label *Label, c counts) {
			if label == nil {
				points.add(s.Start, c)
			}
		})
	}); err != nil {
		return history, err
	}
	history.Breakdown, history.Points = divider.breakdown(), pointsOf(points)
	if busiest := history.Groups[:min(query.Series, len(history.Groups))]; len(busiest) > 0 {
		err = addSeries(ctx, query, period, busiest)
	}
	return history, err
}

// addSeries reads again, since the points of all groups could not be held until the busiest were known.
func addSeries(ctx context.Context, query Query, period *reading, groups []Group) error {
	series := map[Label]sums[int64]{}
	for _, group := range groups {
		series[group.Label] = sums[int64]{}
	}
	err := period.again(ctx, func(s slice) {
		query.each(s, func(label *Label, c counts) {
			if label != nil && series[*label] != nil {
				series[*label].add(s.Start, c)
			}
		})
	})
	for i, group := range groups {
		groups[i].Points = pointsOf(series[group.Label])
	}
	return err
}

func pointsOf(byStart sums[int64]) []Point {
	points := []Point{}
	for _, start := range slices.Sorted(maps.Keys(byStart)) {
		points = append(points, Point{Time: time.Unix(start, 0).UTC(), Figures: byStart[start].figures()})
	}
	return points
}
