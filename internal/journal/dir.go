package journal

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/klauspost/compress/gzip"

	"github.com/tidegate/tidegate/internal/files"
)

// Dir is a journal of one file for each version. It has one writer.
type Dir struct {
	path     string
	maxBytes int64

	mu   sync.Mutex // guards kept
	kept []keptFile
}

type keptFile struct {
	number uint64
	size   int64
	// entry is read when it is first asked for.
	entry *Entry
}

// OpenDir returns the journal and its latest version. If that is damaged, it has only its number.
func OpenDir(path string, maxBytes int64) (*Dir, Version, error) {
	d := &Dir{path: path, maxBytes: maxBytes}
	listed, err := os.ReadDir(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, Version{}, err
	}
	for _, file := range listed {
		number, notOurs := strconv.ParseUint(strings.TrimSuffix(file.Name(), ".gz"), 10, 64)
		if info, err := file.Info(); err == nil && notOurs == nil {
			d.kept = append(d.kept, keptFile{number: number, size: info.Size()})
		}
	}
	if len(d.kept) == 0 {
		return d, Version{}, nil
	}
	slices.SortFunc(d.kept, func(a, b keptFile) int { return cmp.Compare(a.number, b.number) })
	number := d.kept[len(d.kept)-1].number
	latest, _ := readFile(d.fileOf(number))
	latest.Number = number
	return d, latest, nil
}

func (d *Dir) fileOf(number uint64) string {
	return filepath.Join(d.path, fmt.Sprintf("%08d.gz", number))
}

// Append stores a version. Once that is sure to fit, it calls first, if that is set, and stores nothing if it fails.
func (d *Dir) Append(v Version, first func() error) error {
	if err := os.MkdirAll(d.path, 0o700); err != nil {
		return err
	}
	content := v.file()
	staged, err := files.Stage(d.fileOf(v.Number), content, 0o600)
	if err != nil {
		return err
	}
	defer staged.Discard()
	if first != nil {
		err = first()
	}
	if err == nil {
		err = staged.Commit()
	}
	if err != nil {
		return err
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.kept = append(d.kept, keptFile{number: v.Number, size: int64(len(content)), entry: new(v.Entry)})
	var total int64
	for _, file := range d.kept {
		total += file.size
	}
	for ; len(d.kept) > maxEntries || total > d.maxBytes && len(d.kept) > 1; d.kept = d.kept[1:] {
		total -= d.kept[0].size
		_ = os.Remove(d.fileOf(d.kept[0].number))
	}
	return nil
}

// Entries implements Reader. It leaves out a file that is damaged.
func (d *Dir) Entries(context.Context) ([]Entry, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	var entries []Entry
	for i := range d.kept {
		file := &d.kept[i]
		if file.entry == nil {
			file.entry = readEntry(d.fileOf(file.number))
		}
		if file.entry != nil {
			entries = append(entries, *file.entry)
		}
	}
	return entries, nil
}

// readEntry unpacks no more of a file than it must.
func readEntry(path string) (entry *Entry) {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	if content, err := gzip.NewReader(file); err != nil || json.NewDecoder(content).Decode(&entry) != nil {
		return nil
	}
	return entry
}

// Body implements Reader.
func (d *Dir) Body(_ context.Context, entry Entry) ([]byte, error) {
	v, err := readFile(d.fileOf(entry.Number))
	if errors.Is(err, fs.ErrNotExist) {
		err = ErrNotKept
	}
	return v.Body, err
}
