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
	"github.com/google/renameio/v2"
)

// Dir is a data directory that this process has locked.
type Dir struct {
	path string
	lock *flock.Flock
}

// Open creates the directory if need be and locks it. The embedded NATS server takes no lock of its own, and
// two of them would corrupt the store.
func Open(path string) (*Dir, error) {
	if err := os.MkdirAll(path, 0o700); err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	lock := flock.New(filepath.Join(path, "lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, fmt.Errorf("data_dir: %w", err)
	}
	if !locked {
		return nil, fmt.Errorf("data_dir %s is in use by another tidegate process; give each node its own", path)
	}
	return &Dir{path: path, lock: lock}, nil
}

// NATS returns the folder of the embedded NATS store.
func (d *Dir) NATS() string { return filepath.Join(d.path, "nats") }

// ACME returns the folder of the certificates and the account that ACME has obtained.
func (d *Dir) ACME() string { return filepath.Join(d.path, "acme") }

// AdminTokenFile returns where the generated admin token is kept.
func (d *Dir) AdminTokenFile() string { return filepath.Join(d.path, "admin-token") }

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
	if err := renameio.WriteFile(d.AdminTokenFile(), []byte(token+"\n"), 0o600, renameio.WithStaticPermissions(0o600)); err != nil {
		return "", fmt.Errorf("admin token: %w", err)
	}
	return token, nil
}

// Close gives up the lock.
func (d *Dir) Close() { _ = d.lock.Unlock() }
