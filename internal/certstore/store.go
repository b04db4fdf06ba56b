// Package certstore shares ACME's certificates, account, challenges and locks among a fleet, encrypted, in JetStream.
//
// Certificates are always read from the node's own folder, which is kept in step with the fleet's stream. So
// serving never waits for NATS, and a stream that is lost is filled again.
package certstore

import (
	"context"
	"errors"
	"io/fs"
	"path"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/singleflight"

	"github.com/tidegate/tidegate/internal/broker"
	"github.com/tidegate/tidegate/internal/listen"
)

const streamMaxBytes = 32 << 20

// Fleet is a node's access to what its fleet shares.
type Fleet struct {
	stream *broker.Stream
	// lease is how long a lock outlasts its holder, and poll how often the stream is asked for a change.
	lease, poll time.Duration
	// syncing orders the changes to the node's certificates, whose folder all its listeners use.
	syncing sync.Mutex
}

// New touches nothing: the stream is created when a listener first needs it.
func New(link *broker.Link) *Fleet {
	return &Fleet{lease: 15 * time.Second, poll: time.Second, stream: link.Stream("acme", jetstream.StreamConfig{
		Subjects: []string{subjectPrefix + ">"}, MaxMsgsPerSubject: 1, MaxBytes: streamMaxBytes, Discard: jetstream.DiscardNew,
	})}
}

// store is certmagic's storage for one listener. What it does not override stays on the node.
type store struct {
	*Fleet
	listen.Share
	vault   *vault
	lookups singleflight.Group

	mu sync.Mutex // guards the maps
	// staged has, by domain, the files of a certificate that certmagic has not finished storing.
	staged   map[string]folder
	held     map[string]*lease
	reported map[string]string
}

// Open implements listen.Sharer.
func (f *Fleet) Open(share listen.Share) listen.Shared {
	return &store{
		Fleet: f, Share: share, vault: &vault{stream: f.stream, secret: share.Secret},
		staged: map[string]folder{}, held: map[string]*lease{}, reported: map[string]string{},
	}
}

func isChallenge(key string) bool { return path.Base(path.Dir(key)) == "challenge_tokens" }

// challenge is named by its domain alone. certmagic retries with a staging authority and files that one's
// challenges apart, where it would not look for them on another node.
func challenge(key string) entry { return entry{"challenge", path.Base(key)} }

func (s *store) Load(ctx context.Context, key string) ([]byte, error) {
	switch {
	case isChallenge(key):
		return s.loadChallenge(ctx, key)
	case isAccount(key):
		return s.loadAccount(ctx, key)
	}
	return s.Storage.Load(ctx, key)
}

// loadChallenge asks once for all who wait, since any caller can set it off.
func (s *store) loadChallenge(ctx context.Context, key string) ([]byte, error) {
	found, err, _ := s.lookups.Do(key, func() (any, error) {
		value, _, err := s.vault.get(context.WithoutCancel(ctx), challenge(key))
		if err == nil && len(value) == 0 {
			err = fs.ErrNotExist
		}
		return value, err
	})
	return found.([]byte), err
}

func (s *store) Store(ctx context.Context, key string, value []byte) error {
	switch domain := path.Base(path.Dir(key)); {
	case isChallenge(key):
		return s.vault.put(ctx, challenge(key), value)
	case isAccount(key):
		return s.storeAccount(ctx, key, value)
	case path.Dir(key) == certmagic.StorageKeys.CertsSitePrefix(s.Issuer, domain):
		return s.storeCertificate(ctx, domain, key, value)
	}
	return s.Storage.Store(ctx, key, value)
}

func (s *store) Delete(ctx context.Context, key string) error {
	switch {
	case isChallenge(key):
		return s.vault.put(ctx, challenge(key), nil)
	case isAccount(key):
		return errors.Join(s.Storage.Delete(ctx, key), s.vault.put(ctx, account(key), nil))
	}
	return s.Storage.Delete(ctx, key)
}

// note reports a domain's trouble once for as long as it lasts.
func (s *store) note(ctx context.Context, domain string, cause error) {
	if ctx.Err() != nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if cause == nil {
		delete(s.reported, domain)
	} else if s.reported[domain] != cause.Error() {
		s.reported[domain] = cause.Error()
		s.OnChange(domain, cause)
	}
}

// pause returns false if the context ends first.
func pause(ctx context.Context, duration time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(duration):
		return true
	}
}
