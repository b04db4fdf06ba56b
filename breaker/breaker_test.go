package breaker

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/units"
)

// rig is a breaker with default settings, in simulated time.
type rig struct {
	*testing.T
	*Breaker
	changes []Change
}

func simulate(t *testing.T, test func(*rig)) {
	synctest.Test(t, func(t *testing.T) {
		r := &rig{T: t}
		r.Breaker = New("app/v1", Settings{}, func(c Change) { r.changes = append(r.changes, c) })
		test(r)
	})
}

func (r *rig) admit() (gate.Hold, *gate.Refusal) { return r.Admit(r.Context(), testkit.Request()) }

func (r *rig) reply(times, status int) {
	for range times {
		if hold, refusal := r.admit(); refusal == nil {
			hold.Headers(gate.Result{Status: status})
			hold.Done(gate.Result{Status: status, EndedBy: record.Upstream})
		}
	}
}

func (r *rig) expect(want State) {
	r.Helper()
	if got, _ := r.State(); got != want {
		r.Fatalf("the breaker is %s, want %s", got, want)
	}
}

func TestOnlyARealOutageOpensIt(t *testing.T) {
	simulate(t, func(r *rig) {
		r.reply(1, 200)
		r.reply(1, 500)
		for range 10 {
			r.reply(199, 404)
			r.reply(1, 500)
		}
		r.expect(Closed)
		time.Sleep(11 * time.Second)
		r.reply(19, 503)
		r.expect(Closed)
		r.reply(1, 503)
		time.Sleep(2 * time.Second)
		_, refusal := r.admit()
		if want := (gate.Refusal{Reason: record.BreakerOpen, Rule: "app/v1", RetryAfter: 3 * time.Second}); refusal == nil || *refusal != want {
			t.Errorf("got %+v", refusal)
		}
		if want := []Change{{From: Closed, To: Open, Requests: 20, Failures: 20}}; !slices.Equal(r.changes, want) {
			t.Errorf("got %+v", r.changes)
		}
	})
}

func TestTimeoutsLongerThanTheWindowCountAndCallersWhoLeaveDoNot(t *testing.T) {
	for endedBy, want := range map[record.Party]State{record.Upstream: Open, record.Client: Closed, record.Gateway: Closed} {
		simulate(t, func(r *rig) {
			var holds []gate.Hold
			for range 50 {
				hold, _ := r.admit()
				holds = append(holds, hold)
			}
			time.Sleep(time.Minute)
			for _, hold := range holds {
				hold.Done(gate.Result{Sent: true, EndedBy: endedBy})
			}
			r.expect(want)
		})
	}
}

func TestOneProbeDecides(t *testing.T) {
	for status, want := range map[int]State{200: Closed, 500: Open} {
		simulate(t, func(r *rig) {
			straggler, _ := r.admit()
			r.reply(20, 500)
			time.Sleep(6 * time.Second)
			if _, refusal := r.Lookout().Admit(t.Context(), testkit.Request()); refusal != nil {
				t.Fatal("the lookout refused the probe")
			}
			probe, _ := r.admit()
			straggler.Headers(gate.Result{Status: 200})
			if _, refusal := r.admit(); refusal == nil {
				t.Fatal("a second request passed beside the probe")
			}
			probe.Headers(gate.Result{Status: status})
			r.expect(want)
		})
	}
}

func TestAProbeThatLeavesOrHangsCannotKeepItHalfOpen(t *testing.T) {
	for _, lose := range []func(gate.Hold){
		func(probe gate.Hold) { probe.Done(gate.Result{EndedBy: record.Client}) },
		func(gate.Hold) { time.Sleep(6 * time.Second) },
	} {
		simulate(t, func(r *rig) {
			r.reply(20, 500)
			time.Sleep(6 * time.Second)
			probe, _ := r.admit()
			lose(probe)
			r.reply(1, 200)
			r.expect(Closed)
		})
	}
}

func TestNoEditClosesItAndEachEditApplies(t *testing.T) {
	simulate(t, func(r *rig) {
		r.reply(4, 500)
		r.Configure(Settings{MinRequests: 5})
		r.reply(1, 500)
		r.Configure(Settings{MinRequests: 500})
		r.expect(Open)
		r.Configure(Settings{OpenFor: units.Duration(time.Minute)})
		time.Sleep(59 * time.Second)
		r.expect(Open)
		time.Sleep(2 * time.Second)
		r.expect(HalfOpen)
		if len(r.changes) != 2 {
			t.Errorf("an edit was announced as a change: %+v", r.changes)
		}
	})
}

func TestADeadEndpointDoesNotCountWhileAnotherIsTried(t *testing.T) {
	simulate(t, func(r *rig) {
		for range 50 {
			hold, _ := r.admit()
			hold.Done(gate.Result{EndedBy: record.Upstream, Retried: true})
			r.reply(1, 200)
		}
		r.expect(Closed)
	})
}
