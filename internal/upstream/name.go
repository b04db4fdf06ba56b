package upstream

import (
	"context"
	"errors"
	"maps"
	"net"
	"slices"
	"sync"
	"time"
)

const (
	lookupTimeout = 5 * time.Second
	// staleWait is how long a request waits for a fresh answer when the last one is from before an idle spell.
	staleWait = 250 * time.Millisecond
	// retryLookup is how soon a name with no address is looked up again.
	retryLookup = time.Second
	avoidFor    = 10 * time.Second
)

// name is an endpoint that DNS resolves. Requests drive the lookups, so an idle or removed one costs nothing.
// Connections are pooled by address, so traffic leaves an address as soon as the name does.
type name struct {
	endpoint Endpoint
	dns      DNS
	resolver resolver
	now      func() time.Time

	mu      sync.Mutex // guards the fields below
	all     []Target   // in order of priority; replaced, never changed
	askedAt time.Time
	avoided map[string]time.Time
	// looking is closed when the lookup under way ends, and is nil if there is none.
	looking chan struct{}
}

func (n *name) targets(ctx context.Context) []Target {
	n.mu.Lock()
	defer n.mu.Unlock()
	refresh, age := n.dns.Refresh.Or(defaultRefresh), n.now().Sub(n.askedAt)
	if n.looking == nil && (age >= refresh || len(n.all) == 0 && age >= retryLookup) {
		n.looking = make(chan struct{})
		go n.lookUp()
	}
	if looking, known := n.looking, len(n.all) > 0; looking != nil && (!known || age >= 2*refresh) {
		n.mu.Unlock()
		var patience <-chan time.Time
		if known {
			patience = time.After(staleWait)
		}
		select {
		case <-looking:
		case <-patience:
		case <-ctx.Done():
		}
		n.mu.Lock()
		if known && n.looking != nil {
			// DNS is slow or down. Those who come next do not wait for it too.
			n.askedAt = n.now()
		}
	}
	return n.usable()
}

// lookUp keeps the last addresses while DNS fails, but not once it says that the name is gone: they may by
// then belong to something else.
func (n *name) lookUp() {
	ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout)
	defer cancel()
	found, err := resolve(ctx, n.resolver, n.endpoint)
	n.mu.Lock()
	defer n.mu.Unlock()
	if err == nil || gone(err) {
		n.all = found
	}
	n.askedAt = n.now()
	close(n.looking)
	n.looking = nil
}

func gone(err error) bool {
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsNotFound
}

// usable returns the best priority's addresses that are not being avoided, or all if all are.
func (n *name) usable() []Target {
	now := n.now()
	maps.DeleteFunc(n.avoided, func(_ string, until time.Time) bool { return now.After(until) })
	usable := n.all
	if len(n.avoided) > 0 {
		usable = slices.DeleteFunc(slices.Clone(usable), func(t Target) bool { return !n.avoided[t.Dial].IsZero() })
	}
	if len(usable) == 0 {
		return n.all
	}
	if worse := slices.IndexFunc(usable, func(t Target) bool { return t.priority != usable[0].priority }); worse >= 0 {
		return usable[:worse]
	}
	return usable
}

func (n *name) avoid(address string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.avoided == nil {
		n.avoided = map[string]time.Time{}
	}
	n.avoided[address] = n.now().Add(avoidFor)
}
