package certstore

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/tidegate/tidegate/internal/broker"
)

const (
	certificateKind = "certificate"
	// recheckEvery bounds how long a difference lasts that no write to the stream tells of.
	recheckEvery = time.Minute
)

// site is where certmagic keeps a domain's files.
type site struct{ key, chain, metadata string }

func (s *store) site(domain string) site {
	keys := certmagic.StorageKeys
	return site{keys.SitePrivateKey(s.Issuer, domain), keys.SiteCert(s.Issuer, domain), keys.SiteMeta(s.Issuer, domain)}
}

func (at site) keys() []string { return []string{at.key, at.chain, at.metadata} }

// leaf returns nil unless the files are a certificate and its key.
func (at site) leaf(files folder) *x509.Certificate {
	pair, err := tls.X509KeyPair(files[at.chain], files[at.key])
	if err != nil {
		return nil
	}
	return pair.Leaf
}

// storeCertificate holds the key and the chain back until the metadata comes, which certmagic stores last.
// Metadata alone is the node's own note of when to renew.
func (s *store) storeCertificate(ctx context.Context, domain, key string, value []byte) error {
	at := s.site(domain)
	files := s.stage(domain, key, value, key == at.metadata)
	if key != at.metadata {
		return nil
	}
	s.syncing.Lock()
	defer s.syncing.Unlock()
	err := s.keep(ctx, files, at.keys())
	if err == nil && files[at.chain] != nil {
		// certmagic answers an error by deleting the certificate. Follow shares it later.
		s.note(ctx, domain, s.reconcile(ctx, domain, true))
	}
	return err
}

func (s *store) stage(domain, key string, value []byte, last bool) folder {
	s.mu.Lock()
	defer s.mu.Unlock()
	files := s.staged[domain]
	if files == nil {
		files = folder{}
	}
	if files[key], s.staged[domain] = value, files; last {
		delete(s.staged, domain)
	}
	return files
}

// sync leaves both the node and the fleet with the later of their certificates for a domain.
func (s *store) sync(ctx context.Context, domain string) error {
	s.syncing.Lock()
	defer s.syncing.Unlock()
	return s.reconcile(ctx, domain, false)
}

// reconcile needs syncing to be held. Of two certificates with one date the fleet's wins, unless the node's has
// just been issued: some authorities date all of a day's at midnight.
func (s *store) reconcile(ctx context.Context, domain string, justIssued bool) error {
	at := s.site(domain)
	shared := entry{certificateKind, at.chain}
	own, err := s.ownFolder(ctx, at.keys())
	if err != nil {
		return err
	}
	for ours := at.leaf(own); ; {
		files, sequence, err := s.fleetFolder(ctx, shared)
		switch theirs := at.leaf(files); {
		case err != nil, ours.Equal(theirs):
			return err
		case theirs == nil, ours != nil && (ours.NotBefore.After(theirs.NotBefore) || justIssued && ours.NotBefore.Equal(theirs.NotBefore)):
			if err := s.vault.swap(ctx, shared, own.encode(), sequence); !broker.IsConflict(err) {
				return err
			}
		default:
			if err := s.keep(ctx, files, at.keys()); err != nil {
				return fmt.Errorf("the fleet's certificate cannot be kept in data_dir: %w", err)
			}
			s.OnChange(domain, nil)
			return nil
		}
	}
}

// Follow implements listen.Shared. While nothing changes, it costs one request for each poll.
func (s *store) Follow(ctx context.Context, synced func(domain string)) {
	var seen string
	var seenAt time.Time
	for {
		version, err := s.vault.version(ctx, certificateKind)
		if isOutage(err) {
			seen = ""
		} else if err != nil || version != seen || time.Since(seenAt) > recheckEvery {
			if seen, seenAt = version, time.Now(); !s.syncAll(ctx, synced) {
				seen = ""
			}
		}
		if !pause(ctx, s.poll) {
			return
		}
	}
}

// syncAll reports whether it met no trouble.
func (s *store) syncAll(ctx context.Context, synced func(domain string)) (ok bool) {
	ok = true
	_, locked := s.vault.unlock(ctx)
	for _, domain := range s.Domains {
		err := locked
		if err == nil {
			err = s.sync(ctx, domain)
		}
		if isOutage(err) || ctx.Err() != nil {
			return false
		}
		s.note(ctx, domain, err)
		synced(domain)
		ok = ok && err == nil
	}
	return ok
}

// isOutage tells what the link reports by itself. It is a certificate's trouble only if it holds up an order.
func isOutage(err error) bool {
	return errors.Is(err, broker.ErrDown) || errors.Is(err, context.DeadlineExceeded)
}
