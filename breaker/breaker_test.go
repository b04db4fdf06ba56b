package breaker

import (
	"reflect"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc/codes"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/units"
)

const second = units.Duration(time.Second)

// left is a caller who did not wait long.
var left = gate.Result{Sent: true, Latency: 50 * time.Millisecond, EndedBy: record.Client, Reason: record.ClientLeft}

// rig is a breaker in simulated time. It starts with the default settings.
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
		if hold, refusal := r.admit(); refusal == nil && hold != nil {
			hold.Headers(gate.Result{Status: status})
			hold.Done(gate.Result{Status: status, EndedBy: record.Upstream})
		}
	}
}

// end ends so many requests that get no headers, or whose headers say nothing.
func (r *rig) end(times int, result gate.Result) {
	for range times {
		if hold, refusal := r.admit(); refusal == nil {
			hold.Done(result)
		}
	}
}

// halfOpen trips the breaker and waits out its first pause.
func (r *rig) halfOpen() {
	r.Helper()
	r.reply(20, 500)
	time.Sleep(defaultOpenFor)
	r.expect(HalfOpen)
}

func (r *rig) last() Change { return r.changes[len(r.changes)-1] }

func (r *rig) expectChange(to State, why Why) {
	r.Helper()
	if r.expect(to); r.last().To != to || r.last().Why != why {
		r.Fatalf("the last change is %+v, want %s for %s", r.last(), to, why)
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
			r.reply(199, 200)
			r.reply(1, 500)
		}
		r.expect(Closed)
		time.Sleep(11 * time.Second)
		r.reply(19, 503)
		r.expect(Closed)
		r.reply(1, 503)
		time.Sleep(2 * time.Second)
		_, refusal := r.admit()
		if want := (gate.Refusal{Reason: record.BreakerOpen, Rule: "app/v1", RetryAfter: 3 * time.Second}); !reflect.DeepEqual(refusal, &want) {
			t.Errorf("got %+v", refusal)
		}
		if want := []Change{{From: Closed, To: Open, Why: FailureRatio, Evidence: Evidence{Requests: 20, Failures: 20}, Pause: defaultOpenFor}}; !slices.Equal(r.changes, want) {
			t.Errorf("got %+v", r.changes)
		}
	})
}

func TestTimeoutsLongerThanTheWindowCountAndCallersWhoLeaveDoNot(t *testing.T) {
	for reason, want := range map[record.Reason]State{record.UpstreamTimeout: Open, record.ClientLeft: Closed, record.BodyStalled: Closed, record.ShuttingDown: Closed} {
		simulate(t, func(r *rig) {
			var holds []gate.Hold
			for range 50 {
				hold, _ := r.admit()
				holds = append(holds, hold)
			}
			time.Sleep(time.Minute)
			for _, hold := range holds {
				hold.Done(gate.Result{Sent: true, Latency: time.Minute, EndedBy: reason.Party(), Reason: reason})
			}
			r.expect(want)
		})
	}
}

func TestOneProbeDecides(t *testing.T) {
	for status, want := range map[int]State{200: Closed, 404: Closed, 500: Open} {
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

func TestProbesThatAreRefusedLeaveHangOrStreamCannotKeepItHalfOpen(t *testing.T) {
	for name, lose := range map[string]func(gate.Hold){
		"refused":     func(probe gate.Hold) { probe.Done(gate.Result{EndedBy: record.Gateway, Reason: record.Overloaded}) },
		"left":        func(probe gate.Hold) { probe.Done(left) },
		"hung":        func(gate.Hold) {},
		"stream":      func(probe gate.Hold) { probe.Headers(gate.Result{Status: 200}) },
		"gRPC stream": func(probe gate.Hold) { probe.Headers(gate.Result{Status: 200, Provisional: true}) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				r.Configure(Settings{Probes: 3})
				r.halfOpen()
				var probes []gate.Hold
				for probe, refusal := r.admit(); refusal == nil; probe, refusal = r.admit() {
					probes = append(probes, probe)
				}
				if len(probes) != 3 {
					r.Fatalf("%d probes are in flight", len(probes))
				}
				for _, probe := range probes {
					lose(probe)
				}
				time.Sleep(defaultOpenFor + 1)
				r.reply(3, 200)
				r.expectChange(Closed, ProbesPassed)
			})
		})
	}
}

func TestEveryOneOfSeveralProbesMustPass(t *testing.T) {
	for last, want := range map[gate.Result]State{
		{Status: 200, Sent: true}: Closed, {Status: 503, Sent: true}: Open, {Status: 200, Sent: true, Latency: time.Minute}: Open, left: HalfOpen,
	} {
		simulate(t, func(r *rig) {
			r.Configure(Settings{Probes: 3, SlowAfter: second})
			r.halfOpen()
			r.reply(2, 200)
			r.expect(HalfOpen)
			r.end(1, last)
			r.expect(want)
		})
	}
}

func TestACountOpensItWithinTheWindowAndAboveAnyMinimum(t *testing.T) {
	simulate(t, func(r *rig) {
		r.Configure(Settings{FailureCount: 3})
		for range 5 {
			r.reply(2, 500)
			time.Sleep(11 * time.Second)
		}
		r.Configure(Settings{FailureCount: 3, MinRequests: 10})
		r.reply(3, 500)
		r.reply(100, 200)
		r.expect(Closed)
		r.reply(1, 500)
		r.expectChange(Open, FailureCount)
	})
	simulate(t, func(r *rig) {
		r.Configure(Settings{FailureCount: 3})
		r.reply(3, 500)
		r.expectChange(Open, FailureCount)
	})
}

