package chaos

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/test/harness"
)

// rig is the servers.
type rig struct {
	members []*member
	// lives has every process that has been a member.
	lives     []*life
	redis     *harness.WatchedRedis
	cluster   harness.Cluster
	jetStream jetstream.JetStream
	// app is always well. shaky and sound are the addresses of the upstream that has the faults.
	app, shaky, sound, collector *service
}

// member is a place in the fleet, which outlasts the process that fills it.
type member struct {
	name string
	// share is its part of the load.
	share               float64
	file, listen, admin string
	disk                *disk
	log                 *logReader
	client              *http.Client
	life                atomic.Pointer[life]
	inService           atomic.Bool
}

// life is one process.
type life struct {
	*harness.Node
	member *member
	// span ends when it was killed, or was due to close its ports.
	span
	// first is what it held at its first audit, which came after so many episodes.
	first        *holdings
	faultsBefore int
}

const forever = time.Duration(1<<63 - 1)

func (r *run) startRig() {
	// The file outlasts a killed process, whether or not it is synced.
	r.redis = harness.RedisAccess{}.StartWatched(r.t, "", "appendonly yes", "appendfsync no")
	r.cluster = harness.StartCluster(r.t)
	conn, err := nats.Connect(r.cluster.URL(), nats.MaxReconnects(-1), nats.ReconnectWait(200*time.Millisecond), nats.Timeout(patience))
	r.must(err)
	r.t.Cleanup(conn.Close)
	r.jetStream, err = jetstream.New(conn)
	r.must(err)
	r.app, r.shaky, r.sound, r.collector = r.startService(), r.startService(), r.startService(), r.startService()
	r.await("NATS has a leader", func() error {
		ctx, cancel := context.WithTimeout(r.t.Context(), time.Second)
		defer cancel()
		_, err := r.jetStream.AccountInfo(ctx)
		return err
	})
	for i, share := range []float64{0.5, 0.3, 0.2} {
		folder := r.t.TempDir()
		m := &member{
			name: string(rune('a' + i)), share: share, file: filepath.Join(folder, "tidegate.yaml"),
			listen: harness.ReserveAddress(r.t), admin: harness.ReserveAddress(r.t),
			disk: r.newDisk(folder), log: r.newLogReader(folder),
			client: &http.Client{Timeout: harness.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: mostInFlight}},
		}
		r.members = append(r.members, m)
		r.must(os.WriteFile(m.file, r.settings(m, usualSample), 0o600))
		r.startMember(m)
	}
}

// startMember returns once the node is ready and gets its part of the load.
func (r *run) startMember(m *member) {
	l := &life{member: m, span: span{r.now(), forever}, Node: harness.NewNode(harness.StartFile(r.t, m.file))}
	r.lives = append(r.lives, l)
	m.life.Store(l)
	r.await(m.name+" is ready", func() error {
		status := l.Status()
		return unless(status.Ready && status.Config.Revision > 0, "%+v", status)
	})
	m.inService.Store(true)
}

// pick returns a member that is in service, by the shares.
func (r *run) pick(draw float64) *member {
	serving := slices.DeleteFunc(slices.Clone(r.members), func(m *member) bool { return !m.inService.Load() })
	total := 0.0
	for _, m := range serving {
		total += m.share
	}
	for _, m := range serving {
		if draw -= m.share / total; draw < 0 {
			return m
		}
	}
	return serving[0]
}

// refusal is a reply of the admin API other than 200.
type refusal struct{ harness.Reply }

func (r refusal) Error() string { return fmt.Sprintf("%d %s", r.Status, strings.TrimSpace(r.Body)) }

// call uses the admin API from any goroutine, and reads the reply into a value.
func (m *member) call(method, target, body string, into any) error {
	reply, err := m.life.Load().TryCall(method, target, body, "If-Match: *")
	switch {
	case err != nil:
		return err
	case reply.Status != http.StatusOK:
		return refusal{reply}
	}
	return json.Unmarshal([]byte(reply.Body), into)
}

// onEach returns the first error of the members that are in service.
func (r *run) onEach(condition func(*member) error) error {
	for _, m := range r.members {
		if !m.inService.Load() {
			continue
		}
		if err := condition(m); err != nil {
			return fmt.Errorf("node %s: %w", m.name, err)
		}
	}
	return nil
}

// withStatus is onEach for what the nodes say of themselves.
func (r *run) withStatus(condition func(harness.NodeStatus) error) error {
	return r.onEach(func(m *member) error {
		var status harness.NodeStatus
		return firstOf(func() error { return m.call(http.MethodGet, "/status", "", &status) }, func() error { return condition(status) })
	})
}

// well returns what any node still reports as wrong.
func (r *run) well() error {
	return r.withStatus(func(s harness.NodeStatus) error {
		for _, upstream := range s.Upstreams {
			for _, address := range upstream.Releases[0].Addresses {
				if address.Condition != "up" {
					return fmt.Errorf("an address of %s is %s", upstream.Name, address.Condition)
				}
			}
		}
		return unless(s.Ready && s.Redis.Up && s.NATS.Up && len(s.Problems) == 0 && s.Config.Error == "",
			"ready %t, Redis %t, NATS %t, problems %q %s", s.Ready, s.Redis.Up, s.NATS.Up, s.Problems, s.Config.Error)
	})
}

// redundant returns an error while a copy in Redis or NATS is behind. A fault would then be two.
func (r *run) redundant() error {
	replication := r.redis.Replica.Client.Info(r.t.Context(), "replication").Val()
	if !strings.Contains(replication, "master_link_status:up") {
		return fmt.Errorf("the replica of Redis says %q", replication)
	}
	ctx, cancel := context.WithTimeout(r.t.Context(), 2*time.Second)
	defer cancel()
	streams, behind := r.jetStream.ListStreams(ctx), []string{}
	for info := range streams.Info() {
		if c := info.Cluster; c == nil || c.Leader == "" || len(c.Replicas) != 2 || !c.Replicas[0].Current || !c.Replicas[1].Current {
			behind = append(behind, info.Config.Name)
		}
	}
	return unless(streams.Err() == nil && len(behind) == 0, "streams %v lack a current copy (%v)", behind, streams.Err())
}

func (r *run) saveLogs() {
	if *logFolder == "" {
		return
	}
	logs := map[string]string{"sentinel": r.redis.Sentinel.Stdout.String()}
	for _, l := range r.lives {
		logs["node-"+l.member.name] += l.Stderr.String()
	}
	for i, server := range r.cluster {
		logs[fmt.Sprint("nats-", i)] = server.Stderr.String()
	}
	r.must(os.MkdirAll(*logFolder, 0o750))
	for name, text := range logs {
		r.must(os.WriteFile(filepath.Join(*logFolder, name+".log"), []byte(text), 0o600))
	}
}
