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

// AdminTokenFile returns where the generated admin token is kept.
func (p Path) AdminTokenFile() string { return p.join("admin-token") }

// AdminURLFile returns where a node says how its admin listener is reached.
func (p Path) AdminURLFile() string { return p.join("admin-url") }

// Dir is a data directory that this process has locked.
type Dir struct {
	Path
	lock *flock.Flock
}

// Open creates the directory if need be and locks it. The embedded NATS server takes no lock of its own, and
// two of them would corrupt the store.
func Open(path string) (*Dir, error) {
	d := &Dir{Path: Path(path)}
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
		_ = files.Replace(marker, []byte(format.Current+"\n"))
	}
	return d, nil
}

// AdminToken returns the generated admin token, making it the first time.
func (d *Dir) AdminToken() (string, error) {
	stored, err := os.ReadFile(d.AdminTokenFile())
	if token := strings.TrimSpace(string(stored)); token != "" {
		return token, nil
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", fmt.Errorf("admin token: %w", err)
	}
	token := rand.Text()
	if err := files.Replace(d.AdminTokenFile(), []byte(token+"\n")); err != nil {
		return "", fmt.Errorf("admin token: %w", err)
	}
	return token, nil
}

// Close gives up the lock.
func (d *Dir) Close() { _ = d.lock.Unlock() }
