package provider

import (
	"strconv"
	"strings"
	"time"

	"github.com/cespare/xxhash/v2"
)

const (
	// shelfSize is the most models on each shelf of an account.
	shelfSize        = 256
	longestModelName = 128
)

// A shelf is a bounded class of models. Names that the provider has never served have their own, so that made-up
// ones cannot push out real ones.
type shelf int

const (
	// passing models are known only while a call is in flight.
	passing shelf = iota
	refused
	served
)

// ledger is what is known of one account.
type ledger struct {
	inFlight int64
	models   map[string]*model
	shelved  [served + 1]int
}

// model is what is known of one model on one account.
type model struct {
	name     string
	shelf    shelf
	inFlight int64
	// calls numbers the calls, from 1.
	calls            uint64
	usedAt           time.Time
	requests, tokens gauge
	rest             rest
	avoidUntil       time.Time
}

// modelKey bounds the length of a name, and keeps long ones apart.
func modelKey(name string) string {
	if len(name) <= longestModelName {
		return name
	}
	return strings.ToValidUTF8(name[:longestModelName], "") + "…" + strconv.FormatUint(xxhash.Sum64String(name), 16)
}

// open counts a call in flight.
func (l *ledger) open(name string, now time.Time) *model {
	m := l.models[name]
	if m == nil {
		// The name may be a slice of a whole request body.
		m = &model{name: strings.Clone(name)}
		l.models[m.name] = m
	}
	l.inFlight++
	m.inFlight++
	m.calls++
	m.usedAt = now
	return m
}

func (l *ledger) close(m *model) {
	l.inFlight--
	if m.inFlight--; m.inFlight == 0 && m.shelf == passing {
		delete(l.models, m.name)
	}
}

// keep moves a model up to a shelf, if there is room or room can be made.
func (l *ledger) keep(m *model, to shelf, now time.Time) {
	if m.shelf >= to || l.shelved[to] >= shelfSize && !l.evict(to, now) {
		return
	}
	if m.shelf != passing {
		l.shelved[m.shelf]--
	}
	m.shelf = to
	l.shelved[to]++
}

// evict forgets the model on a shelf that has been unused the longest, of those that are idle and not resting.
func (l *ledger) evict(from shelf, now time.Time) bool {
	var oldest *model
	for _, m := range l.models {
		if m.shelf == from && m.inFlight == 0 && (oldest == nil || m.usedAt.Before(oldest.usedAt)) && m.rest.wait(now) == 0 {
			oldest = m
		}
	}
	if oldest == nil {
		return false
	}
	delete(l.models, oldest.name)
	l.shelved[from]--
	return true
}
