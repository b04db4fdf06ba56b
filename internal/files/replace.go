package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
)

// Replacement is a file's next content, whole and on disk, that has not taken its place yet. Having it there first
// lets a full disk fail a change of several files before any of them has changed.
type Replacement struct{ path, staged string }

// Stage writes a replacement. Only one process may replace a path, since the staged file has a fixed name: a crash
// then leaves one file behind at most, which the next replacement takes over.
func Stage(path string, content []byte, mode fs.FileMode) (*Replacement, error) {
	r := &Replacement{path: path, staged: filepath.Join(filepath.Dir(path), "."+filepath.Base(path)+".next")}
	r.Discard()
	file, err := os.OpenFile(r.staged, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	if old, err := os.Stat(path); err == nil {
		owner := old.Sys().(*syscall.Stat_t)
		_ = file.Chown(int(owner.Uid), -1) // each is up to the process's rights
		_ = file.Chown(-1, int(owner.Gid))
	}
	_, err = file.Write(content)
	if err == nil {
		err = errors.Join(file.Chmod(mode), file.Sync())
	}
	if err = errors.Join(err, file.Close()); err != nil {
		r.Discard()
		return nil, err
	}
	return r, nil
}

// Commit puts the replacement in place, in one step that survives a loss of power.
func (r *Replacement) Commit() error {
	if err := os.Rename(r.staged, r.path); err != nil {
		return err
	}
	// The file has changed by now, so a folder that cannot be synced is no failure to change it.
	if folder, err := os.Open(filepath.Dir(r.path)); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	return nil
}

// Discard removes a replacement that has not been committed, and does nothing otherwise.
func (r *Replacement) Discard() { _ = os.Remove(r.staged) }

// Replace stages and commits a file that only its owner may read.
func Replace(path string, content []byte) error {
	r, err := Stage(path, content, 0o600)
	if err != nil {
		return err
	}
	defer r.Discard()
	return r.Commit()
}

// NoRoom reports whether a write failed on a full disk, or on a limit that stands for one.
func NoRoom(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT) || errors.Is(err, syscall.EFBIG)
}
