package harness

import (
	"net"
	"os/exec"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Redis is a redis-server that keeps nothing on disk. It can be killed and started again at the same address.
type Redis struct {
	*Process
	Address string
	Client  *redis.Client
	t       testing.TB
}

// NewRedis returns a server that is not running yet.
func NewRedis(t testing.TB) *Redis {
	t.Helper()
	r := &Redis{Address: ReserveAddress(t), t: t}
	r.Client = redis.NewClient(&redis.Options{Addr: r.Address, Protocol: 2, ReadTimeout: Patience})
	t.Cleanup(func() { _ = r.Client.Close() })
	return r
}

// StartRedis returns a running server.
func StartRedis(t testing.TB) *Redis {
	t.Helper()
	r := NewRedis(t)
	r.Start()
	return r
}

// Start runs the server and waits until it accepts connections.
func (r *Redis) Start() {
	r.t.Helper()
	host, port, _ := net.SplitHostPort(r.Address)
	r.Process = Spawn(r.t, exec.Command("redis-server", "--bind", host, "--port", port, "--save", "", "--dir", r.t.TempDir()))
	awaitOutput(r.Process, &r.Stdout, "Ready to accept connections")
}

// Do runs a command that must succeed, and returns its result.
func (r *Redis) Do(args ...any) any {
	r.t.Helper()
	result, err := r.Client.Do(r.t.Context(), args...).Result()
	if err != nil {
		r.t.Fatalf("redis %v: %v", args, err)
	}
	return result
}

// awaitOutput waits until a server says that it is ready. A connection would not show whose server answered.
func awaitOutput(p *Process, output *Output, ready string) {
	p.t.Helper()
	Eventually(p.t, p.cmd.Path+" is ready", func() bool { return p.Exited() || strings.Contains(output.String(), ready) })
	if p.Exited() {
		p.t.Fatalf("%s exited:\n%s", p.cmd.Path, output)
	}
}
