// Package brokertest runs a real NATS server inside a test, on loopback.
package brokertest

import (
	"net"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/tidegate/tidegate/internal/broker"
)

// patience only matters when a test is about to fail.
const patience = 30 * time.Second

// Server has JetStream, and can be stopped and started again at the same address.
type Server struct {
	// Dir holds the store, and may be changed while the server is stopped.
	Dir     string
	t       testing.TB
	port    int
	running *server.Server
}

// Start returns a running server.
func Start(t testing.TB) *Server {
	t.Helper()
	s := &Server{Dir: t.TempDir(), t: t, port: server.RANDOM_PORT}
	s.Start()
	return s
}

// Start runs a server that was stopped.
func (s *Server) Start() {
	s.t.Helper()
	running, err := server.NewServer(&server.Options{Host: "127.0.0.1", Port: s.port, NoSigs: true, NoLog: true, JetStream: true, StoreDir: s.Dir})
	if err != nil {
		s.t.Fatal(err)
	}
	s.running = running
	s.t.Cleanup(s.Stop)
	if running.Start(); !running.ReadyForConnections(patience) {
		s.t.Fatal("NATS did not start")
	}
	s.port = running.Addr().(*net.TCPAddr).Port
}

// Stop waits for the server's end.
func (s *Server) Stop() {
	s.running.Shutdown()
	s.running.WaitForShutdown()
}

// Link connects a node of the fleet "test", whether or not the server is running.
func (s *Server) Link(node string) *broker.Link {
	s.t.Helper()
	link, err := broker.Open(broker.Settings{URL: broker.URL(s.running.ClientURL())}, broker.Options{Fleet: "test", Node: node, OnError: func(error) {}})
	if err != nil {
		s.t.Fatal(err)
	}
	s.t.Cleanup(link.Close)
	return link
}
