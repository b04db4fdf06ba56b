package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/gateway"
	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/journal"
)

// Fault is why a write was refused, in the terms that a caller acts on.
type Fault int

// The faults.
const (
	// Invalid is a mistake in what was sent.
	Invalid Fault = iota + 1
	// Stale means that the settings have changed since they were read.
	Stale
	// Conflict means that something must be put right first.
	Conflict
	// ReadOnly means that these settings are not the API's to change.
	ReadOnly
	// Unavailable means that trying later may work.
	Unavailable
)

// Error is an error with its fault. Other errors are those of the store.
type Error struct {
	Fault Fault
	Cause error
}

func (e Error) Error() string { return e.Cause.Error() }
func (e Error) Unwrap() error { return e.Cause }

// Write is what every kind of edit has.
type Write struct {
	Author, Note string
	// IfMatch is an If-Match header. Empty or *, the edit is made to whatever is latest.
	IfMatch string
	DryRun  bool
	// Force overwrites a file that holds a refused edit.
	Force bool
}

// Outcome is what an edit did, or would do.
type Outcome struct {
	Revision uint64          `json:"revision" doc:"The latest one, which is new if the settings changed and this was no dry run"`
	ETag     string          `json:"etag" doc:"That revision's"`
	Changed  bool            `json:"changed"`
	Summary  string          `json:"summary"`
	Diff     string          `json:"diff" doc:"Unified, with secrets masked"`
	Resets   []gateway.Reset `json:"resets" doc:"The counters, breakers and learned limits that start anew"`
	Kept     []string        `json:"kept,omitempty" doc:"What a rollback leaves as it is now: keys, tokens, and settings that need a restart"`
	Warning  string          `json:"warning,omitempty" doc:"Set while the settings file holds a refused edit, which only force overwrites"`
}

// ETag identifies a revision, also among those of another store that has the same numbers.
func ETag(e journal.Entry) string { return fmt.Sprintf(`"%d-%s"`, e.Number, e.ID) }

func (w Write) unconditional() bool { return w.IfMatch == "" || strings.TrimSpace(w.IfMatch) == "*" }

// matches takes a tag whose quotes a shell has removed, or that a compressing proxy has made weak.
func (w Write) matches(e journal.Entry) bool {
	return w.unconditional() || slices.ContainsFunc(strings.Split(w.IfMatch, ","), func(tag string) bool {
		return strings.Trim(strings.TrimPrefix(strings.TrimSpace(tag), "W/"), `"`) == strings.Trim(ETag(e), `"`)
	})
}

// Replace writes a whole document.
func (k *Keeper) Replace(ctx context.Context, w Write, content []byte) (Outcome, error) {
	return k.edit(ctx, w, "", func([]byte) ([]byte, error) { return content, nil })
}

// SetEntry writes one entry of a section, or removes it if it is not to be present.
func (k *Keeper) SetEntry(ctx context.Context, w Write, section, name, value string, present bool) (Outcome, error) {
	return k.edit(ctx, w, "", func(current []byte) ([]byte, error) { return config.Edit(current, value, present, section, name) })
}

// RollBack makes an earlier revision the latest again, as a new one. Zero stands for the previous one.
func (k *Keeper) RollBack(ctx context.Context, w Write, number uint64) (Outcome, error) {
	entries, err := k.source.history().Entries(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if number == 0 {
		if number, err = k.previous(ctx, entries); err != nil {
			return Outcome{}, err
		}
		if w.unconditional() {
			w.IfMatch = ETag(entries[len(entries)-1])
		}
	}
	earlier, err := k.version(ctx, entries, number)
	if err != nil {
		return Outcome{}, err
	}
	var kept []string
	outcome, err := k.edit(ctx, w, fmt.Sprintf("rolled back to revision %d: ", number), func(current []byte) (content []byte, err error) {
		content, kept, err = config.RollBack(earlier.Body, current, k.Env)
		return content, err
	})
	if refusal, _ := errors.AsType[Error](err); refusal.Fault == Invalid {
		err = fmt.Errorf("revision %d cannot be restored as it is; get its text with `tidegate config %[1]d`, mend it, and apply that:\n%w", number, err)
	}
	outcome.Kept = kept
	return outcome, err
}

// edit takes a function from the latest document to the wanted one, both in public form.
func (k *Keeper) edit(ctx context.Context, w Write, prefix string, change func(current []byte) ([]byte, error)) (outcome Outcome, err error) {
	if !w.DryRun {
		if err := k.source.writable(ctx); err != nil {
			return outcome, err
		}
	}
	try := func() (err error) {
		outcome, err = k.try(ctx, w, prefix, change)
		return err
	}
	k.exclusively(func(settled config.Reader) {
		if w.unconditional() {
			err = journal.Retrying(try)
		} else {
			err = try()
		}
		if err == nil && !w.DryRun && k.serving.Load().refused != nil {
			k.reload(settled) // the edit may have mended what was wrong
		}
	})
	if errors.Is(err, journal.ErrConflict) {
		err = Error{Stale, fmt.Errorf("%w; read the settings again", err)}
	}
	return outcome, err
}

func (k *Keeper) try(ctx context.Context, w Write, prefix string, change func([]byte) ([]byte, error)) (Outcome, error) {
	base, err := k.source.latest(ctx)
	if err != nil {
		return Outcome{}, err
	}
	if !w.matches(base.Entry) {
		return Outcome{}, Error{Stale, fmt.Errorf("the settings are now at revision %d, by %s; read them again", base.Number, base.Author)}
	}
	edited, err := change(base.Body)
	if err != nil {
		return Outcome{}, Error{Invalid, err}
	}
	d, err := k.prepareEdit(k.source.load(edited, k.asServing))
	var public []byte
	if err == nil {
		public, err = d.doc.Revision()
	}
	if err != nil {
		return Outcome{}, Error{Invalid, err}
	}
	outcome := Outcome{Revision: base.Number, ETag: ETag(base.Entry), Resets: k.Node.Resets(d.plan), Summary: "no change"}
	serving := k.serving.Load()
	differs := !bytes.Equal(public, base.Body) || !config.SameText(d.doc.Files.Used[k.Path], serving.files[k.Path])
	holdsRefused := k.Started.Source == config.File && serving.refused != nil && !bytes.Equal(k.tried[k.Path], serving.files[k.Path])
	if holdsRefused && !w.Force {
		outcome.Warning = k.Path + " holds an edit that was refused; mend the file, or use force to overwrite it"
	}
	if outcome.Changed = differs || holdsRefused && w.Force; !outcome.Changed {
		return outcome, nil
	}
	summary := "overwrote a refused edit"
	if differs {
		summary = summarise(base.Body, public)
	}
	next := base.Next(k.act(w.Author, prefix+summary, w.Note), public)
	if outcome.Summary, outcome.Diff = next.Summary, difference(base, next); w.DryRun {
		return outcome, nil
	}
	outcome.Revision, outcome.ETag = next.Number, ETag(next.Entry)
	return outcome, k.serve(d, next, func() error { return k.source.store(ctx, base.Entry, next, d, w.Force) })
}
