package attribution

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/broker"
)

const (
	// The state has room for two checkpoints of a full ledger.
	eventsBytes, stateBytes = 64 << 20, 224 << 20
	secretSubject           = "attribution.secret"
	// secretFresh bounds how long a node uses a secret that an operator has removed.
	secretFresh = 5 * time.Second
	// eventBytes bounds an event, whatever the server would take, and envelopeBytes is its part besides the items.
	eventBytes, envelopeBytes = 512 << 10, 1024
)

// store is the two streams. Neither is created before there is something to put in it.
type store struct {
	link *broker.Link
	now  func() time.Time
	// events loses its oldest to make room. state has the secret and the checkpoints, and loses nothing.
	events, state *broker.Stream
	secret        atomic.Pointer[secret]
}

type secret struct {
	key    []byte
	readAt time.Time
}

func newStore(link *broker.Link, now func() time.Time, retention time.Duration) *store {
	return &store{
		link: link, now: now,
		events: link.Stream("attribution_events", jetstream.StreamConfig{Subjects: []string{"events.attribution.>"}, MaxBytes: eventsBytes, MaxAge: retention}),
		state:  link.Stream("attribution_state", jetstream.StreamConfig{Subjects: []string{"attribution.>"}, MaxBytes: stateBytes, Discard: jetstream.DiscardNew}),
	}
}

// hasher uses the fleet's secret, which the first node to need one makes up.
func (s *store) hasher(ctx context.Context) (hasher, error) {
	if known := s.secret.Load(); known != nil && known.readAt.After(s.link.Since()) && time.Since(known.readAt) < secretFresh {
		return newHasher(known.key), nil
	}
	message, err := s.state.Last(ctx, secretSubject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		if _, err = s.state.Put(ctx, secretSubject, []byte(rand.Text()), jetstream.WithExpectLastSequencePerSubject(0)); err == nil || broker.IsConflict(err) {
			message, err = s.state.Last(ctx, secretSubject)
		}
	}
	if err != nil {
		return nil, err
	}
	s.secret.Store(&secret{message.Data, time.Now()})
	return newHasher(message.Data), nil
}

// parcel is an event that is ready to be stored.
type parcel struct {
	topic, id string
	body      []byte
}

func (s *store) put(ctx context.Context, p parcel) error {
	return s.events.PutMessage(ctx, "events."+p.topic, broker.EventHeader(p.id), p.body)
}

// packer makes events that the server will take.
type packer struct {
	*store
	retention time.Duration
	// serial is nil for events that are sent only once.
	serial  *uint32
	parcels []parcel
	// oversized counts the items that no event can hold.
	oversized int64
}

func pack[Item any](p *packer, topic string, items []Item) {
	room := min(eventBytes, p.link.MaxBody()) - envelopeBytes
	var batch []json.RawMessage
	size := 0
	for _, item := range items {
		encoded, err := json.Marshal(item)
		if err != nil || len(encoded) > room {
			p.oversized++
			continue
		}
		if size += len(encoded) + len(","); size > room && len(batch) > 0 {
			p.seal(topic, batch)
			batch, size = nil, len(encoded)
		}
		batch = append(batch, encoded)
	}
	if len(batch) > 0 {
		p.seal(topic, batch)
	}
}

func (p *packer) seal(topic string, items []json.RawMessage) {
	e := p.link.NewEvent(topic, p.now(), map[string]any{"retention_s": int64(p.retention.Seconds()), strings.TrimPrefix(topic, "attribution."): items})
	if p.serial != nil {
		*p.serial++
		e.Serial = *p.serial
	}
	body, _ := json.Marshal(e) // the items are JSON already
	p.parcels = append(p.parcels, parcel{topic, e.ID, body})
}

func (p *packer) conversions(conversions []Conversion, hashed hasher) {
	stored := make([]conversion, len(conversions))
	for i, c := range conversions {
		stored[i] = c.stored(hashed)
	}
	pack(p, conversionsTopic, stored)
}
