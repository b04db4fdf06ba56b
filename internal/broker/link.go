// Package broker is a node's one connection to NATS, external or embedded, and the streams that it keeps there.
package broker

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/tidegate/tidegate/internal/status"
)

const (
	// ReconnectEvery is how often a lost server is tried.
	ReconnectEvery = 500 * time.Millisecond
	// Timeout bounds one exchange with the server.
	Timeout = 2 * time.Second
	// HeaderRoom is what a message needs besides its body.
	HeaderRoom = 512
	pingEvery  = 2 * time.Second
	// presumedPayload stands in for the server's limit until there has been a connection.
	presumedPayload = 64 << 10
)

// ErrDown is the error of whatever needs NATS while there is no connection.
var ErrDown = errors.New("NATS is unreachable")

// Options is what a Link needs besides its settings.
type Options struct {
	Fleet, Node string
	// Dir holds the embedded server's store.
	Dir string
	// OnError is told what goes wrong in the background. It must not block.
	OnError func(error)
}

// Link is a connection that never gives up, whether or not the server is there yet.
type Link struct {
	Options
	Conn      *nats.Conn
	JetStream jetstream.JetStream
	replicas  int
	embedded  *embedded // nil with an external server
	servers   string

	// state and maxPayload are kept here because the connection's own answers can wait on its lock.
	state      atomic.Pointer[state]
	maxPayload atomic.Int64
	mu         sync.Mutex // guards watchers, and orders the changes of state
	// watchers are told when NATS is lost and regained.
	watchers []func(up bool)
}

type state struct {
	up    bool
	since time.Time
	cause string
}

// Open connects to the configured NATS, or starts an embedded one. An unreachable server is no error.
func Open(settings Settings, options Options) (*Link, error) {
	l := &Link{Options: options, replicas: settings.Replicas, servers: hostsOf(settings.URL)}
	l.maxPayload.Store(presumedPayload)
	l.state.Store(&state{since: time.Now()})
	login, err := settings.login()
	if err != nil {
		return nil, fmt.Errorf("nats: %w", err)
	}
	if settings.URL == "" {
		l.embedded = &embedded{dir: options.Dir}
		if err := l.embedded.start(); err != nil {
			return nil, err
		}
		login = append(login, nats.InProcessServer(l.embedded))
	}
	if l.Conn, err = nats.Connect(string(settings.URL), append(login, l.behaviour()...)...); err != nil {
		l.stopEmbedded()
		if strings.Contains(err.Error(), "@") {
			return nil, errors.New("nats.url cannot be used")
		}
		return nil, fmt.Errorf("nats: %w", err)
	}
	l.JetStream, _ = jetstream.New(l.Conn) // fails only for an option
	if l.Conn.IsConnected() {
		l.connected(l.Conn)
	}
	return l, nil
}

func hostsOf(urls URL) string {
	var hosts []string
	for text := range strings.SplitSeq(string(urls), ",") {
		if parsed, err := url.Parse(text); err == nil {
			hosts = append(hosts, parsed.Host)
		}
	}
	slices.Sort(hosts)
	return strings.Join(hosts, ",")
}

func (l *Link) behaviour() []nats.Option {
	return []nats.Option{
		nats.Name("tidegate " + l.Node),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(ReconnectEvery), nats.ReconnectJitter(ReconnectEvery/5, ReconnectEvery/5),
		nats.Timeout(Timeout), nats.FlusherTimeout(Timeout), nats.PingInterval(pingEvery),
		// A write that was reported as failed must not reach the server later.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.ConnectHandler(l.connected), nats.ReconnectHandler(l.connected),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { l.set(false, err) }),
		nats.ReconnectErrHandler(func(conn *nats.Conn, err error) { l.explain(conn, err) }),
		nats.ErrorHandler(func(conn *nats.Conn, _ *nats.Subscription, err error) { l.explain(conn, err) }),
	}
}

func (l *Link) connected(conn *nats.Conn) {
	if limit := conn.MaxPayload(); limit > 0 {
		l.maxPayload.Store(limit)
	}
	l.set(true, nil)
}

// explain notes why there is no connection, if there is none.
func (l *Link) explain(conn *nats.Conn, err error) {
	if l.OnError(err); !conn.IsConnected() {
		l.set(false, err)
	}
}

func (l *Link) set(up bool, cause error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	old, next := l.state.Load(), &state{up: up, since: time.Now()}
	if old.up == up {
		next.since = old.since
	}
	if cause != nil {
		next.cause = strings.TrimPrefix(cause.Error(), "nats: ")
	}
	if l.state.Store(next); old.up != up {
		for _, watcher := range l.watchers {
			watcher(up)
		}
	}
}

// Watch has a function told whenever NATS is lost or regained, and at once if it is down. It must not block.
func (l *Link) Watch(watcher func(up bool)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.watchers = append(l.watchers, watcher); !l.Up() {
		watcher(false)
	}
}

// Up reports whether there is a connection.
func (l *Link) Up() bool { return l.state.Load().up }

// Await waits for a connection, and returns false if stop is closed while there is none.
func (l *Link) Await(stop <-chan struct{}) bool {
	for !l.Up() {
		select {
		case <-stop:
			return false
		case <-time.After(ReconnectEvery / 5):
		}
	}
	return true
}

// Since returns when the connection was last made or lost.
func (l *Link) Since() time.Time { return l.state.Load().since }

// Embedded reports whether the server is in this process, where no other node can reach it.
func (l *Link) Embedded() bool { return l.embedded != nil }

// Servers tells one NATS from another by the configured addresses, without their credentials.
func (l *Link) Servers() string { return l.servers }

// Status returns the state of the connection.
func (l *Link) Status() status.Service {
	s := l.state.Load()
	return status.Service{External: !l.Embedded(), Up: s.up, Cause: s.cause}
}

// Subject returns the fleet's own subject of that name.
func (l *Link) Subject(name string) string { return l.Fleet + "." + name }

// Subscribe handles the messages of one of the fleet's subjects, through a bounded queue.
func (l *Link) Subscribe(subject string, handle nats.MsgHandler) (*nats.Subscription, error) {
	const pendingMessages, pendingBytes = 4096, 16 << 20
	subscription, err := l.Conn.Subscribe(l.Subject(subject), handle)
	if err == nil {
		err = subscription.SetPendingLimits(pendingMessages, pendingBytes)
	}
	return subscription, err
}

// MaxBody returns the size of the largest body that the server takes.
func (l *Link) MaxBody() int { return max(int(l.maxPayload.Load())-HeaderRoom, HeaderRoom) }

// Close sends what is buffered and disconnects.
func (l *Link) Close() {
	if l.Up() {
		_ = l.Conn.FlushTimeout(Timeout)
	}
	l.Conn.Close()
	l.stopEmbedded()
}

func (l *Link) stopEmbedded() {
	if l.embedded != nil {
		l.embedded.stop()
	}
}
