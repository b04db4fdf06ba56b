package routes

import (
	"cmp"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/modelname"
)

// place is the routes that share a host and a path.
type place struct {
	// byModel is in order of precedence, and all of it comes before anyModel.
	byModel  []*modelChoices
	anyModel choices
}

type modelChoices struct {
	// pattern is in lower case.
	pattern modelname.Pattern
	choices
}

func (p *place) taken() bool { return len(p.byModel)+len(p.anyModel.byMethod) > 0 }

func (p *place) add(route *Route) {
	if len(route.Match.Models) == 0 {
		p.anyModel.add(route)
	}
	for _, typed := range route.Match.Models {
		pattern := modelname.Pattern(strings.ToLower(string(typed)))
		i, found := slices.BinarySearchFunc(p.byModel, pattern, func(m *modelChoices, pattern modelname.Pattern) int {
			return cmp.Or(cmp.Compare(pattern.Specificity(), m.pattern.Specificity()), cmp.Compare(m.pattern, pattern))
		})
		if !found {
			p.byModel = slices.Insert(p.byModel, i, &modelChoices{pattern: pattern})
		}
		p.byModel[i].add(route)
	}
}

// find lets a request for another model go on to less specific paths, even past a guard: its model has only one reading.
// A preflight has no model, so any route may answer it.
func (p *place) find(req *Request) Result {
	if len(p.byModel) == 0 {
		return p.anyModel.find(req)
	}
	var missed Result
	model := req.model()
	for _, m := range p.byModel {
		if req.Grants == nil && (model == "" || m.pattern.Rank(model) == 0) {
			continue
		}
		switch found := m.find(req); {
		case found.Route == nil || req.Grants != nil && (!found.Route.CORS || !req.Grants(found.Route)):
		case !found.Missed:
			return found
		case missed.Route == nil:
			missed = found
		}
	}
	if found := p.anyModel.find(req); found.Route != nil && !found.Missed || missed.Route == nil {
		return found
	}
	return missed
}

func (r *Request) model() string {
	if r.Model == nil {
		return ""
	}
	return r.Model()
}

// modelRank is 0 unless the match names the request's model.
func (m Match) modelRank(req *Request) (rank int) {
	for _, pattern := range m.Models {
		if model := req.model(); model != "" {
			rank = max(rank, pattern.Rank(model))
		}
	}
	return rank
}
