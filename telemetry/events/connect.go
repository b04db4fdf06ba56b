package events

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
)

// Settings is the `nats` section.
type Settings struct {
	URL URL `yaml:"url"`
}

// URL is one NATS server's address, or several separated by commas.
type URL string

// Secret keeps credentials in the URL out of messages.
func (URL) Secret() {}

// UnmarshalText takes host:port for nats://host:port.
func (u *URL) UnmarshalText(raw []byte) error {
	var servers []string
	for text := range strings.SplitSeq(string(raw), ",") {
		if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
			text = "nats://" + text
		}
		parsed, err := url.Parse(text)
		if err != nil || parsed.Hostname() == "" || !slices.Contains([]string{"nats", "tls", "ws", "wss"}, parsed.Scheme) {
			return errors.New("is not a NATS URL; write one like nats://127.0.0.1:4222")
		}
		servers = append(servers, text)
	}
	*u = URL(strings.Join(servers, ","))
	return nil
}

const (
	embeddedStartTimeout = 30 * time.Second
	embeddedMaxStore     = 1 << 30
	embeddedMaxMemory    = 64 << 20
	reconnectEvery       = 500 * time.Millisecond
	networkTimeout       = 2 * time.Second
)

// startEmbedded runs a server with JetStream inside the process, on no port.
func startEmbedded(dir string) (*server.Server, error) {
	embedded, err := server.NewServer(&server.Options{
		ServerName: "embedded", DontListen: true, NoSigs: true,
		JetStream: true, StoreDir: dir, SyncAlways: true,
		JetStreamMaxStore: embeddedMaxStore, JetStreamMaxMemory: embeddedMaxMemory,
	})
	if err != nil {
		return nil, fmt.Errorf("embedded NATS: %w", err)
	}
	failure := &fatalLog{}
	embedded.SetLogger(failure, false, false)
	embedded.Start()
	if err := failure.err.Load(); err != nil || !embedded.ReadyForConnections(embeddedStartTimeout) {
		embedded.Shutdown()
		if err != nil {
			return nil, fmt.Errorf("embedded NATS in %s: %w", dir, *err)
		}
		return nil, fmt.Errorf("embedded NATS in %s did not start", dir)
	}
	return embedded, nil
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

// connect returns a connection that never gives up, whether or not the server is there yet.
func (b *Bus) connect(address URL) (*nats.Conn, error) {
	options := []nats.Option{
		nats.Name("tidegate " + b.Node),
		nats.RetryOnFailedConnect(true), nats.MaxReconnects(-1), nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(reconnectEvery), nats.Timeout(networkTimeout), nats.FlusherTimeout(networkTimeout),
		nats.PingInterval(5 * time.Second),
		// The bus's own queue waits out an outage, where what is dropped gets counted.
		nats.ReconnectBufSize(-1),
		nats.NoCallbacksAfterClientClose(),
		nats.ConnectHandler(func(*nats.Conn) { b.setUp(true) }),
		nats.ReconnectHandler(func(*nats.Conn) { b.setUp(true) }),
		nats.DisconnectErrHandler(func(*nats.Conn, error) { b.setUp(false) }),
		nats.ReconnectErrHandler(func(_ *nats.Conn, err error) { b.OnError(err) }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { b.OnError(err) }),
	}
	if b.embedded != nil {
		options = append(options, nats.InProcessServer(b.embedded))
	}
	return nats.Connect(string(address), options...)
}
