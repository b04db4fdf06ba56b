package events

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/google/uuid"
	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/queue"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/status"
)

const (
	queueSize = 1024
	// The stream keeps changes of state, so that a consumer that was away can catch up.
	streamMaxBytes = 16 << 20
	streamMaxAge   = 7 * 24 * time.Hour
	streamRetry    = 10 * time.Second
	// storeTimeout bounds a call that waits for the server's disk.
	storeTimeout = 5 * time.Second
	// headerRoom is what a message needs besides its body.
	headerRoom = 256
)

// Options is what a Bus needs besides its settings.
type Options struct {
	Fleet, Node string
	// Dir holds the embedded server's store.
	Dir string
	Now func() time.Time
	// OnChange is told when NATS is lost and regained, and OnError of what else goes wrong. Neither may block.
	OnChange func(NATSChanged)
	OnError  func(error)
}

// Bus publishes a node's events. None of its methods waits for NATS, except Close.
type Bus struct {
	Options
	embedded *server.Server
	conn     *nats.Conn
	outbox   *queue.Queue[event]
	tally    tally
	// down is true while NATS is known to be unreachable. The connection's own answer can wait on its lock.
	down atomic.Bool
	// streamChecked is reset on each new connection, which may be to a server that has lost the stream.
	streamChecked atomic.Bool
	closing       chan struct{}
	ticking       sync.WaitGroup
}

// event is a CloudEvent in structured mode.
type event struct {
	SpecVersion     string    `json:"specversion"`
	ID              string    `json:"id"`
	Source          string    `json:"source"`
	Type            string    `json:"type"`
	Time            time.Time `json:"time"`
	DataContentType string    `json:"datacontenttype"`
	Data            any       `json:"data"`
	// topic follows "FLEET.events." in the subject, and "tidegate." in the type.
	topic string
}

// Open connects to the configured NATS, or starts an embedded one. An unreachable server is no error.
func Open(settings Settings, options Options) (*Bus, error) {
	b := &Bus{Options: options, closing: make(chan struct{}), tally: tally{seconds: map[int64]map[rowKey]*Row{}}}
	var err error
	if settings.URL == "" {
		if b.embedded, err = startEmbedded(options.Dir); err != nil {
			return nil, err
		}
	}
	if b.conn, err = b.connect(settings.URL); err != nil {
		b.stopEmbedded()
		return nil, errors.New("nats.url cannot be used")
	}
	if !b.conn.IsConnected() {
		b.setUp(false)
		// A connection made since the first look has had its callback already.
		b.setUp(b.conn.IsConnected())
	}
	b.outbox = queue.New(queueSize, b.publishAll)
	b.ticking.Go(b.summarise)
	return b, nil
}

func (b *Bus) setUp(up bool) {
	b.streamChecked.Store(false)
	if b.down.Swap(!up) == up {
		b.OnChange(NATSChanged{Up: up})
	}
}

// Count adds a request to the summary of the current second.
func (b *Bus) Count(rec *record.Record) { b.tally.add(rec, b.Now) }

// Announce publishes a change. While NATS is away, changes wait in a bounded queue.
func (b *Bus) Announce(change Change) {
	b.outbox.Offer(event{topic: "state." + change.Kind(), Time: b.Now(), Data: change})
}

// Status returns the state of the connection.
func (b *Bus) Status() status.Service {
	return status.Service{External: b.embedded == nil, Up: !b.down.Load()}
}

// Dropped returns how many events were not published.
func (b *Bus) Dropped() uint64 { return b.outbox.Dropped() }

// Close publishes what is left, until ctx is done, and disconnects.
func (b *Bus) Close(ctx context.Context) {
	close(b.closing)
	b.ticking.Wait()
	b.outbox.Close(ctx)
	if !b.down.Load() {
		_ = b.conn.FlushTimeout(networkTimeout)
	}
	b.conn.Close()
	b.stopEmbedded()
}

func (b *Bus) stopEmbedded() {
	if b.embedded != nil {
		b.embedded.Shutdown()
		b.embedded.WaitForShutdown()
	}
}

func (b *Bus) summarise() {
	for {
		now := b.Now()
		select {
		case <-time.After(now.Truncate(time.Second).Add(time.Second).Sub(now)):
			b.offerSummaries(b.Now().Unix())
		case <-b.closing:
			b.offerSummaries(0)
			return
		}
	}
}

func (b *Bus) offerSummaries(currentSecond int64) {
	for _, summary := range b.tally.take(currentSecond) {
		if b.down.Load() {
			// Summaries would soon fill the queue and push out the changes of state.
			b.outbox.Lost(1)
			continue
		}
		b.outbox.Offer(event{topic: "summary", Time: b.Now(), Data: summary})
	}
}

func (b *Bus) publishAll(batch []event) {
	for _, e := range batch {
		if !b.awaitConnection() || b.publish(e) != nil {
			b.outbox.Lost(1)
		}
	}
}

func (b *Bus) awaitConnection() bool {
	for !b.conn.IsConnected() {
		select {
		case <-b.closing:
			return false
		case <-time.After(reconnectEvery / 5):
		}
	}
	if !b.streamChecked.Swap(true) {
		b.ensureStream()
	}
	return true
}

// ensureStream tries again later if the server has JetStream but could not answer, as a cluster cannot while
// it elects a leader.
func (b *Bus) ensureStream() {
	err := b.createStream()
	if err == nil {
		return
	}
	b.OnError(fmt.Errorf("changes of state are published but not stored: %w", err))
	if !errors.Is(err, nats.ErrNoResponders) && !errors.Is(err, jetstream.ErrJetStreamNotEnabled) &&
		!errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount) {
		time.AfterFunc(streamRetry, func() { b.streamChecked.Store(false) })
	}
}

// createStream leaves an existing stream as its operator has set it.
func (b *Bus) createStream() error {
	js, err := jetstream.New(b.conn)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), storeTimeout)
	defer cancel()
	_, err = js.CreateStream(ctx, jetstream.StreamConfig{
		Name: b.Fleet + "_state_events", Subjects: []string{b.Fleet + ".events.state.>"},
		MaxBytes: streamMaxBytes, MaxAge: streamMaxAge,
	})
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return nil
	}
	return err
}

func (b *Bus) publish(e event) error {
	e.SpecVersion, e.DataContentType = "1.0", "application/json"
	e.ID, e.Source, e.Type, e.Time = uuid.NewString(), "/"+b.Fleet+"/nodes/"+b.Node, "tidegate."+e.topic, e.Time.UTC()
	body, err := json.Marshal(e)
	if err != nil {
		return err
	}
	if summary, ok := e.Data.(Summary); ok && len(summary.Rows) > 1 && int64(len(body)+headerRoom) > b.conn.MaxPayload() {
		first, second, half := e, e, len(summary.Rows)/2
		first.Data = Summary{Second: summary.Second, Rows: summary.Rows[:half]}
		second.Data = Summary{Second: summary.Second, Rows: summary.Rows[half:]}
		return errors.Join(b.publish(first), b.publish(second))
	}
	message := &nats.Msg{
		Subject: b.Fleet + ".events." + e.topic,
		Header:  nats.Header{"Content-Type": {"application/cloudevents+json"}, nats.MsgIdHdr: {e.ID}},
		Data:    body,
	}
	if _, stored := e.Data.(Change); stored && b.embedded != nil {
		// The embedded server stops with the node, and would drop what it has received but not yet stored.
		_, err := b.conn.RequestMsg(message, storeTimeout)
		return err
	}
	return b.conn.PublishMsg(message)
}
