package overlay

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/journal"
)

// urgent is an item that is in use on this node, and that the fleet has yet to be given.
type urgent struct {
	Act  journal.Act `json:"act"`
	Item Item        `json:"item"`
}

var errSuperseded = errors.New("the fleet has decided otherwise since")

func (o *Overlay) urgentFile() string { return filepath.Join(o.Dir, o.Link.Fleet+"_urgent.json") }

func (o *Overlay) loadUrgent() error {
	content, err := os.ReadFile(o.urgentFile())
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err == nil {
		err = json.Unmarshal(content, &o.urgent)
	}
	if err != nil {
		return fmt.Errorf("%s cannot be read: %w", o.urgentFile(), err)
	}
	return nil
}

// setUrgent needs o.using. A disk that fails must not keep an item from use, so it is only reported.
func (o *Overlay) setUrgent(all []*urgent) {
	o.urgent = all
	o.publish()
	content, _ := json.Marshal(all) // its values were JSON already
	err := os.MkdirAll(o.Dir, 0o700)
	if err == nil {
		err = files.Replace(o.urgentFile(), content)
	}
	if err != nil {
		o.Link.OnError(err)
	}
}

// Urge puts an item into use on this node at once, whatever the state of NATS, and keeps it on disk. The fleet gets it
// with the next Deliver, look or change that succeeds.
func (o *Overlay) Urge(act journal.Act, item Item) {
	o.using.Lock()
	defer o.using.Unlock()
	others := slices.DeleteFunc(slices.Clone(o.urgent), func(u *urgent) bool { return u.Item.Kind == item.Kind && u.Item.Name == item.Name })
	o.setUrgent(append(others, &urgent{act, item}))
	o.replica.Nudge()
}

// Urged reports whether an item is in use on this node alone.
func (o *Overlay) Urged(kind, name string) bool {
	return slices.ContainsFunc(o.undelivered(), func(u *urgent) bool { return u.Item.Kind == kind && u.Item.Name == name })
}

func (o *Overlay) undelivered() []*urgent {
	o.using.Lock()
	defer o.using.Unlock()
	return o.urgent
}

// Deliver gives the fleet what has been urged.
func (o *Overlay) Deliver(ctx context.Context) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return o.deliver(ctx)
}

func (o *Overlay) deliver(ctx context.Context) error {
	for _, u := range o.undelivered() {
		var latest Items
		err := journal.Retrying(func() error {
			return o.try(ctx, u.Act, func(items Items) (Items, error) {
				if latest = items; o.superseded(items, u.Item) {
					return nil, errSuperseded
				}
				return items.With(u.Item), nil
			})
		})
		if errors.Is(err, errSuperseded) {
			o.use(latest)
		} else if err != nil {
			return err
		}
		o.using.Lock()
		o.setUrgent(slices.DeleteFunc(slices.Clone(o.urgent), func(other *urgent) bool { return other == u }))
		o.using.Unlock()
	}
	return nil
}

func (o *Overlay) superseded(items Items, urged Item) bool {
	return slices.ContainsFunc(items, func(stored Item) bool {
		return stored.Kind == urged.Kind && stored.Name == urged.Name && o.Supersedes(stored, urged)
	})
}
