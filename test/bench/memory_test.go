package bench

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

// crowd is the number of connections whose memory is reported.
const crowd = 10_000

// measureMemory starts a proxy afresh for each figure, since none gives memory back at once.
func measureMemory(b *testing.B) {
	// Close to their limit, proxies start to close connections.
	count := min(crowd, mostConnections(b)*9/10)
	var r report
	r.add("MEMORY", "IDLE", fmt.Sprint(crowd, " IDLE CONNECTIONS"), fmt.Sprint(crowd, " OPEN STREAMS"))
	for _, p := range everyProduct {
		var idle, forConnections, forStreams float64
		measured := b.Run(p.name+"/connections", func(b *testing.B) {
			idle, forConnections = weigh(b, p.start(b, duty{upstream: startUpstream(b)}), "/", count)
		}) && b.Run(p.name+"/streams", func(b *testing.B) {
			upstream := strings.TrimPrefix(harness.StartUpstream(b, "streams").URL, "http://")
			_, forStreams = weigh(b, p.start(b, duty{upstream: upstream, Streaming: true}), "/stream", count)
		})
		if measured {
			r.add(p.name, figure(idle < 60 || p.name != tidegate.name, "%.0f MB", idle), fmt.Sprintf("%+.0f MB", forConnections), fmt.Sprintf("%+.0f MB", forStreams))
		}
	}
	r.print()
	if count < crowd {
		fmt.Printf("The limit on open files (ulimit -Hn) allows %d connections, from which these are scaled up.\n", count)
	}
}

// weigh returns a proxy's resident MB after one request, and what a crowd adds that has each had the start of a reply from the path.
func weigh(b *testing.B, proxy server, path string, count int) (idle, added float64) {
	const settle, batch = 500 * time.Millisecond, 50
	link := harness.Link{Address: proxy.address}
	first := link.Client(b)
	harness.Eventually(b, "the proxy has its routes", func() bool { return first.Get("/").Status == http.StatusOK })
	time.Sleep(settle)
	idle = residentMB(b, proxy.Process)
	for opened := 0; opened < count; opened += batch {
		wires := make([]*harness.Wire, min(batch, count-opened))
		for i := range wires {
			wires[i] = link.Open(b).Send(traffic{path: path}.text())
			// A reset leaves no port waiting, of which the next crowd would run out.
			_ = wires[i].Conn.(*net.TCPConn).SetLinger(0)
		}
		for _, wire := range wires {
			expectStartOfReply(b, wire)
		}
	}
	time.Sleep(settle)
	return idle, (residentMB(b, proxy.Process) - idle) * crowd / float64(count)
}

func expectStartOfReply(b *testing.B, wire *harness.Wire) {
	const want = "HTTP/1.1 200"
	got := make([]byte, len(want))
	if _, err := io.ReadFull(wire.Reader, got); err != nil || string(got) != want {
		b.Fatalf("the reply starts with %q: %v", got, err)
	}
}
