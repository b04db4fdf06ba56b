package listen

import (
	"net/http"

	"github.com/tidegate/tidegate/internal/gate"
)

// isStream leaves out HTTP/2's preface, which net/http can pass on as a request of that version.
func isStream(r *http.Request) bool { return r.ProtoMajor == 2 && r.Method+" " != http2Opening }

// hastenStream is the fast path's part in HTTP/2, which net/http serves.
func hastenStream(r *http.Request) {
	if sock := socketOf(gate.Conn(r.Context())); sock.batches {
		sock.batch.Begin()
		growStack(0)
	}
}

// growStack has the stack of a new goroutine grow once, while there is little on it to move, instead of several times later.
//
//go:noinline
func growStack(index int) byte {
	var room [9 << 10]byte
	return room[index]
}
