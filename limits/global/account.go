package global

import (
	"math"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/limits"
)

const (
	// maxAccounts bounds the counters that a node knows of. Redis has the truth, so forgetting one costs only a call.
	maxAccounts = 1 << 16
	// rememberFor bounds how long a refusal is repeated without asking Redis, and so how late this node learns that
	// another has given something back.
	rememberFor = 500 * time.Millisecond
	// flowTime is the time over which nodes' shares of a counter are averaged.
	flowTime = 3 * time.Second
	// receiptLife is how long a call can be made again without being done again.
	receiptLife = 10 * time.Second
)

func decay(elapsed time.Duration) float64 {
	return math.Exp(-max(0, elapsed.Seconds()) / flowTime.Seconds())
}

// counterID tells a concurrency limit's places from what the same key has used under another kind.
type counterID struct {
	key    selector.Key
	places bool
}

func idOf(claim limits.Claim) counterID {
	return counterID{claim.Key, claim.Policy.Kind == limits.Concurrency}
}

// account is a node's dealings with one counter.
type account struct {
	mu sync.Mutex // guards the fields below
	// claim has the policy under which the rest was learned.
	claim limits.Claim
	known
	// own and flow are what this node and all nodes had lately taken, as of answeredAt.
	own, flow  float64
	answeredAt time.Time
	leasing
}

// known is Redis's last answer.
type known struct {
	// standing has a limit of zero if there is none. Its wait is for cost.
	standing limits.Standing
	cost     int64
	// refuseUntil is how long a request of that cost, or more, is refused without asking.
	refuseUntil time.Time
	// seeded is set once an outage has started from this answer.
	seeded bool
}

type accounts struct {
	*lru.Cache[counterID, *account]
	// leased has those with a lease, which must be given back even if the account is dropped.
	leased sync.Map
}

func newAccounts() *accounts {
	cache, _ := lru.New[counterID, *account](maxAccounts) // fails only for a size under 1
	return &accounts{Cache: cache}
}

// of returns nil for a counter that is not known, unless it is to be opened.
func (as *accounts) of(claim limits.Claim, open bool) *account {
	a, found := as.Get(idOf(claim))
	if found || !open {
		return a
	}
	a = &account{claim: claim}
	if first, found, _ := as.PeekOrAdd(idOf(claim), a); found {
		return first
	}
	return a
}

// sweep drops the accounts of counters that have emptied.
func (as *accounts) sweep(now time.Time) {
	for _, id := range as.Keys() {
		if a, found := as.Peek(id); found {
			a.mu.Lock()
			if a.asking == nil && now.Sub(a.answeredAt) > max(a.standing.Empties, receiptLife) {
				as.Remove(id)
			}
			a.mu.Unlock()
		}
	}
}

