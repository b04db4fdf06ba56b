package broker

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"golang.org/x/sys/unix"
)

const (
	embeddedStartTimeout = 30 * time.Second
	embeddedMaxStore     = 1 << 30
	embeddedMaxMemory    = 64 << 20
	// roomToRestart is the free space without which a restart would only fail again.
	roomToRestart = 1 << 20
	restartEvery  = 5 * time.Second
)

// embedded is a server with JetStream inside the process, on no port. JetStream stays off once a write has
// failed, as on a full disk, so the server is replaced when there is room again.
type embedded struct {
	dir     string
	current atomic.Pointer[server.Server]

	mu          sync.Mutex // guards the fields below, and orders restarts
	restartedAt time.Time
	stopped     bool
}

func (e *embedded) start() error {
	s, err := server.NewServer(&server.Options{
		ServerName: "embedded", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: e.dir, SyncAlways: true,
		JetStreamMaxStore: embeddedMaxStore, JetStreamMaxMemory: embeddedMaxMemory,
	})
	if err != nil {
		return fmt.Errorf("embedded NATS: %w", err)
	}
	failure := &fatalLog{}
	s.SetLogger(failure, false, false)
	s.Start()
	if err := failure.err.Load(); err != nil || !s.ReadyForConnections(embeddedStartTimeout) {
		s.Shutdown()
		if err != nil {
			return fmt.Errorf("embedded NATS in %s: %w", e.dir, *err)
		}
		return fmt.Errorf("embedded NATS in %s did not start", e.dir)
	}
	e.current.Store(s)
	return nil
}

// InProcessConn implements nats.InProcessConnProvider.
func (e *embedded) InProcessConn() (net.Conn, error) { return e.current.Load().InProcessConn() }

// restartIfBroken returns at once if a restart is under way or would not help.
func (e *embedded) restartIfBroken() error {
	if !e.mu.TryLock() {
		return nil
	}
	defer e.mu.Unlock()
	var disk unix.Statfs_t
	if e.stopped || time.Since(e.restartedAt) < restartEvery || unix.Statfs(e.dir, &disk) != nil || disk.Bavail*uint64(disk.Bsize) < roomToRestart {
		return nil
	}
	e.restartedAt = time.Now()
	e.shutDown()
	return e.start()
}

func (e *embedded) stop() {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.stopped = true
	e.shutDown()
}

func (e *embedded) shutDown() {
	s := e.current.Load()
	s.Shutdown()
	s.WaitForShutdown()
}

// fatalLog is the only way to learn why an embedded server gave up.
type fatalLog struct{ err atomic.Pointer[error] }

func (l *fatalLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.err.Store(&err)
}

func (*fatalLog) Errorf(string, ...any)  {}
func (*fatalLog) Warnf(string, ...any)   {}
func (*fatalLog) Noticef(string, ...any) {}
func (*fatalLog) Debugf(string, ...any)  {}
func (*fatalLog) Tracef(string, ...any)  {}
