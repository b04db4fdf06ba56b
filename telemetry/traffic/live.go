package traffic

import (
	"context"
	"sync"
	"time"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/telemetry/events"
)

const (
	// straggleTime is how long after a second's end the other nodes' summaries are waited for.
	straggleTime = 400 * time.Millisecond
	// lookAhead bounds the seconds that a watcher holds for nodes whose clocks are fast.
	lookAhead = 3
)

// Live hands each second's summaries to whoever is watching. It hears the other nodes only while someone is.
type Live struct {
	link *broker.Link
	now  func() time.Time

	// joining guards stop. It is apart from mu, which the node's own summaries need: subscribing can wait for a frozen server.
	joining sync.Mutex
	stop    func()

	mu       sync.Mutex // guards watchers, and each of them
	watchers map[*watcher]bool
}

type watcher struct {
	view    View
	next    int64
	seconds map[int64]*divider
}

// Second is the fleet's traffic in one second.
type Second struct {
	Time time.Time `json:"time" doc:"Its start"`
	Breakdown
	Alone bool `json:"alone,omitempty" doc:"NATS is unreachable, so this is the traffic of one node"`
}

// NewLive returns a Live that nobody watches yet.
func NewLive(link *broker.Link, now func() time.Time) *Live {
	return &Live{link: link, now: now, watchers: map[*watcher]bool{}}
}

// Add takes a node's summary. One that comes late, or from a node whose clock is off, counts in the nearest second
// that is still open.
func (l *Live) Add(node string, summary events.Summary) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.watchers) == 0 {
		return
	}
	s := sliceOf(node, summary)
	for w := range l.watchers {
		second := min(max(s.Start, w.next), w.next+lookAhead)
		if w.seconds[second] == nil {
			w.seconds[second] = w.view.divider()
		}
		w.seconds[second].add(s)
	}
}

// Watch calls send for every second, with or without traffic, until that fails or ctx is done.
func (l *Live) Watch(ctx context.Context, view View, send func(Second) error) error {
	w := &watcher{view: view, next: l.now().Unix(), seconds: map[int64]*divider{}}
	if err := l.join(w); err != nil {
		return err
	}
	defer l.leave(w)
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(min(time.Unix(w.next+1, 0).Add(straggleTime).Sub(l.now()), 2*time.Second)):
		}
		if err := send(l.take(w)); err != nil {
			return err
		}
	}
}

func (l *Live) take(w *watcher) Second {
	l.mu.Lock()
	defer l.mu.Unlock()
	divider := w.seconds[w.next]
	if divider == nil {
		divider = w.view.divider()
	}
	delete(w.seconds, w.next)
	w.next++
	return Second{Time: time.Unix(w.next-1, 0).UTC(), Breakdown: divider.breakdown(), Alone: !l.link.Up() && !l.link.Embedded()}
}

func (l *Live) join(w *watcher) (err error) {
	l.joining.Lock()
	defer l.joining.Unlock()
	if l.stop == nil {
		if l.stop, err = events.OthersSummaries(l.link, l.Add); err != nil {
			l.stop = nil
			return err
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watchers[w] = true
	return nil
}

func (l *Live) leave(w *watcher) {
	l.joining.Lock()
	defer l.joining.Unlock()
	l.mu.Lock()
	delete(l.watchers, w)
	last := len(l.watchers) == 0
	l.mu.Unlock()
	if last {
		l.stop()
		l.stop = nil
	}
}
