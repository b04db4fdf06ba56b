package upstream

import (
	"context"
	"errors"
	"net"
	"net/url"
	"sync"
	"time"
)

const (
	lookupTimeout = 5 * time.Second
	// staleWait is how long a request waits for a fresh answer when the last one is from before an idle spell.
	staleWait = 250 * time.Millisecond
	// retryLookup is how soon a name with no address is looked up again.
	retryLookup = time.Second
)

// nameState is how the last look-up went. A name starts as working, so that only trouble and its end are news.
type nameState int

const (
	nameWorking nameState = iota
	nameFailing
	nameGone
)

var errGone = errors.New("the name does not exist or has no address")

// name is an endpoint that DNS resolves. Requests drive the lookups, so an idle or removed one costs nothing.
// Connections are pooled by address, so traffic leaves an address as soon as the name does.
type name struct {
	endpoint Endpoint
	dns      DNS
	now      func() time.Time
	onChange func(name string, cause error)
	// resolvers starts with the one that last answered. It belongs to the lookup under way.
	resolvers []resolver

	mu      sync.Mutex // guards the fields below
	last    answer     // replaced, never changed
	state   nameState
	askedAt time.Time
	// looking is nil unless a lookup is under way, and is closed once that is not worth waiting for.
	looking <-chan struct{}
}

// targets returns the name's addresses, which must not be changed.
func (n *name) targets(ctx context.Context) []Target {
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
	return n.last.targets
}

func (n *name) refreshIfDue() {
	var patience time.Duration
	switch refresh, age := n.dns.Refresh.Or(defaultRefresh), n.now().Sub(n.askedAt); {
	case len(n.last.targets) == 0 && age >= min(refresh, retryLookup):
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
	last, before := n.known()
	found, err := n.ask(last)
	state := nameWorking
	if err != nil {
		state, err = nameFailing, brief(err)
	} else if len(found.targets) == 0 {
		state, err = nameGone, errGone
	}
	if state != before {
		n.onChange((&url.URL{Host: n.endpoint.Address}).Hostname(), err)
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	n.last, n.state, n.askedAt, n.looking = found, state, n.now(), nil
}

func (n *name) known() (answer, nameState) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.last, n.state
}

// ask returns the first whole answer. If no server has one, it returns the best that is known, and why.
func (n *name) ask(best answer) (_ answer, failure error) {
	for i, r := range n.resolvers {
		ctx, cancel := context.WithTimeout(context.Background(), lookupTimeout/time.Duration(len(n.resolvers)))
		found, err := resolve(ctx, r, n.endpoint, best)
		cancel()
		if err == nil || gone(err) {
			n.resolvers[0], n.resolvers[i] = r, n.resolvers[0]
			return found, nil
		}
		if failure = err; len(found.targets) > 0 {
			best = found
		}
	}
	return best, failure
}

// brief drops the server from an error, where net names the system's even if another was asked.
func brief(err error) error {
	if dns, ok := errors.AsType[*net.DNSError](err); ok {
		return &net.DNSError{Name: dns.Name, Err: dns.Err}
	}
	return err
}

func gone(err error) bool {
	dns, ok := errors.AsType[*net.DNSError](err)
	return ok && dns.IsNotFound
}
