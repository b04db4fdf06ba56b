package shed

import (
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
)

func answer(t *testing.T, s *Shedder, times int, result gate.Result) {
	for range times {
		hold, _ := s.Admit(t.Context(), testkit.Request())
		hold.Done(result)
	}
}

func TestAStreamGivesUpItsSlotAtTheHeaders(t *testing.T) {
	s := New("app", new(testkit.Clock).Now, func(Status) {})
	for range 2 * cohortSize {
		hold, _ := s.Admit(t.Context(), testkit.Request())
		hold.Headers(gate.Result{Sent: true, Status: 200, Latency: 5 * time.Millisecond})
		if s.Status().InFlight != 0 {
			t.Fatal("a stream holds a slot")
		}
		hold.Done(gate.Result{Sent: true, Status: 200, Latency: time.Hour})
	}
	if got := s.Status(); got != (Status{Baseline: 5 * time.Millisecond, Latency: 5 * time.Millisecond, Why: Healthy}) {
		t.Errorf("got %+v", got)
	}
}

func TestQuickFailuresDoNotLowerTheBaseline(t *testing.T) {
	s := New("app", new(testkit.Clock).Now, func(Status) {})
	answer(t, s, cohortSize, gate.Result{Sent: true, Status: 200, Latency: time.Second})
	for _, failure := range []gate.Result{{Sent: true, Status: 500}, {EndedBy: record.Upstream}, {Sent: true, EndedBy: record.Client}} {
		failure.Latency = time.Millisecond
		answer(t, s, 5*cohortSize, failure)
	}
	if got := s.Status().Baseline; got != time.Second {
		t.Errorf("the baseline is %v", got)
	}
}

// Callers who each wait for their reply make a queue that stops growing, which must not pass for a slower service.
func TestAFixedCrowdOfCallersIsShed(t *testing.T) {
	const workers, callers, work = 4, 100, 20 * time.Millisecond
	var clock testkit.Clock
	var changes []Status
	s := New("app", clock.Now, func(status Status) { changes = append(changes, status) })
	answer(t, s, 3*cohortSize, gate.Result{Sent: true, Status: 200, Latency: work})
	type waiter struct {
		hold  gate.Hold
		since time.Time
	}
	var queue []waiter
	for range 1000 {
		for len(queue) < callers {
			hold, refusal := s.Admit(t.Context(), testkit.Request())
			if refusal != nil {
				break
			}
			queue = append(queue, waiter{hold, clock.Now()})
		}
		clock.Advance(work)
		served := min(workers, len(queue))
		for _, w := range queue[:served] {
			w.hold.Done(gate.Result{Sent: true, Status: 200, Latency: clock.Now().Sub(w.since)})
		}
		queue = queue[served:]
	}
	if limit := s.Status().Limit; limit < workers || limit > 4*workers || len(changes) != 1 {
		t.Errorf("the limit is %d after changes %+v", limit, changes)
	}

	for _, w := range queue {
		w.hold.Done(gate.Result{})
	}
	clock.Advance(calm + time.Second)
	for i := range callers {
		if _, refusal := s.Admit(t.Context(), testkit.Request()); refusal != nil {
			t.Fatalf("after a quiet spell, request %d of a burst was refused", i)
		}
	}
}
