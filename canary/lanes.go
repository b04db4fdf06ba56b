package canary

import (
	"slices"
	"sync/atomic"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
)

// Lanes is what assignment knows of the whole gateway: the tags and weights of all upstreams, and who may preview.
type Lanes struct {
	preview   []Previewer
	splitters []*Splitter
	current   atomic.Pointer[layout]
}

// layout never changes once stored.
type layout struct {
	// public has every release's name, and is true if some upstream gives that release weight.
	public map[string]bool
	// courses are in the order of the splitters.
	courses []course
}

// Steering is operating state that stands in for an upstream's `weights`.
type Steering struct {
	Weights Weights
	// Rollout is set if they are a step of the rollout of that name, which salts the draw.
	Rollout, Candidate string
	// Withdrawn is a release that was rolled back, to which no rule sends anybody.
	Withdrawn string
}

// SteeringOf returns that of a rollout.
func SteeringOf(state rollout.State) Steering {
	s := Steering{Weights: Weights{state.Baseline: Weight(1 - state.Share), state.Candidate: Weight(state.Share)}, Rollout: state.Name(), Candidate: state.Candidate}
	if state.Phase == rollout.RolledBack {
		s.Withdrawn = state.Candidate
	}
	return s
}

// course is the weights in force at one upstream.
type course struct {
	Steering
	split *record.Split
}

// NewLanes returns lanes with no releases yet.
func NewLanes(preview []Previewer) *Lanes { return &Lanes{preview: preview} }

// Splitter returns the splitter of an upstream, which can be used after the next Steer. For an upstream without named
// releases, releases is empty and the baseline is what its one release is called in records.
func (l *Lanes) Splitter(upstream string, releases []string, settings Settings) *Splitter {
	s := &Splitter{
		lanes: l, index: len(l.splitters), upstream: upstream, releases: releases, settings: settings,
		sticky: settings.Selectors(), perRequest: settings.perRequest(), experiments: newExperiments(settings.Experiments),
	}
	l.splitters = append(l.splitters, s)
	return s
}

// Steer puts weights into force at all upstreams at once: those given by upstream, or else those of the settings.
func (l *Lanes) Steer(steerings map[string]Steering) {
	next := &layout{public: map[string]bool{}}
	for _, s := range l.splitters {
		steering := steerings[s.upstream]
		split := &record.Split{Rollout: steering.Rollout, Control: s.settings.Baseline, Shares: steering.Weights.Shares()}
		if len(split.Shares) == 0 {
			split.Shares = s.settings.Shares()
		}
		next.courses = append(next.courses, course{steering, split})
		for _, name := range s.releases {
			next.public[name] = next.public[name] || split.Shares[name] > 0
		}
	}
	l.current.Store(next)
}

func (l *Lanes) mayPreview(req *gate.Request) bool {
	return slices.ContainsFunc(l.preview, func(p Previewer) bool { return p.includes(req.Record) })
}
