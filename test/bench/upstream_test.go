package bench

import (
	"encoding/binary"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/tidegate/tidegate/test/harness"
)

const smallReply, largeReply, upload = 1 << 10, 1 << 20, 4 << 10

// startUpstream returns the address of an nginx that gives a large reply at /large, and a small one to any other request.
func startUpstream(b *testing.B) string {
	address := harness.ReserveAddress(b)
	return startRival(b, address, nginxCommand(b, fmt.Sprintf(`server {
    listen %s backlog=4096;
    location / { return 200 %s; }
    location = /large { sendfile on; alias %q; }
  }`, address, strings.Repeat("x", smallReply), writeFile(b, "large", strings.Repeat("x", largeReply))))).address
}

// startGRPCUpstream returns the address of a service that answers any call with a small reply's worth of bytes.
func startGRPCUpstream(b *testing.B) string {
	reply := grpcMessage(smallReply)
	service := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body)
		// As from a real server, there is no length and no date.
		w.Header()["Content-Length"], w.Header()["Date"] = nil, nil
		w.Header().Set("Content-Type", "application/grpc")
		_, _ = io.WriteString(w, reply)
		w.Header().Set(http.TrailerPrefix+"Grpc-Status", "0")
	}))
	service.Config.Protocols = new(http.Protocols)
	service.Config.Protocols.SetUnencryptedHTTP2(true)
	service.Start()
	b.Cleanup(service.Close)
	return service.Listener.Addr().String()
}

// grpcMessage returns a message of that size, its prefix included.
func grpcMessage(size int) string {
	const prefix = 5
	return string(binary.BigEndian.AppendUint32([]byte{0}, uint32(size-prefix))) + strings.Repeat("x", size-prefix)
}
