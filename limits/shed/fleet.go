package shed

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	maxPeers = 64
	// peerMemory is how long what a node said is believed.
	peerMemory = 5 * time.Second
)

// Learned is what a node that is shedding tells the others.
type Learned struct {
	// Baselines are by upstream and priority, as in "search/low".
	Baselines map[string]Latency `json:"baselines"`
}

type heard struct {
	Learned
	at time.Time
}

// peers is what other nodes last said, by node.
type peers map[string]heard

// Learned returns what to tell the other nodes, and false while there is nothing.
func (s *Shedder) Learned() (Learned, bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.catchUp(s.now()); s.control.probedAt.IsZero() {
		return Learned{}, false
	}
	l := Learned{Baselines: map[string]Latency{}}
	for c, b := range s.baselines {
		if b.Median > 0 {
			l.Baselines[c.String()] = b.Latency
		}
	}
	return l, true
}

// Hear takes in what another node has learned. The caller must not change l afterwards.
func (s *Shedder) Hear(node string, l Learned) {
	s.mu.Lock()
	defer s.mu.Unlock()
	now := s.now()
	maps.DeleteFunc(s.peers, func(known string, h heard) bool { return known == node || !h.fresh(now) })
	if len(s.peers) < maxPeers && len(l.Baselines) <= maxClasses+1 {
		s.peers[node] = heard{l, now}
	}
}

func (h heard) fresh(now time.Time) bool { return now.Sub(h.at) <= peerMemory }

func (p peers) anyFresh(now time.Time) bool {
	for _, h := range p {
		if h.fresh(now) {
			return true
		}
	}
	return false
}

// firstBaseline chooses between a node's first sample and its peers' middle baseline. A node that starts during
// an overload sees only the others' queue. If it is really slower than they are, its probes show that.
func (p peers) firstBaseline(c class, seen Latency, now time.Time) Latency {
	var told []Latency
	for _, h := range p {
		if l := h.Baselines[c.String()]; l.Quartile >= 0 && l.Median > 0 && h.fresh(now) {
			told = append(told, l)
		}
	}
	slices.SortFunc(told, func(a, b Latency) int { return cmp.Compare(a.Median, b.Median) })
	if len(told) > 0 && told[len(told)/2].Median < seen.Median {
		return told[len(told)/2]
	}
	return seen
}
