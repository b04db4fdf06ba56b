// Package overlay holds operating state: what operators have laid over the settings, often for a time. It lives in
// JetStream whatever the source of the settings, never touches them, and outlasts restarts and edits.
//
// The whole overlay is one document in a journal, so an action and its line in the audit trail are one write.
package overlay

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/fleet"
	"github.com/tidegate/tidegate/internal/journal"
	"github.com/tidegate/tidegate/internal/status"
)

const (
	maxItems, maxMiB = 1000, 4
	journalBytes     = 32 << 20
)

// ErrFull refuses an item that would make the overlay too large.
var ErrFull = fmt.Errorf("the operating state has its limit of %d items or %d MiB; clear some, or let them expire", maxItems, maxMiB)

// Item is one piece of operating state. A node passes over kinds that it does not know, and keeps them.
type Item struct {
	Kind string `json:"kind"`
	// Name is unique within the kind.
	Name    string          `json:"name"`
	Summary string          `json:"summary"`
	Author  string          `json:"author"`
	Since   time.Time       `json:"since"`
	Until   time.Time       `json:"until,omitzero" doc:"Left out if it lasts until it is cleared"`
	Value   json.RawMessage `json:"value" doc:"Depends on the kind"`
}

// Items is a whole overlay.
type Items []Item

// Without returns the items but the one of that kind and name.
func (items Items) Without(kind, name string) Items {
	return slices.DeleteFunc(slices.Clone(items), func(item Item) bool { return item.Kind == kind && item.Name == name })
}

// With returns the items with one more, which replaces any of its kind and name.
func (items Items) With(item Item) Items { return append(items.Without(item.Kind, item.Name), item) }

func (items Items) liveAt(now time.Time) Items {
	return slices.DeleteFunc(append(Items{}, items...), func(item Item) bool { return !item.Until.IsZero() && !now.Before(item.Until) })
}

// Options is what an Overlay needs.
type Options struct {
	Link   *broker.Link
	Roster *fleet.Roster
	// Dir is where the last known state is kept.
	Dir string
	Now func() time.Time
	// OnChange is given the items at the start and after each action, in order. It is not told when one expires.
	OnChange func(Items)
	// Supersedes reports whether a stored item stands against one of its kind and name that a node has urged.
	Supersedes func(stored, urged Item) bool
}

// Overlay is the fleet's operating state, as this node knows it.
type Overlay struct {
	Options
	replica *journal.Replica
	items   atomic.Pointer[Items]
	problem atomic.Pointer[error]
	// mu orders what takes a version into use.
	mu sync.Mutex

	// using guards the fields below and orders the calls of OnChange. It is never held while NATS is asked.
	using  sync.Mutex
	stored Items
	urgent []*urgent
}

// Open starts from the last known state.
func Open(options Options) (*Overlay, error) {
	replica, err := journal.NewReplica(journal.ReplicaOptions{
		Link: options.Link, Roster: options.Roster, Name: "actions", MaxBytes: journalBytes, Dir: options.Dir,
		Has: func(m status.Member) uint64 { return m.Actions },
	})
	if err != nil {
		return nil, err
	}
	o := &Overlay{Options: options, replica: replica}
	o.problem.Store(new(error))
	items, err := decode(replica.LastKnown())
	err = errors.Join(err, o.loadUrgent())
	o.use(items)
	return o, err
}

func decode(v journal.Version) (items Items, err error) {
	if v.Number > 0 {
		err = json.Unmarshal(v.Body, &items)
	}
	return items, err
}

func (o *Overlay) use(items Items) {
	o.using.Lock()
	defer o.using.Unlock()
	o.stored = items
	o.publish()
}

func (o *Overlay) publish() {
	items := o.stored
	for _, u := range o.urgent {
		if !o.superseded(items, u.Item) {
			items = items.With(u.Item)
		}
	}
	o.items.Store(&items)
	o.OnChange(o.Items())
	o.Roster.Changed()
}

// Run follows the fleet's state until ctx is done.
func (o *Overlay) Run(ctx context.Context) { o.replica.Follow(ctx, func() { _ = o.CatchUp(ctx) }) }

// CatchUp takes the fleet's state into use, and gives it what has been urged. After an error, what this node has may
// be out of date. Problem tells that too, and a failure to keep the state on disk.
func (o *Overlay) CatchUp(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	var unkept error
	latest, err := o.replica.Latest(ctx)
	if changed := latest.ID != o.replica.LastKnown().ID; err == nil {
		var items Items
		if items, err = decode(latest); err == nil {
			if unkept = o.replica.Keep(latest); changed {
				o.use(items)
			}
		}
	}
	if err == nil {
		err = o.deliver(ctx)
	}
	o.problem.Store(new(cmp.Or(err, unkept)))
	return err
}

// Change makes one operator's action, and has it in use on this node before it returns. change may be called more
// than once. Of the act, only the author, summary and note are read.
func (o *Overlay) Change(ctx context.Context, act journal.Act, change func(Items) (Items, error)) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if err := o.deliver(ctx); err != nil {
		return err
	}
	return journal.Retrying(func() error { return o.try(ctx, act, change) })
}

func (o *Overlay) try(ctx context.Context, act journal.Act, change func(Items) (Items, error)) error {
	base, err := o.replica.Latest(ctx)
	if err != nil {
		return err
	}
	items, err := decode(base)
	if err != nil {
		return err
	}
	act.Time, act.Node = o.Now(), o.Link.Node
	if items, err = change(items.liveAt(act.Time)); err != nil {
		return err
	}
	body, err := json.Marshal(items)
	if err != nil {
		return err
	}
	if len(items) > maxItems || len(body) > maxMiB<<20 {
		return ErrFull
	}
	if err = o.replica.Append(ctx, base.Entry, base.Next(act, body)); err == nil {
		o.use(items)
	}
	return err
}

// Items returns those that have not expired.
func (o *Overlay) Items() Items { return o.items.Load().liveAt(o.Now()) }

// Number counts the actions that this node has in use.
func (o *Overlay) Number() uint64 { return o.replica.LastKnown().Number }

// Trail returns the actions that are kept, oldest first.
func (o *Overlay) Trail(ctx context.Context) ([]journal.Entry, error) { return o.replica.Entries(ctx) }

// Problem returns why the last look at the fleet's state failed, or nil.
func (o *Overlay) Problem() error { return *o.problem.Load() }
