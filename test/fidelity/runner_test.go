package fidelity

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// implementations are the proxies that must pass the table, each with the top-level settings that select it.
var implementations = []struct{ name, settings string }{
	{"standard", harness.StandardPaths},
	{"direct", "fast_paths: { callers: false }"},
	{"lean", "fast_paths: { upstreams: false }"},
	{"lean and direct", ""},
}

// atOnce is how many exchanges run together. They mostly wait, so t.Parallel's one for each core is too few.
const atOnce = 12

func TestExchanges(t *testing.T) {
	table := slices.Concat(timeouts(), uploads(), maxBodies(), connections(), failures(), targets(), headers(), framing(), streams(), tunnels())
	for _, implementation := range implementations {
		t.Run(implementation.name, func(t *testing.T) {
			stages := make([]*stage, len(table))
			for i, x := range table {
				stages[i] = newStage(t, fmt.Sprint("x", i), x)
			}
			gateway := harness.Start(t, implementation.settings+"\n"+settings(stages))
			var running sync.WaitGroup
			slots := make(chan struct{}, atOnce)
			for _, s := range stages {
				slots <- struct{}{}
				running.Go(func() {
					defer func() { <-slots }()
					t.Run(s.name, func(t *testing.T) { s.play(t, gateway) })
				})
			}
			running.Wait()
			if strings.Contains(gateway.Stderr.String(), "panic") {
				t.Error("the gateway panicked")
			}
		})
	}
}

func settings(stages []*stage) string {
	limits, upstreams, routes := "limits:\n", "upstreams:\n", "routes:\n"
	for _, s := range stages {
		service := fmt.Sprintf("endpoints: [%q]", s.address)
		route := fmt.Sprintf("upstream: %s, match: { host: %s, prefix: %q }, strip_prefix: %t",
			s.id, s.host(), cmp.Or(s.strip, "/"), s.strip != "")
		if s.canary {
			service = fmt.Sprintf("releases: { a: { %s }, b: { %[1]s } }, canary: { baseline: a, weights: { a: 1, b: 1 } }", service)
		}
		if s.breaker {
			service += ", breaker: { min_requests: 1, failure_ratio: 1%, window: 1m, open_for: 1m }"
		}
		if s.limited {
			limits += fmt.Sprintf("  %s: { rate: 1/h, burst: 1, headers: false }\n", s.id)
			route += ", limits: [" + s.id + "]"
		}
		if s.route != "" {
			route += ", " + s.route
		}
		upstreams += fmt.Sprintf("  %s: { %s }\n", s.id, service)
		routes += fmt.Sprintf("  %s: { %s }\n", s.id, route)
	}
	return limits + upstreams + routes
}

// stage is an exchange with the sockets that it is played on.
type stage struct {
	exchange
	id, address string
	listener    *net.TCPListener
	// accepted is every connection that the gateway has made to the upstream.
	accepted  []*wire
	current   map[side]*wire
	requestID string
	deadline  time.Time
}

func newStage(t *testing.T, id string, x exchange) *stage {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	s := &stage{exchange: x, id: id, address: listener.Addr().String(), listener: listener, current: map[side]*wire{}}
	if x.unreachable {
		// The near end of a connection holds its port, so that no other listener can take it.
		holder, err := net.Dial("tcp", s.address)
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(func() { _ = holder.Close() })
		s.address = holder.LocalAddr().String()
	}
	return s
}

func (s *stage) host() string { return s.id + ".test" }

func (s *stage) play(t *testing.T, gateway *harness.Gateway) {
	s.deadline = time.Now().Add(harness.Patience)
	for i, step := range s.steps {
		step.text = strings.ReplaceAll(step.text, "{host}", s.host())
		if err := s.take(t, gateway, step); err != nil {
			t.Fatalf("step %d: %s %s\n%.800s\n%v", i+1, step.side, step.action, strings.TrimSpace(step.text), err)
		}
	}
}

func (s *stage) take(t *testing.T, gateway *harness.Gateway, step step) error {
	switch step.action {
	case wait:
		time.Sleep(step.pause)
		return nil
	case findLogged:
		line := gateway.Logged(t, s.requestID)
		if ending(line["status"], line["ended_by"], cmp.Or[any](line["reason"], "")) != step.text {
			return fmt.Errorf("got %v", line)
		}
		return nil
	}
	if err := s.connect(t, gateway, step); err != nil {
		return err
	}
	w := s.current[step.side]
	_ = w.SetDeadline(s.deadline)
	err := act(w, step)
	if ids := w.fields["x-request-id"]; ids != nil {
		s.requestID = ids[0]
	}
	if slices.Contains([]action{closeConnection, seeClose, drainToClose, drainToReset}, step.action) {
		_ = w.Close()
		delete(s.current, step.side)
	}
	return err
}

func act(w *wire, step step) error {
	switch step.action {
	case send:
		return w.send(step.text)
	case startSending:
		w.startSending(step.text)
		return nil
	case getHead, getHeadOnNew, getHeadOnSame:
		return w.expectHead(step.text)
	case getBytes:
		return w.expectBytes(step.text)
	case getLastChunk:
		return w.expectLastChunk(step.text)
	case getProblem:
		return w.expectProblem(step.text)
	case closeConnection:
		return w.Close()
	case closeWriting:
		return w.CloseWrite()
	case seeEnd:
		return w.expectEnd()
	case seeClose:
		return w.expectClose()
	case drainToClose, drainToReset:
		reset, err := w.drain()
		if err == nil && !reset && step.action == drainToReset {
			return errors.New("it was closed cleanly, so the body looks whole")
		}
		return err
	}
	return errors.New("no such action")
}

// connect gives the step's side the connection that it acts on.
func (s *stage) connect(t *testing.T, gateway *harness.Gateway, step step) error {
	previous := s.current[step.side]
	if step.side == caller || step.side == secondCaller {
		if previous != nil {
			return nil
		}
		conn, err := net.Dial("tcp", gateway.Address)
		if err == nil {
			s.current[step.side] = closedWith(t, conn)
		}
		return err
	}
	if !slices.Contains([]action{getHead, getHeadOnNew, getHeadOnSame}, step.action) {
		return nil
	}
	w, err := s.awaitRequest(t)
	switch {
	case err != nil:
		return err
	case step.action == getHeadOnNew && w.fields != nil:
		return errors.New("it came on a connection that had been used")
	case step.action == getHeadOnSame && w != previous:
		return errors.New("it came on another connection")
	}
	s.current[step.side] = w
	return nil
}

// awaitRequest returns the upstream connection that has bytes to read. It polls, since a reader in the
// background would take bytes that a script means to leave unread.
func (s *stage) awaitRequest(t *testing.T) (*wire, error) {
	const glance = 2 * time.Millisecond
	for time.Now().Before(s.deadline) {
		_ = s.listener.SetDeadline(time.Now().Add(glance))
		if conn, err := s.listener.Accept(); err == nil {
			s.accepted = append(s.accepted, closedWith(t, conn))
		}
		for _, w := range s.accepted {
			open := w.SetReadDeadline(time.Now().Add(glance)) == nil
			if _, err := w.in.Peek(1); open && err == nil {
				return w, nil
			}
		}
	}
	return nil, errors.New("no request came")
}

func closedWith(t *testing.T, conn net.Conn) *wire {
	w := newWire(conn)
	t.Cleanup(func() {
		_ = w.Close()
		w.sending.Wait()
	})
	return w
}
