package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/squeeze"
)

// ErrUncertain marks a write that was sent and not confirmed.
var ErrUncertain = errors.New("the change may or may not have been stored; look at the history before you try again")

// Stream is a journal in JetStream, which any node may append to. A document can be larger than a message, so its
// parts are stored first, on NAME.part. Its entry follows on NAME.entry, by compare-and-set, and is what counts.
type Stream struct {
	stream *broker.Stream
	name   string
}

// NewStream returns the journal in the stream FLEET_NAME.
func NewStream(link *broker.Link, name string, maxBytes int64) *Stream {
	return &Stream{name: name, stream: link.Stream(name, jetstream.StreamConfig{
		Subjects: []string{name + ".entry", name + ".part"}, MaxBytes: maxBytes, MaxMsgs: 2 * maxEntries,
	})}
}

// head returns the latest entry, or the zero one if the server says that there is none.
func (s *Stream) head(ctx context.Context) (entry Entry, err error) {
	message, err := s.stream.Last(ctx, s.name+".entry")
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return entry, nil
	}
	if err == nil {
		entry.sequence, err = message.Sequence, json.Unmarshal(message.Data, &entry)
	}
	return entry, err
}

// appendAfter stores a version if the base is still the latest.
func (s *Stream) appendAfter(ctx context.Context, base Entry, v Version) (Version, error) {
	v.Parts, v.Servers = nil, ""
	for part := range slices.Chunk(squeeze.Pack(v.Body), s.stream.MaxBody()) {
		sequence, err := s.stream.Put(ctx, s.name+".part", part)
		if err != nil {
			return v, err
		}
		v.Parts = append(v.Parts, sequence)
	}
	entry, _ := json.Marshal(v.Entry) // strings, numbers and a time always encode
	var err error
	v.sequence, err = s.stream.Put(ctx, s.name+".entry", entry, jetstream.WithExpectLastSequencePerSubject(base.sequence))
	switch {
	case err == nil, errors.Is(err, broker.ErrDown):
		return v, err
	case broker.IsConflict(err):
		return v, ErrConflict
	}
	if head, again := s.head(ctx); again == nil && head.ID == v.ID {
		return Version{Entry: head, Body: v.Body}, nil
	}
	return v, fmt.Errorf("%w: %w", err, ErrUncertain)
}

// Entries implements Reader. It has every version that was acknowledged before the call, although the server of a
// cluster that is read may be a little behind its leader.
func (s *Stream) Entries(ctx context.Context) ([]Entry, error) {
	const tries, pause = 10, 50 * time.Millisecond
	head, err := s.head(ctx)
	if err != nil || head.Number == 0 {
		return nil, err
	}
	for range tries {
		entries, err := s.line(ctx)
		if err != nil || slices.ContainsFunc(entries, func(e Entry) bool { return e.ID == head.ID }) {
			return entries, err
		}
		time.Sleep(pause)
	}
	return nil, errors.New("the NATS server that has the history is behind the others")
}

// line returns the entries that have the latest one's origin.
func (s *Stream) line(ctx context.Context) (entries []Entry, err error) {
	_, err = s.stream.Read(ctx, s.name+".entry", time.Time{}, func(body []byte) {
		var entry Entry
		if json.Unmarshal(body, &entry) != nil {
			return
		}
		if len(entries) > 0 && entries[0].Origin != entry.Origin {
			entries = nil
		}
		entries = append(entries, entry)
	})
	return entries, err
}

// Body implements Reader.
func (s *Stream) Body(ctx context.Context, entry Entry) ([]byte, error) {
	var packed []byte
	for _, sequence := range entry.Parts {
		part, err := s.stream.Get(ctx, sequence)
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil, ErrNotKept
		}
		if err != nil {
			return nil, err
		}
		packed = append(packed, part.Data...)
	}
	return squeeze.Unpack(packed)
}
