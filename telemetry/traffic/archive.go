package traffic

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/telemetry/events"
)

const (
	secondsSpan, minutesSpan   = 15 * time.Minute, 24 * time.Hour
	secondsBytes, minutesBytes = 64 << 20, 256 << 20
	retryEvery                 = time.Second
)

// Archive keeps the fleet's traffic in two streams of fixed size, one by the second and one by the minute. Each node
// adds its own, so a node's traffic outlasts the node.
type Archive struct {
	link             *broker.Link
	now              func() time.Time
	seconds, minutes shelf
	// current and serial are used by the caller of Add and Tick alone.
	current         *minute
	serial          int64
	waiting         *backlog
	closing, stored chan struct{}
	// readers bounds the queries at work, each of which may read a whole stream.
	readers chan struct{}
	problem atomic.Pointer[error]
}

type shelf struct {
	*broker.Stream
	subject    string
	step, span time.Duration
}

// NewArchive starts storing in the link's streams.
func NewArchive(link *broker.Link, now func() time.Time) *Archive {
	newShelf := func(name string, step, span time.Duration, maxBytes int64) shelf {
		subject := "traffic." + name
		limits := jetstream.StreamConfig{Subjects: []string{subject}, MaxAge: span + time.Minute, MaxBytes: maxBytes}
		return shelf{Stream: link.Stream("traffic_"+name, limits), subject: subject, step: step, span: span}
	}
	a := &Archive{
		link: link, now: now, waiting: newBacklog(), closing: make(chan struct{}), stored: make(chan struct{}), readers: make(chan struct{}, 2),
		seconds: newShelf("seconds", time.Second, secondsSpan, secondsBytes), minutes: newShelf("minutes", time.Minute, minutesSpan, minutesBytes),
	}
	a.problem.Store(new(error))
	go a.storeAll()
	return a
}

// Add takes this node's summaries, in order.
func (a *Archive) Add(summary events.Summary) {
	second := sliceOf(a.link.Node, summary)
	if a.Tick(summary.Second); a.current == nil {
		a.current = &minute{slice: slice{Node: second.Node, Start: summary.Second.Truncate(time.Minute).Unix()}, places: map[[3]string]int{}}
	}
	a.current.add(second)
	a.offer(&a.seconds, second)
}

// Tick stores the minute that has been added up, unless the time is within it.
func (a *Archive) Tick(now time.Time) {
	if a.current != nil && now.Truncate(time.Minute).Unix() != a.current.Start {
		a.offer(&a.minutes, a.current.slice)
		a.current = nil
	}
}

func (a *Archive) offer(to *shelf, s slice) {
	a.serial++
	s.Serial = a.serial
	for i, body := range s.encode(a.link.MaxBody()) {
		a.waiting.add(parcel{shelf: to, start: s.Start, id: fmt.Sprintf("%s/%d/%d", s.Node, s.Serial, i), body: body})
	}
}

func (a *Archive) storeAll() {
	defer close(a.stored)
	for p, ok := a.waiting.take(a.closing); ok; p, ok = a.waiting.take(a.closing) {
		if !a.store(p) {
			a.waiting.dropped.Add(1)
		}
	}
}

// store tries until it works, or the node stops.
func (a *Archive) store(p parcel) bool {
	for a.link.Await(a.closing) && len(p.body) <= a.link.MaxBody() {
		_, err := p.shelf.Put(context.Background(), p.shelf.subject, p.body, jetstream.WithMsgID(p.id))
		if a.problem.Store(&err); err == nil {
			return true
		}
		select {
		case <-a.closing:
			return false
		case <-time.After(retryEvery):
		}
	}
	return false
}

// Problem returns why the last write failed, or nil.
func (a *Archive) Problem() error { return *a.problem.Load() }

// Dropped returns how many seconds and minutes were not stored.
func (a *Archive) Dropped() uint64 { return a.waiting.dropped.Load() }

// Close stores what is left, until ctx is done.
func (a *Archive) Close(ctx context.Context) {
	close(a.closing)
	select {
	case <-a.stored:
	case <-ctx.Done():
	}
}
