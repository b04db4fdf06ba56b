package sockets

import "golang.org/x/sys/unix"

func unsent(fd int) (bytes int, err error) { return unix.IoctlGetInt(fd, unix.SIOCOUTQNSD) }
