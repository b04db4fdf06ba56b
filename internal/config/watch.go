package config

import (
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/fsnotify/fsnotify"
)

const (
	pollEvery = 50 * time.Millisecond
	// rereadEvery bounds how long a change goes unseen that left the file's size and time as they were.
	rereadEvery = 300 * time.Millisecond
)

// Watcher finds changes to a file by comparing its content on a timer, which works for every way of
// replacing it and on every file system. File system events only tell a finished file that was renamed into
// place from a new one that is still being written.
type Watcher struct {
	path string
	// events is nil if the system has none to spare. Every change then waits to settle.
	events  *fsnotify.Watcher
	watched string
	settler settler
	latest  version
	readAt  time.Time
}

// NewWatcher watches the file at path, which is known to have had that content.
func NewWatcher(path string, content []byte) *Watcher {
	w := &Watcher{path: path}
	w.events, _ = fsnotify.NewWatcher()
	w.latest = w.read()
	w.settler.delivered = version{content: content}
	w.settler.pending = version{content: content, info: w.latest.info}
	return w
}

// Run calls apply with each settled content, or the error that reading gave, until ctx is done. A value on
// force delivers the file at once, changed or not.
func (w *Watcher) Run(ctx context.Context, force <-chan os.Signal, apply func(content []byte, err error)) {
	var events <-chan fsnotify.Event
	var lost <-chan error
	if w.events != nil {
		defer w.events.Close()
		events, lost = w.events.Events, w.events.Errors
	}
	ticker := time.NewTicker(pollEvery)
	defer ticker.Stop()
	written := false
	for {
		select {
		case <-ctx.Done():
			return
		case event := <-events:
			written = written || event.Has(fsnotify.Write) && event.Name == w.watched
		case err := <-lost:
			// A write may be among the events that were lost.
			written = written || err != nil
		case <-force:
			w.latest = w.read()
			w.settler.delivered, w.settler.pending = w.latest, w.latest
			apply(w.latest.content, w.latest.err)
		case <-ticker.C:
			now := time.Now()
			if info, _ := os.Stat(w.path); written || !sameStamp(info, w.latest.info) || now.Sub(w.readAt) >= rereadEvery {
				w.latest = w.read()
			}
			if settled, ok := w.settler.observe(w.latest, written, w.watched != "", now); ok {
				apply(settled.content, settled.err)
			}
			written = false
		}
	}
}

func (w *Watcher) read() version {
	w.follow()
	w.readAt = time.Now()
	info, _ := os.Stat(w.path)
	content, err := Read(w.path)
	return version{content: content, err: err, info: info}
}

// follow keeps the events coming from the folder that the path leads to. It adds the watch anew each time,
// since a folder that is replaced by another of the same name takes its watch with it.
func (w *Watcher) follow() {
	target, err := filepath.EvalSymlinks(w.path)
	if err == nil {
		target, err = filepath.Abs(target)
	}
	if err != nil || w.events == nil {
		return
	}
	if w.watched != "" && filepath.Dir(w.watched) != filepath.Dir(target) {
		_ = w.events.Remove(filepath.Dir(w.watched))
	}
	if w.watched = target; w.events.Add(filepath.Dir(target)) != nil {
		w.watched = ""
	}
}

func sameStamp(a, b os.FileInfo) bool {
	return a != nil && b != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
