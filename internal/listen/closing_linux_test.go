package listen

import (
	"net"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/tidegate/tidegate/internal/sockets"
	"github.com/tidegate/tidegate/internal/testkit"
)

func TestAnHTTP2CallerWhoVanishedWithAllItsRepliesIsNotWaitedFor(t *testing.T) {
	s, sock, caller, conn := askWithoutReading(t, Limits{})
	readReply(t, caller)
	raw, err := conn.(*net.TCPConn).SyscallConn()
	if err != nil {
		t.Fatal(err)
	}
	dropAll := unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET}}
	_ = raw.Control(func(fd uintptr) {
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &dropAll)
	})
	if err != nil {
		t.Skip("this system cannot make a socket deaf:", err)
	}
	testkit.Eventually(t, "last words stay unsent", func() bool {
		_, _ = sock.TCPConn.Write([]byte("bye"))
		return sockets.Unsent(sock) > 0
	})
	_ = sock.Close()
	testkit.Eventually(t, "its place is free", func() bool { return s.budget.open.Load() == 0 })
}
