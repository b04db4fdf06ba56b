package listen

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/tidegate/tidegate/internal/check"
)

const (
	minSecretLength = 32
	// fetchWait is how long a start or an edit waits for the fleet's certificates, if the node lacks any.
	fetchWait = time.Second
)

// Stores is where ACME's certificates are kept.
type Stores struct {
	// Dir has the node's own.
	Dir string
	// Fleet is for the listeners that have a secret. It is nil if there can be no other node.
	Fleet Sharer
}

// Sharer opens the storage that a fleet shares, without waiting for it.
type Sharer interface{ Open(Share) Shared }

// Share is what one listener has in common with the other nodes.
type Share struct {
	// Storage is the node's own.
	certmagic.Storage
	Secret string
	// Issuer is certmagic's key for the authority.
	Issuer  string
	Domains []string
	// OnChange is told of each certificate that is taken from the fleet, and each failure. It must not block.
	OnChange func(domain string, cause error)
}

// Shared is a fleet's storage. Loading a certificate from it never waits for the network.
type Shared interface {
	certmagic.Storage
	// Follow keeps the node's certificates and the fleet's the same until the context ends. It goes through the
	// domains in order, and calls synced after each.
	Follow(ctx context.Context, synced func(domain string))
}

// CheckSecrets reports what is wrong with the listeners' `tls.acme.secret`. required is for nodes that are sure to
// stand behind the same names as others.
func CheckSecrets(listeners []Settings, at *check.Field, required bool) {
	var first string
	for i, l := range listeners {
		if l.TLS == nil || l.TLS.ACME == nil {
			continue
		}
		acme, secret := at.Index(i).Key("tls").Key("acme"), string(l.TLS.ACME.Secret)
		switch field := acme.Key("secret"); {
		case !field.Known():
		case !field.Present():
			if required {
				acme.Errorf("needs a secret under `source: nats`, to encrypt the certificates that the nodes share; " +
					"add `secret: ${ACME_SECRET}`, with the same value on each node, as from `openssl rand -base64 32`")
			}
		case len(secret) < minSecretLength:
			field.Errorf("is too short to be safe; give %d characters or more, as from `openssl rand -base64 32`", minSecretLength)
		case first == "":
			first = secret
		case secret != first:
			field.Errorf("differs from an earlier listener's; a fleet has one secret")
		}
	}
}

// fleetIssuer hides the issuer's type from certmagic, which then does not say which certificate a renewal replaces.
// An authority refuses that for a certificate that a node ordered with its own account, before it had the secret.
type fleetIssuer struct{ *certmagic.ACMEIssuer }

// share must come before the first use of the storage.
func (m *Managed) share(fleet Sharer, onChange func(domain string, cause error)) Shared {
	shared := fleet.Open(Share{
		Storage: m.config.Storage, Secret: m.wanted.secret, Issuer: m.issuer.IssuerKey(), Domains: m.wanted.domains, OnChange: onChange,
	})
	m.config.Storage, m.config.Issuers = shared, []certmagic.Issuer{fleetIssuer{m.issuer}}
	return shared
}

// follow serves the fleet's certificates as they come. It waits a moment for those that the node lacks, so that
// one that joins does not fail its first handshakes.
func (m *Managed) follow(ctx context.Context, shared Shared) {
	domains, fetched := m.wanted.domains, make(chan struct{})
	finish := sync.OnceFunc(func() { close(fetched) })
	go shared.Follow(ctx, func(domain string) {
		if m.serveStored(ctx, domain); domain == domains[len(domains)-1] {
			finish()
		}
	})
	if slices.ContainsFunc(domains, func(domain string) bool { return len(m.cache.AllMatchingCertificates(domain)) == 0 }) {
		select {
		case <-fetched:
		case <-time.After(fetchWait):
		}
	}
}
