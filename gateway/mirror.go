package gateway

import (
	"net/http"
	"strings"

	"github.com/tidegate/tidegate/breaker"
	"github.com/tidegate/tidegate/internal/record"
)

// drawnForMirror is what a request that is to be copied keeps until it has ended.
type drawnForMirror struct {
	// body is nil if there is none, or if it is declared too large.
	body *mirrorBody
}

// drawForMirror comes before the first attempt, so that the body can be kept as it passes.
func (req *request) drawForMirror() {
	mirror := req.route.service.settings.Canary.Mirror
	if mirror == nil || req.Trial != nil || !mirror.Draws(&req.Request) {
		return
	}
	req.drawn = new(drawnForMirror)
	if length := req.HTTP.ContentLength; length != 0 && length <= maxMirroredBody {
		req.HTTP, req.drawn.body = keepForMirror(req.HTTP)
	}
}

// mirror starts the copy of a drawn request, or counts why there is none. It never waits. The real request has ended by
// now, so the two share nothing, and no copy is made of one that a gate went on to refuse.
func (req *request) mirror() {
	s := req.route.service
	target := s.releases[s.settings.Canary.Mirror.Release]
	skip := req.unfitToCopy(target)
	if skip == "" {
		skip = req.noRoomForCopy(target)
	}
	if skip == "" && !req.gateway.copier.start(req, target) {
		skip = record.SkipBusy
	}
	if req.Record.Mirror = (&record.Mirroring{Release: target.name, Skipped: skip}); skip != "" {
		s.mirrored.skip(skip)
	}
}

// unfitToCopy returns why the request cannot be sent again, or has no reply to compare with.
func (req *request) unfitToCopy(target *release) record.MirrorSkip {
	rec, upgrade := req.Record, req.HTTP.Header.Get("Upgrade")
	switch {
	case rec.Release == target.name:
		return record.SkipSameRelease
	case rec.Fallback != nil:
		return record.SkipFallback
	case rec.Refused() || len(rec.Attempts) == 0:
		return record.SkipRefused
	// Some clients offer h2c with every request, and the proxy drops the offer.
	case rec.Status == http.StatusSwitchingProtocols || upgrade != "" && !strings.EqualFold(upgrade, "h2c"):
		return record.SkipTunnel
	case rec.Reason != "" && rec.Reason.Party() != record.Upstream:
		return record.SkipAbandoned
	case req.HTTP.ContentLength > maxMirroredBody:
		return record.SkipBodyTooLarge
	case req.drawn.body != nil:
		return req.drawn.body.lack()
	}
	return ""
}

// noRoomForCopy only looks at the state that real requests depend on.
func (req *request) noRoomForCopy(target *release) record.MirrorSkip {
	if req.gateway.protector.Status().Why != "" {
		return record.SkipNodeOverloaded
	}
	if shedder := req.route.service.shedder; shedder != nil {
		if state := shedder.Status(); state.Shedding || state.Limit > 0 && state.InFlight >= state.Limit {
			return record.SkipShedding
		}
	}
	if target.breaker != nil {
		// One that is half-open stays so until real requests probe it, which a dark release never gets.
		if state, _ := target.breaker.State(); state == breaker.Open {
			return record.SkipBreakerOpen
		}
	}
	if target.pool.AllDown() {
		return record.SkipNoEndpoint
	}
	return ""
}

// bindMirror keeps the counts for as long as the copies go to the same release.
func (g *Gateway) bindMirror(s, old *service) {
	switch mirror := s.settings.Canary.Mirror; {
	case mirror == nil:
	case old.mirrored != nil && old.settings.Canary.Mirror.Release == mirror.Release:
		s.mirrored = old.mirrored
	default:
		s.mirrored = newMirrorTally(mirror.Release, g.Now())
	}
}

// Mirrors returns what this node has counted, by upstream.
func (g *Gateway) Mirrors() map[string]MirrorCounts {
	all := map[string]MirrorCounts{}
	for name, s := range g.current.Load().services {
		if s.mirrored != nil {
			counts := s.mirrored.read()
			counts.Share = s.settings.Canary.Mirror.CopiedShare()
			all[name] = counts
		}
	}
	return all
}
