package broker

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// fewMessages are cheaper to get one by one than through a consumer.
const fewMessages = 16

// Stored is a message with its place in a stream.
type Stored struct {
	Sequence uint64
	Time     time.Time
	Body     []byte
}

// Peek returns the stream's present state, or nil if there is no such stream. Unlike other methods, it creates none.
func (s *Stream) Peek(ctx context.Context) (*jetstream.StreamInfo, error) {
	if !s.Up() {
		return nil, ErrDown
	}
	limited, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	stream, err := s.JetStream.Stream(limited, s.config.Name)
	switch {
	case err == nil:
		return stream.CachedInfo(), checkFormat(stream.CachedInfo())
	case errors.Is(err, jetstream.ErrStreamNotFound):
		return nil, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	}
	return nil, s.failed(err)
}

// Scan goes in order through the messages from one sequence to another, of those that the stream still has.
func (s *Stream) Scan(ctx context.Context, first, last uint64, each func(Stored) error) error {
	if last >= first+fewMessages {
		return s.consume(ctx, first, last, each)
	}
	for sequence := first; sequence <= last; sequence++ {
		message, err := s.Get(ctx, sequence)
		if err == nil {
			err = each(Stored{sequence, message.Time, message.Data})
		}
		if err != nil && !errors.Is(err, jetstream.ErrMsgNotFound) {
			return err
		}
	}
	return nil
}

func (s *Stream) consume(ctx context.Context, next, last uint64, each func(Stored) error) error {
	var consumer jetstream.Consumer
	if err := s.use(ctx, Timeout, func(ctx context.Context, stream jetstream.Stream) (err error) {
		consumer, err = stream.CreateConsumer(ctx, jetstream.ConsumerConfig{
			DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: next,
			AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 5 * Timeout,
		})
		return err
	}); err != nil {
		return err
	}
	defer func() { go s.deleteConsumer(consumer.CachedInfo().Name) }()
	if consumer.CachedInfo().NumPending == 0 {
		return nil
	}
	messages, err := consumer.Messages(jetstream.PullMaxBytes(max(readBatchBytes, 2*s.MaxBody())))
	if err != nil {
		return err
	}
	defer messages.Stop()
	for delivered := uint64(1); ctx.Err() == nil; delivered++ {
		message, err := messages.Next(jetstream.NextMaxWait(Timeout))
		if err != nil {
			return err
		}
		place, err := message.Metadata()
		switch {
		case err != nil:
			return err
		case place.Sequence.Consumer != delivered:
			return nats.ErrSlowConsumer // one was lost on the way, and must not pass for one that the stream lacks
		case place.Sequence.Stream > last:
			return nil
		}
		if err := each(Stored{place.Sequence.Stream, place.Timestamp, message.Data()}); err != nil || place.Sequence.Stream == last || place.NumPending == 0 {
			return err
		}
	}
	return ctx.Err()
}

// Purge removes a subject's messages, but for the latest few.
func (s *Stream) Purge(ctx context.Context, subject string, keep uint64) error {
	return s.use(ctx, writeTimeout, func(ctx context.Context, stream jetstream.Stream) error {
		return stream.Purge(ctx, jetstream.WithPurgeSubject(s.Subject(subject)), jetstream.WithPurgeKeep(keep))
	})
}

// PutMessage is Put for a message with headers.
func (s *Stream) PutMessage(ctx context.Context, subject string, header nats.Header, body []byte) error {
	return s.use(ctx, writeTimeout, func(ctx context.Context, _ jetstream.Stream) error {
		_, err := s.JetStream.PublishMsg(ctx, &nats.Msg{Subject: s.Subject(subject), Header: header, Data: body})
		return err
	})
}
