package provider

import (
	"math"
	"slices"
	"sync"
	"time"

	"github.com/cespare/xxhash/v2"
)

// Account is one key at one endpoint.
type Account struct {
	Endpoint string
	Key      string `json:"-"`
	// Label is shown instead of the key.
	Label string
	// Weight is its share of the calls, other things being equal. Anything but a positive number counts as 1.
	Weight float64
}

// String keeps the key out of whatever prints an account.
func (a Account) String() string { return a.Label }

// GoString does the same for %#v.
func (a Account) GoString() string { return a.Label }

// Change says that an account has started to rest.
type Change struct {
	Label, Endpoint string
	// Model is the caller's text, shortened if it is long.
	Model string
	Cause Verdict
	Rest  time.Duration
	Until time.Time
}

// Want describes a call.
type Want struct {
	Model string
	// Tokens is an estimate of what the provider will count.
	Tokens int64
	// Manner is as MannerOf returns it. Aside marks a call that is not the model's usual work, and has quotas of its own.
	Manner uint64
	Aside  bool
	// InService rules endpoints out; nil rules out none. It is called with no lock held.
	InService func(endpoint string) bool
	// Tried has the labels of accounts to leave out.
	Tried []string
	// Hash, if set, keeps the call to one account while that is not resting.
	Hash *[16]byte
}

// Accounts spreads calls over accounts. It is safe for concurrent use.
type Accounts struct {
	// mu guards every ledger and member. Like the ledgers, it is shared with earlier and later Accounts.
	mu       *sync.Mutex
	members  []*member
	onChange func(Change)
}

// member is an account's place in one Accounts.
type member struct {
	Account
	*ledger
	// weight is relative to the mean.
	weight float64
	// identity is the same on every node, so that all agree where a hash goes.
	identity uint64
	// credit is how far it is owed a turn among equals.
	credit float64
}

// NewAccounts takes over what previous, which may be nil, knows of each endpoint and key, with its calls in flight.
// onChange, which may be nil, is called with no lock held when an account starts to rest, and must not block.
func NewAccounts(list []Account, previous *Accounts, onChange func(Change)) *Accounts {
	a := &Accounts{mu: new(sync.Mutex), onChange: onChange}
	ledgers := map[[2]string]*ledger{}
	if previous != nil {
		a.mu = previous.mu
		for _, m := range previous.members {
			ledgers[[2]string{m.Endpoint, m.Key}] = m.ledger
		}
	}
	var mean float64
	for _, account := range list {
		id := [2]string{account.Endpoint, account.Key}
		if ledgers[id] == nil {
			ledgers[id] = &ledger{models: map[string]*model{}}
		}
		m := &member{Account: account, ledger: ledgers[id], weight: 1, identity: xxhash.Sum64String(id[0] + "\x00" + id[1])}
		if account.Weight > 0 && !math.IsInf(account.Weight, 0) {
			m.weight = account.Weight
		}
		mean += m.weight / float64(len(list))
		a.members = append(a.members, m)
	}
	for _, m := range a.members {
		m.weight /= mean
	}
	return a
}

// Pick takes an account for a call. If all that are in service and untried are resting, it returns nil and the
// shortest rest. If there is no such account, it returns nil and 0.
func (a *Accounts) Pick(want Want, now time.Time) (use *Use, wait time.Duration) {
	var room [16]candidate
	name, candidates := modelKey(want.Model), a.eligible(room[:0], want)
	a.mu.Lock()
	defer a.mu.Unlock()
	if candidates, wait = awake(candidates, name, want.Manner, now); len(candidates) == 0 {
		return nil, wait
	}
	tokens := min(max(float64(want.Tokens), 0), largestCount)
	if want.Hash != nil {
		return a.begin(byHash(candidates, want.Hash), name, want, tokens, now), 0
	}
	return a.begin(byHeadroom(candidates, tokens, now), name, want, tokens, now), 0
}

// Offers says what Pick would, and takes nothing.
func (a *Accounts) Offers(want Want, now time.Time) (ok bool, wait time.Duration) {
	var room [16]candidate
	name, candidates := modelKey(want.Model), a.eligible(room[:0], want)
	a.mu.Lock()
	defer a.mu.Unlock()
	if candidates, wait = awake(candidates, name, want.Manner, now); len(candidates) == 0 {
		return false, wait
	}
	return true, 0
}

// AllRefused reports whether the provider last refused the key of every account that could take the call.
func (a *Accounts) AllRefused(want Want) bool {
	var room [16]candidate
	name, candidates := modelKey(want.Model), a.eligible(room[:0], want)
	a.mu.Lock()
	defer a.mu.Unlock()
	return !slices.ContainsFunc(candidates, func(c candidate) bool {
		m := c.member.models[name]
		return m == nil || m.rest.cause != KeyRefused
	})
}
