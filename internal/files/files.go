// Package files loads what settings refer to by path: certificates, keys and lists.
package files

import (
	"bytes"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidegate/tidegate/internal/check"
)

// Loader reads the files of one document, and remembers them so that they can be watched.
type Loader struct {
	// Dir is the folder at which relative paths start.
	Dir  string
	Read func(path string) ([]byte, error)
	// SkipKeys leaves certificates and keys unread and unchecked, for a pipeline that does not have them.
	SkipKeys bool
	// Used has the content of each file that was asked for, or nil if it could not be read.
	Used map[string][]byte
}

// Resolve returns a path from the document as the process should open it.
func (l *Loader) Resolve(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if rest, ok := strings.CutPrefix(path, "~/"); ok {
		if home, err := os.UserHomeDir(); err == nil {
			return filepath.Join(home, rest)
		}
	}
	return filepath.Join(l.Dir, path)
}

// Load returns the content of the file that a field names. It returns false if the field is left out or
// unknown, and if the file cannot be read, which it reports.
func (l *Loader) Load(path string, at *check.Field) ([]byte, bool) {
	if path == "" {
		return nil, false
	}
	path = l.Resolve(path)
	content, err := l.Read(path)
	l.note(path, content)
	if inPath, ok := errors.AsType[*fs.PathError](err); ok {
		err = inPath.Err
	}
	if err != nil {
		at.Errorf("%s cannot be read: %v", at.Word(), err)
	}
	return content, err == nil
}

// Listing, after a folder's path, asks a reader for what List gives. So a folder is watched as a file is.
const Listing = "/."

// List returns the names in a folder, each ended by a zero byte.
func List(folder string) ([]byte, error) {
	entries, err := os.ReadDir(folder)
	names := []byte{}
	for _, entry := range entries {
		names = append(append(names, entry.Name()...), 0)
	}
	return names, err
}

// Expand returns a path as it is or, for a folder, its files that have one of the endings and are not hidden.
func (l *Loader) Expand(path string, at *check.Field, endings ...string) (paths []string) {
	folder := l.Resolve(path) + Listing
	names, err := l.Read(folder)
	if err != nil || path == "" {
		return []string{path}
	}
	l.note(folder, names)
	for name := range strings.SplitSeq(string(names), "\x00") {
		if !strings.HasPrefix(name, ".") && slices.Contains(endings, strings.ToLower(filepath.Ext(name))) {
			paths = append(paths, filepath.Join(path, name))
		}
	}
	if paths == nil {
		at.Errorf("the folder %s has no file that ends in %s", at.Word(), strings.Join(endings, ", "))
	}
	return paths
}

func (l *Loader) note(path string, content []byte) {
	if l.Used == nil {
		l.Used = map[string][]byte{}
	}
	l.Used[path] = content
}

// LoadKeys is Load for key material, less the byte order mark that some editors put before it.
func (l *Loader) LoadKeys(path string, at *check.Field) ([]byte, bool) {
	if l.SkipKeys {
		return nil, false
	}
	content, ok := l.Load(path, at)
	return bytes.TrimPrefix(content, []byte("\ufeff")), ok
}

// Authorities returns the certificates of a PEM file, or nil if none was loaded.
func (l *Loader) Authorities(path string, at *check.Field) *x509.CertPool {
	content, ok := l.LoadKeys(path, at)
	if !ok {
		return nil
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(content) {
		at.Errorf("%s holds no certificate in PEM form", at.Word())
	}
	return pool
}

// Digest identifies the contents of files that have been loaded.
func (l *Loader) Digest(paths ...string) string {
	hash := sha256.New()
	for _, path := range paths {
		sum := sha256.Sum256(l.Used[l.Resolve(path)])
		hash.Write(sum[:])
	}
	return hex.EncodeToString(hash.Sum(nil))
}

// KeyPair is the PEM files of a certificate chain and its private key.
type KeyPair struct {
	Cert string `yaml:"cert" doc:"A PEM file of a certificate and its chain."`
	Key  string `yaml:"key" doc:"A PEM file of the certificate's private key."`
}

// Certificate returns the pair's certificate, or nil if none was loaded. at is the section that has the pair.
func (l *Loader) Certificate(pair KeyPair, at *check.Field) *tls.Certificate {
	at.Require("cert", "cert.pem")
	at.Require("key", "key.pem")
	chain, hasChain := l.LoadKeys(pair.Cert, at.Key("cert"))
	key, hasKey := l.LoadKeys(pair.Key, at.Key("key"))
	if !hasChain || !hasKey {
		return nil
	}
	certificate, err := tls.X509KeyPair(chain, key)
	switch {
	case err == nil:
		return &certificate
	case bytes.Contains(key, []byte("ENCRYPTED")):
		at.Key("key").Errorf("%s is protected by a password; save the key without one", at.Key("key").Word())
	default:
		at.Key("cert").Errorf("%s and %s are not a usable pair: %v", at.Key("cert").Word(), at.Key("key").Word(), err)
	}
	return nil
}
