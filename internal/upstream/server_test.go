package upstream

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/units"
)

func TestAFailingAddressIsEjectedForLongerEachTimeUntilItServes(t *testing.T) {
	r, bad := newRig(t, Balancing{}, 1, 1), map[string]gate.Result{"a": failed}
	r.expectCounts(r.send(100, bad), map[string]int{"a": 5, "b": 95}, 0)
	for i, pause := range []time.Duration{10, 20, 40, 80, 80} {
		r.clock.Advance(pause*time.Second - 1)
		r.expectConditions("ejected up")
		if r.clock.Advance(1); i < 4 {
			r.expectCounts(r.send(100, bad), map[string]int{"a": 1, "b": 99}, 0)
		}
	}
	r.send(2, nil)
	if last := r.changes[len(r.changes)-1]; last != "a up" || len(r.changes) != 6 {
		t.Errorf("announced %q", r.changes)
	}
	r.expectCounts(r.send(100, bad), map[string]int{"a": 5, "b": 95}, 0)
}

func TestOnlyFailuresInARowEject(t *testing.T) {
	r := newRig(t, Balancing{}, 1, 1)
	for _, result := range []gate.Result{{Status: 404}, {Reason: record.ClientLeft, EndedBy: record.Client}} {
		r.send(100, map[string]gate.Result{"a": result})
	}
	for range 10 {
		r.send(8, map[string]gate.Result{"a": failed})
		r.send(2, nil)
	}
	r.edit(Balancing{Eject: Eject{off: true}}, 1, 1)
	r.expectCounts(r.send(100, map[string]gate.Result{"a": unreachable}), map[string]int{"a": 50, "b": 50}, 0)
	if len(r.changes) > 0 {
		t.Errorf("announced %q", r.changes)
	}
}

func TestEjectionNeverEmptiesThePool(t *testing.T) {
	r := newRig(t, Balancing{}, 1, 1, 1, 1)
	r.send(400, map[string]gate.Result{"a": failed, "b": failed, "c": failed, "d": failed})
	r.expectConditions("up up up up")
	r.send(400, map[string]gate.Result{"a": failed, "b": failed, "c": failed})
	if len(r.changes) != 2 {
		t.Errorf("announced %q, want half ejected", r.changes)
	}

	r = newRig(t, Balancing{}, 1, 1)
	dead := map[string]gate.Result{"a": unreachable, "b": unreachable}
	r.send(2, dead)
	r.expectConditions("ejected ejected")
	r.expectCounts(r.send(100, dead), map[string]int{"a": 50, "b": 50}, 0)
	r.send(2, map[string]gate.Result{"a": unreachable})
	r.expectConditions("ejected up")
}

func TestAnAttemptFromBeforeAnEjectionNeitherEndsNorRepeatsIt(t *testing.T) {
	r := newRig(t, Balancing{}, 1, 1)
	onA := func() *Use { return r.Pick(t.Context(), Want{Tried: []string{"b"}}) }
	draining, hung := onA(), onA()
	onA().End(unreachable, "")
	draining.End(served, "")
	r.expectConditions("ejected up")
	r.clock.Advance(defaultEjectFor)
	hung.End(failed, "")
	r.expectConditions("up up")
}

func TestHealthVerdictsNeedChecksInARow(t *testing.T) {
	for checks, want := range map[string]string{
		"-": "down", "+--": "up", "+--+--": "up", "+---": "down", "-+": "down", "-+-+": "down", "-++": "up", "-++--": "up",
	} {
		t.Run(checks, func(t *testing.T) {
			r := newRig(t, Balancing{Health: &Health{DownAfter: 3, UpAfter: 2}}, 1)
			for _, check := range checks {
				r.noteCheck(r.seats[0], map[rune]string{'-': "status 503"}[check])
			}
			r.expectConditions(want)
			if offered := r.Pick(t.Context(), Want{}) != nil; offered != (want == "up") || offered == r.AllDown() {
				t.Errorf("it is offered: %t", offered)
			}
		})
	}
}

func TestAPassedCheckEndsAnEjectionForBeingUnreachableButNotForFailedReplies(t *testing.T) {
	r := newRig(t, Balancing{Health: &Health{}}, 1, 1, 1, 1)
	r.send(40, map[string]gate.Result{"a": unreachable, "b": failed})
	for _, s := range r.seats {
		r.noteCheck(s, "")
	}
	r.expectConditions("up ejected up up")
}

func TestAnEditKeepsWhatIsKnownOfTheAddressesThatStay(t *testing.T) {
	checked := Balancing{Health: &Health{}}
	r := newRig(t, checked, 1, 1, 1)
	r.noteCheck(r.seats[0], "status 503")
	r.send(2, map[string]gate.Result{"b": unreachable})
	r.edit(checked, 2, 2, 2, 1)
	r.expectConditions("down ejected up up")
	r.edit(Balancing{Eject: Eject{off: true}}, 1, 1, 1)
	r.expectCounts(r.send(30, nil), map[string]int{"a": 10, "b": 10, "c": 10}, 0)
	if want := []string{"a down", "b ejected"}; !slices.Equal(r.changes, want) {
		t.Errorf("announced %q", r.changes)
	}
}

func TestAnEditOfDNSKeepsWhatIsKnownOfANamesAddresses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		z := &zone{hosts: map[string]string{"app": "10.0.0.1 10.0.0.2"}}
		p := poolOn(t, "app", z)
		expectTurn(t, p, "10.0.0.1 10.0.0.2", 0)
		refuseConnections(p, "10.0.0.1")
		options := p.Options
		options.DNS.Refresh = units.Duration(time.Minute)
		for range 2 {
			p = NewPool([]Member{{Endpoint: p.names[0].endpoint}}, options, p)
		}
		p.names[0].resolvers = []resolver{z}
		for range 2 {
			expectTurn(t, p, "10.0.0.2 10.0.0.1", 0)
		}
	})
}
