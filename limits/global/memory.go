package global

import (
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/limits"
)

const (
	// rememberFor bounds how long a refusal is repeated without asking Redis, and so how late this node
	// learns that another has refunded a charge.
	rememberFor   = time.Second
	maxRemembered = 1 << 16
)

// memory holds the counters that Redis last reported full.
type memory struct {
	now  func() time.Time
	full *lru.Cache[selector.Key, fullCounter]
}

type fullCounter struct {
	// policy is the one that Redis judged by. Under an edited one, Redis is asked again.
	policy limits.Policy
	used   int64
	roomAt time.Time
	// refuseUntil is zero unless Redis refused a request.
	refuseUntil time.Time
}

func newMemory(now func() time.Time) *memory {
	full, _ := lru.New[selector.Key, fullCounter](maxRemembered) // fails only for a size under 1
	return &memory{now: now, full: full}
}

func (m *memory) learn(claims []limits.Claim, answer limits.Answer) {
	now := m.now()
	for i, standing := range answer.Standings {
		if standing.Wait == 0 {
			m.full.Remove(claims[i].Key)
			continue
		}
		counter := fullCounter{policy: claims[i].Rule.Policy, used: standing.Used, roomAt: now.Add(standing.Wait)}
		if !answer.Charged {
			counter.refuseUntil = now.Add(min(standing.Wait, rememberFor))
		}
		m.full.Add(claims[i].Key, counter)
	}
}

func (m *memory) forget(claims []limits.Claim) {
	for _, claim := range claims {
		m.full.Remove(claim.Key)
	}
}

// recall returns how a counter is known to stand, and whether that is recent enough to refuse on.
func (m *memory) recall(claim limits.Claim) (standing limits.Standing, refuse bool) {
	counter, ok := m.full.Peek(claim.Key)
	if now := m.now(); ok && counter.policy == claim.Rule.Policy && now.Before(counter.roomAt) {
		return limits.Standing{Used: counter.used, Wait: counter.roomAt.Sub(now)}, now.Before(counter.refuseUntil)
	}
	return limits.Standing{}, false
}

// refusal repeats a recent refusal of any of the claims.
func (m *memory) refusal(claims []limits.Claim) (answer limits.Answer, found bool) {
	answer.Standings = make([]limits.Standing, len(claims))
	for i, claim := range claims {
		standing, refuse := m.recall(claim)
		answer.Standings[i], found = standing, found || refuse
	}
	return answer, found
}
