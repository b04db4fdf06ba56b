package certstore

import (
	"context"
	"errors"
	"io/fs"
	"testing"
	"time"

	"github.com/caddyserver/certmagic"

	"github.com/tidegate/tidegate/internal/broker/brokertest"
	"github.com/tidegate/tidegate/internal/listen"
	"github.com/tidegate/tidegate/internal/testkit"
)

func openNode(t *testing.T, server *brokertest.Server) *store {
	fleet := New(server.Link("node"))
	fleet.poll = 10 * time.Millisecond
	return fleet.Open(listen.Share{
		Storage: &certmagic.FileStorage{Path: t.TempDir()}, Secret: "secret", Issuer: "ca", OnChange: func(string, error) {},
	}).(*store)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestALockExcludesOthersUntilItIsReleasedOrItsHolderDies(t *testing.T) {
	t.Parallel()
	const name = orderLock + "shop.test"
	server := brokertest.Start(t)
	first, second, third := openNode(t, server), openNode(t, server), openNode(t, server)
	first.lease, second.lease = 50*time.Millisecond, time.Hour
	expectWaits := func(what string, wait func(context.Context) error) {
		t.Helper()
		ctx, cancel := context.WithTimeout(t.Context(), 300*time.Millisecond)
		defer cancel()
		if err := wait(ctx); !errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("%s did not wait: %v", what, err)
		}
	}
	must(t, first.Lock(t.Context(), name))
	_, taken, err := second.vault.get(t.Context(), entry{"lock", name})
	must(t, err)
	testkit.Eventually(t, "the holder shows that it lives", func() bool {
		_, sequence, _ := second.vault.get(t.Context(), entry{"lock", name})
		return sequence > taken
	})
	expectWaits("a second node", func(ctx context.Context) error { return second.Lock(ctx, name) })

	first.leaseOf(name).stop()
	third.lease = first.lease
	must(t, third.Lock(t.Context(), name))
	first.lease = time.Hour
	expectWaits("the earlier holder's next attempt", func(ctx context.Context) error { return first.RenewLockLease(ctx, name, 0) })
	must(t, first.Unlock(t.Context(), name))
	expectWaits("a node after the earlier holder's release", func(ctx context.Context) error { return second.Lock(ctx, name) })

	must(t, third.Unlock(t.Context(), name))
	must(t, second.Lock(t.Context(), name))
	must(t, second.Unlock(t.Context(), name))
}

func TestAValueUnderAnotherNameIsNotBelieved(t *testing.T) {
	t.Parallel()
	const shop, api = "acme/ca/challenge_tokens/shop.test.json", "acme/ca/challenge_tokens/api.test.json"
	node := openNode(t, brokertest.Start(t))
	must(t, node.Store(t.Context(), "acme/staging/challenge_tokens/shop.test.json", []byte("token")))
	if value, err := node.Load(t.Context(), shop); string(value) != "token" {
		t.Fatalf("a staging authority's challenge: %q, %v", value, err)
	}
	message, err := node.stream.Last(t.Context(), challenge(shop).subject())
	must(t, err)
	_, err = node.stream.Put(t.Context(), challenge(api).subject(), message.Data)
	must(t, err)
	if value, err := node.Load(t.Context(), api); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("the copy: %q, %v", value, err)
	}
}

func TestAnAccountIsSharedOnlyWholeAndUntilItIsDeleted(t *testing.T) {
	t.Parallel()
	const registration, key = "acme/ca/users/default/default.json", "acme/ca/users/default/default.key"
	server := brokertest.Start(t)
	first, second := openNode(t, server), openNode(t, server)
	expectSeen := func(when, want string) {
		t.Helper()
		if value, err := second.Load(t.Context(), registration); string(value) != want || errors.Is(err, fs.ErrNotExist) != (want == "") {
			t.Errorf("%s: got %q, %v; want %q", when, value, err, want)
		}
	}
	must(t, first.Store(t.Context(), registration, []byte("registered")))
	expectSeen("without its key", "")
	must(t, first.Store(t.Context(), key, []byte("key")))
	expectSeen("with its key", "registered")
	must(t, second.Delete(t.Context(), registration))
	expectSeen("deleted", "")
}
