package chaos

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// natsLeader returns the server that leads a stream of acknowledged writes. The seed says which stream.
func (r *run) natsLeader() *harness.NATS {
	names := []string{"tidegate_revisions", "tidegate_actions", "tidegate_attribution_events"}
	name, leader := names[r.choices.IntN(len(names))], 0
	r.await(name+" has a leader", func() error {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		stream, err := r.jetStream.Stream(ctx, name)
		if err == nil {
			_, err = fmt.Sscanf(stream.CachedInfo().Cluster.Leader, "s%d", &leader)
		}
		return err
	})
	return r.cluster[leader]
}

func (r *run) awaitWritesWithoutIt() {
	since := r.now()
	r.await("the other two servers take writes", func() error { return r.ledger.writing(since) })
}

func killNATSLeader(r *run, _ *episode) func() {
	leader := r.natsLeader()
	leader.Kill()
	r.awaitWritesWithoutIt()
	return leader.Start
}

func freezeNATSLeader(r *run, _ *episode) func() {
	leader := r.natsLeader()
	leader.Signal(syscall.SIGSTOP)
	r.awaitWritesWithoutIt()
	return func() { leader.Signal(syscall.SIGCONT) }
}

// loseNATSQuorum kills the leader, and a second server at some time in the election or after it.
func loseNATSQuorum(r *run, _ *episode) func() {
	leader := r.natsLeader()
	others := slices.DeleteFunc(slices.Clone(r.cluster), func(server *harness.NATS) bool { return server == leader })
	second := others[r.choices.IntN(len(others))]
	leader.Kill()
	time.Sleep(time.Duration(r.choices.Float64() * float64(r.hold)))
	return r.killNATS(leader, second)
}

func killAllNATS(r *run, _ *episode) func() { return r.killNATS(r.cluster...) }

func (r *run) killNATS(servers ...*harness.NATS) (heal func()) {
	for _, server := range servers {
		server.Kill()
	}
	r.await("a write is refused", func() error { return r.refuses(r.members[0], http.StatusServiceUnavailable) })
	return func() {
		for _, server := range servers {
			server.Start()
		}
	}
}
