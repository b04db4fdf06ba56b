package upstream

import (
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/selector"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/units"
)

var (
	served      = gate.Result{Status: 200, EndedBy: record.Upstream}
	failed      = gate.Result{Status: 500, EndedBy: record.Upstream}
	unreachable = gate.Result{Reason: record.UpstreamUnreachable, EndedBy: record.Upstream}
)

// rig is a pool whose addresses are sockets named a, b and so on, on a clock of its own.
type rig struct {
	*testing.T
	*Pool
	clock   testkit.Clock
	changes []string
}

func newRig(t *testing.T, balancing Balancing, weights ...int) *rig {
	r := &rig{T: t}
	r.edit(balancing, weights...)
	return r
}

// edit replaces the pool. A weight of 0 leaves that address out. Health checks are left to the test.
func (r *rig) edit(balancing Balancing, weights ...int) {
	var members []Member
	for i, weight := range weights {
		if weight > 0 {
			members = append(members, Member{Endpoint: Endpoint{Unix, HTTP, string(rune('a' + i))}, Weight: weight})
		}
	}
	options := Options{Balancing: balancing, Now: r.clock.Now, OnAddress: func(a Address) {
		r.changes = append(r.changes, strings.TrimPrefix(a.Address, "unix://")+" "+string(a.Condition))
	}}
	options.Health = nil
	r.Pool = NewPool(members, options, r.Pool)
	r.Health = balancing.Health
}

// send makes requests one after another, and counts them by address. They are served unless results says otherwise.
func (r *rig) send(times int, results map[string]gate.Result) map[string]int {
	counts := map[string]int{}
	for range times {
		use := r.Pick(r.Context(), Want{})
		result, given := results[use.Dial]
		if counts[use.Dial]++; !given {
			result = served
		}
		use.End(result, "")
	}
	return counts
}

func (r *rig) expectCounts(got, want map[string]int, slack int) {
	r.Helper()
	if !maps.EqualFunc(got, want, func(a, b int) bool { return max(a-b, b-a) <= slack }) {
		r.Errorf("the requests went to %v, want %v", got, want)
	}
}

func (r *rig) expectConditions(want string) {
	r.Helper()
	var got []string
	for _, a := range r.Addresses() {
		got = append(got, string(a.Condition))
	}
	if strings.Join(got, " ") != want {
		r.Fatalf("the addresses are %v, want %s", got, want)
	}
}

func (r *rig) owners(keys int) (owners []string) {
	for i := range keys {
		use := r.Pick(r.Context(), Want{Key: new(selector.NewKey("", strconv.Itoa(i)))})
		owners = append(owners, use.Dial) // it stays in flight, since load must move no key
	}
	return owners
}

func TestIdleAddressesGetTheirWeightsShares(t *testing.T) {
	r := newRig(t, Balancing{}, 1, 1, 1)
	r.expectCounts(r.send(300, nil), map[string]int{"a": 100, "b": 100, "c": 100}, 0)
	r.edit(Balancing{}, 1, 3, 6)
	r.expectCounts(r.send(1000, nil), map[string]int{"a": 100, "b": 300, "c": 600}, 3)
}

func TestABusyAddressIsPassedOverAlsoAfterAnEdit(t *testing.T) {
	r := newRig(t, Balancing{}, 1, 1, 1)
	stuck := r.Pick(t.Context(), Want{})
	r.edit(Balancing{}, 1, 1, 1, 1)
	if counts := r.send(400, nil); counts[stuck.Dial] != 0 || len(counts) != 3 {
		t.Errorf("the requests went to %v while %s was busy", counts, stuck.Dial)
	}
	stuck.End(served, "")
	r.expectCounts(r.send(400, nil), map[string]int{"a": 100, "b": 100, "c": 100, "d": 100}, 0)
}

func TestLoadIsReckonedOverTheWeight(t *testing.T) {
	r, counts := newRig(t, Balancing{}, 1, 3), map[string]int{}
	for range 4000 {
		counts[r.Pick(t.Context(), Want{}).Dial]++
	}
	r.expectCounts(counts, map[string]int{"a": 1000, "b": 3000}, 50)
}

func TestKeysSpreadByWeightAndOnlyThoseOfAnAddressThatComesOrGoesMove(t *testing.T) {
	const keys = 10_000
	r := newRig(t, Balancing{}, 1, 1, 2, 4)
	before, counts := r.owners(keys), map[string]int{}
	for _, owner := range before {
		counts[owner]++
	}
	r.expectCounts(counts, map[string]int{"a": 1250, "b": 1250, "c": 2500, "d": 5000}, 120)

	r.edit(Balancing{}, 1, 0, 2, 4)
	for i, owner := range r.owners(keys) {
		if (owner != before[i]) != (before[i] == "b") {
			t.Fatalf("key %d went from %s to %s", i, before[i], owner)
		}
	}
	r.edit(Balancing{}, 1, 1, 2, 4)
	if slices.Reverse(r.seats); !slices.Equal(r.owners(keys), before) {
		t.Error("the keys did not return, or depend on the order of the addresses")
	}
}

func TestARetryGoesToTheSameAddressOnlyIfItMayAndThereIsNoOther(t *testing.T) {
	for _, c := range []struct {
		weights []int
		want    Want
		path    string
	}{
		{[]int{1, 1, 1}, Want{}, "[a b c]"},
		{[]int{1, 1}, Want{Again: true}, "[a b a b a]"},
		{[]int{1}, Want{Again: true}, "[a a a a a]"},
		{[]int{1, maxWeight}, Want{Again: true, Key: &selector.Key{}}, "[b a b a b]"},
	} {
		r, want := newRig(t, Balancing{}, c.weights...), c.want
		for len(want.Tried) < 5 && r.Offers(want) {
			want.Tried = append(want.Tried, r.Pick(t.Context(), want).Dial)
		}
		if got := fmt.Sprint(want.Tried); got != c.path {
			t.Errorf("%+v: tried %s", c, got)
		}
	}
}

func TestAnAddressThatIsNewOrHasRecoveredStartsSlowly(t *testing.T) {
	slowly := Balancing{SlowStart: units.Duration(100 * time.Second)}
	r := newRig(t, slowly, 1)
	expectRise := func() {
		t.Helper()
		for _, weight := range []float64{0.05, 0.5, 1} {
			share := int(math.Round(1000 * weight / (1 + weight)))
			r.expectCounts(r.send(1000, nil), map[string]int{"a": 1000 - share, "b": share}, 3)
			r.clock.Advance(50 * time.Second)
			r.edit(slowly, 1, 1)
		}
	}
	r.edit(slowly, 1, 1)
	expectRise()
	r.send(2, map[string]gate.Result{"b": unreachable})
	r.clock.Advance(defaultEjectFor)
	expectRise()
}
