package chaos

import (
	"fmt"
	"strings"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

func (r *run) awaitAllAlone() {
	r.await("the nodes do without Redis", func() error {
		return r.withStatus(func(s harness.NodeStatus) error { return unless(!s.Redis.Up, "it uses Redis") })
	})
}

func freezeRedis(r *run, _ *episode) func() {
	r.redis.Primary.Signal(syscall.SIGSTOP)
	r.awaitAllAlone()
	return func() { r.redis.Primary.Signal(syscall.SIGCONT) }
}

// killRedis brings the same server back, with its append-only file.
func killRedis(r *run, e *episode) func() {
	// receiptLife is how long Redis knows a call that it has run.
	const receiptLife = 10 * time.Second
	r.redis.Primary.Kill()
	r.awaitAllAlone()
	return func() {
		r.redis.Primary.Start()
		if r.awaitRedisInUse(); r.now()-e.from > receiptLife {
			e.forgetful = span{e.from, e.from}
		}
	}
}

func (r *run) awaitRedisInUse() {
	r.await("the nodes use Redis", func() error {
		return r.withStatus(func(s harness.NodeStatus) error { return unless(s.Redis.Up, "it does without") })
	})
}

// failOverRedis leaves it to the sentinel to notice. At other times that waits for long, so that it does not take a
// starved server for a dead one.
func failOverRedis(r *run, e *episode) func() {
	r.awaitReplicaKnown()
	e.from = r.now()
	r.redis.Primary.Kill()
	e.forgetful = span{e.from, r.now()}
	r.awaitAllAlone()
	return func() {
		r.redis.Sentinel.Do("SENTINEL", "SET", harness.SentinelMaster, "down-after-milliseconds", 1000, "failover-timeout", 10000)
		r.awaitPromotion()
		r.redis.Sentinel.Do("SENTINEL", "SET", harness.SentinelMaster, "down-after-milliseconds", 600000)
		e.healed = r.now()
		r.awaitRedisInUse()
		r.redis.Replica.Start()
		r.demote()
	}
}

// switchOverRedis promotes the replica while the primary lives. What that takes until the nodes have left it is lost.
func switchOverRedis(r *run, e *episode) func() {
	r.awaitReplicaKnown()
	e.from = r.now()
	r.await("the sentinel agrees", func() error {
		return r.redis.Sentinel.Client.Do(r.t.Context(), "SENTINEL", "FAILOVER", harness.SentinelMaster).Err()
	})
	r.awaitPromotion()
	r.await("the nodes have left the old primary", func() error {
		clients := r.redis.Replica.Client.ClientList(r.t.Context()).Val()
		return unless(!strings.Contains(clients, "cmd=eval"), "it has %s", clients)
	})
	e.forgetful = span{e.from, r.now()}
	r.say("  the nodes had left the old primary after %s", e.forgetful.length().Round(100*time.Millisecond))
	return r.demote
}

func (r *run) awaitReplicaKnown() {
	r.await("the sentinel knows the replica", func() error {
		replicas, err := r.redis.Sentinel.Client.Do(r.t.Context(), "SENTINEL", "REPLICAS", harness.SentinelMaster).Result()
		text := fmt.Sprint(replicas)
		return unless(strings.Contains(text, "master-link-status ok") && strings.Contains(text, "flags slave link"), "%s, %v", text, err)
	})
}

// awaitPromotion has the two servers change places.
func (r *run) awaitPromotion() {
	_, port := r.redis.Replica.HostPort()
	r.await("the sentinel names the replica", func() error {
		named := fmt.Sprint(r.redis.Sentinel.Do("SENTINEL", "GET-MASTER-ADDR-BY-NAME", harness.SentinelMaster))
		return unless(strings.Contains(named, port), "it names %s", named)
	})
	r.redis.Primary, r.redis.Replica = r.redis.Replica, r.redis.Primary
}

// demote does at once what the sentinel would after some seconds.
func (r *run) demote() {
	host, port := r.redis.Primary.HostPort()
	r.await("the old primary follows the new", func() error { return r.redis.Replica.Client.Do(r.t.Context(), "REPLICAOF", host, port).Err() })
}
