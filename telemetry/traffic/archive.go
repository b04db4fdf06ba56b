package traffic

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/queue"
	"github.com/tidegate/tidegate/telemetry/events"
)

const (
	secondsSpan, minutesSpan   = 15 * time.Minute, 24 * time.Hour
	secondsBytes, minutesBytes = 64 << 20, 256 << 20
	// maxWaiting and maxWaitingBytes bound what waits out an outage: a day of minutes, or that much of it.
	maxWaiting, maxWaitingBytes = 4096, 16 << 20
	maxWaitingSeconds           = 900
	retryEvery                  = time.Second
)

// Archive keeps the fleet's traffic in two streams of fixed size, one by the second and one by the minute. Each node
// adds its own, so a node's traffic outlasts the node.
type Archive struct {
	link             *broker.Link
	now              func() time.Time
	seconds, minutes shelf
	// current is used by the caller of Add and Tick alone.
	current *minute
	outbox  *queue.Queue[parcel]
	closing chan struct{}
	// readers bounds the queries at work, each of which may read a whole stream.
	readers                      chan struct{}
	waitingBytes, waitingSeconds atomic.Int64
	problem                      atomic.Pointer[error]
}

type shelf struct {
	*broker.Stream
	subject    string
	step, span time.Duration
}

type parcel struct {
	shelf *shelf
	// id lets the server drop a copy, when a write that seemed to fail is made again.
	id   string
	body []byte
}

// NewArchive starts storing in the link's streams.
func NewArchive(link *broker.Link, now func() time.Time) *Archive {
	newShelf := func(name string, step, span time.Duration, maxBytes int64) shelf {
		subject := "traffic." + name
		limits := jetstream.StreamConfig{Subjects: []string{subject}, MaxAge: span + time.Minute, MaxBytes: maxBytes}
		return shelf{Stream: link.Stream("traffic_"+name, limits), subject: subject, step: step, span: span}
	}
	a := &Archive{
		link: link, now: now, closing: make(chan struct{}), readers: make(chan struct{}, 2),
		seconds: newShelf("seconds", time.Second, secondsSpan, secondsBytes), minutes: newShelf("minutes", time.Minute, minutesSpan, minutesBytes),
	}
	a.problem.Store(new(error))
	a.outbox = queue.New(maxWaiting, a.storeAll)
	return a
}

// Add takes this node's summaries, in order.
func (a *Archive) Add(summary events.Summary) {
	second := sliceOf(a.link.Node, summary)
	if a.Tick(summary.Second); a.current == nil {
		a.current = &minute{slice: slice{Node: second.Node, Start: summary.Second.Truncate(time.Minute).Unix()}, places: map[[3]string]int{}}
	}
	a.current.add(second)
	// In a long outage, seconds must leave room for the minutes, which are kept for longer.
	if a.waitingSeconds.Load() >= maxWaitingSeconds || a.waitingBytes.Load() > maxWaitingBytes/2 {
		a.outbox.Lost(1)
		return
	}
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
	for i, body := range s.encode(max(a.link.MaxBody(), 64<<10)) {
		p := parcel{shelf: to, id: fmt.Sprintf("%s/%d/%d", s.Node, s.Start, i), body: body}
		if a.waitingBytes.Load() > maxWaitingBytes {
			a.outbox.Lost(1)
		} else if a.outbox.Offer(p) {
			a.count(p, 1)
		}
	}
}

func (a *Archive) count(p parcel, sign int64) {
	if a.waitingBytes.Add(sign * int64(len(p.body))); p.shelf == &a.seconds {
		a.waitingSeconds.Add(sign)
	}
}

func (a *Archive) storeAll(batch []parcel) {
	for _, p := range batch {
		if !a.store(p) {
			a.outbox.Lost(1)
		}
		a.count(p, -1)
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
func (a *Archive) Dropped() uint64 { return a.outbox.Dropped() }

// Close stores what is left, until ctx is done.
func (a *Archive) Close(ctx context.Context) {
	close(a.closing)
	a.outbox.Close(ctx)
}
