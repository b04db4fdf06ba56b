package attribution

import (
	"bytes"
	"context"
	"encoding/gob"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/cespare/xxhash/v2"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/broker"
)

const (
	manifestSubject, claimSubject = "attribution.checkpoint", "attribution.claim"
	// checkpointBytes leaves three quarters of the events' stream as time to finish a checkpoint.
	checkpointBytes = eventsBytes / 4
	// A node gives up on a checkpoint well before another may take over.
	checkpointTimeout, claimLasts = 45 * time.Second, time.Minute
)

// progress is how far a ledger has got.
type progress struct {
	Sequence uint64 `json:"sequence"`
	Time     int64  `json:"time"`
	Bytes    int64  `json:"bytes"`
	Closings int64  `json:"closings"`
}

func (l *ledger) progress() progress { return progress{l.Sequence, l.Now, l.Bytes, l.Closings} }

// needsCheckpoint reports whether events since the last one may soon leave the stream, or it has users who should be
// forgotten. The ledger of a node that lags needs none.
func (p progress) needsCheckpoint(last progress, retention time.Duration) bool {
	return p.Bytes > last.Bytes && (p.Bytes-last.Bytes >= checkpointBytes || p.Closings > last.Closings || p.Time-last.Time >= min(day, retention/4).Milliseconds())
}

// manifest makes a checkpoint count, once all its parts are stored.
type manifest struct {
	progress
	// Slot is 0 or 1. The next checkpoint goes in the other, so one is always whole.
	Slot     int      `json:"slot"`
	Parts    []uint64 `json:"parts"`
	Size     int      `json:"size"`
	Checksum hash     `json:"checksum"`
	// Claim is the sequence of the claim under which it was written.
	Claim uint64 `json:"claim"`

	sequence uint64
}

func slotSubject(slot int) string { return "attribution.slot." + strconv.Itoa(slot) }

// manifest returns the zero one if there is no checkpoint.
func (s *store) manifest(ctx context.Context) (m manifest, err error) {
	if info, err := s.state.Peek(ctx); info == nil || err != nil {
		return m, err
	}
	message, err := s.state.Last(ctx, manifestSubject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return m, nil
	} else if err != nil {
		return m, err
	}
	m.sequence = message.Sequence
	err = json.Unmarshal(message.Data, &m)
	return m, err
}

// load returns the ledger of the latest checkpoint, or an empty one.
func (s *store) load(ctx context.Context, b bounds) (*ledger, error) {
	m, err := s.manifest(ctx)
	if err != nil || m.sequence == 0 {
		return newLedger(b), err
	}
	content := make([]byte, 0, min(max(m.Size, 0), stateBytes))
	for _, sequence := range m.Parts {
		part, err := s.state.Get(ctx, sequence)
		if err != nil {
			return nil, fmt.Errorf("reading the checkpoint of the results: %w", err)
		}
		content = append(content, part.Data...)
	}
	if hash(xxhash.Sum64(content)) != m.Checksum {
		return nil, errors.New("the checkpoint of the results is damaged; restore its stream from a backup, or delete both of attribution's to start again")
	}
	return decodeLedger(content, b)
}

func (l *ledger) encode() ([]byte, error) {
	var content bytes.Buffer
	err := gob.NewEncoder(&content).Encode(l)
	return content.Bytes(), err
}

func decodeLedger(content []byte, b bounds) (*ledger, error) {
	l := newLedger(b)
	if err := gob.NewDecoder(bytes.NewReader(content)).Decode(l); err != nil {
		return nil, fmt.Errorf("reading the checkpoint of the results: %w", err)
	}
	for _, h := range l.Held {
		l.index(h)
	}
	return l, nil
}

// claim returns 0 if another node is writing the checkpoint that follows the last, or has written it.
func (s *store) claim(ctx context.Context, last manifest) (claim uint64, err error) {
	latest, err := s.state.Last(ctx, claimSubject)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		latest = &jetstream.RawStreamMsg{}
	case err != nil:
		return 0, err
	case latest.Sequence != last.Claim && s.now().Sub(latest.Time) < claimLasts:
		return 0, nil
	}
	if claim, err = s.state.Put(ctx, claimSubject, []byte(s.link.Node), jetstream.WithExpectLastSequencePerSubject(latest.Sequence)); broker.IsConflict(err) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	if current, err := s.manifest(ctx); err != nil || current.sequence != last.sequence {
		return 0, err
	}
	return claim, nil
}

// save stores the checkpoint that follows the last, and then removes that.
func (s *store) save(ctx context.Context, last manifest, claim uint64, at progress, content []byte) error {
	next := manifest{progress: at, Slot: 1 - last.Slot, Size: len(content), Checksum: hash(xxhash.Sum64(content)), Claim: claim}
	if err := s.state.Purge(ctx, slotSubject(next.Slot), 0); err != nil {
		return err
	}
	for part := range slices.Chunk(content, s.link.MaxBody()) {
		sequence, err := s.state.Put(ctx, slotSubject(next.Slot), part)
		if err != nil {
			return err
		}
		next.Parts = append(next.Parts, sequence)
	}
	body, _ := json.Marshal(next) // numbers always encode
	if _, err := s.state.Put(ctx, manifestSubject, body, jetstream.WithExpectLastSequencePerSubject(last.sequence)); err != nil {
		return err
	}
	return errors.Join(s.state.Purge(ctx, slotSubject(last.Slot), 0), s.state.Purge(ctx, manifestSubject, 1), s.state.Purge(ctx, claimSubject, 1))
}
