package protect

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
	"github.com/tidegate/tidegate/internal/units"
)

type node struct {
	*Protector
	clock   testkit.Clock
	changes []Why
	holds   []gate.Hold
}

func newNode(settings Settings, priorities ...record.Priority) *node {
	n, inUse := new(node), map[record.Priority]bool{}
	n.Protector = New(n.clock.Now, func(s Status) { n.changes = append(n.changes, s.Why) })
	for _, priority := range priorities {
		inUse[priority] = true
	}
	n.Configure(settings, inUse)
	return n
}

func request(priority record.Priority) *gate.Request {
	return &gate.Request{Record: &record.Record{Priority: priority}}
}

// offer returns how many of so many requests are admitted. They stay in flight until finish.
func (n *node) offer(count int, priority record.Priority) (admitted int) {
	for range count {
		hold, refusal := n.Admit(context.Background(), request(priority))
		if refusal == nil {
			admitted++
		}
		if hold != nil {
			n.holds = append(n.holds, hold)
		}
	}
	return admitted
}

func (n *node) finish() {
	for _, hold := range n.holds {
		hold.Done(gate.Result{})
	}
	n.holds = nil
}

func (n *node) observe(load Load) {
	n.clock.Advance(readEvery)
	n.Observe(load)
}

func (n *node) expectAdmitted(t *testing.T, offered int, priority record.Priority, want int) {
	t.Helper()
	if got := n.offer(offered, priority); got != want {
		t.Errorf("admitted %d of %d %s requests, want %d", got, offered, priority, want)
	}
}

func TestInFlightKeepsRoomForEachHigherPriorityInUse(t *testing.T) {
	n := newNode(Settings{InFlight: 100}, record.Low, record.Normal, record.Critical)
	n.expectAdmitted(t, 200, record.Low, 80)
	n.expectAdmitted(t, 200, record.Normal, 10)
	n.expectAdmitted(t, 200, record.Critical, 10)
	n.finish()
	n.expectAdmitted(t, 1, record.Low, 1)
	newNode(Settings{InFlight: 100}, record.Normal).expectAdmitted(t, 200, record.Normal, 100)
}

func TestConcurrentRequestsTakeExactlyThePlacesThatThereAre(t *testing.T) {
	n := newNode(Settings{InFlight: 50})
	var admitted atomic.Int64
	var callers sync.WaitGroup
	for range 200 {
		callers.Go(func() {
			if _, refusal := n.Admit(t.Context(), request(record.Normal)); refusal == nil {
				admitted.Add(1)
			}
		})
	}
	if callers.Wait(); admitted.Load() != 50 {
		t.Errorf("admitted %d", admitted.Load())
	}
}

func TestTheRateGoesToTheHighestPriorityFirst(t *testing.T) {
	n := newNode(Settings{Rate: units.Rate{Count: 100, Period: time.Second}}, record.Low, record.Critical)
	n.expectAdmitted(t, 200, record.Low, 90)
	for range 10 {
		n.expectAdmitted(t, 8, record.Critical, 8)
		n.clock.Advance(100 * time.Millisecond)
		n.expectAdmitted(t, 50, record.Low, 2)
	}
}

func TestMemoryRefusesLowFirstAndNeverTheLastFewRequests(t *testing.T) {
	n := newNode(Settings{}, record.Low, record.Critical)
	n.observe(Load{Memory: 860 << 20, MemoryLimit: 1000 << 20})
	n.expectAdmitted(t, 100, record.Low, 100)
	n.observe(Load{Memory: 880 << 20, MemoryLimit: 1000 << 20})
	n.expectAdmitted(t, 100, record.Low, 0)
	n.expectAdmitted(t, 100, record.Critical, 100)
	n.observe(Load{Memory: 910 << 20, MemoryLimit: 1000 << 20})
	n.expectAdmitted(t, 100, record.Critical, 0)
	n.finish()
	n.expectAdmitted(t, 100, record.Low, fewRequests)
	n.observe(Load{Memory: 1 << 40})
	n.expectAdmitted(t, 100, record.Low, 100)
}

func TestARefusalHasItsCauseAndFiguresAndAPassHasNoVerdict(t *testing.T) {
	n := newNode(Settings{Memory: 100 << 20})
	passed, refused := request(record.Normal), request(record.Normal)
	n.Admit(t.Context(), passed)
	n.offer(fewRequests, record.Normal)
	n.observe(Load{Memory: 120 << 20})
	_, refusal := n.Admit(t.Context(), refused)
	want := record.Verdict{Gate: record.Protect, Rule: "protect", Outcome: record.Refused, Limit: 100, Used: 120, Cause: causes[Memory]}
	if len(passed.Record.Verdicts) != 0 || !slices.Equal(refused.Record.Verdicts, []record.Verdict{want}) || refusal.Reason != record.Overloaded || refusal.Rule != "protect" {
		t.Errorf("got %+v, %+v and %+v", passed.Record.Verdicts, refused.Record.Verdicts, refusal)
	}
}

func TestAPassAllocatesNothing(t *testing.T) {
	n, req := newNode(Settings{}), request(record.Normal)
	if allocations := testing.AllocsPerRun(100, func() {
		hold, _ := n.Admit(context.Background(), req)
		hold.Done(gate.Result{})
	}); allocations != 0 {
		t.Errorf("%v allocations", allocations)
	}
}

func TestATrialIsAnsweredAndChangesNothing(t *testing.T) {
	n := newNode(Settings{InFlight: 1, Rate: units.Rate{Count: 1, Period: time.Hour}})
	try := func() bool {
		req := request(record.Normal)
		req.Trial = &gate.Trial{}
		hold, refusal := n.Admit(t.Context(), req)
		return hold == nil && refusal == nil
	}
	first, second := try(), try()
	n.expectAdmitted(t, 1, record.Normal, 1)
	whenFull := try()
	if n.observe(Load{}); !first || !second || whenFull || len(n.changes) != 0 || n.Status().Rate != 1/readEvery.Seconds() {
		t.Errorf("trials passed: %t, %t, %t; then %+v", first, second, whenFull, n.Status())
	}
}

func TestStartingAndStoppingAreEachToldOnce(t *testing.T) {
	n := newNode(Settings{InFlight: 1})
	for i := range 40 {
		if i%5 == 0 && i < 25 {
			n.offer(2, record.Normal)
		}
		n.observe(Load{})
	}
	if !slices.Equal(n.changes, []Why{InFlight, ""}) {
		t.Errorf("told %q", n.changes)
	}
}

func TestAnEditAppliesAtOnceAndKeepsThoseInFlight(t *testing.T) {
	n := newNode(Settings{})
	n.offer(5, record.Normal)
	n.Configure(Settings{InFlight: 6}, nil)
	n.expectAdmitted(t, 5, record.Normal, 1)
	n.observe(Load{Memory: 2, MemoryLimit: 2})
	n.Configure(Settings{off: true}, nil)
	n.expectAdmitted(t, 100, record.Normal, 100)
}

func TestWatchingReadsThisProcessAndEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	var seen Status
	p := New(time.Now, func(s Status) { seen = s; cancel() })
	p.Configure(Settings{InFlight: 1}, nil)
	p.Admit(ctx, request(record.Normal))
	p.Admit(ctx, request(record.Normal))
	if err := p.Watch(ctx); err != nil || seen.Cores <= 0 || seen.Memory <= 0 || p.Status().Why != "" {
		t.Errorf("saw %+v and ended with %+v, %v", seen, p.Status(), err)
	}
}
