package broker

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/format"
)

const (
	// formatKey is the entry of a stream's metadata that has its format. A stream without one has the first.
	formatKey = "tidegate.format"
	// recheckAfter bounds how long a node goes on using a stream that a newer release has upgraded.
	recheckAfter    = 5 * time.Second
	clusterReplicas = 3
	// writeTimeout bounds a call that waits for the server's disk.
	writeTimeout = 4 * time.Second
	// readBatch and readBatchBytes bound what is asked for at once. A server drops a connection that falls far behind.
	readBatch, readBatchBytes = 256, 4 << 20
	// notClustered is JetStream's answer to a request for replicas on a single server.
	notClustered jetstream.ErrorCode = 10074
)

// ErrNoJetStream is the error of whatever is stored, on a server that only passes messages on.
var ErrNoJetStream = errors.New("the NATS server has no JetStream; start it with -js")

// Stream is one of the fleet's streams. It is created when first used, and again if the server has lost it. One
// that exists is left as its operator has set it.
type Stream struct {
	*Link
	config jetstream.StreamConfig
	open   atomic.Pointer[openStream]
}

type openStream struct {
	jetstream.Stream
	checkedAt time.Time
}

// Stream returns the stream FLEET_NAME. The limits give its subjects, without the fleet's prefix, and its caps.
func (l *Link) Stream(name string, limits jetstream.StreamConfig) *Stream {
	limits.Name, limits.Metadata = l.Fleet+"_"+name, map[string]string{formatKey: format.Current}
	subjects := limits.Subjects
	limits.Subjects = nil
	for _, subject := range subjects {
		limits.Subjects = append(limits.Subjects, l.Subject(subject))
	}
	return &Stream{Link: l, config: limits}
}

// Ensure makes sure that the stream exists in a format that this release may use.
func (s *Stream) Ensure(ctx context.Context) error {
	return s.use(ctx, Timeout, func(context.Context, jetstream.Stream) error { return nil })
}

// use runs one exchange with the stream.
func (s *Stream) use(ctx context.Context, timeout time.Duration, exchange func(context.Context, jetstream.Stream) error) error {
	if !s.Up() {
		return ErrDown
	}
	caller := ctx
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	stream, err := s.handle(ctx)
	if err == nil {
		err = exchange(ctx, stream)
	}
	if err == nil || caller.Err() != nil || IsConflict(err) || errors.Is(err, jetstream.ErrMsgNotFound) || errors.Is(err, format.ErrNewer) {
		return err
	}
	return s.failed(err)
}

// failed has the stream looked up again, and says what an error of the server's means.
func (s *Stream) failed(err error) error {
	s.open.Store(nil)
	if s.embedded != nil && !errors.Is(err, context.DeadlineExceeded) {
		go func() {
			if err := s.embedded.restartIfBroken(); err != nil {
				s.OnError(err)
			}
		}()
	}
	switch {
	case s.embedded != nil:
		return fmt.Errorf("the store in %s cannot be used; is the disk full? (%w)", s.Dir, err)
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("stream %s: NATS did not answer in time: %w", s.config.Name, err)
	case errors.Is(err, jetstream.ErrJetStreamNotEnabled), errors.Is(err, jetstream.ErrJetStreamNotEnabledForAccount), errors.Is(err, nats.ErrNoResponders):
		return ErrNoJetStream
	}
	return fmt.Errorf("stream %s: %w", s.config.Name, err)
}

func (s *Stream) handle(ctx context.Context) (jetstream.Stream, error) {
	if open := s.open.Load(); open != nil && open.checkedAt.After(s.Since()) && time.Since(open.checkedAt) < recheckAfter {
		return open, nil
	}
	stream, err := s.JetStream.Stream(ctx, s.config.Name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		stream, err = s.create(ctx)
	}
	if err == nil {
		err = checkFormat(stream.CachedInfo())
	}
	if err == nil {
		s.open.Store(&openStream{stream, time.Now()})
	}
	return stream, err
}

// create never settles for fewer replicas in a cluster: the stream would keep them for good.
func (s *Stream) create(ctx context.Context) (jetstream.Stream, error) {
	config := s.config
	config.Replicas = cmp.Or(s.replicas, clusterReplicas)
	stream, err := s.JetStream.CreateStream(ctx, config)
	if s.replicas == 0 && errors.Is(err, &jetstream.APIError{ErrorCode: notClustered}) {
		config.Replicas = 1
		stream, err = s.JetStream.CreateStream(ctx, config)
	}
	if errors.Is(err, jetstream.ErrStreamNameAlreadyInUse) {
		return s.JetStream.Stream(ctx, config.Name)
	}
	return stream, err
}

func checkFormat(info *jetstream.StreamInfo) error {
	return format.Check("the JetStream stream "+info.Config.Name, info.Config.Metadata[formatKey])
}

