// Package canary assigns a request to a release, by tag or by weight.
//
// Assignment keeps no state: it is a function of the settings and the request, so all nodes agree without
// talking and a restart moves nobody.
package canary

import (
	"crypto/rand"
	"encoding/binary"
	"math"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
)

const (
	// TagHeader asks for a release on a request, and names the one that served on a reply.
	TagHeader = "X-Release-Tag"
	// CookieName is the cookie that stands in for a sticky key. It holds a random id, not a release, so it
	// can never override the weights.
	CookieName = "tidegate_id"
	cookieLife = 90 * 24 * time.Hour
)

// Lanes is what assignment knows of the whole gateway: the tags of all upstreams, and who may preview.
type Lanes struct {
	preview []Previewer
	// public has every release's name, and is true if some upstream gives that release weight.
	public map[string]bool
}

// NewLanes returns lanes with no releases yet.
func NewLanes(preview []Previewer) *Lanes {
	return &Lanes{preview: preview, public: map[string]bool{}}
}

func (l *Lanes) mayPreview(req *gate.Request) bool {
	return slices.ContainsFunc(l.preview, func(p Previewer) bool { return p.includes(req.Record) })
}

// Splitter assigns the requests of one upstream. It is safe for concurrent use once all splitters of its
// lanes have been made.
type Splitter struct {
	lanes    *Lanes
	upstream string
	baseline string
	weights  map[string]Weight
	// weighted is the releases whose weight is above 0.
	weighted   []string
	sticky     selector.List
	perRequest bool
}

// Splitter returns the splitter of an upstream, and adds its releases to the lanes. For an upstream without
// named releases, releases is empty and the baseline is what its one release is called in records.
func (l *Lanes) Splitter(upstream string, releases []string, settings Settings) *Splitter {
	s := &Splitter{
		lanes: l, upstream: upstream, baseline: settings.Baseline, weights: map[string]Weight{},
		sticky: settings.Selectors(), perRequest: settings.perRequest(),
	}
	for _, name := range releases {
		weight := settings.Weights[name]
		if len(settings.Weights) == 0 && name == settings.Baseline {
			weight = 1
		}
		s.weights[name] = weight
		if weight > 0 {
			s.weighted = append(s.weighted, name)
		}
		l.public[name] = l.public[name] || weight > 0
	}
	return s
}

// Share returns the part of users that the weights send to a release.
func (s *Splitter) Share(release string) float64 {
	var total Weight
	for _, name := range s.weighted {
		total += s.weights[name]
	}
	if total == 0 {
		return 1
	}
	return float64(s.weights[release] / total)
}

// Choice is the outcome of assignment.
type Choice struct {
	record.Assignment
	// Tag is what the upstream gets in TagHeader. If it is empty the header is removed.
	Tag string
	// Cookie, if set, goes on the reply.
	Cookie *http.Cookie
	// Drawn is set if the same request could get another release.
	Drawn bool
}

// Assign chooses the release that serves a request.
func (s *Splitter) Assign(req *gate.Request) Choice {
	tag := req.HTTP.Header.Get(TagHeader)
	public, exists := s.lanes.public[tag]
	weight, own := s.weights[tag]
	if own {
		public = weight > 0
	}
	if !exists || !public && !s.lanes.mayPreview(req) {
		return s.byWeight(req)
	}
	if own {
		return Choice{Assignment: record.Assignment{Release: tag, Basis: record.ByTag}, Tag: tag}
	}
	choice := Choice{Assignment: record.Assignment{Release: s.baseline, Basis: record.ByLane}}
	if len(s.weights) > 0 && s.weights[s.baseline] == 0 {
		// Another upstream's tag must not open a baseline that has been taken out of service.
		choice = s.byWeight(req)
	}
	choice.Tag = tag
	return choice
}

func (s *Splitter) byWeight(req *gate.Request) Choice {
	choice := Choice{Assignment: record.Assignment{Release: s.baseline}}
	if len(s.weights) <= 1 {
		return choice
	}
	choice.Basis, choice.Release = record.ByWeight, s.weighted[0]
	if len(s.weighted) > 1 {
		var user selector.Key
		user, choice.Cookie = s.user(req)
		choice.Release, choice.Drawn = s.draw(user), s.perRequest || choice.Cookie != nil
	}
	if choice.Release != s.baseline {
		choice.Tag = choice.Release
	}
	return choice
}

// user returns who the request is from, and a cookie to set if it had to be made up.
func (s *Splitter) user(req *gate.Request) (selector.Key, *http.Cookie) {
	if s.perRequest {
		return selector.NewKey(s.upstream, rand.Text()), nil
	}
	if key, found := s.sticky.Key(s.upstream, req); found {
		return key, nil
	}
	if id := (selector.Selector{Kind: selector.Cookie, Name: CookieName}).Value(req); id != "" {
		return selector.NewKey(s.upstream, id), nil
	}
	id := strings.ToLower(rand.Text())
	return selector.NewKey(s.upstream, id), &http.Cookie{
		Name: CookieName, Value: id, Path: "/", MaxAge: int(cookieLife.Seconds()),
		HttpOnly: true, Secure: req.Record.Scheme == "https", SameSite: http.SameSiteLaxMode,
	}
}

// draw is weighted rendezvous hashing: each release draws a time for the user, shorter the more weight it
// has, and the shortest wins. A user therefore only ever moves to a release that has gained on theirs,
// however many releases there are. The names of the upstream and the release are the salt, so each new
// release starts with other users.
func (s *Splitter) draw(user selector.Key) string {
	winner, shortest := s.weighted[0], math.Inf(1)
	for _, release := range s.weighted {
		digest := selector.NewKey(release, string(user[:]))
		uniform := (float64(binary.BigEndian.Uint64(digest[:])>>12) + 0.5) / (1 << 52)
		if draw := -math.Log(uniform) / float64(s.weights[release]); draw < shortest {
			winner, shortest = release, draw
		}
	}
	return winner
}
