package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/journal"
)

// maxNamed bounds the things that a summary or a message names.
const maxNamed = 5

// summarise says in a line what differs between two documents, and what else has changed.
func summarise(before, after []byte, others ...string) string {
	if before == nil {
		return "the first settings"
	}
	names := append(config.Changed(before, after), others...)
	switch {
	case len(names) > maxNamed:
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamed], ", "), len(names)-maxNamed)
	case len(names) > 0:
		return strings.Join(names, ", ")
	case bytes.Equal(before, after):
		return "a secret"
	}
	return "comments or layout"
}

// difference returns a unified diff, which is empty if there is none.
func difference(from, to journal.Version) string {
	text := diff.Diff(fmt.Sprintf("revision %d", from.Number), from.Body, fmt.Sprintf("revision %d", to.Number), to.Body)
	_, unified, _ := bytes.Cut(text, []byte("\n"))
	return string(unified)
}

// Latest returns the revision that edits are made to. While its source cannot be reached, that is the last one that
// this node knows, and current is false.
func (k *Keeper) Latest(ctx context.Context) (latest journal.Version, current bool, err error) {
	latest, err = k.source.latest(ctx)
	if own := k.serving.Load().revision; err != nil && own.Number > 0 {
		return own, false, nil
	}
	return latest, true, err
}

// Writable returns why the settings cannot be written through the API, or nil.
func (k *Keeper) Writable(ctx context.Context) error { return k.source.writable(ctx) }

// Revisions returns those that are kept, oldest first.
func (k *Keeper) Revisions(ctx context.Context) ([]journal.Entry, error) {
	return k.source.history().Entries(ctx)
}

// Revision returns one revision, and its diff from another. Zero stands for the latest, and for the one before.
func (k *Keeper) Revision(ctx context.Context, number, against uint64) (journal.Version, string, error) {
	entries, err := k.Revisions(ctx)
	if err != nil {
		return journal.Version{}, "", err
	}
	if number == 0 && len(entries) > 0 {
		number = entries[len(entries)-1].Number
	}
	v, err := k.version(ctx, entries, number)
	if err != nil {
		return v, "", err
	}
	var other journal.Version
	if against != 0 {
		other, err = k.version(ctx, entries, against)
	} else if i := slices.IndexFunc(entries, func(e journal.Entry) bool { return e.ID == v.ID }); i > 0 {
		// If that has just made room for others, all of this one counts as new.
		other, _ = k.version(ctx, entries, entries[i-1].Number)
	}
	return v, difference(other, v), err
}

func (k *Keeper) version(ctx context.Context, entries []journal.Entry, number uint64) (v journal.Version, err error) {
	err = journal.ErrNotKept
	for _, entry := range slices.Backward(entries) {
		if entry.Number == number {
			v.Entry = entry
			v.Body, err = k.source.history().Body(ctx, entry)
			break
		}
	}
	if errors.Is(err, journal.ErrNotKept) {
		err = fmt.Errorf("revision %d %w", number, err)
	}
	return v, err
}

// previous passes over the revisions that left the document as it was, such as a renewed certificate's.
func (k *Keeper) previous(ctx context.Context, entries []journal.Entry) (uint64, error) {
	var latest []byte
	for _, entry := range slices.Backward(entries) {
		body, err := k.source.history().Body(ctx, entry)
		if err != nil || latest != nil && !bytes.Equal(body, latest) {
			return entry.Number, err
		}
		latest = body
	}
	return 0, Error{Conflict, errors.New("there is no earlier revision to go back to")}
}