func TestSlowRepliesAndCallersWhoLeftLateOpenIt(t *testing.T) {
	late := left
	late.Latency = 2 * time.Second
	for _, slow := range []gate.Result{{Status: 200, Sent: true, Latency: 2 * time.Second}, late} {
		simulate(t, func(r *rig) {
			r.Configure(Settings{SlowAfter: second, SlowRatio: 0.25})
			r.reply(30, 200)
			r.end(100, left)
			r.end(9, slow)
			r.expect(Closed)
			r.end(1, slow)
			if r.expectChange(Open, SlowRatio); r.last().Evidence != (Evidence{Requests: 40, Slow: 10}) {
				t.Errorf("got %+v", r.last())
			}
		})
	}
}

func TestCallersMistakesNeitherOpenItNorKeepItClosed(t *testing.T) {
	simulate(t, func(r *rig) {
		r.reply(500, 404)
		r.reply(500, 429)
		r.reply(19, 500)
		r.expect(Closed)
		r.reply(1, 500)
		r.expect(Open)
	})
}

func TestAGRPCCallIsJudgedByTheStatusThatComesLast(t *testing.T) {
	for code, want := range map[codes.Code]State{
		codes.Unknown: Open, codes.Internal: Open, codes.Unavailable: Open, codes.DataLoss: Open,
		codes.OK: Closed, codes.NotFound: Closed, codes.ResourceExhausted: Closed, codes.Canceled: Closed, codes.DeadlineExceeded: Closed,
	} {
		simulate(t, func(r *rig) {
			call := func() {
				hold, _ := r.admit()
				hold.Headers(gate.Result{Status: 200, Provisional: true})
				hold.Done(gate.Result{Status: record.LikeHTTP(int(code), 200), EndedBy: record.Upstream})
			}
			for range 20 {
				call()
			}
			if r.expect(want); want == Open {
				time.Sleep(defaultOpenFor)
				call()
				time.Sleep(2 * streamGrace)
				r.expectChange(Open, ProbeFailed)
			}
		})
	}
}

func TestPausesGrowUntilItHasStayedClosed(t *testing.T) {
	simulate(t, func(r *rig) {
		var pauses []time.Duration
		trip := func(failures int) {
			r.reply(failures, 500)
			pauses = append(pauses, r.last().Pause/time.Second)
			time.Sleep(r.last().Pause - time.Nanosecond)
			r.expect(Open)
			time.Sleep(time.Nanosecond)
		}
		trip(20)
		trip(1)
		r.reply(1, 200)
		trip(20)
		trip(1)
		trip(1)
		r.reply(1, 200)
		time.Sleep(time.Minute)
		trip(20)
		if want := []time.Duration{5, 10, 20, 40, 40, 5}; !slices.Equal(pauses, want) {
			t.Errorf("the pauses are %d s, want %d", pauses, want)
		}
	})
}

func TestOneHeldOpenRefusesUntilItsEndAndThenProbes(t *testing.T) {
	for name, end := range map[string]func(*rig){
		"in time": func(*rig) { time.Sleep(time.Minute) }, "early": func(r *rig) { r.Force(Force{}) },
	} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(r *rig) {
				force := Force{State: Open, Until: time.Now().Add(2 * time.Minute)}
				r.Force(force)
				time.Sleep(time.Minute)
				r.Force(force)
				r.Configure(Settings{OpenFor: second})
				if _, refusal := r.admit(); refusal == nil || refusal.RetryAfter != time.Minute || len(r.changes) != 1 {
					r.Fatalf("got %+v after %+v", refusal, r.changes)
				}
				end(r)
				r.expectChange(HalfOpen, ForceEnded)
				r.reply(1, 200)
				r.expect(Closed)
			})
		})
	}
}

func TestTheNextOrderHoldsFromTheMomentThatTheFirstEnds(t *testing.T) {
	simulate(t, func(r *rig) {
		r.Force(Force{State: Closed, Until: time.Now().Add(time.Second)}, Force{State: Open, Until: time.Now().Add(time.Minute)})
		r.expectChange(Closed, Forced)
		time.Sleep(time.Second)
		if _, refusal := r.admit(); refusal == nil || refusal.RetryAfter != time.Minute-time.Second || len(r.changes) != 2 {
			r.Fatalf("got %+v after %+v", refusal, r.changes)
		}
		time.Sleep(time.Minute)
		r.expectChange(HalfOpen, ForceEnded)
	})
}

func TestOneHeldClosedCountsNothingUntilItsEnd(t *testing.T) {
	simulate(t, func(r *rig) {
		r.reply(20, 500)
		r.Force(Force{State: Closed, Until: time.Now().Add(time.Second)})
		r.reply(100, 500)
		r.expectChange(Closed, Forced)
		time.Sleep(time.Second)
		r.reply(19, 500)
		r.expectChange(Closed, ForceEnded)
		r.reply(1, 500)
		if r.expect(Open); r.last().Pause != defaultOpenFor {
			t.Errorf("got %+v", r.last())
		}
	})
}

func TestANewLengthOfWindowStartsAnEmptyOne(t *testing.T) {
	simulate(t, func(r *rig) {
		r.reply(19, 500)
		r.Configure(Settings{Window: 60 * second})
		r.reply(19, 500)
		r.expect(Closed)
		time.Sleep(30 * time.Second)
		r.reply(1, 500)
		r.expect(Open)
	})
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
			hold.Done(gate.Result{EndedBy: record.Upstream, Reason: record.UpstreamUnreachable, Retried: true})
			r.reply(1, 200)
		}
		r.expect(Closed)
	})
}
