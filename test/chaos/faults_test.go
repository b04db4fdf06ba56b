package chaos

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// fault is one way of breaking things.
type fault struct {
	name string
	// strike returns once the fleet has felt the fault, so that none passes by doing nothing. heal takes its cause away.
	strike func(*run, *episode) (heal func())
	// long leaves it out of the short run.
	long bool
	// restarts is set if it ends a node's process.
	restarts bool
}

var calm = fault{name: "none", strike: func(*run, *episode) func() { return func() {} }}

var faults = []fault{
	{name: "redis-frozen", strike: freezeRedis},
	{name: "redis-killed", strike: killRedis, long: true},
	{name: "redis-failover", strike: failOverRedis},
	{name: "redis-switchover", strike: switchOverRedis, long: true},
	{name: "nats-leader-killed", strike: killNATSLeader, long: true},
	{name: "nats-leader-frozen", strike: freezeNATSLeader, long: true},
	{name: "nats-quorum-lost", strike: loseNATSQuorum},
	{name: "redis-and-nats-lost", strike: together(freezeRedis, killAllNATS), long: true},
	{name: "upstream-hung", strike: sickenUpstream(hang), long: true},
	{name: "upstream-resetting", strike: sickenUpstream(reset)},
	{name: "upstream-slow", strike: sickenUpstream(dawdle), long: true},
	{name: "collector-dead", strike: killCollector, long: true},
	{name: "collector-hung", strike: hangCollector, long: true},
	{name: "access-log-blocked", strike: blockAccessLog},
	{name: "data-dir-full", strike: fillDisk},
	{name: "reload-storm", strike: stormOfReloads},
	{name: "decider-killed", strike: killDecider, restarts: true},
	{name: "rolling-restart", strike: restartAll, restarts: true},
}

func together(first, second func(*run, *episode) func()) func(*run, *episode) func() {
	return func(r *run, e *episode) func() {
		healFirst, healSecond := first(r, e), second(r, e)
		return func() {
			healFirst()
			healSecond()
		}
	}
}

func (r *run) victim() *member { return r.members[r.choices.IntN(len(r.members))] }

func sickenUpstream(ill illness) func(*run, *episode) func() {
	return func(r *run, _ *episode) func() {
		r.shaky.illness.Store(&ill)
		r.awaitMore("a request meets the sick address", &r.shaky.arrived)
		return func() {
			r.shaky.illness.Store(nil)
			r.awaitMore("the address serves again", &r.shaky.answered)
		}
	}
}

func killCollector(r *run, _ *episode) func() {
	r.collector.kill()
	r.overflow(r.victim(), "spans")
	return func() {
		r.collector.start()
		r.awaitMore("spans arrive again", &r.collector.answered)
	}
}

func hangCollector(r *run, _ *episode) func() {
	r.collector.illness.Store(new(illness(hang)))
	r.overflow(r.victim(), "spans")
	return func() {
		r.collector.illness.Store(nil)
		r.awaitMore("spans arrive again", &r.collector.answered)
	}
}

func blockAccessLog(r *run, _ *episode) func() {
	for _, m := range r.members {
		m.log.blocked.Store(true)
	}
	r.overflow(r.victim(), "access_log")
	return func() {
		for _, m := range r.members {
			m.log.blocked.Store(false)
			r.awaitMore("the access log is written again", &m.log.reads)
		}
	}
}

func fillDisk(r *run, _ *episode) func() {
	m := r.victim()
	// It is filled again until that holds, since a file that was being replaced gives its room back.
	r.await("a write is refused", func() error {
		r.must(m.disk.fill(m.life.Load().PID()))
		return r.refuses(m, http.StatusInsufficientStorage)
	})
	return func() { r.must(m.disk.free(m.life.Load().PID())) }
}

// stormOfReloads comes at each node from three sides: signals, its file, and revisions that add and remove an upstream
// with a health check.
func stormOfReloads(r *run, _ *episode) func() {
	ctx, cancel := context.WithCancel(r.t.Context())
	var storming sync.WaitGroup
	for _, m := range r.members {
		storming.Go(func() {
			for entry := "/upstreams/spare-" + m.name; pause(ctx, r.period/20); {
				_ = r.revise(m, http.MethodPut, entry, "{ endpoints: ["+r.app.url()+"], breaker: {}, shed: adaptive, health: { path: /, every: 100ms } }", nil)
				_ = persist(r.t.Context(), func() error {
					err := r.revise(m, http.MethodDelete, entry, "", nil)
					return unless(err == nil || hasStatus(err, http.StatusNotFound), "%v", err)
				})
			}
		})
	}
	applied := func() (count int) {
		for _, m := range r.members {
			count += strings.Count(m.life.Load().Stderr.String(), "msg=config.applied")
		}
		return count
	}
	before := applied()
	for i, end := 0, r.now()+r.hold; r.now() < end; i++ {
		for _, m := range r.members {
			m.life.Load().Replace(r.settings(m, usualSample+i%2))
			m.life.Load().Signal(syscall.SIGHUP)
		}
		time.Sleep(r.period / 50)
	}
	r.await("settings are applied", func() error { return unless(applied() > before, "none were") })
	r.say("  settings were applied %d times", applied()-before)
	return func() {
		cancel()
		storming.Wait()
	}
}

// killDecider has the others take the rollout over, and abort it before the node returns.
func killDecider(r *run, e *episode) func() {
	r.ledger.steering.Lock()
	release := sync.OnceFunc(r.ledger.steering.Unlock)
	r.t.Cleanup(release)
	var victim *member
	r.await("a node runs the rollout", func() error {
		view, err := r.steer(r.members[0], "start", "")
		if i := slices.IndexFunc(r.members, func(m *member) bool { return m.life.Load().Status().ID == view.Decider }); i >= 0 {
			victim = r.members[i]
		}
		return unless(victim != nil, "%+v, %v", view, err)
	})
	dead, id := victim.life.Load(), victim.life.Load().Status().ID
	e.from = r.now()
	dead.to = e.from
	dead.Kill()
	victim.inService.Store(false)
	e.forgetful = span{e.from, r.now()}
	r.awaitRollout("another node decides", func(v rolloutView) bool { return v.Decider != id })
	r.say("  another node took the rollout over after %s", (r.now() - e.from).Round(100*time.Millisecond))
	if !r.brief {
		r.awaitRollout("the rollout moves on", func(v rolloutView) bool { return v.last() != "start" })
	}
	r.abort(r.random("abort without the decider"))
	return func() {
		r.startMember(victim)
		release()
	}
}

// restartAll takes each node out of service when it says that it is not ready, as a load balancer would.
func restartAll(r *run, e *episode) func() {
	for _, i := range r.choices.Perm(len(r.members)) {
		m := r.members[i]
		old := m.life.Load()
		old.to = r.now() + drainDelay
		old.Signal(syscall.SIGTERM)
		harness.Eventually(r.t, m.name+" is unready", func() bool {
			var status harness.NodeStatus
			return m.call(http.MethodGet, "/status", "", &status) != nil || !status.Ready
		})
		m.inService.Store(false)
		r.await(m.name+" exits", func() error { return unless(old.Exited(), "it is running") })
		r.must(unless(old.Wait() == 0, "node %s exited with status %d", m.name, old.Wait()))
		r.startMember(m)
	}
	if r.anyAlone(span{e.from, r.now()}) {
		e.forgetful = span{e.from, r.now()} // a node that stops without Redis cannot give its leases back
	}
	return func() {}
}
