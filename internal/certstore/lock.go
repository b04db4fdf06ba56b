package certstore

import (
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/tidegate/tidegate/internal/broker"
)

// These begin the names of certmagic's locks on ordering and on registering. Its others guard the node's own files.
const orderLock, accountLock = "issue_cert_", "register_acme_account"

const beatsPerLease = 5

func isFleetLock(name string) bool {
	return strings.HasPrefix(name, orderLock) || strings.HasPrefix(name, accountLock)
}

// lease is one claim to a lock, whose value is its holder. The holder writes that again and again, and whoever
// sees no write for a whole lease takes over. So no two clocks are compared.
type lease struct {
	entry
	holder string
	// stop ends the heartbeat, and waits for it.
	stop func()
}

// Lock waits for NATS too: a node that ordered by itself could not count on being sent the challenge.
func (s *store) Lock(ctx context.Context, name string) error {
	if !isFleetLock(name) {
		return s.Storage.Lock(ctx, name)
	}
	l := &lease{entry: entry{"lock", name}, holder: rand.Text()}
	for !s.reserve(l) {
		if !pause(ctx, s.poll) {
			return ctx.Err()
		}
	}
	if err := s.acquire(ctx, l); err != nil {
		s.forget(l)
		return err
	}
	beating, cancel := context.WithCancel(context.WithoutCancel(ctx))
	done := make(chan struct{})
	l.stop = func() { cancel(); <-done }
	go func() {
		defer close(done)
		for pause(beating, s.lease/beatsPerLease) {
			_ = s.rewrite(context.WithoutCancel(beating), l, l.holder) // RenewLockLease makes up for a lock that is lost
		}
	}()
	return nil
}

// RenewLockLease implements certmagic.LockLeaseRenewer, which comes before each attempt at an order. It waits for
// the lock again if another node has taken that over.
func (s *store) RenewLockLease(ctx context.Context, name string, _ time.Duration) error {
	if l := s.leaseOf(name); l != nil {
		return s.acquire(ctx, l)
	}
	return nil
}

func (s *store) Unlock(ctx context.Context, name string) error {
	l := s.leaseOf(name)
	if l == nil {
		return s.Storage.Unlock(ctx, name)
	}
	defer s.forget(l)
	l.stop()
	// If the certificate could not be shared, the lock is left to expire, which gives Follow time to share it.
	if domain, ordering := strings.CutPrefix(name, orderLock); ordering {
		if err := s.sync(ctx, domain); err != nil {
			return err
		}
	}
	return s.rewrite(ctx, l, "")
}

// acquire returns once the node has the lock, and with it what earlier holders have obtained.
func (s *store) acquire(ctx context.Context, l *lease) error {
	domain, ordering := strings.CutPrefix(l.name, orderLock)
	var seen uint64
	for seenAt := time.Now(); ; {
		holder, sequence, err := s.vault.get(ctx, l.entry)
		if err != nil || sequence != seen {
			seen, seenAt = sequence, time.Now()
		}
		if err == nil && (len(holder) == 0 || string(holder) == l.holder || time.Since(seenAt) > s.lease) {
			if err = s.vault.swap(ctx, l.entry, []byte(l.holder), sequence); err == nil && ordering {
				err = s.sync(ctx, domain)
			}
			if err == nil {
				return nil
			}
			// A node that cannot go on must not keep the others waiting.
			_ = s.rewrite(context.WithoutCancel(ctx), l, "")
		}
		if isOutage(err) {
			err = fmt.Errorf("no certificate is ordered or renewed while %w", broker.ErrDown)
		}
		if ordering && err != nil && !broker.IsConflict(err) {
			s.note(ctx, domain, err)
		}
		if !pause(ctx, s.poll) {
			return ctx.Err()
		}
	}
}

// rewrite sets the lock's value, unless the lock has become another's.
func (s *store) rewrite(ctx context.Context, l *lease, value string) error {
	holder, sequence, err := s.vault.get(ctx, l.entry)
	if err != nil || string(holder) != l.holder {
		return err
	}
	return s.vault.swap(ctx, l.entry, []byte(value), sequence)
}

// reserve admits one claim to each lock, so that Unlock knows which is meant.
func (s *store) reserve(l *lease) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.held[l.name] == nil {
		s.held[l.name] = l
	}
	return s.held[l.name] == l
}

func (s *store) leaseOf(name string) *lease {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[name]
}

func (s *store) forget(l *lease) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.held, l.name)
}
