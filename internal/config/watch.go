package config

import (
	"context"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"sync"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	pollEvery = 50 * time.Millisecond
	// otherEvery spaces the looks at the files that the settings refer to, of which there may be many.
	otherEvery = 200 * time.Millisecond
	// rereadEvery bounds how long a change goes unseen that left a file's size and time as they were. Reading
	// is spaced out further by a second for each rereadPace of a large file.
	rereadEvery = 300 * time.Millisecond
	rereadPace  = 1 << 20
)

// Watcher finds changes to the settings file, and to those that it refers to, by comparing their content on a
// timer. That works for every way of replacing a file and on every file system. File system events only tell
// a finished file that was renamed into place from a new one that is still being written.
type Watcher struct {
	main string
	// mu guards files, and is held while settings are being changed.
	mu    sync.Mutex
	files map[string]*watchedFile
	// events is nil if the system has none to spare. Every change then waits to settle.
	events *fsnotify.Watcher
}

type watchedFile struct {
	// target is the path with its links resolved, or empty if no events come for it.
	target           string
	settler          settler
	latest           version
	lookedAt, readAt time.Time
	written          bool
}

// Apply is given the files as they have settled, and returns the contents of those that it wants watched,
// or nil for the same as before.
type Apply func(read Reader) (used map[string][]byte)

// NewWatcher watches the settings file at main and the others that were used with it, which are known to have
// had those contents.
func NewWatcher(main string, used map[string][]byte) *Watcher {
	w := &Watcher{main: main, files: map[string]*watchedFile{}}
	w.events, _ = fsnotify.NewWatcher()
	w.track(used)
	return w
}

// Run calls apply whenever a file has changed and settled, until ctx is done. A value on force applies the
// files at once, changed or not.
func (w *Watcher) Run(ctx context.Context, force <-chan os.Signal, apply Apply) {
	var events <-chan fsnotify.Event
	var lost <-chan error
	if w.events != nil {
		defer w.events.Close()
		events, lost = w.events.Events, w.events.Errors
	}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			w.noteWrite(func(f *watchedFile) bool { return event.Has(fsnotify.Write) && event.Name == f.target })
		case err := <-lost:
			// A write may be among the events that were lost.
			w.noteWrite(func(*watchedFile) bool { return err != nil })
		case <-force:
			w.Exclusively(func(read Reader) map[string][]byte {
				for path, f := range w.files {
					w.reread(path, f)
					f.settler.delivered, f.settler.pending = f.latest, f.latest
				}
				return apply(read)
			})
		case <-ticker.C:
			w.Exclusively(func(read Reader) map[string][]byte {
				if !w.look(time.Now()) {
					return nil
				}
				return apply(read)
			})
		}
	}
}

// Exclusively calls apply while no other change to the settings is under way.
func (w *Watcher) Exclusively(apply Apply) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if used := apply(w.settled); used != nil {
		w.track(used)
	}
}

// Wrote tells the watcher, from within an Apply, what the process itself has put in the settings file. It would
// otherwise deliver that later, perhaps after the next write.
func (w *Watcher) Wrote(content []byte) {
	delete(w.files, w.main)
	w.add(w.main, content)
}

func (w *Watcher) noteWrite(affects func(*watchedFile) bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, f := range w.files {
		f.written = f.written || affects(f)
	}
}

// look reports whether any file has a new, settled content.
func (w *Watcher) look(now time.Time) (changed bool) {
	for path, f := range w.files {
		if path != w.main && now.Sub(f.lookedAt) < otherEvery {
			continue
		}
		overdue := now.Sub(f.readAt) >= rereadEvery+time.Duration(len(f.latest.content))*time.Second/rereadPace
		if info, _ := os.Stat(path); f.written || overdue || !sameStamp(info, f.latest.info) {
			w.reread(path, f)
		}
		_, settled := f.settler.observe(f.latest, f.written, f.target != "", now)
		f.lookedAt, f.written, changed = now, false, changed || settled
	}
	return changed
}

// settled reads a watched file as it last settled, so that a change to one never picks up half of another.
func (w *Watcher) settled(path string) ([]byte, error) {
	if f := w.files[path]; f != nil {
		return f.settler.delivered.content, f.settler.delivered.err
	}
	return Read(path)
}

func (w *Watcher) track(used map[string][]byte) {
	maps.DeleteFunc(w.files, func(path string, _ *watchedFile) bool { _, wanted := used[path]; return !wanted })
	folders := map[string]bool{}
	for path, content := range used {
		if w.files[path] == nil {
			w.add(path, content)
		}
		folders[filepath.Dir(w.files[path].target)] = true
	}
	if w.events != nil {
		for _, folder := range w.events.WatchList() {
			if !folders[folder] {
				_ = w.events.Remove(folder)
			}
		}
	}
}

func (w *Watcher) add(path string, content []byte) {
	f := &watchedFile{latest: version{content: content}}
	w.reread(path, f)
	f.settler.delivered = version{content: content}
	if content == nil {
		f.settler.delivered.err = f.latest.err
	}
	f.settler.pending = version{content: content, err: f.settler.delivered.err, info: f.latest.info}
	w.files[path] = f
}

// reread keeps the last version if the file is a pipe, which can be read only once, or if reading failed for
// a reason that says nothing about the file, such as the process being out of descriptors.
func (w *Watcher) reread(path string, f *watchedFile) {
	f.target, f.readAt = w.follow(path), time.Now()
	info, _ := os.Stat(path)
	if info != nil && !info.Mode().IsRegular() && !info.IsDir() {
		return
	}
	content, err := Read(path)
	if err == nil || info == nil || info.IsDir() || errors.Is(err, fs.ErrNotExist) || errors.Is(err, fs.ErrPermission) {
		f.latest = version{content: content, err: err, info: info}
	}
}

// follow asks for the events of the folder that a path leads to, and returns the file's name in them. It adds
// the watch anew each time, since a folder that is replaced by another of the same name takes its watch with it.
func (w *Watcher) follow(path string) string {
	target, err := filepath.EvalSymlinks(path)
	if err == nil {
		target, err = filepath.Abs(target)
	}
	if err != nil || w.events == nil || w.events.Add(filepath.Dir(target)) != nil {
		return ""
	}
	return target
}

func sameStamp(a, b os.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
