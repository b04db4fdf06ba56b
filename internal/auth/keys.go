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
	"slices"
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
	// minSecret is the least that RFC 7518 allows for HS256.
	minSecret = 32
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
	if json.Unmarshal(content, &document) != nil || document.Keys == nil {
		return nil, errors.New(`is not a JSON Web Key Set, which is JSON of the form {"keys": […]}`)
	}
	var keys keySet
	for _, raw := range document.Keys {
		key, err := jwkset.NewJWKFromRawJSON(raw, jwkset.JWKMarshalOptions{Private: true}, jwkset.JWKValidateOptions{SkipAll: true})
		if err == nil && key.Marshal().USE != jwkset.UseEnc {
			keys = append(keys, key)
		}
	}
	return keys, nil
}

func (keys keySet) hasShortSecret() bool {
	return slices.ContainsFunc(keys, func(key jwkset.JWK) bool {
		secret, shared := key.Key().([]byte)
		return shared && len(secret) < minSecret
	})
}

func (keys keySet) use(_ context.Context, verify func(keySet) error) error { return verify(keys) }

// find returns the keys that may have signed a token. One without a key id is tried against them all.
func (keys keySet) find(token *jwt.Token) (any, error) {
	var found jwt.VerificationKeySet
	id, _ := token.Header["kid"].(string)
	algorithm := token.Method.Alg()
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

// remoteKeys is an issuer's published keys. They are fetched when first needed, when none of them fits a
// token, and when they are old. While fetching fails, the last ones stay in use.
type remoteKeys struct {
	url      string
	now      func() time.Time
	onChange func(cause error)

	mu                 sync.Mutex // guards the fields below
	roots              *x509.CertPool
	keys               *keySet // nil until a fetch has worked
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

func (r *remoteKeys) use(ctx context.Context, verify func(keySet) error) error {
	r.mu.Lock()
	keys := r.keys
	age, failing := r.now().Sub(r.fetchedAt), r.failing
	if age > keysLife {
		r.startFetch()
	}
	r.mu.Unlock()
	if keys != nil && age > 2*keysLife && !failing {
		// After an idle spell the keys may have been withdrawn long ago.
		keys = r.after(ctx, keys)
	}
	err := errNoKeys
	if keys != nil {
		// An issuer that gives its keys no ids, or reuses one, shows a new key only by a signature that fails.
		if err = verify(*keys); !errors.Is(err, errUnknownKey) && !errors.Is(err, jwt.ErrTokenSignatureInvalid) {
			return err
		}
	}
	if newer := r.after(ctx, keys); newer != keys {
		return verify(*newer)
	}
	return err
}

// after returns the latest keys. If those are still the ones tried, it first waits for a fetch, if one is due.
func (r *remoteKeys) after(ctx context.Context, tried *keySet) *keySet {
	r.mu.Lock()
	var fetching chan struct{}
	if r.keys == tried {
		r.startFetch()
		fetching = r.fetching
	}
	r.mu.Unlock()
	if fetching != nil {
		select {
		case <-fetching:
		case <-ctx.Done():
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.keys
}

// startFetch does nothing if it is too soon. The caller holds mu.
func (r *remoteKeys) startFetch() {
	if now := r.now(); r.fetching == nil && now.Sub(r.triedAt) >= refetchAfter {
		r.triedAt, r.fetching = now, make(chan struct{})
		go r.refresh(r.roots)
	}
}

func (r *remoteKeys) refresh(roots *x509.CertPool) {
	keys, err := fetchKeys(r.url, roots)
	r.mu.Lock()
	defer r.mu.Unlock()
	if err == nil {
		if r.keys == nil {
			r.triedAt = time.Time{} // the first fetch does not delay one for a new key
		}
		r.keys, r.fetchedAt = &keys, r.now()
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
