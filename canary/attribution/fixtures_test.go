package attribution

import (
	"testing"
	"time"
)

var epoch = time.Unix(1_800_000_000, 0)

// split is stable against next, with that share for next.
func split(arm string, share float64) place {
	return place{Upstream: "shop", Release: &draw{Name: arm, Control: "stable", Shares: map[string]float64{"stable": 1 - share, "next": share}}}
}

func inRollout(name string, p place) place {
	p.Rollout = name
	return p
}

func at(d time.Duration) int64 { return epoch.Add(d).UnixMilli() }

func exposed(p place, when time.Duration, users ...hash) facts {
	group := exposures{place: p}
	for _, user := range users {
		group.Users = append(group.Users, exposure{user, at(when)})
	}
	return facts{Exposures: []exposures{group}}
}

func bought(user, key hash, value float64, when time.Duration) facts {
	return facts{Conversions: []conversion{{Goal: "purchase", Upstreams: []string{"shop"}, User: user, Key: key << 32, Value: value, Time: at(when)}}}
}

func usersFrom(first, count int) (users []hash) {
	for i := range count {
		users = append(users, hash(first+i))
	}
	return users
}

// store has the ledger take facts at that time.
func (l *ledger) store(when time.Duration, all ...facts) *ledger {
	for _, f := range all {
		f.Retention = int64(defaultRetention.Seconds())
		l.apply(f, epoch.Add(when), epoch.Add(when))
	}
	return l
}

func ledgerOf(all ...facts) *ledger { return newLedger(standardBounds).store(0, all...) }

func (l *ledger) shop() Upstream { return l.report("shop", []string{"purchase"}) }

// outcome is an arm's users, those who converted, and their value.
type outcome struct {
	users, converted int64
	value            float64
}

func expectArms(t *testing.T, c Comparison, want ...outcome) {
	t.Helper()
	for i, arm := range c.Arms {
		expect(t, arm.Name, outcome{arm.Users, arm.Goals[0].Converted, arm.Goals[0].Value}, want[i])
	}
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %+v, want %+v", what, got, want)
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
