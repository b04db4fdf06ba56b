package harness

import (
	"math/rand/v2"
	"net"
	"strconv"
	"sync/atomic"
	"syscall"
	"testing"
)

// These ports lie below the range from which systems pick one for port 0.
const firstReservedPort, reservedPorts = 20000, 10000

var (
	reservedOffset = rand.Int64N(reservedPorts)
	reservedSoFar  atomic.Int64
)

// ReserveAddress returns a free loopback address that no other test in this process will be given. It
// suits a server that is down for a while, or an endpoint that must stay dead.
func ReserveAddress(t testing.TB) string {
	t.Helper()
	for n := reservedSoFar.Add(1); n < reservedPorts; n = reservedSoFar.Add(1) {
		address := "127.0.0.1:" + strconv.FormatInt(firstReservedPort+(reservedOffset+n)%reservedPorts, 10)
		if isFree(address) {
			return address
		}
	}
	t.Fatal("no port is free")
	return ""
}

// isFree listens for a moment. A process started meanwhile would hold the port until it had loaded its
// program, so none may be.
func isFree(address string) bool {
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	listener, err := net.Listen("tcp", address)
	return err == nil && listener.Close() == nil
}