// CheckFormats returns an error only if it finds a stream of the fleet that a newer release has written.
func (l *Link) CheckFormats(ctx context.Context) error {
	if !l.Up() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	for info := range l.JetStream.ListStreams(ctx, jetstream.WithStreamListSubject(l.Subject(">"))).Info() {
		if err := checkFormat(info); err != nil {
			return err
		}
	}
	return nil
}

// IsConflict reports whether a write was refused because another came first. Replicated streams have a second
// code for that.
func IsConflict(err error) bool {
	const wrongSequence, wrongSequenceReplicated = 10071, 10164
	return errors.Is(err, &jetstream.APIError{ErrorCode: wrongSequence}) || errors.Is(err, &jetstream.APIError{ErrorCode: wrongSequenceReplicated})
}

// Put stores a message and returns its sequence. The subject is without the fleet's prefix.
func (s *Stream) Put(ctx context.Context, subject string, body []byte, options ...jetstream.PublishOpt) (sequence uint64, err error) {
	err = s.use(ctx, writeTimeout, func(ctx context.Context, _ jetstream.Stream) error {
		ack, err := s.JetStream.Publish(ctx, s.Subject(subject), body, options...)
		if err == nil {
			sequence = ack.Sequence
		}
		return err
	})
	return sequence, err
}

// Get returns a message, or jetstream.ErrMsgNotFound.
func (s *Stream) Get(ctx context.Context, sequence uint64) (*jetstream.RawStreamMsg, error) {
	var message *jetstream.RawStreamMsg
	err := s.use(ctx, Timeout, func(ctx context.Context, stream jetstream.Stream) (err error) {
		message, err = stream.GetMsg(ctx, sequence)
		return err
	})
	return message, err
}

// Last returns the latest message of a subject, or jetstream.ErrMsgNotFound. The stream's leader answers, so it
// is never older than a write that was acknowledged.
func (s *Stream) Last(ctx context.Context, subject string) (*jetstream.RawStreamMsg, error) {
	var message *jetstream.RawStreamMsg
	err := s.use(ctx, Timeout, func(ctx context.Context, stream jetstream.Stream) (err error) {
		message, err = stream.GetLastMsgForSubject(ctx, s.Subject(subject))
		return err
	})
	return message, err
}

// Read goes in order through the bodies of a subject's messages that were stored since a time, or through all
// for the zero time. It returns when the stream's first message was stored.
func (s *Stream) Read(ctx context.Context, subject string, since time.Time, each func(body []byte)) (oldest time.Time, err error) {
	config := jetstream.ConsumerConfig{
		FilterSubject: s.Subject(subject), AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 5 * Timeout,
	}
	if !since.IsZero() {
		config.DeliverPolicy, config.OptStartTime = jetstream.DeliverByStartTimePolicy, &since
	}
	var consumer jetstream.Consumer
	var state jetstream.StreamState
	if err := s.use(ctx, Timeout, func(ctx context.Context, _ jetstream.Stream) error {
		stream, err := s.JetStream.Stream(ctx, s.config.Name) // the shared handle's state is seconds old
		if err != nil {
			return err
		}
		if state = stream.CachedInfo().State; state.Msgs > 0 {
			consumer, err = stream.CreateConsumer(ctx, config)
		}
		return err
	}); err != nil || state.Msgs == 0 {
		return oldest, err
	}
	oldest = state.FirstTime
	batchSize := min(readBatch, 1+readBatchBytes/(1+state.Bytes/state.Msgs))
	defer func() { go s.deleteConsumer(consumer.CachedInfo().Name) }()
	counted := consumer.CachedInfo().NumPending
	for left := counted; left > 0 && ctx.Err() == nil; {
		if left, err = readSome(ctx, consumer, counted, left, batchSize, each); err != nil {
			return oldest, fmt.Errorf("stream %s: %w", s.config.Name, err)
		}
	}
	return oldest, ctx.Err()
}

// readSome returns how many of the counted messages are left. Some may have expired since.
func readSome(ctx context.Context, consumer jetstream.Consumer, counted, left, batchSize uint64, each func([]byte)) (uint64, error) {
	batch, err := consumer.Fetch(int(min(left, batchSize)), jetstream.FetchMaxWait(Timeout))
	if err != nil {
		return left, err
	}
	before := left
	for message := range batch.Messages() {
		each(message.Data())
		if left--; left > 0 {
			if place, err := message.Metadata(); err == nil && place.NumPending == 0 {
				return 0, nil
			}
		}
	}
	if batch.Error() != nil || left < before {
		return left, batch.Error()
	}
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	if info, err := consumer.Info(ctx); err == nil && info.NumPending == 0 && info.Delivered.Consumer+left == counted {
		return 0, nil
	}
	return left, nats.ErrTimeout
}

func (s *Stream) deleteConsumer(name string) {
	ctx, cancel := context.WithTimeout(context.Background(), Timeout)
	defer cancel()
	_ = s.JetStream.DeleteConsumer(ctx, s.config.Name, name) // it also expires by itself
}
