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
	now      func() time.Time
	// resolvers starts with the one that last answered. It belongs to the lookup under way.
	resolvers []resolver

	mu      sync.Mutex // guards the fields below
	all     []Target   // in order of priority; replaced, never changed
	askedAt time.Time
	avoided map[string]time.Time
	// looking is nil unless a lookup is under way, and is closed once that is not worth waiting for.
	looking <-chan struct{}
}

// targets returns the addresses that take turns, and all that there are.
func (n *name) targets(ctx context.Context) (usable, all []Target) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.looking == nil {
		n.refreshIfDue()
	}
	if looking := n.looking; looking != nil {
		n.mu.Unlock()
		select {
		case <-looking:
		case <-ctx.Done():
		}
		n.mu.Lock()
	}
	return n.usable(), n.all
}

func (n *name) refreshIfDue() {
	var patience time.Duration
	switch refresh, age := n.dns.Refresh.Or(defaultRefresh), n.now().Sub(n.askedAt); {
	case len(n.all) == 0 && age >= min(refresh, retryLookup):
		patience = lookupTimeout
	case age >= 2*refresh:
		patience = staleWait
	case age < refresh:
		return
	}
	waiting, done := context.WithTimeout(context.Background(), patience)
	n.looking = waiting.Done()
	go func() {
		defer done()
		n.lookUp()
	}()
}

// lookUp keeps the last addresses while DNS fails, but not once it says that the name is gone: they may by
// then belong to something else.
func (n *name) lookUp() {
	found, answered := n.ask()
	n.mu.Lock()
	defer n.mu.Unlock()
	if answered {
		n.all = found
	}
	n.askedAt, n.looking = n.now(), nil
}

func (n *name) ask() (found []Target, answered bool) {
	for i, r := range n.resolvers {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout/time.Duration(len(n.resolvers)))
		found, err := resolve(ctx, r, n.endpoint)
		cancel()
		if err == nil || gone(err) {
			n.resolvers[0], n.resolvers[i] = r, n.resolvers[0]
			return found, true
		}
	}
	return nil, false
}

func gone(err error) bool {
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsNotFound
}

// usable returns the best priority's addresses that are not being avoided. If all are, none is.
func (n *name) usable() []Target {
	now := n.now()
	maps.DeleteFunc(n.avoided, func(_ string, until time.Time) bool { return now.After(until) })
	usable := n.all
	if len(n.avoided) > 0 {
		usable = slices.DeleteFunc(slices.Clone(usable), func(t Target) bool { return !n.avoided[t.Dial].IsZero() })
	}
	if len(usable) == 0 {
		usable = n.all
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
