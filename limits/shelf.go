package limits

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"sync"
	"time"
)

// MaxReservations bounds a shelf.
const MaxReservations = 50_000

// ErrShelfFull refuses one more reservation.
var ErrShelfFull = fmt.Errorf("there are %d reservations already; settle or release those that are done with", MaxReservations)

// Shelf keeps reservations, as text, beside the counters that they were charged to.
type Shelf interface {
	// Get returns "" for a name that has none.
	Get(ctx context.Context, name string) (string, error)
	// Swap replaces what Get returned, unless that has changed, and says when it is next due. An empty next removes it.
	Swap(ctx context.Context, name, old, next string, due time.Time) (swapped bool, err error)
	// Due returns the names of some that were due by then.
	Due(ctx context.Context, by time.Time) ([]string, error)
}

// MemoryShelf is the Shelf of one process. The zero value is empty.
type MemoryShelf struct {
	mu      sync.Mutex // guards the fields below
	items   map[string]shelved
	changed bool
}

// shelved's JSON is a stored format.
type shelved struct {
	Text string    `json:"text"`
	Due  time.Time `json:"due"`
}

// Get implements Shelf.
func (s *MemoryShelf) Get(_ context.Context, name string) (string, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.items[name].Text, nil
}

// Swap implements Shelf.
func (s *MemoryShelf) Swap(_ context.Context, name, old, next string, due time.Time) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.items[name].Text != old:
		return false, nil
	case next == "":
		delete(s.items, name)
	case old == "" && len(s.items) >= MaxReservations:
		return false, ErrShelfFull
	case s.items == nil:
		s.items = map[string]shelved{name: {next, due}}
	default:
		s.items[name] = shelved{next, due}
	}
	s.changed = true
	return true, nil
}

// Due implements Shelf.
func (s *MemoryShelf) Due(_ context.Context, by time.Time) (names []string, _ error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, item := range s.items {
		if !item.Due.After(by) {
			names = append(names, name)
		}
	}
	return names, nil
}

// Restore fills an unused shelf from a file that has what Save gave, if there is one.
func (s *MemoryShelf) Restore(path string) error {
	content, err := os.ReadFile(path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	if err := json.Unmarshal(content, &s.items); err != nil {
		return fmt.Errorf("%s is damaged; remove it to start without its reservations: %w", path, err)
	}
	return nil
}

// Save calls write if anything has changed since that last succeeded.
func (s *MemoryShelf) Save(write func(content []byte) error) error {
	s.mu.Lock()
	if !s.changed {
		s.mu.Unlock()
		return nil
	}
	items := maps.Clone(s.items)
	s.changed = false
	s.mu.Unlock()
	content, _ := json.Marshal(items) // text and times always encode
	if err := write(content); err != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.changed = true
		return fmt.Errorf("reservations are not being saved: %w", err)
	}
	return nil
}
