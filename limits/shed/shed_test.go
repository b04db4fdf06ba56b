package shed

import (
	"encoding/json"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/internal/check"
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
	for range 2 * usualCohort {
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
	answer(t, s, usualCohort, gate.Result{Sent: true, Status: 200, Latency: time.Second})
	for _, failure := range []gate.Result{{Sent: true, Status: 500}, {EndedBy: record.Upstream}, {Sent: true, EndedBy: record.Client}} {
		failure.Latency = time.Millisecond
		answer(t, s, 5*usualCohort, failure)
	}
	if got := s.Status().Baseline; got != time.Second {
		t.Errorf("the baseline is %v", got)
	}
}

func TestAFallbackIsHeldToTheBaselineOfTheUpstreamThatServesIt(t *testing.T) {
	s := New("pool", new(testkit.Clock).Now, func(Status) {})
	serve := func(r record.Record, latency time.Duration) {
		for range 3 * usualCohort {
			hold, _ := s.Admit(t.Context(), &gate.Request{Record: new(r)})
			hold.Done(gate.Result{Sent: true, Status: 200, Latency: latency})
		}
	}
	var own record.Record
	own.Upstream = "quick"
	serve(own, 5*time.Millisecond)
	own.Fallback = &record.Fallback{Upstream: "slow"}
	serve(own, 80*time.Millisecond)
	if got := s.Status(); got.Why != Healthy || got.Baseline != 80*time.Millisecond {
		t.Errorf("got %+v", got)
	}
}

// drowned returns a shedder that has learned a limit from an upstream whose requests all came to time out.
func drowned(t *testing.T, clock *testkit.Clock, onChange func(Status)) *Shedder {
	s := New("app", clock.Now, onChange)
	answer(t, s, 3*usualCohort, gate.Result{Sent: true, Status: 200, Latency: 20 * time.Millisecond})
	var holds []gate.Hold
	for range 100 {
		hold, _ := s.Admit(t.Context(), testkit.Request())
		holds = append(holds, hold)
	}
	clock.Advance(time.Second)
	for _, hold := range holds {
		hold.Done(gate.Result{Sent: true, Latency: time.Second, Reason: record.UpstreamTimeout})
	}
	return s
}

func TestTimeoutsSetALimitThatSettingsBoundAndQuietLifts(t *testing.T) {
	var clock testkit.Clock
	var changes []Status
	s := drowned(t, &clock, func(status Status) { changes = append(changes, status) })
	learned := s.Status()
	if learned.Limit < minLimit || learned.Limit > 10 || len(changes) != 1 || changes[0].Why != Queueing {
		t.Fatalf("got %+v after changes %+v", learned, changes)
	}
	for settings, want := range map[Settings]int{{Min: 50}: 50, {Max: 1}: 1, {On429: true}: learned.Limit} {
		s.Configure(settings)
		if got := s.Status(); got.Limit != want || got.Baseline != learned.Baseline {
			t.Errorf("with %+v, got %+v", settings, got)
		}
	}
	s.Configure(Settings{})
	clock.Advance(calm + time.Second)
	if got := s.Status(); got.Limit != 0 || got.Why != Recovered || len(changes) != 2 {
		t.Errorf("after a quiet spell, got %+v and changes %+v", got, changes)
	}
}

func TestUnderTenMillisecondsOfDelayIsNeverOverload(t *testing.T) {
	now := new(testkit.Clock).Now()
	s := sample{at: now, baseline: 100 * time.Microsecond, latency: 10 * time.Millisecond, inFlight: 500, demand: 5000, pressedAt: now}
	s.delay = s.latency - s.baseline
	if c, why := step(control{}, s); c.allowed() != 0 || why != Healthy {
		t.Errorf("without a limit, got %d for %s", c.allowed(), why)
	}
	if c, why := step(control{limit: 500}, s); c.allowed() < 500 || why != Headroom {
		t.Errorf("with a limit of 500, got %d for %s", c.allowed(), why)
	}
}

func TestANewNodeStartsFromItsPeersBaseline(t *testing.T) {
	var clock testkit.Clock
	veteran := drowned(t, &clock, func(Status) {})
	if _, ok := veteran.Learned(); ok {
		t.Error("a baseline is shared before a probe has confirmed it")
	}
	for range usualCohort {
		clock.Advance(20 * time.Millisecond)
		answer(t, veteran, 1, gate.Result{Sent: true, Status: 200, Latency: 20 * time.Millisecond})
	}
	learned, ok := veteran.Learned()
	var received Learned
	if text, _ := json.Marshal(learned); !ok || json.Unmarshal(text, &received) != nil {
		t.Fatalf("got %s, %v", text, ok)
	}
	for age, want := range map[time.Duration]time.Duration{time.Second: 20 * time.Millisecond, time.Minute: 90 * time.Millisecond} {
		s := New("app", clock.Now, func(Status) {})
		for node := range 2 * maxPeers {
			s.Hear(strconv.Itoa(node), received)
		}
		clock.Advance(age)
		answer(t, s, smallCohort, gate.Result{Sent: true, Status: 200, Latency: 90 * time.Millisecond})
		if got := s.Status().Baseline; got != want || len(s.peers) > maxPeers {
			t.Errorf("%v after hearing, the baseline is %v with %d peers", age, got, len(s.peers))
		}
	}
}

func TestSettingsAreChecked(t *testing.T) {
	for _, c := range []struct {
		settings   Settings
		keys, want string
	}{
		{Settings{}, "", ""},
		{Settings{Pool: "shop", Min: 4, Max: 4}, "pool min max", ""},
		{Settings{Pool: "a b"}, "pool", "pool"},
		{Settings{Min: -1}, "min", "min"},
		{Settings{}, "max", "max"},
		{Settings{Min: 5, Max: 4}, "min max", "min"},
	} {
		report := check.NewReport("tidegate.yaml")
		at := report.Root()
		for key := range strings.FieldsSeq(c.keys) {
			at.Define(key, check.Position{Line: 1}, check.Position{Line: 1}, "value")
		}
		c.settings.Check(at)
		var got string
		for _, problem := range report.Problems() {
			got += problem.Path
		}
		if got != c.want {
			t.Errorf("%+v: got %v", c.settings, report)
		}
	}
}

func TestWithoutALimitARequestAllocatesOnce(t *testing.T) {
	s, req := New("app", new(testkit.Clock).Now, func(Status) {}), testkit.Request()
	allocations := testing.AllocsPerRun(1000, func() {
		req.Record.Verdicts = req.Record.Verdicts[:0]
		hold, _ := s.Admit(t.Context(), req)
		hold.Done(gate.Result{Sent: true, Status: 200, Latency: time.Millisecond})
	})
	if allocations > 1 {
		t.Errorf("got %v allocations", allocations)
	}
}
