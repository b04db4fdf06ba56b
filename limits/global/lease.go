package global

import (
	"math"
	"slices"
	"time"

	"github.com/tidegate/tidegate/limits"
)

const (
	// leasedPart bounds what all nodes together hold of a limit, and so how much more than it one period may see.
	leasedPart = 0.1
	// leastLeased is the smallest limit that is leased. Below it, leases save few calls and cost accuracy.
	leastLeased = 100
	// A node asks for what it has had requests for in about demandTime, if that is at least leastLease requests.
	demandTime = 500 * time.Millisecond
	leastLease = 4
	// A lease books what comes free within leaseAhead. It goes back when part of it has been due for leaseLife, or
	// there has been no request for leaseIdle.
	leaseAhead, leaseLife, leaseIdle = time.Second, time.Second, 250 * time.Millisecond
	// turnWait is how long a request waits for its turn on a node too quiet to lease. Others book the future, so without
	// that it would never find room.
	turnWait = 100 * time.Millisecond
)

// leasing is an account's lease.
type leasing struct {
	lease lease
	// demand is the cost of the requests of about the last demandTime, as of wantedAt.
	demand   float64
	wantedAt time.Time
	// asking is the call for more that is under way, and promised how much of that requests are waiting for.
	asking   *job
	promised int64
}

// lease is what a node has debited and not yet spent, in order of time.
type lease []credit

type credit struct {
	limits.Portion
	// It may be spent from due, and until ends.
	due, ends time.Time
}

func (l lease) size() (size int64) {
	for _, c := range l {
		size += c.Count
	}
	return size
}

// dueAt returns when so much of the lease, which must have it, may be spent.
func (l lease) dueAt(cost int64) time.Time {
	for _, c := range l {
		if cost -= c.Count; cost <= 0 {
			return c.due
		}
	}
	return time.Time{}
}

// split returns the first so much of a lease, and the rest.
func (l lease) split(cost int64) (spent, rest lease) {
	for rest = l; cost > 0; {
		part := rest[0]
		part.Count = min(part.Count, cost)
		if spent, cost, rest[0].Count = append(spent, part), cost-part.Count, rest[0].Count-part.Count; rest[0].Count == 0 {
			rest = rest[1:]
		}
	}
	return spent, rest
}

// largestLease returns the most that this node may hold, which is zero for a limit that is not leased.
func (s *Store) largestLease(claim limits.Claim) int64 {
	p := claim.Policy
	size := float64(p.Capacity)
	if p.Kind == limits.Bucket {
		size = max(size, p.Refill()*float64(time.Second.Microseconds()))
	}
	if claim.Exact || p.Wait > 0 || size < leastLeased {
		return 0
	}
	if p.WarmUp > 0 {
		size /= 3
	}
	return int64(size * leasedPart / float64(s.standing.Load().nodes))
}

// takeLeased settles a claim from the lease or from memory, asking for a lease if that is worth it. Otherwise it says
// how far ahead the request may book when it asks for itself.
func (s *Store) takeLeased(a *account, claim limits.Claim) (grant limits.Grant, settled bool, within int64) {
	largest := s.largestLease(claim)
	a.mu.Lock()
	now := s.Now()
	s.follow(a, claim)
	a.demand, a.wantedAt = a.demand*math.Exp(-now.Sub(a.wantedAt).Seconds()/demandTime.Seconds())+float64(claim.Cost), now
	grant, settled = s.spend(a, claim, largest, now)
	wanted := min(int64(a.demand), largest)
	var asking *job
	switch within = claim.Within; {
	case settled:
	case wanted < min(leastLease*claim.Cost, largest) || largest < 2*claim.Cost:
		if largest > 0 {
			within = turnWait.Microseconds()
		}
	default:
		asking = s.askForLease(a, claim, wanted)
	}
	a.mu.Unlock()
	if asking != nil && s.await(asking) {
		a.mu.Lock()
		defer a.mu.Unlock()
		grant, settled = s.spend(a, claim, largest, s.Now())
	}
	return grant, settled, within
}

// askForLease returns the call to wait for, or nil if enough requests wait for it already.
func (s *Store) askForLease(a *account, claim limits.Claim, wanted int64) *job {
	if a.asking == nil {
		held := a.lease.size()
		j := &job{claim: claim, account: a, lease: true, op: limits.Op{Verb: limits.Take, Count: claim.Cost - held, Most: wanted - held, Within: leaseAhead.Microseconds()}}
		if !s.submit(j) {
			return nil
		}
		a.asking, a.promised = j, -held
	}
	if a.promised+claim.Cost > a.asking.op.Most {
		return nil
	}
	a.promised += claim.Cost
	return a.asking
}

// spend grants from what is due, and refuses on what is not due yet or is remembered. The account must be locked.
func (s *Store) spend(a *account, claim limits.Claim, largest int64, now time.Time) (grant limits.Grant, settled bool) {
	if len(a.lease) > 0 && !now.Before(a.lease[0].ends) {
		s.returnLease(a)
	}
	if a.lease.size() < claim.Cost {
		return limits.Grant{Standing: a.standingFor(claim.Cost, now)}, a.refuses(claim.Cost, now) && s.Healthy()
	}
	if a.lease.dueAt(claim.Cost).After(now) {
		grant.Standing = a.standingFor(claim.Cost, now)
		grant.Used = max(grant.Used, grant.Limit)
		return grant, true
	}
	var spent lease
	spent, a.lease = a.lease.split(claim.Cost)
	return limits.Grant{Standing: a.standingFor(claim.Cost, now), Undo: func() { s.unspend(a, claim, spent, largest) }}, true
}

func (s *Store) unspend(a *account, claim limits.Claim, spent lease, largest int64) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if *a.claim.Policy == *claim.Policy && a.lease.size()+claim.Cost <= largest {
		a.lease = slices.Concat(spent, a.lease)
		s.accounts.leased.Store(a, nil)
		return
	}
	for _, c := range spent {
		s.submit(giveBack(a.claim, a, c.Portion))
	}
}

func (s *Store) addToLease(a *account, portions []limits.Portion, now time.Time) {
	for _, portion := range portions {
		c := credit{Portion: portion, due: now.Add(portion.After), ends: now.Add(portion.After + leaseLife)}
		if a.claim.Policy.Kind == limits.Quota {
			c.ends = now.Add(min(leaseLife, a.standing.Empties))
		}
		a.lease = append(a.lease, c)
		s.accounts.leased.Store(a, nil)
	}
}

// returnLease gives back what has not been spent. The account must be locked.
func (s *Store) returnLease(a *account) {
	for _, c := range a.lease {
		s.submit(giveBack(a.claim, a, c.Portion))
	}
	a.standing.Used -= a.lease.size()
	a.lease = nil
}

func (s *Store) returnLeases(all bool) {
	now := s.Now()
	for key := range s.accounts.leased.Range {
		a := key.(*account)
		a.mu.Lock()
		if all || len(a.lease) == 0 || now.Sub(a.wantedAt) > leaseIdle || !now.Before(a.lease[0].ends) {
			s.returnLease(a)
			s.accounts.leased.Delete(a)
		}
		a.mu.Unlock()
	}
}
