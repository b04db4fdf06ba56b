package harness

import (
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

// NATS is a nats-server. It can be killed and started again at the same address.
type NATS struct {
	*Process
	Address string
	file    string
	t       testing.TB
}

// JetStream returns the line of server settings that turns JetStream on, with its store in dir.
func JetStream(dir string) string { return fmt.Sprintf("jetstream { store_dir: %q }", dir) }

// NewNATS returns a server, with those lines of settings, that is not running yet.
func NewNATS(t testing.TB, settings ...string) *NATS {
	t.Helper()
	n := &NATS{Address: ReserveAddress(t), file: filepath.Join(t.TempDir(), "nats.conf"), t: t}
	if err := os.WriteFile(n.file, fmt.Appendf(nil, "listen: %q\n%s\n", n.Address, strings.Join(settings, "\n")), 0o600); err != nil {
		t.Fatal(err)
	}
	return n
}

// StartNATS returns a running server.
func StartNATS(t testing.TB, settings ...string) *NATS {
	t.Helper()
	n := NewNATS(t, settings...)
	n.Start()
	return n
}

// Start runs the server and waits until it accepts connections.
func (n *NATS) Start() {
	n.t.Helper()
	n.Process = Spawn(n.t, exec.Command("nats-server", "-c", n.file))
	awaitOutput(n.Process, &n.Stderr, "Server is ready")
}

func (n *NATS) connect() *nats.Conn {
	n.t.Helper()
	conn, err := nats.Connect(n.Address, nats.Timeout(Patience), nats.NoReconnect())
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(conn.Close)
	return conn
}

// JetStream returns a client that lasts until the server stops.
func (n *NATS) JetStream() jetstream.JetStream {
	n.t.Helper()
	js, err := jetstream.New(n.connect())
	if err != nil {
		n.t.Fatal(err)
	}
	return js
}

// Subscribe collects what is published from now until the server stops.
func (n *NATS) Subscribe(subject string) *Subscriber {
	n.t.Helper()
	s, conn := &Subscriber{t: n.t}, n.connect()
	if _, err := conn.Subscribe(subject, func(m *nats.Msg) { s.add(m.Subject, m.Header, m.Data) }); err != nil {
		n.t.Fatal(err)
	}
	if err := conn.FlushTimeout(Patience); err != nil {
		n.t.Fatal(err)
	}
	return s
}

// Replay waits for a stream to exist, and collects all that it holds or comes to hold.
func (n *NATS) Replay(stream string) *Subscriber {
	n.t.Helper()
	js := n.JetStream()
	var consumer jetstream.Consumer
	Eventually(n.t, "the stream "+stream+" exists", func() bool {
		var err error
		consumer, err = js.CreateConsumer(n.t.Context(), stream, jetstream.ConsumerConfig{AckPolicy: jetstream.AckNonePolicy, InactiveThreshold: Patience})
		return err == nil
	})
	s := &Subscriber{t: n.t}
	consuming, err := consumer.Consume(func(m jetstream.Msg) { s.add(m.Subject(), m.Headers(), m.Data()) })
	if err != nil {
		n.t.Fatal(err)
	}
	n.t.Cleanup(consuming.Stop)
	return s
}

// Event is a CloudEvent and the message that it came in. Its own fields are empty if that was not JSON.
type Event struct {
	SpecVersion, ID, Source, Type, DataContentType string
	Time                                           time.Time
	Data                                           map[string]any

	Subject string      `json:"-"`
	Header  nats.Header `json:"-"`
	Raw     []byte      `json:"-"`
}

// Subscriber holds the events that have arrived.
type Subscriber struct {
	t      testing.TB
	mu     sync.Mutex // guards events
	events []Event
}

func (s *Subscriber) add(subject string, header nats.Header, body []byte) {
	event := Event{Subject: subject, Header: header, Raw: body}
	_ = json.Unmarshal(body, &event)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.events = append(s.events, event)
}

// Events returns, in order, the events whose subject ends in topic.
func (s *Subscriber) Events(topic string) []Event {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.events), func(e Event) bool { return !strings.HasSuffix(e.Subject, topic) })
}

// Await waits for so many events whose subject ends in topic, and returns all that there are.
func (s *Subscriber) Await(count int, topic string) []Event {
	s.t.Helper()
	Eventually(s.t, fmt.Sprintf("%d events about %s arrive", count, topic), func() bool { return len(s.Events(topic)) >= count })
	return s.Events(topic)
}
