package sockets

import (
	"syscall"
	"unsafe"
)

// ReadNow reads from a socket that never blocks, and WriteNow writes to one. They do not tell the scheduler, which would
// hand the goroutines that are waiting to another thread whenever a call took some microseconds. p must not be empty.
func ReadNow(fd uintptr, p []byte) (int, error) { return transfer(syscall.SYS_READ, fd, p) }

// WriteNow is described with ReadNow.
func WriteNow(fd uintptr, p []byte) (int, error) { return transfer(syscall.SYS_WRITE, fd, p) }

func transfer(call, fd uintptr, p []byte) (int, error) {
	for {
		switch n, _, errno := syscall.RawSyscall(call, fd, uintptr(unsafe.Pointer(&p[0])), uintptr(len(p))); errno {
		case 0:
			return int(n), nil
		case syscall.EINTR:
		default:
			return 0, errno
		}
	}
}
