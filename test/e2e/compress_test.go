package e2e

import (
	"bufio"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/tidegate/tidegate/test/harness"
)

const (
	takesGzip   = "Accept-Encoding: br, gzip"
	compressAll = "routes: { all: { match: { prefix: / }, upstream: app, compress: true }, off: { match: { prefix: /off }, upstream: app } }\n"
)

func gunzip(t *testing.T, compressed io.Reader) *bufio.Reader {
	t.Helper()
	reader, err := gzip.NewReader(compressed)
	must(t, err)
	return bufio.NewReader(reader)
}

func TestAReplyIsCompressedOnlyWhereThatIsWantedAndSafe(t *testing.T) {
	t.Parallel()
	page := strings.Repeat("a line of text\n", 5000)
	node := harness.StartNode(t, handlerAsApp(t, func(w http.ResponseWriter, r *http.Request) {
		if w.Header().Set("Etag", `"1"`); r.URL.Path == "/events" {
			w.Header().Set("Content-Type", "text/event-stream")
		}
		http.ServeContent(w, r, "", time.Time{}, strings.NewReader(page))
	})+compressAll)
	for _, http2 := range []bool{false, true} {
		client := harness.Link{Address: node.Address, HTTP2: http2}.Client(t)
		marks := func(reply harness.Reply) string {
			return fmt.Sprint(reply.Status, reply.Header["Content-Encoding"], reply.Header["Vary"], reply.Header["Etag"])
		}
		reply := client.Get("/", takesGzip)
		expect(t, "compressed", marks(reply), `200 [gzip] [Accept-Encoding] [W/"1"]`)
		body, err := io.ReadAll(gunzip(t, strings.NewReader(reply.Body)))
		must(t, err)
		expect(t, "the page is whole and smaller", string(body) == page && len(reply.Body) < len(page)/10, true)
		expect(t, "asked again by its tag", client.Get("/", takesGzip, `If-None-Match: W/"1"`).Status, 304)

		for _, c := range [][5]string{
			{"/", "Accept-Encoding: gzip;q=0", "A: b", `200 [] [Accept-Encoding] ["1"]`, page},
			{"/", takesGzip, "Range: bytes=0-1999", `206 [] [] ["1"]`, page[:2000]},
			{"/events", takesGzip, "A: b", `200 [] [] ["1"]`, page},
			{"/off", takesGzip, "A: b", `200 [] [] ["1"]`, page},
		} {
			reply := client.Get(c[0], c[1], c[2])
			expect(t, fmt.Sprint(c[:3]), marks(reply), c[3])
			expect(t, "the body is untouched", reply.Body == c[4], true)
		}
	}
}

func TestACompressedStreamFlushesAndOneThatIsCutStaysCut(t *testing.T) {
	t.Parallel()
	proceed := make(chan struct{})
	node := harness.StartNode(t, handlerAsApp(t, func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/x-ndjson")
		_, _ = io.WriteString(w, "1\n")
		_ = http.NewResponseController(w).Flush()
		select {
		case <-proceed:
		case <-r.Context().Done():
		}
		if r.URL.Path == "/cut" {
			panic(http.ErrAbortHandler)
		}
		_, _ = io.WriteString(w, "2\n")
	})+compressAll)
	for path, want := range map[string]string{"/whole": `"2\n" <nil>`, "/cut": `"" unexpected EOF`} {
		stream := gunzip(t, beginExchange(t, node, path, takesGzip+"\r\n").body)
		first, err := stream.ReadString('\n')
		must(t, err)
		expect(t, "the first line", first, "1\n")
		proceed <- struct{}{}
		rest, err := io.ReadAll(stream)
		expect(t, "the rest of "+path, fmt.Sprintf("%q %v", rest, err), want)
	}
}

func TestATunnelPassesThroughARouteThatCompresses(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, echoAsApp(t)+compressAll)
	beginExchange(t, node, "/tunnel", takesGzip+"\r\nConnection: Upgrade\r\nUpgrade: echo\r\n").expectEcho(t)
}
