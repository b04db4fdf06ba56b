package gateway

import (
	"maps"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
	"github.com/tidegate/tidegate/telemetry/events"
)

const (
	// maxMirrorPairs bounds the pairs that differ. Those that agree are bounded by the statuses that there are.
	maxMirrorPairs = 64
	mirrorExamples = 3
	// replyCutOff ends a copy whose reply was not read to its end.
	replyCutOff record.Reason = "cut_off"
)

// MirrorCounts is what a mirror has done on one node or, once added up, on several.
type MirrorCounts struct {
	status.Mirror
	Share float64      `json:"share"`
	Since time.Time    `json:"since"`
	Pairs []MirrorPair `json:"pairs"`
	// RealLatency and CopyLatency count the same requests, by events.LatencyBins.
	RealLatency map[int]int64 `json:"real_latency"`
	CopyLatency map[int]int64 `json:"copy_latency"`
}

// MirrorPair counts the requests that ended in one way while their copies ended in one way.
type MirrorPair struct {
	Real     string          `json:"real" doc:"A status, a gRPC status such as grpc:NotFound, or the reason for which there was no whole reply"`
	Copy     string          `json:"copy"`
	Count    int64           `json:"count"`
	Examples []MirrorExample `json:"examples,omitempty" doc:"The latest few, newest first, if the two differ"`
}

// MirrorExample is a request whose copy ended otherwise.
type MirrorExample struct {
	RequestID string    `json:"request_id"`
	Time      time.Time `json:"time"`
}

// Add takes in another node's counts of the same mirror.
func (c *MirrorCounts) Add(other MirrorCounts) {
	if other.Since.Before(c.Since) {
		c.Since = other.Since
	}
	c.Same, c.Different, c.CutOff, c.InFlight = c.Same+other.Same, c.Different+other.Different, c.CutOff+other.CutOff, c.InFlight+other.InFlight
	addCounts(c.Skipped, other.Skipped)
	addCounts(c.RealLatency, other.RealLatency)
	addCounts(c.CopyLatency, other.CopyLatency)
	for _, pair := range other.Pairs {
		c.addPair(pair)
	}
}

func addCounts[K comparable](sums, more map[K]int64) {
	for key, count := range more {
		sums[key] += count
	}
}

// addPair replaces a pair's examples and never changes them, so a shallow copy of the pairs is safe to read.
func (c *MirrorCounts) addPair(more MirrorPair) {
	alike := func(p MirrorPair) bool { return p.Real == more.Real && p.Copy == more.Copy }
	if more.Real != more.Copy && len(c.Pairs) >= maxMirrorPairs && !slices.ContainsFunc(c.Pairs, alike) {
		more.Real, more.Copy = "other", "different"
	}
	i := slices.IndexFunc(c.Pairs, alike)
	if i < 0 {
		c.Pairs = append(c.Pairs, more)
		return
	}
	examples := slices.Concat(more.Examples, c.Pairs[i].Examples)
	slices.SortStableFunc(examples, func(a, b MirrorExample) int { return b.Time.Compare(a.Time) })
	c.Pairs[i].Count, c.Pairs[i].Examples = c.Pairs[i].Count+more.Count, examples[:min(len(examples), mirrorExamples)]
}

// mirrorTally is one mirror's state on this node.
type mirrorTally struct {
	mu     sync.Mutex // guards counts
	counts MirrorCounts
}

func newMirrorTally(release string, now time.Time) *mirrorTally {
	return &mirrorTally{counts: MirrorCounts{
		Mirror: status.Mirror{Release: release, Skipped: map[string]int64{}},
		Since:  now, Pairs: []MirrorPair{}, RealLatency: map[int]int64{}, CopyLatency: map[int]int64{},
	}}
}

// enter takes a place for a copy, if there is one.
func (t *mirrorTally) enter() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts.InFlight >= maxCopiesOfMirror {
		return false
	}
	t.counts.InFlight++
	return true
}

func (t *mirrorTally) leave() {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.InFlight--
}

func (t *mirrorTally) skip(cause record.MirrorSkip) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.counts.Skipped[string(cause)]++
}

// compare counts a copy against the real request's last attempt.
func (t *mirrorTally) compare(rec *record.Record, grpc bool, copied record.Attempt) {
	served := rec.Attempts[len(rec.Attempts)-1]
	pair := MirrorPair{Real: endingOf(served, grpc), Copy: endingOf(copied, grpc), Count: 1}
	t.mu.Lock()
	defer t.mu.Unlock()
	c := &t.counts
	if copied.Reason == replyCutOff {
		c.CutOff++
	}
	if pair.Real == pair.Copy {
		c.Same++
	} else {
		c.Different++
		pair.Examples = []MirrorExample{{rec.RequestID, rec.Start}}
	}
	c.addPair(pair)
	if hasLatency(served) && hasLatency(copied) {
		c.RealLatency[events.LatencyBin(served.Latency)]++
		c.CopyLatency[events.LatencyBin(copied.Latency)]++
	}
}

// endingOf lets the status of a reply that was cut off stand, unless that was to come in gRPC's trailers.
func endingOf(a record.Attempt, grpc bool) string {
	called := grpc && a.Status == http.StatusOK
	switch {
	case a.Reason != "" && (a.Reason != replyCutOff || called):
		return string(a.Reason)
	case called && a.GRPCStatus >= 0 && a.GRPCStatus <= int(codes.Unauthenticated):
		return "grpc:" + codes.Code(a.GRPCStatus).String()
	case called:
		return "grpc:" + codes.Unknown.String()
	}
	return strconv.Itoa(a.Status)
}

// hasLatency counts a timeout by the time waited. Leaving it out would make a release that hangs look fast.
func hasLatency(a record.Attempt) bool { return a.Status != 0 || a.Reason == record.UpstreamTimeout }

func (t *mirrorTally) read() MirrorCounts {
	t.mu.Lock()
	defer t.mu.Unlock()
	c := t.counts
	c.Skipped, c.Pairs, c.RealLatency, c.CopyLatency = maps.Clone(c.Skipped), slices.Clone(c.Pairs), maps.Clone(c.RealLatency), maps.Clone(c.CopyLatency)
	return c
}

// status returns nil for a nil tally.
func (t *mirrorTally) status() *status.Mirror {
	if t == nil {
		return nil
	}
	return new(t.read().Mirror)
}