// learn takes a job's result. If the caller has given up on it, what it was granted goes back.
func (s *Store) learn(j *job, flow float64, abandoned bool) {
	var granted int64
	for _, portion := range j.result.Portions {
		if j.op.Verb == limits.Take {
			granted += portion.Count
		}
	}
	if j.claim.Policy.Kind == limits.Concurrency && granted > 0 {
		if s.places.add(j.claim, granted); abandoned {
			s.freePlace(j.claim)
		}
	} else if granted > 0 && abandoned && !j.lease {
		s.submit(giveBack(j.claim, j.account, j.result.Portions[0]))
	}
	a, now := j.account, s.Now()
	if a == nil {
		return
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.asking == j {
		a.asking = nil
	}
	if j.failed {
		return
	}
	if j.op.Verb == limits.Give && j.claim.Policy.Kind != limits.Concurrency {
		granted = -j.op.Count
	}
	a.own, a.flow, a.answeredAt = max(0, a.own*decay(now.Sub(a.answeredAt))+float64(granted)), flow, now
	if j.outdatedBy(a.claim) {
		if j.lease {
			s.addToLease(a, j.result.Portions, now)
			s.returnLease(a)
		}
		return
	}
	s.follow(a, j.claim)
	a.known = known{standing: j.result.Standing, cost: j.op.Count}
	if refused := j.op.Verb == limits.Take && granted == 0; refused && j.claim.Policy.Kind != limits.Concurrency {
		// A lease asks for less than its request costs when it still has part of that.
		a.cost, a.refuseUntil = j.claim.Cost, now.Add(min(j.result.Wait-time.Duration(j.op.Within)*time.Microsecond, rememberFor))
	}
	if j.lease {
		s.addToLease(a, j.result.Portions, now)
	}
}

// outdatedBy reports whether a later request has brought the account another policy than the job's.
func (j *job) outdatedBy(latest limits.Claim) bool {
	fromRequest := j.op.Verb == limits.Take || j.op.Verb == limits.Give || j.op.Verb == limits.Force && j.claim.Reserves
	return fromRequest && j.claim.Policy.Kind != limits.Concurrency && *j.claim.Policy != *latest.Policy
}

// follow drops all that was learned under another policy but the use, which an outage must start from. The account must be locked.
func (s *Store) follow(a *account, claim limits.Claim) {
	before := a.claim.Policy
	if a.claim = claim; *before != *claim.Policy {
		s.returnLease(a)
		a.known = known{standing: carriedOver(a.standing, before, claim.Policy), seeded: a.seeded}
	}
}

// carriedOver returns how a counter stands once its policy is edited.
func carriedOver(s limits.Standing, from, to *limits.Policy) limits.Standing {
	if s.Limit == 0 || *from == *to {
		return s
	}
	limit := to.Capacity
	if to.WarmUp > 0 {
		limit = max(1, int64(float64(limit)*float64(s.Limit)/float64(from.Capacity)))
	}
	if to.Kind != limits.Bucket && to.Memory() < s.Empties {
		// When the use was made is not known, so a shorter period gets an even part of it.
		s.Used = int64(float64(s.Used) * float64(to.Memory()) / float64(s.Empties))
	}
	return limits.Standing{Limit: limit, Used: s.Used, Frees: min(s.Frees, to.Memory()), Empties: min(s.Empties, to.Memory())}
}

// latestClaim has the policy for a refund. An earlier one would forget what has been used since it was edited.
func (a *account) latestClaim() limits.Claim {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.claim
}

// recall returns how the counter stands as far as the node knows, and whether that is recent enough to refuse on.
func (a *account) recall(claim limits.Claim, now time.Time) (grant limits.Grant, sure bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if *a.claim.Policy != *claim.Policy {
		return grant, false
	}
	return limits.Grant{Standing: a.standingFor(claim.Cost, now)}, a.refuses(claim.Cost, now)
}

func (a *account) refuses(cost int64, now time.Time) bool {
	return cost >= a.cost && now.Before(a.refuseUntil) && a.lease.size() < cost
}

// standingFor brings the last answer up to date. What the node has leased and not spent is not used yet.
func (a *account) standingFor(cost int64, now time.Time) limits.Standing {
	s, p, age := a.standing, a.claim.Policy, now.Sub(a.answeredAt)
	if s.Limit == 0 || p.Kind != limits.Concurrency && age >= s.Empties {
		return limits.Standing{Limit: s.Limit}
	}
	if p.Kind == limits.Bucket {
		s.Used -= int64(p.Refill() * float64(age.Microseconds()))
	}
	s.Used -= a.lease.size()
	s.Wait, s.Frees, s.Empties = max(0, s.Wait-age), max(0, s.Frees-age), max(0, s.Empties-age)
	switch excess := s.Used + min(cost, s.Limit) - s.Limit; {
	case a.lease.size() >= cost:
		s.Wait = max(0, a.lease.dueAt(cost).Sub(now))
	case cost == a.cost:
	case excess <= 0:
		s.Wait = 0
	case p.Kind == limits.Bucket:
		s.Wait = time.Duration(float64(excess)/p.Refill()+1) * time.Microsecond
	case cost > a.cost || p.Kind == limits.Quota:
		s.Wait = s.Empties // when enough will be free is not known, but all will be by then
	}
	return s
}
