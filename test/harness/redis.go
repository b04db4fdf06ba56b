package harness

import (
	"crypto/tls"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
)

// Redis is a redis-server that keeps no keys on disk. It can be killed and started again at the same address.
type Redis struct {
	*Process
	Address string
	Client  *redis.Client
	t       testing.TB
	args    []string
	ready   string
}

// RedisAccess is what servers ask of their clients, and of each other. The zero value asks nothing.
type RedisAccess struct {
	// CA, if set, has them speak only TLS, to clients with a certificate from it.
	CA       *CA
	Password string
}

// New returns a server, with those lines of settings, that is not running yet.
func (a RedisAccess) New(t testing.TB, settings ...string) *Redis {
	t.Helper()
	dir := t.TempDir()
	file := filepath.Join(dir, "redis.conf")
	r := &Redis{Address: ReserveAddress(t), t: t, args: []string{file}, ready: "Ready to accept connections"}
	options := &redis.Options{Addr: r.Address, Password: a.Password, Protocol: 2, ReadTimeout: Patience}
	host, port := r.HostPort()
	lines := []string{"bind " + host, fmt.Sprintf("dir %q", dir), `save ""`, "repl-diskless-sync-delay 0"}
	if a.Password != "" {
		lines = append(lines, "requirepass "+a.Password, "masterauth "+a.Password)
	}
	if a.CA == nil {
		lines = append(lines, "port "+port)
	} else {
		own := a.CA.Issue(host, "redis.test")
		options.TLSConfig = &tls.Config{RootCAs: a.CA.Pool(), Certificates: []tls.Certificate{own.TLS}}
		lines = append(lines, "port 0", "tls-port "+port, "tls-replication yes", "tls-cluster yes",
			fmt.Sprintf("tls-cert-file %q\ntls-key-file %q\ntls-ca-cert-file %q", own.CertFile, own.KeyFile, a.CA.File))
	}
	if err := os.WriteFile(file, []byte(strings.Join(append(lines, settings...), "\n")+"\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	r.Client = redis.NewClient(options)
	t.Cleanup(func() { _ = r.Client.Close() })
	return r
}

// Start returns a running server.
func (a RedisAccess) Start(t testing.TB, settings ...string) *Redis {
	t.Helper()
	r := a.New(t, settings...)
	r.Start()
	return r
}

// NewRedis returns an open server that is not running yet.
func NewRedis(t testing.TB) *Redis {
	t.Helper()
	return RedisAccess{}.New(t)
}

// StartRedis returns an open server that is running.
func StartRedis(t testing.TB) *Redis {
	t.Helper()
	return RedisAccess{}.Start(t)
}

// Start runs the server and waits until it accepts connections.
func (r *Redis) Start() {
	r.t.Helper()
	r.Process = Spawn(r.t, exec.Command("redis-server", r.args...))
	awaitOutput(r.Process, &r.Stdout, r.ready)
}

// HostPort returns the address as Redis's commands take it.
func (r *Redis) HostPort() (host, port string) {
	host, port, _ = net.SplitHostPort(r.Address)
	return host, port
}

// Await waits until the reply to a command has that text.
func (r *Redis) Await(text string, args ...any) {
	r.t.Helper()
	Eventually(r.t, fmt.Sprintf("redis %v says %q", args, text), func() bool {
		return strings.Contains(fmt.Sprint(r.Client.Do(r.t.Context(), args...).Val()), text)
	})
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
