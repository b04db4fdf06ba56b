package control

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"golang.org/x/sys/unix"

	"github.com/tidegate/tidegate/internal/config"
	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/journal"
)

const (
	// fileAuthor is the author of what was written to the file directly.
	fileAuthor = "file"
	// maxUnrecorded bounds the revisions that wait for room on the disk.
	maxUnrecorded = 8
	recordEvery   = 2 * time.Second
)

// fileSource takes the settings file for the truth, and keeps its history in `data_dir`.
type fileSource struct {
	*Keeper
	journal *journal.Dir
	// unrecorded is revisions that are serving or have served. The file is the truth, so an edit to it applies even
	// when there is no room to record it.
	unrecorded  []journal.Version
	recordError atomic.Pointer[error]
}

func newFileSource(k *Keeper) (*fileSource, error) {
	dir, last, err := journal.OpenDir(k.Data.Revisions(), historyBytes)
	if err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	k.serving.Store(&serving{revision: last})
	s := &fileSource{Keeper: k, journal: dir}
	s.recordError.Store(new(error))
	return s, nil
}

func (s *fileSource) start(_ context.Context, first *Draft) error { return s.take(first) }

func (s *fileSource) reload(read config.Reader) error {
	d, err := s.prepareEdit(config.Load(s.Path, read, s.Env))
	if err != nil {
		return err
	}
	return s.take(d)
}

// take serves what has been loaded from the files, as a new revision if anything in them has changed.
func (s *fileSource) take(d *Draft) error {
	before, doc, public := s.serving.Load(), d.doc, d.doc.Public()
	var others []string
	for _, path := range slices.Sorted(maps.Keys(before.files)) {
		if content, used := doc.Files.Used[path]; used && path != s.Path && !bytes.Equal(content, before.files[path]) {
			others = append(others, "the file "+filepath.Base(path))
		}
	}
	edited := before.files != nil && !bytes.Equal(before.files[s.Path], doc.Files.Used[s.Path])
	if !edited && len(others) == 0 && bytes.Equal(public, before.revision.Body) {
		return s.serve(d, before.revision, nil)
	}
	next := before.revision.Next(s.act(fileAuthor, "", ""), public)
	if err := s.serve(d, next, nil); err != nil {
		return err
	}
	// Working out the summary takes as long as parsing twice, so the edit goes live first.
	next.Summary = summarise(before.revision.Body, public, others...)
	s.unrecorded = append(s.unrecorded[max(0, len(s.unrecorded)+1-maxUnrecorded):], next)
	s.record()
	return nil
}

func (s *fileSource) record() {
	var err error
	for len(s.unrecorded) > 0 && err == nil {
		if err = s.journal.Append(s.unrecorded[0], nil); err == nil {
			s.unrecorded = slices.Delete(s.unrecorded, 0, 1)
		} else {
			err = fmt.Errorf("revision %d is not in the history yet: %w", s.unrecorded[0].Number, err)
		}
	}
	s.recordError.Store(&err)
}

func (s *fileSource) follow(ctx context.Context) {
	for tick := time.Tick(recordEvery); ; {
		select {
		case <-ctx.Done():
			return
		case <-tick:
			s.exclusively(func(config.Reader) { s.record() })
		}
	}
}

func (s *fileSource) latest(context.Context) (journal.Version, error) {
	return s.serving.Load().revision, nil
}

// history includes the revision that is serving, whether or not it has been recorded.
func (s *fileSource) history() journal.Reader { return s }

func (s *fileSource) Entries(ctx context.Context) (entries []journal.Entry, err error) {
	// The lock waits out a revision that is live and about to be recorded.
	s.exclusively(func(config.Reader) {
		entries, err = s.journal.Entries(ctx)
		for _, v := range s.unrecorded {
			entries = append(entries, v.Entry)
		}
	})
	return entries, err
}

