package traffic

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/telemetry/events"
)

// maxNames bounds the consumers, the groups and the models that one query tells apart.
const maxNames = 10_000

// ModelView says which calls to language models to count.
type ModelView struct {
	Consumer string `query:"consumer" doc:"Count only this consumer's calls"`
	Group    string `query:"group" doc:"Count only the calls of this group's consumers"`
	Model    string `query:"model" doc:"Count only the calls to this model"`
	Top      int    `query:"top" minimum:"0" maximum:"10000" default:"100" doc:"How many of each list to give, the dearest first"`
}

// ModelFigures is the calls of some period.
type ModelFigures struct {
	events.ModelCounts
	FirstToken *Latency `json:"first_token_ms,omitempty" doc:"The time to a stream's first output, within 1%. Left out if there was none"`
}

// ModelShare is the calls of one consumer or group, or to one model.
type ModelShare struct {
	Name string `json:"name" doc:"Empty for calls that had no such thing; (other) for those with no room for theirs; (unserved) for models that no provider served"`
	ModelFigures
}

// ModelShares is calls divided in one way.
type ModelShares struct {
	Shares  []ModelShare `json:"shares" nullable:"false"`
	Omitted int          `json:"omitted" doc:"How many were not listed"`
}

// ModelPoint is the calls of one step.
type ModelPoint struct {
	Time time.Time `json:"time" doc:"Its start"`
	ModelFigures
}

// ModelUsage is the fleet's calls to language models in a period.
type ModelUsage struct {
	Period
	Total     ModelFigures `json:"total"`
	Models    ModelShares  `json:"by_model"`
	Consumers ModelShares  `json:"by_consumer"`
	Groups    ModelShares  `json:"by_group" doc:"A call counts in each of its consumer's groups"`
	Points    []ModelPoint `json:"points" nullable:"false" doc:"The total for each step that had calls"`
}

// ModelUsage reads from NATS what calls have used. Step and last are as in a Query.
func (a *Archive) ModelUsage(ctx context.Context, view ModelView, step, last time.Duration) (ModelUsage, error) {
	period, err := a.read(ctx, step, last)
	if err != nil {
		return ModelUsage{}, err
	}
	defer period.close()
	period.withModels = true
	divider, usage := view.divider(), ModelUsage{}
	if usage.Period, err = period.first(ctx, divider.add); err == nil {
		divider.fill(&usage)
	}
	return usage, err
}

type modelSum struct {
	events.ModelCounts
	firstToken counts
}

func (s *modelSum) add(row *events.ModelRow, firstToken counts) {
	s.Add(row.ModelCounts)
	s.firstToken.add(firstToken)
}

func (s *modelSum) figures() ModelFigures {
	f := ModelFigures{ModelCounts: s.ModelCounts, FirstToken: s.firstToken.figures().Latency}
	f.Spend = math.Round(f.Spend*1e9) / 1e9 // a call's has no more places
	return f
}

type modelSums map[string]*modelSum

func (s modelSums) of(name string) *modelSum {
	if s[name] == nil && len(s) >= maxNames {
		name = events.Other
	}
	if s[name] == nil {
		s[name] = &modelSum{}
	}
	return s[name]
}

func (s modelSums) dearest(most int) ModelShares {
	names := slices.SortedFunc(maps.Keys(s), func(a, b string) int {
		x, y := s[a], s[b]
		return cmp.Or(cmp.Compare(y.Spend, x.Spend), cmp.Compare(y.Input+y.Output, x.Input+x.Output), cmp.Compare(y.Calls, x.Calls), cmp.Compare(a, b))
	})
	list := ModelShares{Shares: []ModelShare{}, Omitted: max(0, len(names)-most)}
	for _, name := range names[:len(names)-list.Omitted] {
		list.Shares = append(list.Shares, ModelShare{Name: name, ModelFigures: s[name].figures()})
	}
	return list
}

// modelDivider adds slices up by a view.
type modelDivider struct {
	ModelView
	total                     modelSum
	models, consumers, groups modelSums
	points                    map[int64]*modelSum
}

func (v ModelView) divider() *modelDivider {
	return &modelDivider{ModelView: v, models: modelSums{}, consumers: modelSums{}, groups: modelSums{}, points: map[int64]*modelSum{}}
}

func (v ModelView) counts(row *events.ModelRow) bool {
	return (v.Consumer == "" || v.Consumer == row.Consumer) && (v.Group == "" || slices.Contains(row.Groups, v.Group)) &&
		(v.Model == "" || strings.EqualFold(v.Model, row.Model))
}

func (d *modelDivider) add(s slice) {
	for _, row := range s.Models {
		if !d.counts(row) {
			continue
		}
		if d.points[s.Start] == nil {
			d.points[s.Start] = &modelSum{}
		}
		var firstToken counts
		firstToken.setLatency(row.FirstToken)
		for _, sum := range []*modelSum{&d.total, d.points[s.Start], d.models.of(row.Model), d.consumers.of(row.Consumer)} {
			sum.add(row, firstToken)
		}
		for _, group := range row.Groups {
			d.groups.of(group).add(row, firstToken)
		}
		if len(row.Groups) == 0 {
			d.groups.of("").add(row, firstToken)
		}
	}
}

func (d *modelDivider) fill(usage *ModelUsage) {
	usage.Total, usage.Points = d.total.figures(), []ModelPoint{}
	usage.Models, usage.Consumers, usage.Groups = d.models.dearest(d.Top), d.consumers.dearest(d.Top), d.groups.dearest(d.Top)
	for _, start := range slices.Sorted(maps.Keys(d.points)) {
		usage.Points = append(usage.Points, ModelPoint{Time: time.Unix(start, 0).UTC(), ModelFigures: d.points[start].figures()})
	}
}
