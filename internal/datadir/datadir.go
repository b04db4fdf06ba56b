// Package datadir owns a node's `data_dir`.
package datadir

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"

	"github.com/tidegate/tidegate/internal/files"
	"github.com/tidegate/tidegate/internal/format"
)

// Path is a data directory. Its methods say where things are kept, and may be used without the lock.
type Path string

func (p Path) join(name string) string { return filepath.Join(string(p), name) }

// NATS returns the folder of the embedded NATS store.
func (p Path) NATS() string { return p.join("nats") }

// ACME returns the folder of the certificates and the account that ACME has obtained.
func (p Path) ACME() string { return p.join("acme") }

// Revisions returns the folder of the settings file's history.
func (p Path) Revisions() string { return p.join("revisions") }

// LastKnown returns the folder of what the node last had from NATS.
func (p Path) LastKnown() string { return p.join("last-known") }

// Counters returns the file of the lasting counters of limits.
func (p Path) Counters() string { return p.join("counters") }

// Owed returns the file of what was spent while Redis was failing, and has yet to be charged there.
func (p Path) Owed() string { return p.join("owed") }

// Reservations returns the file of those that are not in Redis.
func (p Path) Reservations() string { return p.join("reservations.json") }

// AdminTokenFile returns where the generated admin token is kept.
func (p Path) AdminTokenFile() string { return p.join("admin-token") }

// AdminURLFile returns where a node says how its admin listener is reached.
func (p Path) AdminURLFile() string { return p.join("admin-url") }

// Dir is a data directory that this process has locked.
type Dir struct {
	Path
	lock *flock.Flock

	mu        sync.Mutex // guards unwritten
	unwritten map[string]string
}

// Open creates the directory if need be and locks it. The embedded NATS server takes no lock of its own, and
// two of them would corrupt the store.
func Open(path string) (*Dir, error) {
	d := &Dir{Path: Path(path), unwritten: map[string]string{}}
	marker := d.join("format")
	version, err := os.ReadFile(marker)
	if errors.Is(err, fs.ErrNotExist) {
		err = os.MkdirAll(path, 0o700)
	}
	if err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	if err := format.Check("data_dir "+path, string(version)); err != nil {
		return nil, err
	}
	d.lock = flock.New(d.join("lock"))
	locked, err := d.lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("data_dir %s is in use by another tidegate process; give each node its own", path)
	}
	if len(version) == 0 {
		// No marker means the first format too, so a full disk need not stop the start.
		_ = d.put(marker, format.Current)
	}
	return d, nil
}

// AdminToken returns the generated admin token, making it the first time. On a full disk it is stored later.
func (d *Dir) AdminToken() (string, error) {
	d.mu.Lock()
	token := d.unwritten[d.AdminTokenFile()]
	d.mu.Unlock()
	if token != "" {
		return token, nil
	}
	stored, err := os.ReadFile(d.AdminTokenFile())
	if token := strings.TrimSpace(string(stored)); token != "" {
		return token, nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("admin token: %w", err)
	}
	token = rand.Text()
	if err := d.put(d.AdminTokenFile(), token); err != nil && !files.NoRoom(err) {
		return "", fmt.Errorf("admin token: %w", err)
	}
	return token, nil
}

// SetAdminURL says how the admin listener is reached. Until that is stored, commands go by the settings.
func (d *Dir) SetAdminURL(url string) {
	if stored, _ := os.ReadFile(d.AdminURLFile()); string(stored) != url+"\n" {
		_ = os.Remove(d.AdminURLFile())
		_ = d.put(d.AdminURLFile(), url)
	}
}

// put writes a file of one line. If there is no room for it, that is left to Flush.
func (d *Dir) put(path, line string) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.unwritten[path] = line
	return d.write(path)
}

func (d *Dir) write(path string) error {
	err := files.Replace(path, []byte(d.unwritten[path]+"\n"))
	if !files.NoRoom(err) {
		delete(d.unwritten, path)
	}
	return err
}

// Flush writes the files for which there was no room.
func (d *Dir) Flush() (err error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for path := range d.unwritten {
		err = errors.Join(err, d.write(path))
	}
	return err
}

// Close gives up the lock.
func (d *Dir) Close() { _ = d.lock.Unlock() }
