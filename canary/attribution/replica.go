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
		if err := r.reload(ctx, created); err != nil {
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
func (r *replica) reload(ctx context.Context, created time.Time) error {
	hadUsers := r.ledger != nil && r.ledger.Entries > 0
	if r.ledger = nil; hadUsers {
		r.onForget()
	}
	l, err := r.load(ctx, r.bounds)
	if err != nil {
		return err
	}
	if created.IsZero() || created.UnixMilli() > l.Now {
		l.Sequence = 0 // the checkpoint is of an earlier stream
	}
	r.ledger, r.created = l, created
	return nil
}