func (s *fileSource) Body(ctx context.Context, entry journal.Entry) (body []byte, err error) {
	s.exclusively(func(config.Reader) {
		if i := slices.IndexFunc(s.unrecorded, func(v journal.Version) bool { return v.ID == entry.ID }); i >= 0 {
			body = s.unrecorded[i].Body
		}
	})
	if body != nil {
		return body, nil
	}
	return s.journal.Body(ctx, entry)
}

func (s *fileSource) problem() error { return *s.recordError.Load() }

func (s *fileSource) writable(ctx context.Context) error {
	if _, _, err := s.target(); err != nil {
		return err
	}
	others, err := s.Roster.Others(ctx)
	if err != nil {
		return Error{Unavailable, fmt.Errorf("%w, so it is not known whether other nodes share it; edit %s instead", err, s.Path)}
	}
	if len(others) > 0 {
		var ids []string
		for _, other := range others[:min(len(others), maxNamed)] {
			ids = append(ids, other.ID)
		}
		return Error{ReadOnly, fmt.Errorf("other nodes share this NATS (%s), and a change to this node's file would not reach them; "+
			"edit each node's file, or use `source: nats`", strings.Join(ids, ", "))}
	}
	return nil
}

// target returns the file that the path leads to, if it may be replaced. The mode counts even for root, to whom it
// says what the operator wants.
func (s *fileSource) target() (string, os.FileMode, error) {
	path, err := filepath.EvalSymlinks(s.Path)
	info, statErr := os.Stat(s.Path)
	if errors.Is(statErr, os.ErrNotExist) {
		return "", 0, Error{Conflict, fmt.Errorf("%s is missing; put it back first", s.Path)}
	}
	if err != nil || statErr != nil || !info.Mode().IsRegular() || info.Mode()&0o222 == 0 ||
		unix.Access(path, unix.W_OK) != nil || unix.Access(filepath.Dir(path), unix.W_OK) != nil {
		return "", 0, s.readOnly()
	}
	return path, info.Mode().Perm(), nil
}

func (s *fileSource) readOnly() error {
	return Error{ReadOnly, fmt.Errorf("%s is read-only, or cannot be replaced in its folder; change it where it comes from", s.Path)}
}

func (s *fileSource) load(edited []byte, read config.Reader) (*config.Document, error) {
	content := config.Unmask(edited, s.serving.Load().files[s.Path])
	return config.LoadAs(config.Sent, s.Path, replacing(read, s.Path, content), s.Env)
}

// store replaces the file before it adds to the history. A crash between the two leaves an edit that was never
// acknowledged, which the next start records as the file's.
func (s *fileSource) store(_ context.Context, _ journal.Entry, next journal.Version, d *Draft, force bool) error {
	path, mode, err := s.target()
	if err != nil {
		return err
	}
	if s.record(); s.problem() != nil {
		return s.problem()
	}
	content := d.doc.Files.Used[s.Path]
	staged, err := files.Stage(path, content, mode)
	if err != nil {
		return err
	}
	defer staged.Discard()
	replaced := false
	err = s.journal.Append(next, func() error {
		if err := s.checkUntouched(force); err != nil {
			return err
		}
		err := staged.Commit()
		replaced = err == nil
		return err
	})
	switch {
	case errors.Is(err, syscall.EBUSY): // the file is a mount point
		return s.readOnly()
	case !replaced:
		return err
	case err != nil:
		s.unrecorded = append(s.unrecorded, next)
	}
	s.watcher.Wrote(content)
	return nil
}

// checkUntouched keeps a write from destroying an edit to the file that is not serving.
func (s *fileSource) checkUntouched(force bool) error {
	serving := s.serving.Load()
	switch onDisk, err := config.Read(s.Path); {
	case err != nil || bytes.Equal(onDisk, serving.files[s.Path]):
		return err
	case serving.refused == nil || !bytes.Equal(onDisk, s.tried[s.Path]):
		return Error{Stale, fmt.Errorf("%s has just been edited; read the settings again", s.Path)}
	case !force:
		return Error{Conflict, fmt.Errorf("%s holds an edit that was refused, which this would overwrite; mend the file, or use force", s.Path)}
	}
	return nil
}
