package auth

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/testkit"
)

// issuerServer publishes keys, and fails while it has none.
type issuerServer struct {
	*httptest.Server
	keys    atomic.Value
	fetches atomic.Int64
}

func startIssuer(t *testing.T, signers ...signer) *issuerServer {
	s := &issuerServer{}
	s.publish(signers...)
	s.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		s.fetches.Add(1)
		if s.keys.Load() == keysOf() {
			w.WriteHeader(http.StatusBadGateway)
		}
		_, _ = io.WriteString(w, s.keys.Load().(string))
	}))
	t.Cleanup(s.Close)
	return s
}

func (s *issuerServer) publish(signers ...signer) { s.keys.Store(keysOf(signers...)) }

func gateFor(t *testing.T, clock *testkit.Clock, url string) *Gate {
	return newGate(t, clock, `jwt: { issuer: login, audience: api, algorithms: EdDSA, jwks_url: "`+url+`" }`, "", JWT)
}

// expectToken also waits for any fetch that the token started in the background.
func expectToken(t *testing.T, g *Gate, s signer, want string) {
	t.Helper()
	if got := outcome(t, g, testkit.Request(s.bearer(nil))); got != want {
		t.Errorf("key %q: got %q, want %q", s.id, got, want)
	}
	remote := g.Issuers["login"].keys.(*remoteKeys)
	remote.mu.Lock()
	fetching := remote.fetching
	remote.mu.Unlock()
	if fetching != nil {
		<-fetching
	}
}

const unknownKey = "the token's key is unknown"

func TestANewKeyWorksAtOnceWithOrWithoutANewID(t *testing.T) {
	for _, ids := range [][2]string{{"a", "b"}, {"a", "a"}, {"", ""}} {
		old, next := edSigner(ids[0]), edSigner(ids[1])
		server := startIssuer(t, old)
		g := gateFor(t, new(testkit.Clock), server.URL)
		expectToken(t, g, old, "ada")
		server.publish(next)
		expectToken(t, g, next, "ada")
	}
}

func TestAWithdrawnKeyStopsWorkingOnceTheKeysAreOld(t *testing.T) {
	var clock testkit.Clock
	withdrawn, kept := edSigner("a"), edSigner("b")
	server := startIssuer(t, withdrawn, kept)
	g := gateFor(t, &clock, server.URL)
	expectToken(t, g, withdrawn, "ada")
	server.publish(kept)
	clock.Advance(keysLife + time.Second)
	expectToken(t, g, kept, "ada")
	expectToken(t, g, withdrawn, unknownKey)
}

func TestAFloodOfUnknownKeysMakesOneFetchInEachInterval(t *testing.T) {
	var clock testkit.Clock
	key := edSigner("a")
	server := startIssuer(t, key)
	g := gateFor(t, &clock, server.URL)
	expectToken(t, g, key, "ada")
	for round := range int64(3) {
		var callers sync.WaitGroup
		for i := range 50 {
			callers.Go(func() { expectToken(t, g, signer{fmt.Sprint(i), key.method, key.key}, unknownKey) })
		}
		callers.Wait()
		if got := server.fetches.Load(); got != round+2 {
			t.Errorf("round %d: %d fetches", round, got)
		}
		clock.Advance(refetchAfter)
	}
}

func TestAnIssuerThatIsDownIsUnavailableAtFirstAndLaterKeepsItsLastKeys(t *testing.T) {
	var clock testkit.Clock
	key, server := edSigner("a"), startIssuer(t)
	g := gateFor(t, &clock, server.URL)
	var changes []string
	g.Issuers.Bind(nil, clock.Now, func(_ string, cause error) { changes = append(changes, fmt.Sprint(cause)) })
	expectToken(t, g, key, string(noKeys))
	server.publish(key)
	expectToken(t, g, key, string(noKeys))
	clock.Advance(refetchAfter)
	expectToken(t, g, key, "ada")

	server.publish()
	for range 3 {
		clock.Advance(time.Hour)
		expectToken(t, g, key, "ada")
		expectToken(t, g, edSigner("b"), unknownKey)
	}
	if want := []string{"the issuer answered 502", "<nil>", "the issuer answered 502"}; !slices.Equal(changes, want) || server.fetches.Load() != 5 {
		t.Errorf("%d fetches, and the changes %q", server.fetches.Load(), changes)
	}
}

func TestAReloadKeepsFetchedKeysUnlessTheURLChanges(t *testing.T) {
	var clock testkit.Clock
	key := edSigner("a")
	server := startIssuer(t, key)
	first := gateFor(t, &clock, server.URL)
	expectToken(t, first, key, "ada")
	server.publish()
	for url, want := range map[string]string{server.URL: "ada", server.URL + "/other": string(noKeys)} {
		next := gateFor(t, &clock, url)
		next.Issuers.Bind(first.Issuers, clock.Now, func(string, error) {})
		expectToken(t, next, key, want)
	}
}

func TestARedirectFromTheIssuerIsNotFollowed(t *testing.T) {
	key := edSigner("a")
	server := httptest.NewServer(http.RedirectHandler(startIssuer(t, key).URL, http.StatusFound))
	defer server.Close()
	expectToken(t, gateFor(t, new(testkit.Clock), server.URL), key, string(noKeys))
}
