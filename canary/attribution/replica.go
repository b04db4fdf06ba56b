package attribution

import (
	"context"
	"errors"
	"time"

	"github.com/tidegate/tidegate/internal/broker"
)

var errOvertaken = errors.New("the results' events left their stream faster than this node could read them")

// replica is a node's ledger, kept in step with the store. It is not safe for concurrent use.
type replica struct {
	*store
	bounds bounds
	// ledger is nil until it has been loaded. created is when the stream that it follows was.
	ledger  *ledger
	created time.Time
	// onForget is called when the ledger may have lost users.
	onForget func()
}

// catchUp folds all that was stored before the call.
func (r *replica) catchUp(ctx context.Context) error {
	info, err := r.events.Peek(ctx)
	if err != nil {
		return err
	}
	var created time.Time
	var first, last uint64
	if info != nil {
		created, first, last = info.Created, info.State.FirstSeq, info.State.LastSeq
	}
	if l := r.ledger; l == nil || !created.Equal(r.created) || first > l.Sequence+1 || last < l.Sequence {
		if err := r.reload(ctx, created, first, last); err != nil {
			return err
		}
	}
	l, closings := r.ledger, r.ledger.Closings
	if first > l.Sequence+1 {
		l.Dropped, l.Sequence = l.Dropped+int64(first-l.Sequence-1), first-1 // no checkpoint has them
	}
	err = r.events.Scan(ctx, l.Sequence+1, last, func(message broker.Stored) error {
		if message.Sequence != l.Sequence+1 {
			// Either an operator has deleted a message, or the stream has moved on and a checkpoint has what is missing.
			if info, err := r.events.Peek(ctx); err != nil || info == nil || info.State.FirstSeq > l.Sequence+1 {
				return errors.Join(err, errOvertaken)
			}
		}
		l.fold(message)
		return nil
	})
	if l.Closings != closings {
		r.onForget()
	}
	return err
}

// reload starts again from the checkpoint, as a new node would, so that both get the same.
func (r *replica) reload(ctx context.Context, created time.Time, first, last uint64) error {
	hadUsers := r.ledger != nil && r.ledger.Entries > 0
	if r.ledger = nil; hadUsers {
		r.onForget()
	}
	l, err := r.load(ctx, r.bounds)
	if err != nil {
		return err
	}
	if created.IsZero() {
		l.Sequence = 0
	} else if created.UnixMilli() > l.Now && first <= l.Sequence {
		if l.Sequence, err = r.lastFolded(ctx, l.progress(), max(first, 1), last); err != nil {
			return err
		}
	}
	r.ledger, r.created = l, created
	return nil
}

var errUnfolded = errors.New("the message came after the checkpoint")

// lastFolded returns a checkpoint's place in a stream that was created after it. A new stream has none of its messages. One
// that was restored from a backup has all or some, with the times that they had.
func (r *replica) lastFolded(ctx context.Context, checkpoint progress, first, last uint64) (sequence uint64, err error) {
	err = r.events.Scan(ctx, first, min(last, checkpoint.Sequence), func(message broker.Stored) error {
		if message.Time.UnixMilli() > checkpoint.Time {
			return errUnfolded
		}
		sequence = message.Sequence
		return nil
	})
	if errors.Is(err, errUnfolded) {
		return sequence, nil
	}
	return sequence, err
}
