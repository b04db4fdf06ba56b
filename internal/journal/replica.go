package journal

import (
	"cmp"
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/status"
)

// pollEvery bounds how late a node learns of a version whose writer's word of it was lost.
const pollEvery = 700 * time.Millisecond

// ErrRestoring means that the store has lost versions, and that another node has a later one than this.
var ErrRestoring = errors.New("NATS has lost the fleet's latest data, and another node is about to put it back")

// ReplicaOptions is what a Replica needs.
type ReplicaOptions struct {
	Link     *broker.Link
	Roster   *fleet.Roster
	Name     string
	MaxBytes int64
	// Dir is where the last known version is kept.
	Dir string
	// Has returns the number of the version that another node has.
	Has func(status.Member) uint64
}

// Replica is a node's view of a Stream. It keeps the version in use on disk, to start from while NATS is away, and
// to give back to a NATS that has lost it. Calls of Append and Keep must not overlap.
type Replica struct {
	*Stream
	options ReplicaOptions
	file    string
	nudged  chan struct{}
	// inUse is the version last kept, and seen the last one fetched.
	inUse, seen atomic.Pointer[Version]
	onDisk      string
}

// NewReplica reads the last known version. One that is damaged is reported to the link, and counts as none.
func NewReplica(options ReplicaOptions) (*Replica, error) {
	r := &Replica{
		Stream: NewStream(options.Link, options.Name, options.MaxBytes), options: options, nudged: make(chan struct{}, 1),
		file: filepath.Join(options.Dir, options.Link.Fleet+"_"+options.Name+".gz"),
	}
	known, err := readFile(r.file)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		options.Link.OnError(err)
	}
	r.onDisk = known.ID
	r.inUse.Store(&known)
	r.seen.Store(&known)
	r.Nudge()
	options.Link.Watch(func(bool) { r.Nudge() })
	_, err = options.Link.Subscribe("nodes.changed."+options.Name, func(*nats.Msg) { r.Nudge() })
	return r, err
}

// Nudge has Follow look again soon.
func (r *Replica) Nudge() {
	select {
	case r.nudged <- struct{}{}:
	default:
	}
}

// Follow calls look at once, and whenever there may be a new version, until ctx is done.
func (r *Replica) Follow(ctx context.Context, look func()) {
	for tick := time.Tick(pollEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
		case <-r.nudged:
		}
		look()
	}
}

// LastKnown returns the version in use, which is the zero one if there has been none.
func (r *Replica) LastKnown() Version { return *r.inUse.Load() }

// Latest asks NATS for the latest version. It returns the zero one only if no node that can be reached has any.
func (r *Replica) Latest(ctx context.Context) (Version, error) {
	own := r.LastKnown() // first, or a write in between would make the store seem behind
	head, err := r.head(ctx)
	if err != nil {
		return Version{}, err
	}
	if head.Servers = r.options.Link.Servers(); isLost(own.Entry, head) {
		return r.restore(ctx, head, own)
	}
	if seen := r.seen.Load(); seen.ID == head.ID {
		return Version{Entry: head, Body: seen.Body}, nil
	}
	body, err := r.Body(ctx, head)
	if err != nil {
		return Version{}, err
	}
	r.seen.Store(&Version{Entry: head, Body: body})
	return Version{Entry: head, Body: body}, nil
}

// isLost reports whether a store whose latest entry is head is empty, or should have own in its place.
func isLost(own, head Entry) bool {
	switch {
	case head.Number == 0:
		return true
	case head.Origin == own.Origin:
		// A lower number that is newer was written since the loss, and is what its author expects to see.
		return head.Number < own.Number && !head.Time.After(own.Time)
	}
	// A new node found the store empty before the others were back. Of two seeds, the older stays.
	return head.Seed && own.Number > 0 && own.Servers == head.Servers && (!own.Seed || own.Time.Before(head.Time))
}

// restore deals with a store that is empty, or behind this node. It may also only have seemed so, to a look that
// crossed a write.
func (r *Replica) restore(ctx context.Context, head Entry, own Version) (Version, error) {
	others, err := r.options.Roster.Others(ctx)
	if err != nil {
		return Version{}, err
	}
	if again, err := r.head(ctx); err != nil {
		return Version{}, err
	} else if again.ID != head.ID {
		return r.Latest(ctx)
	}
	if slices.ContainsFunc(others, func(m status.Member) bool { return r.options.Has(m) > own.Number }) {
		return Version{}, ErrRestoring
	}
	if own.Number == 0 {
		return Version{}, nil
	}
	restored, err := r.publish(ctx, head, own)
	if errors.Is(err, ErrConflict) {
		return r.Latest(ctx)
	}
	return restored, err
}

func (r *Replica) publish(ctx context.Context, base Entry, v Version) (Version, error) {
	v, err := r.appendAfter(ctx, base, v)
	if err == nil {
		v.Servers = r.options.Link.Servers()
		r.seen.Store(&v)
		_ = r.options.Link.Conn.Publish(r.options.Link.Subject("nodes.changed."+r.name), nil) // the others also poll
	}
	return v, err
}

// Append stores the version that follows base, which came from Latest, and takes it as the one in use. A node
// whose own disk has no room for it stores nothing.
func (r *Replica) Append(ctx context.Context, base Entry, v Version) error {
	v.Servers = r.options.Link.Servers()
	staged, err := r.stage(v)
	if err != nil {
		return err
	}
	defer staged.Discard()
	// Whether it was stored must not depend on a caller who leaves.
	if v, err = r.publish(context.WithoutCancel(ctx), base, v); err != nil {
		return err
	}
	if r.inUse.Store(&v); staged.Commit() == nil {
		r.onDisk = v.ID
	}
	return nil
}

// Keep takes a version as the one in use. If writing it to disk fails, the next call tries again.
func (r *Replica) Keep(v Version) error {
	known := r.LastKnown()
	if v.Servers = cmp.Or(v.Servers, known.Servers); v.Servers != known.Servers {
		r.onDisk = ""
	}
	if r.inUse.Store(&v); r.onDisk == v.ID {
		return nil
	}
	staged, err := r.stage(v)
	if err != nil {
		return err
	}
	defer staged.Discard()
	if err = staged.Commit(); err == nil {
		r.onDisk = v.ID
	}
	return err
}

func (r *Replica) stage(v Version) (*files.Replacement, error) {
	if err := os.MkdirAll(r.options.Dir, 0o700); err != nil {
		return nil, err
	}
	return files.Stage(r.file, v.file(), 0o600)
}
