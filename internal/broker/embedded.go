package broker

import (
	"errors"
	"fmt"
	"net"
	"path/filepath"
	"strings"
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
	// Without this much free space, and so many free inodes, a restart would only fail again.
	roomToRestart, filesToRestart = 1 << 20, 64
	restartEvery                  = 5 * time.Second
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

// start does without JetStream if the disk is too full for it, since traffic needs no store.
func (e *embedded) start() error {
	err := e.run(true)
	if err != nil && !e.hasRoom() {
		return e.run(false)
	}
	return err
}

func (e *embedded) hasRoom() bool {
	var disk unix.Statfs_t
	if unix.Statfs(e.dir, &disk) != nil && unix.Statfs(filepath.Dir(e.dir), &disk) != nil {
		return true // starting says what is wrong
	}
	return disk.Bavail*uint64(disk.Bsize) >= roomToRestart && (disk.Files == 0 || disk.Ffree >= filesToRestart)
}

func (e *embedded) run(jetStream bool) error {
	s, err := server.NewServer(&server.Options{
		ServerName: "embedded", DontListen: true, NoSigs: true,
		JetStream: jetStream, StoreDir: e.dir, SyncAlways: true,
		JetStreamMaxStore: embeddedMaxStore, JetStreamMaxMemory: embeddedMaxMemory,
	})
	if err != nil {
		return fmt.Errorf("embedded NATS: %w", err)
	}
	failure := &failureLog{onWriteError: sync.OnceFunc(func() { go e.replace(s) })}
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
	if e.stopped || time.Since(e.restartedAt) < restartEvery || !e.hasRoom() {
		return nil
	}
	e.restartedAt = time.Now()
	e.shutDown()
	if err := e.run(true); err != nil {
		// With no server there would be no connection, and so no failing call to ask for the next try.
		return errors.Join(err, e.run(false))
	}
	return nil
}

// replace restarts a server once there is room. After a failed write a stream no longer answers, so its callers
// only time out, as they would on a busy machine.
func (e *embedded) replace(broken *server.Server) {
	for tick := time.Tick(ReconnectEvery); broken.Running(); <-tick {
		if e.current.Load() == broken {
			_ = e.restartIfBroken() // it leaves a server without JetStream, whose callers ask again
		}
	}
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

// failureLog is the only way to learn why an embedded server gave up, or that one of its streams has.
type failureLog struct {
	err          atomic.Pointer[error]
	onWriteError func()
}

func (l *failureLog) Fatalf(format string, args ...any) {
	err := fmt.Errorf(format, args...)
	l.err.Store(&err)
}

func (l *failureLog) Errorf(format string, _ ...any) {
	if strings.Contains(strings.ToLower(format), "critical write error") {
		l.onWriteError()
	}
}

func (*failureLog) Warnf(string, ...any)   {}
func (*failureLog) Noticef(string, ...any) {}
func (*failureLog) Debugf(string, ...any)  {}
func (*failureLog) Tracef(string, ...any)  {}
