package auth

import (
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/MicahParks/jwkset"
	"github.com/golang-jwt/jwt/v5"
)

const (
	// refetchAfter is the least time between fetches, whatever key ids callers make up.
	refetchAfter = 5 * time.Second
	// keysLife is how long fetched keys are used before they are fetched again, in the background.
	keysLife     = 5 * time.Minute
	fetchTimeout = 5 * time.Second
	maxKeysSize  = 1 << 20
)

var (
	errUnknownKey = errors.New("unknown key")
	errNoKeys     = errors.New("no keys")
)

type keySet []jwkset.JWK

// parseKeys passes over keys that are not for signatures or are of a kind that it does not know, as RFC 7517
// asks.
func parseKeys(content []byte) (keySet, error) {
	var document struct{ Keys []json.RawMessage }
	if json.Unmarshal(content, &document) != nil {
		return nil, errors.New(`is not a JSON Web Key Set, which is JSON of the form {"keys": […]}`)
	}
	var keys keySet
	for _, raw := range document.Keys {
		key, err := jwkset.NewJWKFromRawJSON(raw, jwkset.JWKMarshalOptions{Private: true}, jwkset.JWKValidateOptions{SkipAll: true})
		if err == nil && key.Marshal().USE != jwkset.UseEnc {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("has no signing key")
	}
	return keys, nil
}

// find returns the keys that may have signed a token. One without a key id is tried against them all.
func (keys keySet) find(_ context.Context, id, algorithm string) (found jwt.VerificationKeySet, err error) {
	for _, key := range keys {
		if about := key.Marshal(); id != "" && about.KID != "" && about.KID != id || about.ALG != "" && string(about.ALG) != algorithm {
			continue
		}
		material := key.Key()
		if private, ok := material.(crypto.Signer); ok {
			material = private.Public()
		}
		found.Keys = append(found.Keys, material)
	}
	if len(found.Keys) == 0 {
		return found, errUnknownKey
	}
	return found, nil
}

// remoteKeys is an issuer's published keys. They are fetched when first needed, when a token names an unknown
// one, and when they are old. While fetching fails, the last ones stay in use.
type remoteKeys struct {
	url      string
	now      func() time.Time
	onChange func(cause error)

	mu                 sync.Mutex // guards the fields below
	roots              *x509.CertPool
	keys               keySet
	fetchedAt, triedAt time.Time
	failing            bool
	// fetching is closed when the fetch under way ends, and is nil if there is none.
	fetching chan struct{}
}

func (r *remoteKeys) trust(roots *x509.CertPool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.roots = roots
}

func (r *remoteKeys) find(ctx context.Context, id, algorithm string) (jwt.VerificationKeySet, error) {
	r.mu.Lock()
	found, err := r.keys.find(ctx, id, algorithm)
	now := r.now()
	if (err != nil || now.Sub(r.fetchedAt) > keysLife) && r.fetching == nil && now.Sub(r.triedAt) >= refetchAfter {
		r.triedAt, r.fetching = now, make(chan struct{})
		go r.refresh(r.roots)
	}
	fetching := r.fetching
	r.mu.Unlock()
	if err == nil {
		return found, nil
	}
	if fetching != nil {
		select {
		case <-fetching:
		case <-ctx.Done():
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.keys) == 0 {
		return found, errNoKeys
	}
	return r.keys.find(ctx, id, algorithm)
}

func (r *remoteKeys) refresh(roots *x509.CertPool) {
	keys, err := fetchKeys(r.url, roots)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		r.keys, r.fetchedAt = keys, r.now()
	}
	if r.failing != (err != nil) {
		r.failing = err != nil
		r.onChange(err)
	}
	close(r.fetching)
	r.fetching = nil
}

func fetchKeys(address string, roots *x509.CertPool) (keySet, error) {
	client := &http.Client{
		Timeout:   fetchTimeout,
		Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true},
		// A redirect could lead off TLS, or to a host that the operator never named.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	reply, err := client.Get(address)
	if inURL, ok := errors.AsType[*url.Error](err); ok {
		return nil, inURL.Err // the URL may hold a secret
	}
	defer reply.Body.Close()
	if reply.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the issuer answered %d", reply.StatusCode)
	}
	content, err := io.ReadAll(io.LimitReader(reply.Body, maxKeysSize))
	if err != nil {
		return nil, err
	}
	keys, err := parseKeys(content)
	if err != nil {
		return nil, fmt.Errorf("the issuer's reply %w", err)
	}
	return keys, nil
}
