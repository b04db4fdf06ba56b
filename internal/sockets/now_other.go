//go:build !linux

package sockets

import "syscall"

// ReadNow reads from a socket that never blocks.
func ReadNow(fd uintptr, p []byte) (int, error) {
	n, err := syscall.Read(int(fd), p)
	return max(n, 0), err
}

// WriteNow writes to one.
func WriteNow(fd uintptr, p []byte) (int, error) {
	n, err := syscall.Write(int(fd), p)
	return max(n, 0), err
}
