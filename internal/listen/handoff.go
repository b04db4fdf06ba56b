package listen

import (
	"net"
	"sync"
)

// Handoff is the listener that a protocol's server sees. It carries the connections that have been through the front.
type Handoff struct {
	address   net.Addr
	conns     chan net.Conn
	closed    chan struct{}
	closeOnce sync.Once
}

// NewHandoff returns one that gives address as its own.
func NewHandoff(address net.Addr) *Handoff {
	return &Handoff{address: address, conns: make(chan net.Conn), closed: make(chan struct{})}
}

// Give waits until the server has accepted conn, or closes conn if the server has stopped accepting.
func (h *Handoff) Give(conn net.Conn) {
	select {
	case h.conns <- conn:
	case <-h.closed:
		_ = conn.Close()
	}
}

// Closed is closed once the server has stopped accepting.
func (h *Handoff) Closed() <-chan struct{} { return h.closed }

// Accept implements net.Listener.
func (h *Handoff) Accept() (net.Conn, error) {
	select {
	case conn := <-h.conns:
		return conn, nil
	case <-h.closed:
		return nil, net.ErrClosed
	}
}

// Close implements net.Listener.
func (h *Handoff) Close() error {
	h.closeOnce.Do(func() { close(h.closed) })
	return nil
}

// Addr implements net.Listener.
func (h *Handoff) Addr() net.Addr { return h.address }
