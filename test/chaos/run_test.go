package chaos

import (
	"context"
	"fmt"
	"hash/fnv"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"
)

// patience bounds every wait. It only matters when a run is about to fail.
const patience = 2 * time.Minute

// span is a stretch of the run, counted from its start.
type span struct{ from, to time.Duration }

func (s span) overlaps(other span) bool { return s.from <= other.to && other.from <= s.to }
func (s span) contains(inner span) bool { return s.from <= inner.from && inner.to <= s.to }
func (s span) length() time.Duration    { return s.to - s.from }

// episode is one turn of a fault, from its strike until the fleet is well again.
type episode struct {
	fault
	span
	// healed is when the cause was taken away.
	healed time.Duration
	// forgetful is when Redis or a node may have lost counts, as the docs allow. It is zero if there was no such time.
	forgetful span
	// quotaOff is the most by which a quota's count differed from the requests that were served.
	quotaOff     int
	quotaChecked bool
}

// run is the fleet, all that is around it, and what has been seen of it. Methods that wait belong on the test's goroutine.
type run struct {
	profile
	rig
	t       *testing.T
	began   time.Time
	choices *rand.Rand

	load     load
	ledger   ledger
	episodes []*episode
	// turn is the number of the latest episode, or 0 after an audit. It is the load's key in the quotas.
	turn    atomic.Int64
	audits  []audit
	stopAll func()

	requests, limits, writes, resources check
}

// random returns a source for one purpose, so that the timing of one cannot change the choices of another.
func (p profile) random(purpose ...any) *rand.Rand {
	name := fnv.New64a()
	_, _ = fmt.Fprint(name, purpose...)
	return rand.New(rand.NewPCG(p.seed, name.Sum64()))
}

func (r *run) now() time.Duration { return time.Since(r.began) }

func (r *run) say(format string, values ...any) {
	fmt.Printf("%8s  %s\n", r.now().Round(100*time.Millisecond), fmt.Sprintf(format, values...))
}

// during says where in the run a time is.
func (r *run) during(at time.Duration) string {
	where := "before any fault"
	for _, e := range r.episodes {
		if e.from <= at {
			where = "in or after " + e.name
		}
	}
	return fmt.Sprintf("at %s, %s", at.Round(time.Millisecond), where)
}

// persist tries until there is no error, and returns the last if patience runs out.
func persist(ctx context.Context, try func() error) error {
	for deadline := time.Now().Add(patience); ; {
		if err := try(); err == nil || time.Now().After(deadline) || !pause(ctx, 100*time.Millisecond) {
			return err
		}
	}
}

// pause returns false if ctx is done.
func pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
	return ctx.Err() == nil
}

// await ends the run if the condition goes on returning an error.
func (r *run) await(what string, condition func() error) {
	r.t.Helper()
	if err := persist(r.t.Context(), condition); err != nil {
		r.t.Fatalf("%s: gave up waiting until %s: %v", r.during(r.now()), what, err)
	}
}

// unless returns an error for a condition that does not hold.
func unless(holds bool, format string, values ...any) error {
	if holds {
		return nil
	}
	return fmt.Errorf(format, values...)
}

func (r *run) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *run) start(t *testing.T) {
	r.t, r.stopAll = t, func() {}
	r.requests.name, r.limits.name, r.writes.name, r.resources.name = "requests", "limits", "writes", "resources"
	r.startRig()
	t.Cleanup(func() {
		r.stopAll()
		r.saveLogs()
	})
	r.await("the fleet is up", r.well)
	r.enrolBuyers()
}

// resume starts the load and the writers. stopAll then ends them, and waits for what they have begun.
func (r *run) resume() {
	ctx, cancel := context.WithCancel(r.t.Context())
	var running sync.WaitGroup
	r.stopAll = func() {
		cancel()
		running.Wait()
	}
	spell := len(r.episodes)
	running.Go(func() { r.offer(ctx, r.random("load", spell)) })
	running.Go(func() { r.keepAborting(ctx, r.random("aborts", spell)) })
	for _, m := range r.members {
		running.Go(func() { r.keepRevising(ctx, m) })
		running.Go(func() { r.keepConverting(ctx, m, r.random("conversions", m.name, spell)) })
	}
}

// play goes through the faults in rounds, each in a new order. Those that restart nodes come at the end of a round, and
// then ever more rarely, so that nodes live long enough to show a slow leak. No node is ended without an audit.
func (r *run) play(chosen []fault, length time.Duration) {
	const mostRoundsLived = 4
	lasting := slices.DeleteFunc(slices.Clone(chosen), func(f fault) bool { return f.restarts })
	restarting := slices.DeleteFunc(slices.Clone(chosen), func(f fault) bool { return !f.restarts })
	for rounds := 1; rounds == 1 || r.now() < length; rounds = min(2*rounds, mostRoundsLived) {
		r.resume()
		r.inflict(calm)
		r.audit()
		for round := range rounds {
			for _, i := range r.choices.Perm(len(lasting)) {
				if rounds == 1 && round == 0 || r.now() < length {
					r.inflict(lasting[i])
				}
			}
		}
		for _, f := range restarting {
			r.audit()
			r.inflict(f)
		}
		r.stopAll()
	}
	r.auditCounts()
	r.checkPlacesAreFree()
	if len(restarting) == 0 {
		r.audit()
	}
}

// inflict plays one episode.
func (r *run) inflict(f fault) {
	r.await("Redis and NATS have their copies", r.redundant)
	e := &episode{fault: f}
	r.episodes = append(r.episodes, e)
	r.turn.Store(int64(len(r.episodes)))
	time.Sleep(r.hold / 6)
	e.from = r.now()
	e.to = e.from + patience // in case the run ends here
	r.say("%s", f.name)
	heal := f.strike(r, e)
	time.Sleep(e.from + r.hold - r.now())
	e.healed = r.now()
	heal()
	r.await("the fleet has recovered", func() error { return firstOf(r.well, func() error { return r.ledger.writing(e.healed) }) })
	e.to = r.now()
}

func firstOf(conditions ...func() error) error {
	for _, condition := range conditions {
		if err := condition(); err != nil {
			return err
		}
	}
	return nil
}

// audit brings the fleet to rest, makes the checks that need that, and lets the load go on.
func (r *run) audit() {
	r.drainPools()
	r.stopAll()
	r.auditCounts()
	r.checkResources()
	r.resume()
}

func (r *run) auditCounts() {
	r.say("audit")
	r.checkQuotas()
	r.turn.Store(0)
	r.checkHistory()
	r.checkConversions()
}
