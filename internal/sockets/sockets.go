// Package sockets holds what the connections from callers and those to upstreams both need.
package sockets

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

// LimitUnsent returns the Control function of a dialer or a listener, whose connections inherit it. It bounds
// what the kernel takes ahead of what the peer has room for. Left alone that is megabytes, and a transfer that
// is being read steadily seems to stand still.
func LimitUnsent(bytes int) func(network, address string, raw syscall.RawConn) error {
	return func(network, _ string, raw syscall.RawConn) error {
		if network == "unix" {
			return nil
		}
		// A kernel without the option can still carry the request.
		return raw.Control(func(fd uintptr) { _ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, bytes) })
	}
}

// Unsent returns how much the kernel holds that the peer has had no room for.
func Unsent(conn syscall.Conn) (bytes int) {
	if raw, err := conn.SyscallConn(); err == nil {
		_ = raw.Control(func(fd uintptr) { bytes, _ = unsent(int(fd)) })
	}
	return bytes
}

// Innermost returns the connection under TLS and any other layer that offers it.
func Innermost(conn net.Conn) net.Conn {
	if layer, ok := conn.(interface{ NetConn() net.Conn }); ok {
		return Innermost(layer.NetConn())
	}
	return conn
}
