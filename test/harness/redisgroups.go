package harness

import (
	"crypto/rand"
	"fmt"
	"net"
	"testing"
)

// SentinelMaster is the name by which a sentinel knows its servers.
const SentinelMaster = "limits"

// WatchedRedis is a primary and its replica, under a sentinel that fails over only when it is told to.
type WatchedRedis struct{ Sentinel, Primary, Replica *Redis }

// StartWatched returns running servers, with those lines of settings. Their sentinel has a password of its own.
func (a RedisAccess) StartWatched(t testing.TB, sentinelPassword string, serverSettings ...string) *WatchedRedis {
	t.Helper()
	w := &WatchedRedis{Primary: a.Start(t, serverSettings...)}
	host, port := w.Primary.HostPort()
	w.Replica = a.Start(t, append(serverSettings, "replicaof "+host+" "+port)...)
	w.Replica.Await("master_link_status:up", "INFO", "replication")
	settings := []string{
		fmt.Sprintf("sentinel monitor %s %s %s 1", SentinelMaster, host, port),
		"sentinel down-after-milliseconds " + SentinelMaster + " 600000",
	}
	if a.Password != "" {
		settings = append(settings, "sentinel auth-pass "+SentinelMaster+" "+a.Password)
	}
	w.Sentinel = RedisAccess{CA: a.CA, Password: sentinelPassword}.New(t, settings...)
	w.Sentinel.args, w.Sentinel.ready = append(w.Sentinel.args, "--sentinel"), "+monitor"
	w.Sentinel.Start()
	w.Sentinel.Await("master-link-status ok", "SENTINEL", "REPLICAS", SentinelMaster)
	return w
}

// FailOver waits until the sentinel names the replica as the primary.
func (w *WatchedRedis) FailOver() {
	w.Sentinel.t.Helper()
	w.Sentinel.Await("OK", "SENTINEL", "FAILOVER", SentinelMaster)
	_, port := w.Replica.HostPort()
	w.Sentinel.Await(port, "SENTINEL", "GET-MASTER-ADDR-BY-NAME", SentinelMaster)
}

// AwaitCopy waits until a replica has all that its primary has now.
func (r *Redis) AwaitCopy(primary *Redis) {
	r.t.Helper()
	mark := rand.Text()
	primary.Do("SET", "mark", mark)
	r.Await(mark, "GET", "mark")
}

// StartCluster returns three masters that serve all slots. None is taken for lost within a test's time.
func (a RedisAccess) StartCluster(t testing.TB) []*Redis {
	t.Helper()
	const size, slots = 3, 16384
	var masters []*Redis
	for i := range size {
		master := a.JoinCluster(t, masters)
		master.Do("CLUSTER", "ADDSLOTSRANGE", i*slots/size, (i+1)*slots/size-1)
		masters = append(masters, master)
	}
	for _, master := range masters {
		master.Await("cluster_state:ok", "CLUSTER", "INFO")
	}
	return masters
}

// JoinCluster returns a running server, without slots, that the others have been told to meet.
func (a RedisAccess) JoinCluster(t testing.TB, others []*Redis) *Redis {
	t.Helper()
	_, bus, _ := net.SplitHostPort(ReserveAddress(t))
	r := a.Start(t, "cluster-enabled yes", "cluster-port "+bus, "cluster-node-timeout 120000")
	// Servers whose epochs are the same would first have to settle that.
	r.Do("CLUSTER", "SET-CONFIG-EPOCH", len(others)+1)
	host, port := r.HostPort()
	for _, other := range others {
		other.Do("CLUSTER", "MEET", host, port, bus)
	}
	return r
}
