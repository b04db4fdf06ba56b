package shed

import (
	"context"
	"net/netip"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/tidegate/tidegate/internal/gate"
	"github.com/tidegate/tidegate/internal/record"
	"github.com/tidegate/tidegate/internal/testkit"
)

// door is a shedder whose one slot is taken. Use it within a synctest bubble.
type door struct {
	*Shedder
	first gate.Hold
	// admitted is guarded by the slot.
	admitted []string
}

type visit struct {
	*gate.Request
	refusal *gate.Refusal
}

func newDoor(t *testing.T) *door {
	d := &door{Shedder: New("app", time.Now, func(Status) {})}
	d.Configure(Settings{Max: 1})
	d.first, _ = d.Admit(t.Context(), testkit.Request())
	return d
}

// knock sends a request, and returns when it is queued or refused. Once admitted it ends at once.
func (d *door) knock(ctx context.Context, name string, r record.Record) *visit {
	v := &visit{Request: &gate.Request{Record: &r}}
	go func() {
		var hold gate.Hold
		if hold, v.refusal = d.Admit(ctx, v.Request); v.refusal == nil {
			d.admitted = append(d.admitted, name)
			hold.Done(gate.Result{})
		}
	}()
	synctest.Wait()
	return v
}

func (d *door) expectOrder(t *testing.T, want ...string) {
	t.Helper()
	d.first.Done(gate.Result{})
	synctest.Wait()
	if status := d.Status(); !slices.Equal(d.admitted, want) || status.InFlight != 0 || status.Queued != 0 {
		t.Errorf("admitted %v, want %v; status %+v", d.admitted, want, status)
	}
}

func (v *visit) expectRefusal(t *testing.T, reason record.Reason, cause string, waited time.Duration) {
	t.Helper()
	synctest.Wait()
	if v.refusal == nil {
		t.Fatal("not refused")
	}
	got := v.Record.Verdicts[0]
	if v.refusal.Reason != reason || got.Outcome != record.Refused || got.Cause != cause || got.Waited != record.Millis(waited) {
		t.Errorf("got %+v with %+v", v.refusal, got)
	}
}

func pass(d time.Duration) { <-time.After(d) }

func TestTheRoutesPriorityComesBeforeTheCallers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoor(t)
		d.knock(t.Context(), "low route", record.Record{Priority: record.Low, Identity: record.Identity{CallerPriority: record.Critical}})
		normal := d.knock(t.Context(), "normal", record.Record{})
		d.knock(t.Context(), "high caller", record.Record{Identity: record.Identity{CallerPriority: record.High}})
		d.knock(t.Context(), "high route", record.Record{Priority: record.High, Identity: record.Identity{CallerPriority: record.Low}})
		pass(30 * time.Millisecond)
		d.expectOrder(t, "high route", "high caller", "normal", "low route")
		if got := normal.Record.Verdicts[0]; got.Outcome != record.Passed || got.Waited != record.Millis(30*time.Millisecond) {
			t.Errorf("got %+v", got)
		}
	})
}

func TestCallersTakeTurnsAndAnIPv6NetworkIsOneCaller(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoor(t)
		for _, address := range []string{"2001:db8::1", "2001:db8::2", "2001:db8:0:1::1", "192.0.2.1", "::ffff:192.0.2.1"} {
			d.knock(t.Context(), address, record.Record{Client: netip.MustParseAddr(address)})
		}
		d.knock(t.Context(), "ada", record.Record{Client: netip.MustParseAddr("192.0.2.1"), Identity: record.Identity{Consumer: "ada"}})
		d.expectOrder(t, "2001:db8::1", "2001:db8:0:1::1", "192.0.2.1", "ada", "2001:db8::2", "::ffff:192.0.2.1")
	})
}

func TestAfterARefusalTheNewestGoesFirstAndTheWaitIsShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoor(t)
		expired := d.knock(t.Context(), "expired", record.Record{})
		pass(minPatience)
		expired.expectRefusal(t, record.Overloaded, causeExpired, minPatience)
		stale := d.knock(t.Context(), "stale", record.Record{})
		pass(2 * minDelay)
		d.knock(t.Context(), "older", record.Record{})
		d.knock(t.Context(), "newer", record.Record{})
		stale.expectRefusal(t, record.Overloaded, causeDisplaced, 2*minDelay)
		d.expectOrder(t, "newer", "older")
	})
}

