package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/format"
	"github.com/tidegate/tidegate/internal/queue"
)

const (
	queueSize = 1024
	// The stream keeps changes of state, so that a consumer that was away can catch up.
	streamMaxBytes = 16 << 20
	streamMaxAge   = 7 * 24 * time.Hour
	streamRetry    = 10 * time.Second
	// storeTimeout bounds a call that waits for the server's disk.
	storeTimeout = 5 * time.Second
)

// Bus publishes a node's events. None of its methods waits for NATS, except Close.
type Bus struct {
	link    *broker.Link
	now     func() time.Time
	stream  *broker.Stream
	outbox  *queue.Queue[event]
	closing chan struct{}
	// ensuredAt is used by the outbox's goroutine alone. A later connection may be to a server that has lost the
	// stream.
	ensuredAt time.Time
}

// event waits to be published.
type event struct {
	topic string
	at    time.Time
	data  any
}

// NewBus starts publishing on the link.
func NewBus(link *broker.Link, now func() time.Time) *Bus {
	b := &Bus{link: link, now: now, closing: make(chan struct{})}
	b.stream = link.Stream("state_events", jetstream.StreamConfig{Subjects: []string{"events.state.>"}, MaxBytes: streamMaxBytes, MaxAge: streamMaxAge})
	b.outbox = queue.New(queueSize, b.publishAll)
	return b
}

// Announce publishes a change. While NATS is away, changes wait in a bounded queue.
func (b *Bus) Announce(change Change) {
	b.outbox.Offer(event{topic: "state." + change.Kind(), at: b.now(), data: change})
}

// Summarise publishes a second's traffic, which must not change afterwards.
func (b *Bus) Summarise(summary Summary) {
	if !b.link.Up() {
		// Summaries would soon fill the queue and push out the changes of state.
		b.outbox.Lost(1)
		return
	}
	b.outbox.Offer(event{topic: "summary", at: b.now(), data: summary})
}

// Dropped returns how many events were not published.
func (b *Bus) Dropped() uint64 { return b.outbox.Dropped() }

// Close publishes what is left, until ctx is done.
func (b *Bus) Close(ctx context.Context) {
	close(b.closing)
	b.outbox.Close(ctx)
}

func (b *Bus) publishAll(batch []event) {
	for _, e := range batch {
		if !b.link.Await(b.closing) || b.ensureStream() != nil || b.publish(e) != nil {
			b.outbox.Lost(1)
		}
	}
}

// ensureStream fails only for a stream that must not be written to. A server may have no JetStream, or be unable
// to answer for now, as a cluster is while it elects a leader.
func (b *Bus) ensureStream() error {
	if b.ensuredAt.After(b.link.Since()) && time.Since(b.ensuredAt) < streamRetry {
		return nil
	}
	err := b.stream.Ensure(context.Background())
	if errors.Is(err, format.ErrNewer) {
		return err
	}
	if b.ensuredAt = time.Now(); err != nil {
		b.link.OnError(fmt.Errorf("changes of state are published but not stored: %w", err))
	}
	return nil
}

func (b *Bus) publish(e event) error {
	envelope := b.link.NewEvent(e.topic, e.at, e.data)
	body, err := json.Marshal(envelope)
	if err != nil {
		return err
	}
	if summary, ok := e.data.(Summary); ok && len(summary.Rows)+len(summary.Models) > 1 && len(body) > b.link.MaxBody() {
		first, second := e, e
		first.data, second.data = summary.halves()
		return errors.Join(b.publish(first), b.publish(second))
	}
	message := &nats.Msg{
		Subject: b.link.Subject("events." + e.topic),
		Header:  broker.EventHeader(envelope.ID),
		Data:    body,
	}
	if _, stored := e.data.(Change); stored && b.link.Embedded() {
		// The embedded server stops with the node, and would drop what it has received but not yet stored.
		_, err := b.link.Conn.RequestMsg(message, storeTimeout)
		return err
	}
	return b.link.Conn.PublishMsg(message)
}
