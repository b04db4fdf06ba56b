// Package canary assigns a request to a release, by tag, rule or weight, and to the groups of experiments.
//
// Assignment keeps no state: it is a function of the weights and the request, so all nodes agree without
// talking and a restart moves nobody.
package canary

import (
	"encoding/binary"
	"net/http"
	"slices"

	"github.com/tidegate/tidegate/canary/rollout"
	"github.com/tidegate/tidegate/internal/expression"
	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
)

// Splitter assigns the requests of one upstream. It is safe for concurrent use.
type Splitter struct {
	lanes       *Lanes
	index       int
	upstream    string
	releases    []string
	settings    Settings
	sticky      selector.List
	perRequest  bool
	experiments []experiment
}

// Baseline returns the release that serves when no other should.
func (s *Splitter) Baseline() string { return s.settings.Baseline }

// Share returns the part of users that the weights send to a release.
func (s *Splitter) Share(release string) float64 {
	return s.lanes.current.Load().courses[s.index].split.Shares[release]
}

// Choice is the outcome of assignment.
type Choice struct {
	record.Assignment
	// Tag is what the upstream is told. If it is empty, the caller's is removed.
	Tag string
	// Cookie, if set, goes on the reply.
	Cookie *http.Cookie
	// Drawn is set if the same request could get another release or group.
	Drawn bool
}

// Assign chooses the release that serves a request, and the user's groups.
func (s *Splitter) Assign(req *gate.Request) (choice Choice) {
	layout := s.lanes.current.Load()
	course := &layout.courses[s.index]
	choice = s.byTag(req, layout, course)
	if choice.Release == "" {
		choice.Assignment = s.byRule(req, course)
	}
	var user []string
	if draws := choice.Release == "" && len(course.split.Shares) > 1 || len(s.experiments) > 0; draws || len(s.settings.Goals) > 0 {
		user = s.identify(req, make([]string, 0, 2))
		if choice.User.Known = user != nil; user == nil && draws {
			user, choice.Cookie = s.invent(req)
			choice.Drawn = true
		}
		if user != nil {
			choice.User.Key = UserKey(user...)
		}
	}
	if choice.Release == "" {
		s.byWeight(&choice.Assignment, user, course)
	}
	if choice.Tag == "" && choice.Release != s.Baseline() {
		choice.Tag = choice.Release
	}
	for _, e := range s.experiments {
		choice.ABGroups = append(choice.ABGroups, e.group(choice.User))
	}
	return choice
}

// byTag may find a tag to pass on and no release.
func (s *Splitter) byTag(req *gate.Request, layout *layout, course *course) Choice {
	tag := askedTag(req.HTTP.Header)
	public, exists := layout.public[tag]
	own := slices.Contains(s.releases, tag)
	if own {
		public = course.split.Shares[tag] > 0
	}
	switch {
	case !exists || !public && !s.lanes.mayPreview(req):
		return Choice{}
	case own:
		return Choice{Assignment: record.Assignment{Release: tag, Basis: record.ByTag}, Tag: tag}
	case course.split.Shares[s.Baseline()] == 0:
		// Another upstream's tag must not open a baseline that has been taken out of service.
		return Choice{Tag: tag}
	}
	return Choice{Assignment: record.Assignment{Release: s.Baseline(), Basis: record.ByLane}, Tag: tag}
}

func (s *Splitter) byRule(req *gate.Request, course *course) record.Assignment {
	facts := expression.Facts{Request: req}
	for i, rule := range s.settings.Rules {
		// A caller who could cause an error must not get a release by it.
		if rule.Release != course.Withdrawn && rule.When.Holds(&facts, false) {
			return record.Assignment{Release: rule.Release, Basis: record.ByRule, ReleaseRule: ruleName(s.settings.Rules, i)}
		}
	}
	return record.Assignment{}
}

func (s *Splitter) byWeight(a *record.Assignment, user []string, course *course) {
	shares := course.split.Shares
	if len(s.releases) > 1 {
		a.Basis = record.ByWeight
	}
	switch {
	case len(shares) == 1:
		for a.Release = range shares {
		}
		return
	case course.Rollout == "":
		a.Release = draw(shares, selector.NewKey(s.upstream, user...))
	default:
		digest := selector.NewKey(course.Rollout, user...)
		a.Release, a.User.Lot = s.Baseline(), binary.BigEndian.Uint64(digest[:])
		if rollout.GetsCandidate(a.User.Lot, shares[course.Candidate]) {
			a.Release = course.Candidate
		}
	}
	a.Split = course.split
}

// Retreat returns the choice that sends a request to the baseline, if that may stand in for the release: the caller did
// not choose it, and the baseline is in service.
func (s *Splitter) Retreat(from Choice) (to Choice, allowed bool) {
	to = from
	to.Release, to.Tag = s.Baseline(), ""
	return to, from.Basis == record.ByWeight && from.Release != to.Release && s.Share(to.Release) > 0
}