func TestARequestThatEndsLeavesTheQueue(t *testing.T) {
	for cause, reason := range map[error]record.Reason{context.Canceled: record.ClientLeft, gate.ErrStopping: record.ShuttingDown} {
		synctest.Test(t, func(t *testing.T) {
			d := newDoor(t)
			ctx, cancel := context.WithCancelCause(t.Context())
			left := d.knock(ctx, "left", record.Record{})
			d.knock(t.Context(), "stayed", record.Record{})
			cancel(cause)
			d.expectOrder(t, "stayed")
			left.expectRefusal(t, reason, causeLeft, 0)
		})
	}
}

func TestAFullQueueTurnsOutItsLeastDeserving(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoor(t)
		light := d.knock(t.Context(), "light", record.Record{Identity: record.Identity{Consumer: "light"}})
		var heavy []*visit
		for range maxQueued {
			heavy = append(heavy, d.knock(t.Context(), "heavy", record.Record{}))
		}
		heavy[0].expectRefusal(t, record.Overloaded, causeFull, 0)
		d.knock(t.Context(), "low", record.Record{Priority: record.Low}).expectRefusal(t, record.Overloaded, causeFull, 0)
		if got := d.Status().Queued; got != maxQueued {
			t.Errorf("%d are queued", got)
		}
		d.first.Done(gate.Result{})
		if synctest.Wait(); light.refusal != nil || len(d.admitted) != maxQueued {
			t.Errorf("%d admitted, and the light caller got %+v", len(d.admitted), light.refusal)
		}
	})
}

func TestRaisingMaxAdmitsThoseWhoWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoor(t)
		d.knock(t.Context(), "waiting", record.Record{})
		d.Configure(Settings{Max: 2})
		if synctest.Wait(); len(d.admitted) != 1 {
			t.Errorf("got %+v", d.Status())
		}
	})
}

func TestATrialNeitherWaitsNorHolds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		d := newDoor(t)
		d.knock(t.Context(), "waiting", record.Record{})
		before := d.Status()
		for priority, refused := range map[record.Priority]bool{record.Normal: true, record.Critical: false} {
			hold, refusal := d.Admit(t.Context(), &gate.Request{Record: &record.Record{Priority: priority}, Trial: &gate.Trial{}})
			if hold != nil || (refusal != nil) != refused || d.Status() != before {
				t.Errorf("%v: got %v, %+v and %+v", priority, hold, refusal, d.Status())
			}
		}
		d.expectOrder(t, "waiting")
	})
}

func TestStateIsBoundedWhateverTheCallersAndUpstreams(t *testing.T) {
	s := New("app", new(testkit.Clock).Now, func(Status) {})
	s.Configure(Settings{Max: 1})
	for i := range 3 * maxCallers {
		name := strconv.Itoa(i)
		s.arrive(&ticket{ctx: t.Context()}, &record.Record{Upstream: name, Identity: record.Identity{Consumer: name}})
	}
	if len(s.queue.lines) > maxCallers || s.queue.length > maxQueued || len(s.baselines) > maxClasses+1 {
		t.Errorf("%d callers, %d queued and %d baselines", len(s.queue.lines), s.queue.length, len(s.baselines))
	}
}

// Callers who each wait for their reply make a queue that stops growing, which must not pass for a slower service.
func TestAFixedCrowdOfCallersIsShed(t *testing.T) {
	const workers, work = 4, 20 * time.Millisecond
	for _, callers := range []int{40, 100} {
		synctest.Test(t, func(t *testing.T) {
			var changes atomic.Int32
			s := New("app", time.Now, func(Status) { changes.Add(1) })
			answer(t, s, 3*usualCohort, gate.Result{Sent: true, Status: 200, Latency: work})
			busy := make(chan struct{}, workers)
			ctx, cancel := context.WithTimeout(t.Context(), 6*time.Second)
			defer cancel()
			var crowd sync.WaitGroup
			for range callers {
				crowd.Go(func() {
					for ctx.Err() == nil {
						if hold, refusal := s.Admit(ctx, &gate.Request{Record: &record.Record{}}); refusal == nil {
							start := time.Now()
							busy <- struct{}{}
							pass(work)
							<-busy
							hold.Done(gate.Result{Sent: true, Status: 200, Latency: time.Since(start)})
						}
					}
				})
			}
			crowd.Wait()
			if got := s.Status(); got.Limit < workers || got.Limit > 3*workers || got.InFlight+got.Queued != 0 || changes.Load() != 1 {
				t.Errorf("%d callers: got %+v after %d changes", callers, got, changes.Load())
			}
		})
	}
}
