package sockets

import "golang.org/x/sys/unix"

// unsent includes what the peer has yet to acknowledge.
func unsent(fd int) (bytes int, err error) {
	return unix.GetsockoptInt(fd, unix.SOL_SOCKET, unix.SO_NWRITE)
}
